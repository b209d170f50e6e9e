//! Where tenants are kept.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::key::TenantKey;
use super::tenant::Tenant;
use crate::config::{Config, LOCAL_TENANT};
use crate::error::Result;

/// Where tenants are kept. The config is one such place; a platform's own database can be another.
#[async_trait::async_trait]
pub trait Tenants: Send + Sync + 'static {
    /// Asked for every request, and up to once a second by each run that is making calls. A tenant
    /// that changes keeps the connections and processes of its unchanged servers.
    async fn tenant(&self, name: &str) -> Result<Option<Arc<Tenant>>>;

    /// The API key with this SHA-256, which is asked for again each second while a request is open.
    /// By default, it is looked for among the `keys` of [`Tenants::all`].
    async fn key(&self, sha256: &[u8; 32]) -> Result<Option<TenantKey>> {
        Ok(self.all().await?.iter().find_map(|tenant| tenant.key(sha256)))
    }

    /// The tenants whose strict servers are verified at start. Others' are on first use.
    async fn all(&self) -> Result<Vec<Arc<Tenant>>> {
        Ok(Vec::new())
    }
}

/// The tenants of the config file, and their keys.
pub(crate) struct ConfiguredTenants {
    by_name: BTreeMap<String, Arc<Tenant>>,
    /// By SHA-256. How long a lookup takes tells of the hash, and nothing of the key.
    keys: HashMap<[u8; 32], TenantKey>,
}

impl ConfiguredTenants {
    pub(crate) fn new(config: &Config) -> Self {
        let mut by_name = BTreeMap::new();
        let mut keys = HashMap::new();
        for (name, table) in &config.tenants {
            keys.extend(table.keys.iter().map(|key| (key.sha256, TenantKey::listed(name, key))));
            by_name.insert(name.clone(), Arc::new(Tenant::new(config, name, table.clone())));
        }
        if by_name.is_empty() {
            by_name.insert(LOCAL_TENANT.to_owned(), Arc::new(Tenant::local(config)));
        }
        Self { by_name, keys }
    }

    pub(crate) fn tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        self.by_name.get(name).cloned()
    }

    pub(crate) fn key(&self, sha256: &[u8; 32]) -> Option<TenantKey> {
        self.keys.get(sha256).cloned()
    }

    /// By name.
    pub(crate) fn all(&self) -> Vec<Arc<Tenant>> {
        self.by_name.values().cloned().collect()
    }
}
