//! Turns bytes into a [`Pack`].

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::manifest::Manifest;
use super::pack::{Loaded, Pack};
use crate::calls::{Answer, CallError, Halt, Level, Request};
use crate::config::{Config, Limits};
use crate::error::{Result, error};
use crate::sandbox::{Compiler, Sandbox, Services, Setup};
use crate::share::Share;
use crate::tenants::PackSource;
use crate::time::Deadline;

const MAX_PACK_SIZE: u64 = 256 << 20;

/// The engine starts with the first pack, so a command that needs none does not pay for it.
pub(crate) struct Loader {
    max_instances: u32,
    cache: Option<PathBuf>,
    compiler: Compiler,
    /// For instances that are no tenant's.
    own_share: Arc<Share>,
    sandbox: OnceCell<Arc<Sandbox>>,
}

impl Loader {
    /// `compiler` is the program that compiles tenants' components.
    pub(crate) fn new(config: &Config, compiler: PathBuf, own_share: Arc<Share>) -> Self {
        Self {
            max_instances: config.max_runs,
            cache: config.cache.clone(),
            compiler: Compiler::new(
                compiler,
                config.service.compile_time,
                config.service.compile_memory,
            ),
            own_share,
            sandbox: OnceCell::new(),
        }
    }

    /// An operator's pack.
    pub(crate) async fn load_file(&self, path: &Path, limits: Limits) -> Result<Pack> {
        let owned = path.to_owned();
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
        bytes: Arc<[u8]>,
        limits: Limits,
        source: PackSource,
    ) -> Result<Pack> {
        if bytes.len() as u64 > MAX_PACK_SIZE {
            return Err(error!(Pack, "it is larger than 256 MiB"));
        }
        let digest = digest_of(bytes.clone()).await?;
        Ok(Pack::new(self.compile(bytes, digest, limits, source).await?, source))
    }

    pub(super) async fn compile(
        &self,
        bytes: Arc<[u8]>,
        digest: String,
        limits: Limits,
        source: PackSource,
    ) -> Result<Arc<Loaded>> {
        let start = || async { Sandbox::new(self.max_instances, self.cache.clone()).map(Arc::new) };
        let sandbox = self.sandbox.get_or_try_init(start).await?.clone();
        let child = (source == PackSource::Tenant).then_some(&self.compiler);
        let program = sandbox.load(bytes.clone(), digest.clone(), child).await?;
        let setup = self.isolated(limits);
        let own = program.clone();
        let described = self.own_share.cpu.run(async move { own.describe(setup).await });
        let described = described.await.map_err(|halt| match halt {
            Halt::Failed(why) => error!(Pack, "its `describe` failed: {why}"),
            Halt::HostError(why) => why,
            Halt::Waiting(_) => error!(Internal, "`describe` has nothing to wait for"),
        })?;
        let manifest = tokio::task::spawn_blocking(move || Manifest::read(&described)).await?;
        let manifest = manifest.map_err(|why| error!(Pack, "its `describe` is wrong: {why}"))?;
        Ok(Arc::new(Loaded { manifest, digest, imports: program.imports.clone(), bytes, program }))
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
            account: self.own_share.memory.account(),
            limits,
        }
    }
}

pub(super) async fn digest_of(component: Arc<[u8]>) -> Result<String> {
    let hash = tokio::task::spawn_blocking(move || Sha256::digest(&component)).await?;
    Ok(format!("sha256:{}", hex::encode(hash)))
}

/// What `describe` can reach, which makes its answer depend on the component alone.
struct Nothing;

#[async_trait::async_trait]
impl Services for Nothing {
    async fn step(&self, requests: Vec<Request>) -> Result<Vec<Answer>, Halt> {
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
