//! Loads a component, runs it under limits, and hands its calls to a trait.

mod bindings;
mod cache;
mod compiler;
mod engine;
mod imports;
mod limiter;
mod log;
mod program;
mod script_imports;
mod services;
mod state;
mod ticker;
mod wasi;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use self::bindings::PackPre;
use self::state::InstanceState;
use self::ticker::Ticker;
use crate::error::{Result, error};

pub(crate) use compiler::{Compiler, compile_stdin};
pub(crate) use program::Program;
pub(crate) use services::{Services, Setup};

/// One engine and one linker, for every pack of a host.
pub(crate) struct Sandbox {
    engine: Engine,
    is_pooled: bool,
    ticker: Ticker,
    linker: Linker<InstanceState>,
    cache: cache::Cache,
    /// A full pool is an error in wasmtime, so instances queue here instead.
    room: Arc<Semaphore>,
}

impl Sandbox {
    pub(crate) fn new(max_instances: u32, cache: Option<PathBuf>) -> Result<Self> {
        let failed =
            |why: wasmtime::Error| error!(Internal, "cannot start the WebAssembly engine: {why:#}");
        let places = max_instances.max(engine::MAX_MEMORIES);
        let (engine, is_pooled) = engine::start(places).map_err(failed)?;
        let mut linker = Linker::new(&engine);
        wasi::add_to_linker(&mut linker)
            .and_then(|()| bindings::add_to_linker(&mut linker))
            .and_then(|()| script_imports::add_to_linker(&mut linker))
            .map_err(failed)?;
        let cache = cache::Cache::new(cache, &engine);
        Ok(Self {
            ticker: Ticker::start(&engine).map_err(|why| failed(why.into()))?,
            engine,
            is_pooled,
            linker,
            cache,
            room: Arc::new(Semaphore::new(places as usize)),
        })
    }

    /// Compiles, unless the cache has this digest: in a child process if a `compiler` is given.
    pub(crate) async fn load(
        self: Arc<Self>,
        bytes: Bytes,
        digest: String,
        compiler: Option<&Compiler>,
    ) -> Result<Program> {
        imports::check_header(&bytes)?;
        let cached = self.cache.get(&self.engine, &digest);
        let isolated = match compiler.filter(|_| cached.is_none()) {
            Some(compiler) => Some(compiler.compile(&self.engine, self.is_pooled, &bytes).await?),
            None => None,
        };
        let finish = move || {
            if let Some(component) = cached {
                return self.link(&component);
            }
            let compiled =
                isolated.map_or_else(|| Component::from_binary(&self.engine, &bytes), Ok);
            let component = compiled
                .map_err(|why| error!(Pack, "it is not a component that can run here: {why:#}"))?;
            self.cache.put(&digest, &component);
            self.link(&component)
        };
        tokio::task::spawn_blocking(finish).await?
    }

    fn link(&self, component: &Component) -> Result<Program> {
        let places = engine::places_for(component)?;
        let surface = imports::Surface::of(component, &self.engine);
        let linked = self.linker.instantiate_pre(component).and_then(PackPre::new);
        let pre = linked.map_err(|why| surface.explain(&why))?;
        Ok(Program {
            pre,
            ticker: self.ticker.clone(),
            room: self.room.clone(),
            places,
            has_effects: surface.has_effects(),
            imports: surface.into_imports().into(),
            script: None,
        })
    }
}
