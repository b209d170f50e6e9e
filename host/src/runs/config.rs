//! [`RunConfig`].

use serde::{Deserialize, Serialize};

use super::lineage::Lineage;
use crate::calls::Writes;
use crate::config::{Config, Limits};
use crate::error::{Result, error};
use crate::json::Json;
use crate::tenants::{PackSource, Tenant};

/// What is fixed when a run starts, beside its component and its input, so that it executes the
/// same however the host's config changes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunConfig {
    /// JSON text.
    pub settings: String,
    pub limits: Limits,
    pub seed: [u8; 32],
    pub writes: Writes,
    /// Whether its idempotency keys are its chain's alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_throwaway_ledger: bool,
    /// Only their ids, since a URL or a command may hold a secret.
    pub added_servers: Vec<String>,
    pub repointed_servers: Vec<String>,
    /// `None` in a run that 0.1.0 stored.
    #[serde(default)]
    pub pack_source: Option<PackSource>,
    /// Whether its component holds a script.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_script: bool,
    /// Set for a retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
}

impl RunConfig {
    pub(super) fn read(stored: &Json) -> Result<Self> {
        stored.parse().map_err(|why| {
            error!(Store, "the run's stored settings and limits cannot be read: {why}")
        })
    }

    /// The servers that the run was given on the command line, and that this host was not.
    pub(super) fn missing_servers(&self, host: &Config, tenant: &Tenant) -> Vec<String> {
        let is_given =
            |id: &String| host.repointed_servers.contains(id) || host.added_servers.contains(id);
        let added = self.added_servers.iter().filter(|id| tenant.grant(id).is_none());
        let repointed = self.repointed_servers.iter().filter(|id| !is_given(id));
        added.chain(repointed).cloned().collect()
    }
}
