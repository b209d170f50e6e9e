//! [`StateStore`].

use std::sync::Arc;

use super::backend::{Access, Database};
use super::sql::{Owner, Page};
use super::tables::states::{self, StateOwner, StateSummary};
use crate::calls::StateEntry;
use crate::error::Result;

/// So that no transaction is long.
const CLEARED_AT_ONCE: u64 = 500;

/// Reads and clears what packs keep. A run's own changes go through its
/// [`RunHandle`](crate::run_handle::RunHandle).
#[derive(Clone)]
pub(crate) struct StateStore(pub(super) Arc<Database>);

impl StateStore {
    pub(crate) async fn get(&self, owner: &StateOwner, key: &str) -> Result<Option<StateEntry>> {
        let own = owner.clone();
        let key = key.to_owned();
        self.0
            .read(&owner.tenant, move |tx| async move { states::get(&tx, &own, &key).await })
            .await
    }

    /// In the order of the keys' bytes.
    pub(crate) async fn list(
        &self,
        owner: &StateOwner,
        prefix: &str,
        after: Option<&str>,
        limit: u64,
    ) -> Result<Page<StateEntry>> {
        let own = owner.clone();
        let prefix = prefix.to_owned();
        let after = after.map(str::to_owned);
        let list = move |tx| async move {
            states::list(&tx, &own, &prefix, after.as_deref(), limit).await
        };
        self.0.read(&owner.tenant, list).await
    }

    /// Those after the one with the id `after`.
    pub(crate) async fn summaries(
        &self,
        owner: Owner,
        after: String,
        limit: u64,
    ) -> Result<Page<StateSummary>> {
        let tenant = owner.tenant.clone();
        self.0
            .read(
                &tenant,
                move |tx| async move { states::summaries(&tx, &owner, &after, limit).await },
            )
            .await
    }

    /// Deletes one key or all of them, and says how many went.
    pub(crate) async fn clear(&self, owner: &StateOwner, key: Option<&str>) -> Result<u64> {
        let mut total = 0;
        loop {
            let own = owner.clone();
            let key = key.map(str::to_owned);
            let clear = move |tx| async move {
                states::clear(&tx, &own, key.as_deref(), CLEARED_AT_ONCE).await
            };
            let cleared = self.0.write(Access::new(&owner.tenant, "clear_state"), clear).await?;
            total += cleared;
            if cleared < CLEARED_AT_ONCE {
                return Ok(total);
            }
        }
    }
}
