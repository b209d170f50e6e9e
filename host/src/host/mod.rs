//! [`Host`]: wires the parts together, and is the embedder's front door.

mod check;
mod packs;
mod servers;
mod service;
mod tenant;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use check::{Finding, Severity};
pub(crate) use servers::ServerStatus;
pub(crate) use service::Caller;
pub use tenant::TenantHost;
use tokio::sync::OnceCell;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::broker::{Broker, Elicitor, Observer};
use crate::config::Config;
use crate::effects::Ledger;
use crate::error::{Result, error};
use crate::mcp::Vault;
use crate::packs::{Loader, Pack, Trust};
use crate::runs::{Runner, SERVICE};
use crate::sandbox::Compiler;
use crate::store::Store;
use crate::tenants::{ConfiguredTenants, Tenants};
use crate::tools::{Pins, Upstreams};
use crate::{mcp, tenants};

const PURGE_INTERVAL: Duration = Duration::from_secs(60);

/// Runs packs and calls tools, for any number of tenants at once. Cloning is cheap.
///
/// It needs a Tokio runtime. Call [`Host::shutdown`] before the process ends.
#[derive(Clone)]
pub struct Host(Arc<Parts>);

struct Parts {
    runner: Arc<Runner>,
    tenants: Arc<dyn Tenants>,
    has_own_tenants: bool,
    configured_packs: OnceCell<Vec<Pack>>,
    give_up: CancellationToken,
    _purging: DropGuard,
}

/// A [`Host`] with more than a config.
#[must_use]
pub struct HostBuilder {
    config: Config,
    observer: Option<Arc<dyn Observer>>,
    elicitor: Option<Arc<dyn Elicitor>>,
    vault: Option<Arc<dyn Vault>>,
    tenants: Option<Arc<dyn Tenants>>,
    compiler: PathBuf,
    origin: &'static str,
}

const COMMAND: &str = "command line";

impl HostBuilder {
    /// Watches every run and call.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Answers the questions of servers that a run cannot be parked for.
    pub fn elicitor(mut self, elicitor: Arc<dyn Elicitor>) -> Self {
        self.elicitor = Some(elicitor);
        self
    }

    /// Holds the secrets that the config names as `{ vault = "NAME" }`.
    pub fn vault(mut self, vault: Arc<dyn Vault>) -> Self {
        self.vault = Some(vault);
        self
    }

    /// Keeps tenants and their keys somewhere other than the config.
    pub fn tenants(mut self, tenants: Arc<dyn Tenants>) -> Self {
        self.tenants = Some(tenants);
        self
    }

    /// The `packhost` binary, of this release, that compiles uploads in a child process.
    pub fn compiler(mut self, program: impl Into<PathBuf>) -> Self {
        self.compiler = program.into();
        self
    }

    pub(crate) fn for_service(mut self) -> Self {
        self.origin = SERVICE;
        self
    }

    /// A host for one command, which verifies a strict server only if it uses it.
    pub(crate) fn for_command(mut self) -> Self {
        // Setting up a pool costs time for each place in it.
        const RUNS_OF_A_COMMAND: u32 = 8;
        self.config.max_runs = self.config.max_runs.min(RUNS_OF_A_COMMAND);
        self.origin = COMMAND;
        self
    }

    /// Reads the lock file, and starts to verify the strict servers in the background.
    pub async fn build(self) -> Result<Host> {
        let Self { config, observer, elicitor, vault, tenants, compiler, origin } = self;
        let config = Arc::new(config);
        let has_strict = config.servers.values().any(|server| server.is_strict());
        let pins = if has_strict { Pins::read(&config.lock_file())? } else { Pins::default() };
        let (store, give_up) = (Arc::new(Store::new(&config)), CancellationToken::new());
        let broker = Arc::new(Broker {
            upstreams: Upstreams::new(
                Arc::new(mcp::Shared::new(config.max_processes, vault)),
                pins,
            ),
            ledger: Ledger::new(store.clone(), config.lease, give_up.clone()),
            observer,
            metrics: Default::default(),
            elicitor,
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        });
        let has_own_tenants = tenants.is_some();
        let tenants = tenants.unwrap_or_else(|| Arc::new(ConfiguredTenants::new(config.clone())));
        for tenant in tenants.all().await?.iter().filter(|_| origin != COMMAND) {
            for grant in tenant.grants.values().filter(|grant| grant.server.is_strict()) {
                broker
                    .upstreams
                    .get(&tenant.name, &grant.server)
                    .binding
                    .iter()
                    .for_each(|binding| drop(binding.start()));
            }
        }
        let purging = broker.stop.child_token();
        tokio::spawn(purging.clone().run_until_cancelled_owned(purge_forever(store.clone())));
        let compiler =
            Compiler::new(compiler, config.service.compile_time, config.service.compile_memory);
        let loader = Loader::new(config.clone(), store.clone(), compiler);
        let (quotas, held, woken) = Default::default();
        let runner =
            Arc::new(Runner { loader, config, store, broker, origin, quotas, held, woken });
        Ok(Host(Arc::new(Parts {
            runner,
            tenants,
            has_own_tenants,
            configured_packs: OnceCell::new(),
            give_up,
            _purging: purging.drop_guard(),
        })))
    }
}

async fn purge_forever(store: Arc<Store>) {
    loop {
        tokio::time::sleep(PURGE_INTERVAL).await;
        if let Err(why) = store.purge().await {
            tracing::warn!("old records were not purged: {why}");
        }
    }
}

impl Host {
    /// A host with this config. The store is opened when it is first needed.
    pub async fn new(config: Config) -> Result<Self> {
        Self::builder(config).build().await
    }

    /// For a host with an observer, an elicitor or a vault.
    pub fn builder(config: Config) -> HostBuilder {
        HostBuilder {
            config,
            observer: None,
            elicitor: None,
            vault: None,
            tenants: None,
            compiler: "packhost".into(),
            origin: "library",
        }
    }

    /// The host as one tenant may use it. A config with no `[tenants]` has one, `local`.
    pub async fn tenant(&self, name: &str) -> Result<TenantHost> {
        Ok(TenantHost::new(self.clone(), tenants::existing(&*self.0.tenants, name).await?))
    }

    /// Every tenant.
    pub async fn tenants(&self) -> Result<Vec<TenantHost>> {
        Ok(self
            .0
            .tenants
            .all()
            .await?
            .into_iter()
            .map(|tenant| TenantHost::new(self.clone(), tenant))
            .collect())
    }

    /// Compiles a component, or finds it in the cache, and reads what it says about itself.
    pub async fn load_pack(&self, component: impl Into<Arc<[u8]>>) -> Result<Pack> {
        self.loader().load(component.into(), self.config().limits, Trust::Operator).await
    }

    /// Like [`Host::load_pack`], from a file.
    pub async fn load_pack_file(&self, path: impl AsRef<Path>) -> Result<Pack> {
        self.loader().load_file(path.as_ref(), self.config().limits).await
    }

    /// The packs that the config lists, loaded on first use.
    pub async fn packs(&self) -> Result<&[Pack]> {
        let load = async {
            let mut packs: Vec<Pack> = Vec::new();
            for path in &self.config().packs {
                let pack = self.load_pack_file(path).await?;
                if packs.iter().any(|earlier| earlier.name() == pack.name()) {
                    return Err(error!(
                        Config,
                        "{}: `packs` already has a pack named `{}`",
                        path.display(),
                        pack.name()
                    ));
                }
                packs.push(pack);
            }
            Ok(packs)
        };
        self.0.configured_packs.get_or_try_init(|| load).await.map(Vec::as_slice)
    }

    /// Stops every run where it is, so that it can be resumed, waits for the writes in
    /// flight to be recorded, and then ends sessions and child processes.
    ///
    /// A write gets its server's `timeout`; a store that is down gets `drain_timeout`.
    pub async fn shutdown(&self) {
        let Runner { broker, store, config, .. } = &*self.0.runner;
        broker.stop.cancel();
        broker.tasks.close();
        if tokio::time::timeout(config.drain_timeout, broker.tasks.wait()).await.is_err() {
            self.0.give_up.cancel();
            broker.tasks.wait().await;
        }
        tokio::join!(broker.upstreams.shutdown(), store.close());
    }

    pub(crate) fn loader(&self) -> &Loader {
        &self.0.runner.loader
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.runner.config
    }
}
