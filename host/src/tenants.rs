//! Who may do what: each tenant's keys, grants, limits and settings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use subtle::ConstantTimeEq;

use crate::config::{Config, Grant, Key, LOCAL_TENANT, Limits, Scope, TenantConfig};
use crate::error::{Result, error};
use crate::json::Json;

/// One tenant's grants, limits and settings.
#[derive(Debug)]
pub struct Tenant {
    pub(crate) name: String,
    pub(crate) limits: Limits,
    /// By server id.
    pub(crate) grants: BTreeMap<String, Grant>,
    /// By pack name.
    settings: BTreeMap<String, Json>,
    /// The config's top-level settings.
    shared_settings: BTreeMap<String, Json>,
    /// It is the only tenant, and so has every server that there is or ever was.
    is_sole: bool,
}

impl Tenant {
    /// Reads what would stand under `[tenants.<name>]` in the config, whose servers it may be granted.
    pub fn from_toml(config: &Config, name: &str, text: &str) -> Result<Self> {
        Ok(Self::new(config, name.to_owned(), config.tenant_from_toml(name, text)?, false))
    }

    fn new(
        config: &Config,
        name: String,
        TenantConfig { limits, settings, grants, .. }: TenantConfig,
        is_sole: bool,
    ) -> Self {
        Self { name, limits, grants, settings, shared_settings: config.settings.clone(), is_sole }
    }

    /// A tenant names its own uploads, so a name must not get it what was written for another's.
    pub(crate) fn settings_for(&self, pack: &str, is_upload: bool) -> Json {
        let shared = self.shared_settings.get(pack).filter(|_| !is_upload);
        self.settings.get(pack).or(shared).cloned().unwrap_or_else(Json::empty_object)
    }

    /// Whether it may settle a write to this tool.
    pub(crate) fn may_reconcile(&self, server_id: &str, tool: &str) -> bool {
        self.is_sole || self.grants.get(server_id).is_some_and(|grant| grant.allows(tool))
    }
}

/// Whose an API key is, and what it may do.
#[derive(Clone, Debug)]
pub struct TenantKey {
    pub(crate) tenant: String,
    pub(crate) name: String,
    pub(crate) scopes: BTreeSet<Scope>,
}

impl TenantKey {
    /// `name` is the key's own, which audits record.
    pub fn new(
        tenant: impl Into<String>,
        name: impl Into<String>,
        scopes: impl IntoIterator<Item = Scope>,
    ) -> Self {
        Self { tenant: tenant.into(), name: name.into(), scopes: scopes.into_iter().collect() }
    }
}

/// Where tenants are kept. The config is one such place; a platform's own database can be another.
#[async_trait::async_trait]
pub trait Tenants: Send + Sync + 'static {
    /// Asked for every request. Give the same `Arc` for as long as the tenant is unchanged,
    /// since a new one gets new connections and processes.
    async fn tenant(&self, name: &str) -> Result<Option<Arc<Tenant>>>;

    /// The API key with this SHA-256.
    async fn key(&self, sha256: &[u8; 32]) -> Result<Option<TenantKey>>;

    /// The tenants whose strict servers are verified at start. Others' are on first use.
    async fn all(&self) -> Result<Vec<Arc<Tenant>>> {
        Ok(Vec::new())
    }
}

pub(crate) async fn existing(tenants: &dyn Tenants, name: &str) -> Result<Arc<Tenant>> {
    tenants.tenant(name).await?.ok_or_else(|| error!(NotFound, "there is no tenant `{name}`"))
}

/// Compares with every key, in constant time.
pub(crate) fn find_key<'a, T>(
    keys: impl Iterator<Item = (&'a Key, T)>,
    sha256: &[u8; 32],
) -> Option<(&'a Key, T)> {
    keys.fold(
        None,
        |found, candidate| {
            if candidate.0.sha256.ct_eq(sha256).into() { Some(candidate) } else { found }
        },
    )
}

/// The tenants of the config file.
pub(crate) struct ConfiguredTenants {
    config: Arc<Config>,
    tenants: BTreeMap<String, Arc<Tenant>>,
}

impl ConfiguredTenants {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        let is_sole = config.tenants.is_empty();
        let mut tenants = config.tenants.clone();
        if is_sole {
            let grants = config
                .servers
                .iter()
                .map(|(id, server)| (id.clone(), Grant::whole(server.clone())))
                .collect();
            tenants.insert(
                LOCAL_TENANT.into(),
                TenantConfig {
                    keys: Vec::new(),
                    limits: config.limits,
                    settings: config.settings.clone(),
                    grants,
                },
            );
        }
        let tenants = tenants.into_iter().map(|(name, tenant)| {
            (name.clone(), Arc::new(Tenant::new(&config, name, tenant, is_sole)))
        });
        Self { tenants: tenants.collect(), config }
    }
}

#[async_trait::async_trait]
impl Tenants for ConfiguredTenants {
    async fn tenant(&self, name: &str) -> Result<Option<Arc<Tenant>>> {
        Ok(self.tenants.get(name).cloned())
    }

    async fn key(&self, sha256: &[u8; 32]) -> Result<Option<TenantKey>> {
        let keys = self
            .config
            .tenants
            .iter()
            .flat_map(|(name, tenant)| tenant.keys.iter().map(move |key| (key, name)));
        Ok(find_key(keys, sha256)
            .map(|(key, tenant)| TenantKey::new(tenant, &key.name, key.scopes.iter().copied())))
    }

    async fn all(&self) -> Result<Vec<Arc<Tenant>>> {
        Ok(self.tenants.values().cloned().collect())
    }
}
