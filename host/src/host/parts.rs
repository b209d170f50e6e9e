//! Wires the parts of a host together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::sync::DropGuard;

use crate::broker::{BrokerFactory, Elicitor, Observers, StrayTasks};
use crate::config::{Config, Endpoint};
use crate::error::{Result, error};
use crate::logins::{Attempts, Keeper, StoredSources};
use crate::mcp::{ClientResources, ToolProvider, Vault};
use crate::packs::{Loader, PackDirectory, StoredComponents};
use crate::run_state::HostKind;
use crate::runs::{Decider, Executor, HeldRuns, Quotas, Resumer, Retrier, Starter};
use crate::share::Shares;
use crate::shutdown::Shutdown;
use crate::store::Store;
use crate::tenants::{ConfiguredTenants, Principal, Tenant, Tenants};
use crate::tools::{Pins, Upstreams};

const PURGE_INTERVAL: Duration = Duration::from_secs(60);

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
}

/// The parts that [`Host`](crate::Host) and [`TenantHost`](crate::TenantHost) hand their work to.
pub(super) struct Parts {
    pub config: Arc<Config>,
    pub kind: HostKind,
    pub tenants: Arc<dyn Tenants>,
    /// The tenants are an embedder's, not the config's.
    pub has_own_tenants: bool,
    pub store: Store,
    pub upstreams: Arc<Upstreams>,
    pub keeper: Arc<Keeper>,
    pub attempts: Attempts,
    pub loader: Arc<Loader>,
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
        let Extensions { observers, elicitor, vault, tenants, providers, compiler } = extensions;
        let config = Arc::new(config);
        let shutdown = Shutdown::default();
        let store = Store::new(&config, shutdown.clone());
        let has_own_tenants = tenants.is_some();
        let tenants = tenants.unwrap_or_else(|| Arc::new(ConfiguredTenants::new(&config)));

        check_providers(&config, &providers)?;
        let shares = Arc::new(Shares::new(config.max_memory));
        let resources =
            Arc::new(ClientResources::new(config.max_processes, vault, providers, shares.clone()));
        let keeper = Arc::new(Keeper::new(&config, store.logins.clone(), resources.clone()));
        let logins = Arc::new(StoredSources { keeper: keeper.clone(), shutdown: shutdown.clone() });
        let upstreams = Arc::new(Upstreams::new(resources, read_pins(&config).await?, logins));
        if kind != HostKind::CommandLine {
            start_verifying(&tenants.all().await?, &upstreams);
        }

        let compiler = compiler.unwrap_or_else(|| "packhost".into());
        let loader = Arc::new(Loader::new(&config, compiler, shares.unnamed()));
        let components = Arc::new(StoredComponents::new(loader.clone(), store.packs.clone()));
        let packs = PackDirectory::new(
            config.clone(),
            loader.clone(),
            components.clone(),
            store.packs.clone(),
        );

        let quotas = Arc::new(Quotas::new(shares));
        let held = Arc::new(HeldRuns::new(kind, config.lease));
        let brokers = BrokerFactory {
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
            tenants: tenants.clone(),
            upstreams: upstreams.clone(),
            shutdown: shutdown.clone(),
            woken: Notify::new(),
        });
        let background = shutdown.token();
        tokio::spawn(background.clone().run_until_cancelled_owned(purge_forever(store.clone())));
        // Most commands are too brief, and `resume` and `cancel` do this once.
        if kind != HostKind::CommandLine {
            tokio::spawn(
                background.clone().run_until_cancelled_owned(strays.clone().follow_forever()),
            );
        }
        Ok(Self {
            config,
            kind,
            tenants,
            has_own_tenants,
            store,
            upstreams,
            attempts: Attempts(keeper.clone()),
            keeper,
            loader,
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

fn check_providers(
    config: &Config,
    providers: &HashMap<String, Arc<dyn ToolProvider>>,
) -> Result<()> {
    for id in providers.keys() {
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

async fn read_pins(config: &Config) -> Result<Pins> {
    if config.servers.by_id.values().any(|server| server.profile.requires_pin) {
        Pins::read(config.lock_file()).await
    } else {
        Ok(Pins::default())
    }
}

/// Begins to verify, in the background, each server that requires a pin.
fn start_verifying(tenants: &[Arc<Tenant>], upstreams: &Upstreams) {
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
