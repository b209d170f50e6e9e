//! [`Lineage`].

use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};
use crate::store::{RunRow, RunStore, Store};
use crate::tenants::{hashed_id, tenant_of_id};

/// Where a retry stands in its chain, which is a first run and its retries, one after another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lineage {
    /// What the pack sees as its run's id.
    pub first_run_id: String,
    /// Where the pack's clock starts.
    pub first_started_at: u64,
    /// Whose state it has, whatever its own pack is named.
    #[serde(default)]
    pub first_pack: String,
    /// How many runs came before this one.
    pub earlier_runs: usize,
}

impl Lineage {
    /// Oldest first.
    pub(super) fn earlier_run_ids(&self) -> impl Iterator<Item = String> + use<> {
        let chain = std::iter::successors(Some(self.first_run_id.clone()), |id| Some(retry_id(id)));
        chain.take(self.earlier_runs)
    }

    /// Oldest first. `None` if one of them has been purged.
    pub(super) async fn read_earlier_runs(
        &self,
        store: &Store,
        tenant: &str,
    ) -> Result<Option<Vec<RunRow>>> {
        let mut runs = Vec::new();
        for id in self.earlier_run_ids() {
            let Some(run) = find_if_stored(&store.runs, tenant, &id).await? else {
                return Ok(None);
            };
            runs.push(run);
        }
        Ok(Some(runs))
    }
}

/// It follows from the run's own id, so no two requests on any hosts can both start a retry.
pub(super) fn retry_id(run_id: &str) -> String {
    hashed_id(tenant_of_id(run_id), &[b"retry", run_id.as_bytes()])
}

/// For an id that was derived, whose run may never have been started or may have been purged.
pub(super) async fn find_if_stored(
    runs: &RunStore,
    tenant: &str,
    run_id: &str,
) -> Result<Option<RunRow>> {
    match runs.find(tenant, run_id).await {
        Err(why) if why.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}
