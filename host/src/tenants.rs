//! Who may do what: each tenant's grants, limits and settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::{Result, error};
use crate::base::json::Json;
use crate::config::{Config, Grant, LOCAL_TENANT, Limits, TenantConfig};

#[derive(Debug)]
pub(crate) struct Tenant {
    pub name: String,
    pub limits: Limits,
    /// By server id.
    pub grants: BTreeMap<String, Grant>,
    /// By pack name.
    settings: BTreeMap<String, Json>,
    /// It is the only tenant, and so has every server that there is or ever was.
    is_sole: bool,
}

impl Tenant {
    pub(crate) fn settings_for(&self, pack: &str) -> Json {
        self.settings.get(pack).cloned().unwrap_or_else(Json::empty_object)
    }

    /// Whether it may settle a write to this tool.
    pub(crate) fn may_reconcile(&self, server_id: &str, tool: &str) -> bool {
        self.is_sole || self.grants.get(server_id).is_some_and(|grant| grant.allows(tool))
    }
}

/// Where tenants are kept.
#[async_trait::async_trait]
pub(crate) trait Tenants: Send + Sync {
    async fn tenant(&self, name: &str) -> Result<Arc<Tenant>>;

    async fn all(&self) -> Result<Vec<Arc<Tenant>>>;
}

/// The tenants of the config file.
pub(crate) struct ConfiguredTenants(BTreeMap<String, Arc<Tenant>>);

impl ConfiguredTenants {
    pub(crate) fn new(config: &Config) -> Self {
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
                TenantConfig { limits: config.limits, settings: config.settings.clone(), grants },
            );
        }
        let tenants =
            tenants.into_iter().map(|(name, TenantConfig { limits, settings, grants })| {
                (name.clone(), Arc::new(Tenant { name, limits, grants, settings, is_sole }))
            });
        Self(tenants.collect())
    }
}

#[async_trait::async_trait]
impl Tenants for ConfiguredTenants {
    async fn tenant(&self, name: &str) -> Result<Arc<Tenant>> {
        self.0.get(name).cloned().ok_or_else(|| error!(NotFound, "there is no tenant `{name}`"))
    }

    async fn all(&self) -> Result<Vec<Arc<Tenant>>> {
        Ok(self.0.values().cloned().collect())
    }
}
