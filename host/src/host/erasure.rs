//! Erases a deleted tenant. Any host can take an erasure up from its start.

use std::time::Duration;

use crate::directory::TRUST_TIME;
use crate::error::Result;
use crate::store::{ErasureStep, TenantRow, TenantStatus, TenantStore};
use crate::time::Backoff;

/// After this long another host takes up an erasure, or looks for what a slow request has stored
/// since one ended. That is longer than a request waits for the compiler or the store by default.
pub(super) const SWEEP_AFTER: Duration = Duration::from_secs(180);
/// For a call that was let through at the last moment to be claimed.
const MARGIN: Duration = Duration::from_millis(250);

/// `revision` is that of the tenant's deletion.
pub(super) async fn erase(store: &TenantStore, name: &str, revision: u64) -> Result<()> {
    tokio::time::sleep(TRUST_TIME + MARGIN).await;
    store.erase(name, revision, ErasureStep::Runs).await?;
    let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(500));
    while store.has_write_in_flight(name).await? {
        backoff.wait().await;
    }
    store.erase(name, revision, ErasureStep::TheRest).await?;
    store.scrub().await?;
    store.mark_erased(name, revision, Some(SWEEP_AFTER)).await
}

/// Deletes whatever was stored for an erased tenant afterwards.
pub(super) async fn sweep(store: &TenantStore, row: &TenantRow) -> Result<()> {
    if store.holds_anything_of(&row.name).await? {
        store.erase(&row.name, row.revision, ErasureStep::TheRest).await?;
        store.scrub().await?;
    }
    Ok(())
}

/// Finishes the erasures whose host has gone, and sweeps after those that have ended.
pub(super) async fn sweep_those_due(store: &TenantStore) -> Result<()> {
    for row in store.due_for_sweep().await? {
        if row.status == TenantStatus::Erasing {
            erase(store, &row.name, row.revision).await?;
        } else {
            sweep(store, &row).await?;
            store.mark_erased(&row.name, row.revision, None).await?;
        }
    }
    Ok(())
}
