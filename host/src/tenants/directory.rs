//! Where tenants are kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::key::TenantKey;
use super::tenant::Tenant;
use crate::config::Config;
use crate::error::Result;

/// Where tenants are kept. The config is one such place; a platform's own database can be another.
#[async_trait::async_trait]
pub trait Tenants: Send + Sync + 'static {
    /// Asked for every request. Give the same `Arc` for as long as the tenant is unchanged,
    /// since a new one gets new connections and processes.
    async fn tenant(&self, name: &str) -> Result<Option<Arc<Tenant>>>;

    /// The API key with this SHA-256. By default, it is looked for among the `keys` of [`Tenants::all`].
    async fn key(&self, sha256: &[u8; 32]) -> Result<Option<TenantKey>> {
        Ok(self.all().await?.iter().find_map(|tenant| tenant.key(sha256)))
    }

    /// The tenants whose strict servers are verified at start. Others' are on first use.
    async fn all(&self) -> Result<Vec<Arc<Tenant>>> {
        Ok(Vec::new())
    }
}

/// The tenants of the config file, by name.
pub(crate) struct ConfiguredTenants(BTreeMap<String, Arc<Tenant>>);

impl ConfiguredTenants {
    pub(crate) fn new(config: &Config) -> Self {
        let mut tenants: Vec<_> = config
            .tenants
            .iter()
            .map(|(name, table)| Tenant::new(config, name, table.clone()))
            .collect();
        if tenants.is_empty() {
            tenants.push(Tenant::local(config));
        }
        Self(tenants.into_iter().map(|tenant| (tenant.name.clone(), Arc::new(tenant))).collect())
    }
}

#[async_trait::async_trait]
impl Tenants for ConfiguredTenants {
    async fn tenant(&self, name: &str) -> Result<Option<Arc<Tenant>>> {
        Ok(self.0.get(name).cloned())
    }

    async fn key(&self, sha256: &[u8; 32]) -> Result<Option<TenantKey>> {
        Ok(self.0.values().find_map(|tenant| tenant.key(sha256)))
    }

    async fn all(&self) -> Result<Vec<Arc<Tenant>>> {
        Ok(self.0.values().cloned().collect())
    }
}
