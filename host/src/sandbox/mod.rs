//! Loads a component, runs it under limits, and hands its calls to a trait.

mod bindings;
mod cache;
mod engine;
mod imports;
mod instance;
mod limiter;
mod log;
mod state;
mod wasi;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use crate::base::call::{Answer, Halt, Level, Request};
use crate::base::deadline::Deadline;
use crate::base::error::{Result, error};
use crate::config::Limits;
use bindings::PackPre;
use state::State;

/// All that a running pack can reach.
#[async_trait::async_trait]
pub(crate) trait Services: Send + Sync {
    /// Answers one call, or the calls of one batch, in order.
    async fn step(&self, requests: Vec<Request>) -> Result<Vec<Answer>, Halt>;

    /// Milliseconds since the Unix epoch. Moves only in `step`.
    fn now_ms(&self) -> u64;

    fn log(&self, level: Level, message: &str);
}

/// What one instance is given.
pub(crate) struct Setup {
    pub services: Arc<dyn Services>,
    pub run_id: String,
    pub settings: String,
    /// Of all its random bytes.
    pub seed: [u8; 32],
    pub limits: Limits,
    pub wall_time: Deadline,
}

/// One engine and one linker, for every pack of a host.
pub(crate) struct Sandbox {
    engine: Engine,
    linker: Linker<State>,
    cache: cache::Cache,
    /// A full pool is an error in wasmtime, so instances queue here instead.
    room: Arc<Semaphore>,
}

/// A component that is compiled and linked, ready for a fresh instance at each run.
#[derive(Clone)]
pub(crate) struct Program {
    pre: PackPre<State>,
    room: Arc<Semaphore>,
    /// How many places in the pool one instance takes.
    places: u32,
    pub imports: Vec<String>,
    pub reaches_mcp: bool,
}

impl Sandbox {
    pub(crate) fn new(max_instances: u32, cache: Option<PathBuf>) -> Result<Self> {
        let failed = |why| error!(Internal, "cannot start the WebAssembly engine: {why:#}");
        let places = max_instances.max(engine::MAX_MEMORIES);
        let engine = engine::start(places).map_err(failed)?;
        let mut linker = Linker::new(&engine);
        wasi::add_to_linker(&mut linker)
            .and_then(|()| bindings::add_to_linker(&mut linker))
            .map_err(failed)?;
        let cache = cache::Cache::new(cache, &engine);
        Ok(Self { engine, linker, cache, room: Arc::new(Semaphore::new(places as usize)) })
    }

    /// Blocks while it compiles, unless the cache has the component with this digest.
    pub(crate) fn load(&self, bytes: &[u8], digest: &str) -> Result<Program> {
        let component = match self.cache.get(&self.engine, digest) {
            Some(component) => component,
            None => {
                imports::check_header(bytes)?;
                let compiled = Component::from_binary(&self.engine, bytes);
                let component = compiled.map_err(|why| {
                    error!(Pack, "it is not a component that can run here: {why:#}")
                })?;
                self.cache.put(digest, &component);
                component
            }
        };
        let places = engine::places_for(&component)?;
        let surface = imports::Surface::of(&component, &self.engine);
        let linked = self.linker.instantiate_pre(&component).and_then(PackPre::new);
        let pre = linked.map_err(|why| surface.explain(&why))?;
        Ok(Program {
            pre,
            room: self.room.clone(),
            places,
            reaches_mcp: surface.reaches_mcp(),
            imports: surface.into_imports(),
        })
    }
}
