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
mod slice;
#[cfg(feature = "cli")]
mod snapshot;
mod split;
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
use self::split::{MEMORY_IMPORT, Split};
use self::state::InstanceState;
use self::ticker::Ticker;
use crate::error::{Result, error};

pub(crate) use compiler::{Compiler, compile_stdin};
pub(crate) use program::Program;
pub(crate) use services::{Services, Setup};
#[cfg(feature = "cli")]
pub(crate) use snapshot::{Preparation, take_snapshot};

/// What to be quick at, where a choice must be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    /// A command loads a pack for a run or two, often just after it has changed.
    Loading,
    Running,
}

/// One engine and one linker, for every pack of a host.
pub(crate) struct Sandbox {
    engine: Engine,
    is_pooled: bool,
    priority: Priority,
    ticker: Ticker,
    linker: Linker<InstanceState>,
    cache: cache::Cache,
    /// A full pool is an error in wasmtime, so instances queue here instead.
    room: Arc<Semaphore>,
}

impl Sandbox {
    pub(crate) fn new(
        max_instances: u32,
        cache: Option<PathBuf>,
        priority: Priority,
    ) -> Result<Self> {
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
            priority,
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
        let cached: Option<Component> = self.cache.get(&self.engine, &digest);
        let isolated = match compiler.filter(|_| cached.is_none()) {
            Some(compiler) => Some(compiler.compile(&self.engine, self.is_pooled, &bytes).await?),
            None => None,
        };
        let finish = move || {
            if let Some(component) = cached {
                return self.link(&component);
            }
            if isolated.is_none()
                && self.priority == Priority::Loading
                && let Some(program) = self.load_in_parts(&bytes)
            {
                return Ok(program);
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

    /// `None` if it cannot be split, or has a fault, which loading it whole will explain.
    fn load_in_parts(&self, bytes: &[u8]) -> Option<Program> {
        let Split { shell, memory } = Split::of(bytes)?;
        let shell = self.cache.compile(&self.engine, &shell).ok()?;
        let memory = self.cache.compile(&self.engine, memory).ok()?;
        let mut linker = self.linker.clone();
        linker.root().module(MEMORY_IMPORT, &memory).ok()?;
        self.link_with(&linker, &shell, 1).ok()
    }

    fn link(&self, component: &Component) -> Result<Program> {
        self.link_with(&self.linker, component, engine::places_for(component)?)
    }

    fn link_with(
        &self,
        linker: &Linker<InstanceState>,
        component: &Component,
        places: u32,
    ) -> Result<Program> {
        let surface = imports::Surface::of(component, &self.engine);
        let linked = linker.instantiate_pre(component).and_then(PackPre::new);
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
