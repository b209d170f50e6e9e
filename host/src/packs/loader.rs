//! Turns bytes into a [`Pack`].

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::manifest::Manifest;
use super::{Loaded, Pack};
use crate::calls::{Answer, CallError, Halt, Level, Request};
use crate::config::{Config, Limits};
use crate::error::{Result, error};
use crate::sandbox::{Compiler, MemoryBudget, Sandbox, Services, Setup, Share};
use crate::store::Store;
use crate::sync::lock;
use crate::time::Deadline;

const MAX_PACK_SIZE: u64 = 256 << 20;
/// How many stored components are kept loaded.
const MAX_KEPT: usize = 128;

/// Where a component may be compiled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trust {
    /// The operator chose it, so in this process.
    Operator,
    /// A tenant may have uploaded it, so in a child process.
    Tenant,
}

/// The engine starts with the first pack, so a command that needs none does not pay for it.
pub(crate) struct Loader {
    config: Arc<Config>,
    pub(super) store: Arc<Store>,
    compiler: Compiler,
    pub memory: MemoryBudget,
    /// For instances that are no tenant's.
    own_share: Arc<Share>,
    sandbox: OnceCell<Arc<Sandbox>>,
    /// By digest, each with when it was last used.
    kept: Mutex<HashMap<String, Kept>>,
}

type Kept = (Instant, Arc<OnceCell<Pack>>);

impl Loader {
    pub(crate) fn new(config: Arc<Config>, store: Arc<Store>, compiler: Compiler) -> Self {
        let memory = MemoryBudget::new(config.max_memory);
        Self {
            own_share: memory.share(),
            memory,
            config,
            store,
            compiler,
            sandbox: OnceCell::new(),
            kept: Mutex::default(),
        }
    }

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
        self.load(bytes.into(), limits, Trust::Operator)
            .await
            .map_err(|why| why.about(path.display()))
    }

    /// A component from the store. Concurrent callers share one load.
    pub(crate) async fn load_stored(
        &self,
        digest: &str,
        limits: Limits,
        trust: Trust,
    ) -> Result<Pack> {
        let slot = {
            let mut kept = lock(&self.kept);
            let slot = kept.remove(digest).map(|(_, slot)| slot).unwrap_or_default();
            if let Some(oldest) =
                kept.values().map(|(used, _)| *used).min().filter(|_| kept.len() >= MAX_KEPT)
            {
                kept.retain(|_, (used, _)| *used != oldest);
            }
            kept.insert(digest.to_owned(), (Instant::now(), slot.clone()));
            slot
        };
        let load = || async {
            let digest = digest.to_owned();
            let bytes =
                self.store.read(move |tx| async move { tx.component(&digest).await }).await?;
            self.load(bytes.into(), limits, trust).await
        };
        slot.get_or_try_init(load).await.cloned()
    }

    /// For an instance that belongs to no run.
    pub(crate) fn isolated(&self, limits: Limits) -> Setup {
        Setup {
            services: Arc::new(Nothing),
            run_id: String::new(),
            settings: "{}".into(),
            seed: [0; 32],
            wall_time: Deadline::after(limits.wall_time),
            share: self.own_share.clone(),
            limits,
        }
    }

    /// `describe` runs under `limits`.
    pub(crate) async fn load(
        &self,
        bytes: Arc<[u8]>,
        limits: Limits,
        trust: Trust,
    ) -> Result<Pack> {
        if bytes.len() as u64 > MAX_PACK_SIZE {
            return Err(error!(Pack, "it is larger than 256 MiB"));
        }
        let start = || async {
            Sandbox::new(self.config.max_runs, self.config.cache.clone()).map(Arc::new)
        };
        let (sandbox, component) =
            (self.sandbox.get_or_try_init(start).await?.clone(), bytes.clone());
        let digest = tokio::task::spawn_blocking(move || {
            format!("sha256:{}", hex::encode(Sha256::digest(&component)))
        })
        .await?;
        let program = sandbox
            .load(bytes.clone(), digest.clone(), (trust == Trust::Tenant).then_some(&self.compiler))
            .await?;
        let described =
            program.describe(self.isolated(limits)).await.map_err(|halt| match halt {
                Halt::Failed(why) => error!(Pack, "its `describe` failed: {why}"),
                Halt::Interrupted(why) => why,
                Halt::Waiting(_) => error!(Internal, "`describe` has nothing to wait for"),
            })?;
        let manifest = tokio::task::spawn_blocking(move || Manifest::read(&described)).await?;
        let manifest = manifest.map_err(|why| error!(Pack, "its `describe` is wrong: {why}"))?;
        Ok(Pack(Arc::new(Loaded {
            manifest,
            digest,
            imports: program.imports.clone(),
            bytes,
            program,
            trust,
        })))
    }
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
