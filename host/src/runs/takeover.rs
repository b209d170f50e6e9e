//! Takes a run from whoever had it: to resume it, or to cancel it.

use std::sync::Arc;
use std::time::Duration;

use super::admit::Labels;
use super::execute::Execution;
use super::record::Run;
use super::{Runner, trust_of};
use crate::broker::JOURNAL_VERSION;
use crate::calls::RunError;
use crate::effects::{abandon_rounds_of_run, orphan_effects_of_run};
use crate::error::{ErrorKind, Result, error};
use crate::json::Json;
use crate::store::{Lease, RunRow, RunStatus, Tx};
use crate::sync::lock;
use crate::tenants::{Tenant, Tenants};

/// A run that has lost this many processes may be what kills them.
const MAX_CRASHES: u64 = 5;
/// For each tenant, in one round.
const ADOPTED_AT_ONCE: u64 = 256;
const LAST_COMMIT_TIME: Duration = Duration::from_secs(1);
const LEASE_POLL: Duration = Duration::from_millis(250);

enum Takeover {
    Taken(RunRow),
    Held(RunRow),
    /// It has finished, or waits for a person.
    NothingToDo,
}

impl Runner {
    /// Waits out the lease of a process that is gone, and fails if one is seen to renew it.
    pub(crate) async fn resume(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        run_id: String,
    ) -> Result<Run> {
        self.detach(|runner| async move {
            let Some(row) = runner.take_lease(&tenant.name, &run_id).await? else {
                return Ok(runner.details(&tenant.name, &run_id).await?.run);
            };
            runner.continue_holding(tenant, row).await
        })?
        .await?
    }

    /// Takes up the runs that a host of this kind has lost, as far as their tenants' queues have room.
    /// Returns the tenants that have such runs but no longer exist.
    pub(crate) async fn adopt_orphans(
        self: &Arc<Self>,
        tenants: &dyn Tenants,
    ) -> Result<Vec<String>> {
        let mut unknown_tenants = Vec::new();
        let (origin, lease) = (self.origin, self.config.lease);
        for (name, run_id) in self
            .store
            .read(move |tx| async move { tx.orphans(origin, ADOPTED_AT_ONCE).await })
            .await?
        {
            // This host's own run may look lost after an outage of the store.
            if lock(&self.held).contains_key(&run_id) {
                continue;
            }
            let Some(tenant) = tenants.tenant(&name).await? else {
                unknown_tenants.push(name);
                continue;
            };
            let Ok(place) = self.quota(&tenant).admit_run() else { continue };
            let names = [name, run_id, uuid::Uuid::new_v4().to_string()];
            match self
                .store
                .write(move |tx| async move { try_take(&tx, &names, origin, lease).await })
                .await
            {
                Ok(Takeover::Taken(row)) => drop(self.detach(|runner| async move {
                    let _place = place;
                    runner.continue_holding(tenant, row).await
                })?),
                Ok(_) => {}
                Err(why) => tracing::warn!("a run was not resumed: {why}"),
            }
        }
        Ok(unknown_tenants)
    }

    async fn continue_holding(&self, tenant: Arc<Tenant>, row: RunRow) -> Result<Run> {
        let lease = Lease::new(row.id.clone(), row.epoch);
        self.holding(&lease, self.continue_run(tenant, row, lease.clone())).await
    }

    /// `None` if the run has finished, or is waiting.
    async fn take_lease(&self, tenant: &str, run_id: &str) -> Result<Option<RunRow>> {
        let holder = uuid::Uuid::new_v4().to_string();
        let (mut first_seen, start) = (None, std::time::Instant::now());
        loop {
            let (names, origin, lease) =
                ([tenant, run_id, &holder].map(str::to_owned), self.origin, self.config.lease);
            let held = match self
                .store
                .write(move |tx| async move { try_take(&tx, &names, origin, lease).await })
                .await?
            {
                Takeover::Taken(row) => return Ok(Some(row)),
                Takeover::NothingToDo => return Ok(None),
                Takeover::Held(row) => row,
            };
            let left = Duration::from_millis(held.lease_until - held.now);
            match first_seen.replace(held.lease_until) {
                // A process that has just died may have had one last commit on its way.
                Some(earlier)
                    if earlier != held.lease_until && start.elapsed() > LAST_COMMIT_TIME =>
                {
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
        let (terms, input, past) = self.recorded(&row.id).await?;
        let pack =
            match self.loader.load_stored(&row.digest, terms.limits, trust_of(&row.origin)).await {
                // Otherwise hosts would pass it round for ever.
                Err(why) if why.kind() == ErrorKind::Pack => {
                    return self
                        .finish(
                            lease,
                            Err(RunError::new(why.code(), why.to_string())),
                            Arc::default(),
                            None,
                        )
                        .await;
                }
                loaded => loaded?,
            };
        let traceparent = Labels::of(&row).traceparent;
        self.execute(
            Execution {
                lease,
                tenant,
                pack,
                node: row.node,
                input,
                terms,
                started_at: row.created_at,
                traceparent,
            },
            past,
        )
        .await
    }

    /// Ends a run wherever it is. Its process notices at its next write or renewal; a write
    /// that it has in flight is still recorded.
    pub(crate) async fn cancel(
        &self,
        tenant: &str,
        run_id: &str,
        token: Option<String>,
    ) -> Result<Run> {
        let token = token.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let (tenant, id, lease) = (tenant.to_owned(), run_id.to_owned(), self.config.lease);
        let cancel = move |tx: Tx| async move {
            let mut row = tx.run(&tenant, &id, true).await?;
            match row.status {
                _ if row.finished_at.is_none() => (row.epoch, row.holder) = (row.epoch + 1, token),
                RunStatus::Cancelled if row.holder == token => return Ok(()),
                ended => {
                    return Err(error!(
                        Conflict,
                        "run {id} has already ended as {}",
                        ended.as_str()
                    )
                    .with_code("run_terminal"));
                }
            }
            tx.cancel_waits(&id).await?;
            if row.parked {
                abandon_rounds_of_run(&tx, &tenant, &id).await?;
            }
            tx.set_holder(&row, lease).await?;
            tx.finish_run(
                &Lease::new(id, row.epoch),
                RunStatus::Cancelled,
                &Json::empty_object(),
                None,
            )
            .await
        };
        self.store.write(cancel).await?;
        lock(&self.held).get(run_id).iter().for_each(|here| here.cancel());
        self.broker.notify(run_id, crate::broker::Event::RunFinished(RunStatus::Cancelled));
        Ok(Run::without_outcome(run_id.to_owned(), RunStatus::Cancelled, Vec::new()))
    }
}

async fn try_take(
    tx: &Tx,
    [tenant, run_id, holder]: &[String; 3],
    origin: &str,
    lease: Duration,
) -> Result<Takeover> {
    let mut row = tx.run(tenant, run_id, true).await?;
    if row.finished_at.is_some() || row.parked && row.lease_until > row.now {
        return Ok(Takeover::NothingToDo);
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
    if row.status.is_waiting() {
        tx.expire_waits(run_id).await?;
        if tx.follow_waits(run_id).await?.is_waiting() {
            return Ok(Takeover::NothingToDo);
        }
    }
    row.epoch += 1;
    let journaled = tx.journal_length(run_id).await?;
    // A run that gets further each time is not what kills its hosts.
    let earlier =
        if journaled > std::mem::replace(&mut row.journaled, journaled) { 0 } else { row.crashes };
    row.crashes = earlier + u64::from(row.lease_until != 0 && !row.parked);
    row.holder.clone_from(holder);
    tx.set_holder(&row, lease).await?;
    orphan_effects_of_run(tx, tenant, run_id).await?;
    Ok(Takeover::Taken(row))
}
