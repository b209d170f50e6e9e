//! Takes a run from whoever had it: to resume it, or to cancel it.

use std::sync::Arc;
use std::time::Duration;

use super::execute::Execution;
use super::{Run, Runner, Terms};
use crate::base::call::RunError;
use crate::base::error::{Result, error};
use crate::base::json::Json;
use crate::broker::JOURNAL_VERSION;
use crate::effects::orphan_effects_of_run;
use crate::store::{Lease, RunRow, RunStatus, Tx};
use crate::tenants::Tenant;

/// A run that has lost this many processes may be what kills them.
const MAX_CRASHES: u64 = 5;
const LEASE_POLL: Duration = Duration::from_millis(250);

enum Takeover {
    Taken(RunRow),
    Held(RunRow),
    Finished,
}

impl Runner {
    /// Waits out the lease of a process that is gone, and fails if one is seen to renew it.
    pub(crate) async fn resume(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        run_id: String,
    ) -> Result<Run> {
        self.detached(|runner| async move {
            let Some(row) = runner.take_lease(&tenant.name, &run_id).await? else {
                return Ok(runner.details(&tenant.name, &run_id).await?.run);
            };
            let lease = Lease { run_id, epoch: row.epoch };
            runner.holding(&lease, runner.continue_run(tenant, row, lease.clone())).await
        })
        .await
    }

    /// `None` if the run has finished.
    async fn take_lease(&self, tenant: &str, run_id: &str) -> Result<Option<RunRow>> {
        let holder = uuid::Uuid::new_v4().to_string();
        let mut first_seen = None;
        loop {
            let (names, origin, lease) =
                ([tenant, run_id, &holder].map(str::to_owned), self.origin, self.config.lease);
            let held = match self
                .store
                .write(move |tx| async move { try_take(&tx, &names, origin, lease).await })
                .await?
            {
                Takeover::Taken(row) => return Ok(Some(row)),
                Takeover::Finished => return Ok(None),
                Takeover::Held(row) => row,
            };
            let left = Duration::from_millis(held.lease_until - held.now);
            match first_seen.replace(held.lease_until) {
                Some(earlier) if earlier != held.lease_until => {
                    return Err(error!(Busy, "run {run_id} is still running in another process"));
                }
                None if left > Duration::from_secs(1) => {
                    tracing::warn!(
                        "waiting up to {} s for the lease of run {run_id} to lapse",
                        left.as_secs() + 1
                    );
                }
                _ => {}
            }
            let waited = self
                .broker
                .stop
                .run_until_cancelled(tokio::time::sleep(left.min(LEASE_POLL)))
                .await;
            waited.ok_or_else(|| error!(Stopped, "the host was told to stop"))?;
        }
    }

    async fn continue_run(&self, tenant: Arc<Tenant>, row: RunRow, lease: Lease) -> Result<Run> {
        if row.crashes > MAX_CRASHES {
            let message = format!(
                "the process that ran this run died {} times, so it is not resumed again",
                row.crashes
            );
            return self
                .finish(
                    lease,
                    Err(RunError::new("resume_limit_exceeded", message)),
                    Arc::default(),
                    None,
                )
                .await;
        }
        let (id, digest) = (row.id.clone(), row.digest.clone());
        let read = move |tx: Tx| async move {
            Ok((tx.run_payloads(&id).await?, tx.component(&digest).await?, tx.journal(&id).await?))
        };
        let (payloads, component, past) = self.store.read(read).await?;
        let terms: Terms = payloads
            .terms
            .parse()
            .map_err(|why| error!(Store, "its stored terms cannot be read: {why}"))?;
        let pack = self.loader.load(component.into(), terms.limits).await?;
        self.execute(Execution {
            lease,
            tenant,
            pack,
            node: row.node,
            input: payloads.input,
            terms,
            started_at: row.created_at,
            past,
        })
        .await
    }

    /// Ends a run wherever it is. Its process notices at its next write or renewal; a write
    /// that it has in flight is still recorded.
    pub(crate) async fn cancel(&self, tenant: &str, run_id: &str) -> Result<Run> {
        let (tenant, id, lease) = (tenant.to_owned(), run_id.to_owned(), self.config.lease);
        let cancel = move |tx: Tx| async move {
            let mut row = tx.run(&tenant, &id, true).await?;
            match row.status {
                RunStatus::Running => row.epoch += 1,
                RunStatus::Cancelled => return Ok(()),
                ended => return Err(error!(Conflict, "run {id} has already {}", ended.as_str())),
            }
            tx.set_holder(&row, lease).await?;
            tx.finish_run(
                &Lease { run_id: id, epoch: row.epoch },
                RunStatus::Cancelled,
                &Json::empty_object(),
                None,
            )
            .await
        };
        self.store.write(cancel).await?;
        Ok(Run {
            run_id: run_id.to_owned(),
            status: RunStatus::Cancelled,
            output: None,
            error: None,
        })
    }
}

async fn try_take(
    tx: &Tx,
    [tenant, run_id, holder]: &[String; 3],
    origin: &str,
    lease: Duration,
) -> Result<Takeover> {
    let mut row = tx.run(tenant, run_id, true).await?;
    if row.status != RunStatus::Running {
        return Ok(Takeover::Finished);
    } else if row.holder == *holder {
        return Ok(Takeover::Taken(row));
    } else if row.origin != origin {
        return Err(error!(
            Conflict,
            "run {run_id} was started by the {}, and only that has its servers to resume it",
            row.origin
        ));
    } else if row.journal_version > JOURNAL_VERSION {
        return Err(error!(
            Store,
            "run {run_id} was started by a newer release, which must resume it"
        ));
    } else if row.lease_until > row.now {
        return Ok(Takeover::Held(row));
    }
    row.epoch += 1;
    row.crashes += u64::from(row.lease_until != 0);
    row.holder.clone_from(holder);
    tx.set_holder(&row, lease).await?;
    orphan_effects_of_run(tx, tenant, run_id).await?;
    Ok(Takeover::Taken(row))
}
