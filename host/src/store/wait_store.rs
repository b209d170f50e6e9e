//! [`WaitStore`].

use std::sync::Arc;

use super::backend::Database;
use super::commit::follow_waits;
use super::sql::Tx;
use super::tables::{runs, waits};
use crate::error::Result;
use crate::waits::{Closing, WaitRow};

/// What runs wait for, and the decisions that end it.
#[derive(Clone)]
pub(crate) struct WaitStore(pub(super) Arc<Database>);

impl WaitStore {
    pub(crate) async fn find(&self, tenant: &str, id: &str) -> Result<WaitRow> {
        let tenant = tenant.to_owned();
        let id = id.to_owned();
        self.0.read(move |tx| async move { waits::find(&tx, &tenant, &id).await }).await
    }

    /// Oldest first, and no more once they come to 16 MiB.
    pub(crate) async fn pending(&self, tenant: &str, limit: u64) -> Result<Vec<WaitRow>> {
        let tenant = tenant.to_owned();
        self.0.read(move |tx| async move { waits::pending(&tx, &tenant, limit).await }).await
    }

    /// Of all tenants.
    pub(crate) async fn count_pending(&self) -> Result<u64> {
        self.0.read(|tx| async move { waits::count_pending(&tx).await }).await
    }

    /// One decision wins. A repeat with the same token succeeds again.
    pub(crate) async fn decide_wait(
        &self,
        tenant: &str,
        run_id: &str,
        id: &str,
        decision: Closing,
    ) -> Result<WaitRow> {
        let tenant = tenant.to_owned();
        let run_id = run_id.to_owned();
        let id = id.to_owned();
        let decide = move |tx: Tx| async move {
            let mut run = runs::lock(&tx, &tenant, &run_id).await?;
            let wait = waits::find(&tx, &tenant, &id).await?;
            if wait.was_closed_by(&decision) {
                return Ok(wait);
            }
            wait.check_open(run.now)?;
            waits::close(&tx, &run_id, &id, &decision).await?;
            follow_waits(&tx, &mut run).await?;
            waits::find(&tx, &tenant, &id).await
        };
        self.0.write("decide_wait", decide).await
    }
}
