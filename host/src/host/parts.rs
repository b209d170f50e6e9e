//! Wires the parts of a host together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::erasure::sweep_those_due;
use crate::broker::{BrokerFactory, Elicitor, Observers, StrayTasks};
use crate::config::{Config, Endpoint, LiveConfig};
use crate::directory::{Directory, TenantSecrets};
use crate::error::{Result, error};
use crate::http::{LoggedProgress, ProgressLine};
use crate::logins::{Attempts, Keeper, StoredSources};
use crate::mcp::{ClientResources, ToolProvider, Vault};
use crate::packs::{Loader, Pack, PackDirectory, Puller, StoredComponents};
use crate::run_state::HostKind;
use crate::runs::{Decider, Executor, HeldRuns, Quotas, Resumer, Retrier, Starter};
use crate::sandbox::Priority;
use crate::share::Shares;
use crate::shutdown::Shutdown;
use crate::store::Store;
use crate::telemetry::Traces;
use crate::tenants::{Principal, Tenant, Tenants};
use crate::tools::{Pins, Upstreams};

const PURGE_INTERVAL: Duration = Duration::from_secs(10);

/// What an embedder can add to a config.
#[derive(Default)]
pub(super) struct Extensions {
    pub observers: Observers,
    pub elicitor: Option<Arc<dyn Elicitor>>,
    pub vault: Option<Arc<dyn Vault>>,
    pub tenants: Option<Arc<dyn Tenants>>,
    /// By server id.
    pub providers: HashMap<String, Arc<dyn ToolProvider>>,
    pub compiler: Option<PathBuf>,
    pub progress: Option<Arc<dyn ProgressLine>>,
    pub exports_traces: bool,
}

/// The parts that [`Host`](crate::Host) and [`TenantHost`](crate::TenantHost) hand their work to.
pub(super) struct Parts {
    pub config: LiveConfig,
    pub reloading: tokio::sync::Mutex<()>,
    pub kind: HostKind,
    pub directory: Arc<Directory>,
    pub secrets: TenantSecrets,
    pub provider_ids: Vec<String>,
    /// What [`Host::packs`](crate::Host::packs) lends.
    pub first_packs: OnceCell<Arc<[Pack]>>,
    pub traces: Traces,
    pub store: Store,
    pub upstreams: Arc<Upstreams>,
    pub keeper: Arc<Keeper>,
    pub attempts: Attempts,
    pub loader: Arc<Loader>,
    pub puller: Arc<Puller>,
    pub packs: PackDirectory,
    pub quotas: Arc<Quotas>,
    pub held: Arc<HeldRuns>,
    pub executor: Arc<Executor>,
    pub starter: Arc<Starter>,
    pub retrier: Retrier,
    pub resumer: Arc<Resumer>,
    pub decider: Decider,
    pub strays: Arc<StrayTasks>,
    pub shutdown: Shutdown,
    _background: DropGuard,
}

impl Parts {
    pub(super) async fn new(
        config: Config,
        kind: HostKind,
        extensions: Extensions,
    ) -> Result<Self> {
        let Extensions {
            observers,
            elicitor,
            vault,
            tenants,
            providers,
            compiler,
            progress,
            exports_traces,
        } = extensions;
        let config = Arc::new(config);
        let shutdown = Shutdown::default();
        let store = Store::new(&config, shutdown.clone());
        let traces = if exports_traces { Traces::from_env().await } else { Traces::default() };

        let provider_ids = Vec::from_iter(providers.keys().cloned());
        check_providers(&config, &provider_ids)?;
        let shares = Arc::new(Shares::new(config.max_memory));
        let resources =
            Arc::new(ClientResources::new(config.max_processes, vault, providers, shares.clone()));
        let keeper = Arc::new(Keeper::new(&config, store.logins.clone(), resources.clone()));
        let logins = Arc::new(StoredSources { keeper: keeper.clone(), shutdown: shutdown.clone() });
        let upstreams = Arc::new(Upstreams::new(resources, read_pins(&config).await?, logins));
        let quotas = Arc::new(Quotas::new(shares.clone()));
        let live_config = LiveConfig::new(config.clone());
        let secrets = TenantSecrets { keeper: keeper.clone(), store: store.tenants.clone() };
        let on_change = let_go_of_unused(upstreams.clone(), quotas.clone());
        let directory = Arc::new(Directory::new(
            live_config.clone(),
            tenants,
            secrets.clone(),
            Box::new(on_change),
        ));
        if kind != HostKind::CommandLine {
            start_verifying(&directory.without_stored().await?, &upstreams);
        }

        let compiler = compiler.unwrap_or_else(|| "packhost".into());
        let priority =
            if kind == HostKind::CommandLine { Priority::Loading } else { Priority::Running };
        let loader = Arc::new(Loader::new(&config, compiler, shares.unnamed(), priority));
        let progress = progress.unwrap_or_else(|| Arc::new(LoggedProgress));
        let puller = Arc::new(Puller::new(loader.clone(), progress));
        let components = Arc::new(StoredComponents::new(loader.clone(), store.packs.clone()));
        let packs = PackDirectory::new(
            config.clone(),
            loader.clone(),
            puller.clone(),
            components.clone(),
            store.packs.clone(),
        );

        let held = Arc::new(HeldRuns::new(kind, config.lease));
        let brokers = BrokerFactory {
            directory: directory.clone(),
            traces: traces.clone(),
            upstreams: upstreams.clone(),
            ledger: store.ledger.clone(),
            states: store.states.clone(),
            observers: observers.clone(),
            elicitor,
            shutdown: shutdown.clone(),
        };
        let executor = Arc::new(Executor {
            config: config.clone(),
            store: store.clone(),
            brokers,
            quotas: quotas.clone(),
            observers: observers.clone(),
            shutdown: shutdown.clone(),
        });
        let starter = Arc::new(Starter {
            config: config.clone(),
            kind,
            store: store.clone(),
            quotas: quotas.clone(),
            held: held.clone(),
            executor: executor.clone(),
            shutdown: shutdown.clone(),
            is_observed: observers.embedders.is_some(),
        });
        let resumer = Arc::new(Resumer {
            kind,
            lease: config.lease,
            store: store.clone(),
            components,
            quotas: quotas.clone(),
            held: held.clone(),
            executor: executor.clone(),
            shutdown: shutdown.clone(),
        });
        let retrier = Retrier {
            config: config.clone(),
            store: store.clone(),
            starter: starter.clone(),
            resumer: resumer.clone(),
        };
        let decider = Decider {
            waits: store.waits.clone(),
            runs: store.runs.clone(),
            held: held.clone(),
            observers,
        };

        let strays = Arc::new(StrayTasks {
            store: store.clone(),
            tenants: directory.clone(),
            upstreams: upstreams.clone(),
            shutdown: shutdown.clone(),
            woken: Notify::new(),
        });
        let background = shutdown.token();
        spawn_until(&background, purge_forever(store.clone()));
        spawn_until(&background, directory.clone().follow_forever());
        // Most commands are too brief, and `resume` and `cancel` do this once.
        if kind != HostKind::CommandLine {
            spawn_until(&background, strays.clone().follow_forever());
            spawn_until(&background, sweep_forever(store.clone()));
        }
        Ok(Self {
            config: live_config,
            reloading: tokio::sync::Mutex::default(),
            kind,
            directory,
            secrets,
            provider_ids,
            first_packs: OnceCell::new(),
            traces,
            store,
            upstreams,
            attempts: Attempts(keeper.clone()),
            keeper,
            loader,
            puller,
            packs,
            quotas,
            held,
            executor,
            starter,
            retrier,
            resumer,
            decider,
            shutdown,
            strays,
            _background: background.drop_guard(),
        })
    }
}

fn spawn_until(stop: &CancellationToken, work: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(stop.clone().run_until_cancelled_owned(work));
}

/// What to do when a tenant has changed or is gone.
fn let_go_of_unused(
    upstreams: Arc<Upstreams>,
    quotas: Arc<Quotas>,
) -> impl Fn(&str, Option<&Tenant>) {
    move |name, tenant| {
        upstreams.follow(name, tenant);
        if tenant.is_none() {
            quotas.forget(name);
        }
    }
}

pub(super) fn check_providers(config: &Config, provider_ids: &[String]) -> Result<()> {
    for id in provider_ids {
        let server = config.servers.by_id.get(id);
        if !server.is_some_and(|server| matches!(server.endpoint, Endpoint::Provider)) {
            return Err(error!(
                Config,
                "a provider was given for `{id}`; declare it with `provider = true` under [servers.{id:?}]"
            ));
        }
    }
    Ok(())
}

pub(super) async fn read_pins(config: &Config) -> Result<Pins> {
    if config.servers.by_id.values().any(|server| server.profile.requires_pin) {
        Pins::read(config.lock_file()).await
    } else {
        Ok(Pins::default())
    }
}

/// Begins to verify, in the background, each server that requires a pin.
pub(super) fn start_verifying(tenants: &[Arc<Tenant>], upstreams: &Upstreams) {
    for tenant in tenants {
        let principal = Principal::in_process(tenant.clone());
        for grant in tenant.grants.values().filter(|grant| grant.server.profile.requires_pin) {
            if let Some(binding) = &upstreams.get(&principal, &grant.server).binding {
                binding.start();
            }
        }
    }
}

async fn purge_forever(store: Store) {
    loop {
        tokio::time::sleep(PURGE_INTERVAL).await;
        if let Err(why) = store.purge().await {
            tracing::warn!("old records were not purged: {why}");
        }
    }
}

async fn sweep_forever(store: Store) {
    loop {
        tokio::time::sleep(PURGE_INTERVAL).await;
        if store.is_open()
            && let Err(why) = sweep_those_due(&store.tenants).await
        {
            tracing::info!("erasures were not looked for: {why}");
        }
    }
}
