//! Turns bytes into a [`Pack`].

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::engines::Engines;
use super::manifest::Manifest;
use super::pack::{Loaded, Pack};
use crate::calls::{Answer, CallError, Halt, Level, Request, RunError};
use crate::config::{Config, Limits};
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::sandbox::{Compiler, Priority, Program, Sandbox, Services, Setup};
use crate::scripts::{Component, SCRIPT_INVALID, SCRIPT_THREW, Script};
use crate::share::Share;
use crate::tenants::PackSource;
use crate::text::shorten;
use crate::time::Deadline;

pub(super) const MAX_PACK_SIZE: u64 = 256 << 20;
const SMALL_SCRIPT: usize = 16 << 10;

/// The engine starts with the first pack, so a command that needs none does not pay for it.
pub(crate) struct Loader {
    max_instances: u32,
    cache: Option<PathBuf>,
    priority: Priority,
    compiler: Compiler,
    /// For instances that are no tenant's.
    own_share: Arc<Share>,
    sandbox: OnceCell<Arc<Sandbox>>,
    engines: Engines,
}

impl Loader {
    /// `compiler` is the program that compiles uploaded and pulled components.
    pub(crate) fn new(
        config: &Config,
        compiler: PathBuf,
        own_share: Arc<Share>,
        priority: Priority,
    ) -> Self {
        Self {
            max_instances: config.max_runs,
            cache: config.cache.clone(),
            priority,
            compiler: Compiler::new(
                compiler,
                config.service.compile_time,
                config.service.compile_memory,
            ),
            own_share,
            sandbox: OnceCell::new(),
            engines: Engines::default(),
        }
    }

    /// An operator's pack.
    pub(crate) async fn load_file(&self, path: &Path, limits: Limits) -> Result<Pack> {
        let owned = path.to_owned();
        if Script::is_script_file(path) {
            let script = tokio::task::spawn_blocking(move || Script::read(owned)).await??;
            let loaded = self.load_script(script, limits, PackSource::Operator).await;
            return loaded.map_err(|why| why.about(path.display()));
        }
        let read = move || {
            let mut bytes = Vec::new();
            std::fs::File::open(owned)?
                .take(MAX_PACK_SIZE + 1)
                .read_to_end(&mut bytes)
                .map(|_| bytes)
        };
        let bytes = tokio::task::spawn_blocking(read).await?;
        let bytes = bytes.map_err(|why| {
            error!(
                Pack,
                "cannot read {}: {why}; give the path of a pack's .wasm file",
                path.display()
            )
        })?;
        let loaded = self.load(bytes.into(), limits, PackSource::Operator).await;
        loaded.map_err(|why| why.about(path.display()))
    }

    /// `describe` runs under `limits`.
    pub(crate) async fn load(
        &self,
        bytes: Bytes,
        limits: Limits,
        source: PackSource,
    ) -> Result<Pack> {
        if bytes.len() as u64 > MAX_PACK_SIZE {
            return Err(error!(Pack, "it is larger than 256 MiB"));
        }
        let component = tokio::task::spawn_blocking(|| Component::from_bytes(bytes)).await??;
        Ok(Pack::new(self.compile(component, limits, source).await?, source))
    }

    pub(crate) async fn load_script(
        &self,
        script: Script,
        limits: Limits,
        source: PackSource,
    ) -> Result<Pack> {
        script.check_size()?;
        // Most scripts are a few lines, which are not worth another thread.
        let component = match script.size() < SMALL_SCRIPT && self.sandbox.initialized() {
            true => Component::of_script(script),
            false => tokio::task::spawn_blocking(|| Component::of_script(script)).await?,
        };
        Ok(Pack::new(self.compile(component, limits, source).await?, source))
    }

    /// None of a submitted script is executed here, so all its work is charged to its run.
    pub(super) async fn compile(
        &self,
        component: Component,
        limits: Limits,
        source: PackSource,
    ) -> Result<Arc<Loaded>> {
        let program = self.program(&component, source).await?;
        let manifest = match source {
            PackSource::Submitted => Manifest::of_submitted_script(),
            PackSource::Operator | PackSource::Registry | PackSource::Tenant => {
                self.describe(&program, limits).await?
            }
        };
        Ok(Loaded::new(manifest, component, program))
    }

    pub(crate) async fn sandbox(&self) -> Result<Arc<Sandbox>> {
        let start = || async {
            Sandbox::new(self.max_instances, self.cache.clone(), self.priority).map(Arc::new)
        };
        self.sandbox.get_or_try_init(start).await.cloned()
    }

    async fn program(&self, component: &Component, source: PackSource) -> Result<Program> {
        let sandbox = self.sandbox().await?;
        let mut program = match &component.engine {
            Some(engine) => self.engines.program(sandbox, engine.clone()).await?,
            None => {
                let child = (source != PackSource::Operator).then_some(&self.compiler);
                sandbox.load(component.bytes(), component.digest.clone(), child).await?
            }
        };
        program.script = component.script.clone();
        Ok(program)
    }

    async fn describe(&self, program: &Program, limits: Limits) -> Result<Manifest> {
        let setup = self.isolated(limits);
        let own = program.clone();
        let described = self.own_share.cpu.run(async move { own.describe(setup).await });
        let described = described.await.map_err(|halt| match halt {
            Halt::Failed(why) => error!(Pack, "its `describe` failed: {why}"),
            Halt::HostError(why) => why,
            Halt::Waiting(_) | Halt::Sleeping(_) => {
                error!(Internal, "`describe` has nothing to wait for")
            }
        })?;
        if let Some(failure) = script_failure(&described).filter(|_| program.script.is_some()) {
            return Err(failure);
        }
        let manifest = tokio::task::spawn_blocking(move || Manifest::read(&described)).await?;
        manifest.map_err(|why| error!(Pack, "its `describe` is wrong: {why}"))
    }

    /// For an instance that belongs to no run.
    pub(crate) fn isolated(&self, limits: Limits) -> Setup {
        Setup {
            services: Arc::new(Nothing),
            run_id: String::new(),
            settings: "{}".into(),
            seed: [0; 32],
            wall_time: Deadline::after(limits.wall_time),
            cpu: self.own_share.cpu.clone(),
            cpu_meter: Default::default(),
            account: self.own_share.memory.account(),
            limits,
        }
    }
}

/// What the engine says in place of a manifest, if its script does not load.
fn script_failure(described: &Json) -> Option<Error> {
    let failure = RunError::read(&described.member("failure")?)?;
    let error = error!(Pack, "its script cannot be loaded: {}", shorten(&failure.message, 8 << 10));
    let code = if failure.code == SCRIPT_INVALID { SCRIPT_INVALID } else { SCRIPT_THREW };
    Some(error.with_code(code))
}

/// What `describe` can reach, which makes its answer depend on the component alone.
struct Nothing;

#[async_trait::async_trait]
impl Services for Nothing {
    async fn step(&self, requests: Vec<Request>, _: Vec<usize>) -> Result<Vec<Answer>, Halt> {
        let not_found = |request: &Request| {
            Err(CallError::NotFound(request.server_id().unwrap_or_default().to_owned()))
        };
        Ok(requests.iter().map(not_found).collect())
    }

    fn now_ms(&self) -> u64 {
        0
    }

    fn log(&self, _: Level, _: &str) {}
}
