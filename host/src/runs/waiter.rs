//! [`Waiter`]: waits for a run on behalf of a caller.

use std::sync::Arc;
use std::time::Duration;

use super::record::Run;
use super::resumer::Resumer;
use super::starter::Started;
use crate::error::{Error, ErrorKind, Result, error};
use crate::run_state::{HostKind, RunStatus};
use crate::store::RunRow;
use crate::tenants::Principal;
use crate::time::{Backoff, millis, now_ms};

/// A sleeping run is looked at this often, since it may be cancelled or the machine suspended.
const SLEEPER_POLL: Duration = Duration::from_secs(1);

/// It waits until the run has ended, needs a person, is paused, or sleeps for longer than it has patience.
pub(crate) struct Waiter {
    resumer: Arc<Resumer>,
    principal: Principal,
    /// The latest wake-up that it waits for, in milliseconds since the Unix epoch.
    until: u64,
}

impl Waiter {
    pub(crate) fn new(resumer: Arc<Resumer>, principal: Principal, patience: Duration) -> Self {
        Self { resumer, principal, until: now_ms().saturating_add(millis(patience)) }
    }

    /// For a run that may be executed here or on another host.
    pub(crate) async fn outcome(&self, started: Started) -> Result<Run> {
        if let Some(execution) = started.execution {
            match execution.await? {
                Ok(run) if self.is_at_rest(run.status, run.wake_at) => return Ok(run),
                Err(why) if why.kind() != ErrorKind::Busy && !why.is_short_of_memory() => {
                    return Err(why);
                }
                _ => {}
            }
        }
        self.follow(&started.run_id).await
    }

    /// For a run that this process has just begun to execute.
    pub(crate) async fn executed(&self, started: Started) -> Result<Run> {
        let execution =
            started.execution.ok_or_else(|| error!(Internal, "two runs were given one id"))?;
        match execution.await? {
            Ok(run) if run.is_due() => self.resume(&run.run_id).await,
            Err(why) if why.is_short_of_memory() => self.resume(&started.run_id).await,
            ended => self.through_sleeps(self.unless_paused(&started.run_id, ended).await?).await,
        }
    }

    /// Goes on with a run in this process. Fails as `Busy` if another has it, or it is cancelled.
    pub(crate) async fn resume(&self, run_id: &str) -> Result<Run> {
        let resumed = self.resumer.resume(&self.principal, run_id).await;
        self.through_sleeps(self.unless_paused(run_id, resumed).await?).await
    }

    /// An execution that was stopped by a pause has not failed.
    async fn unless_paused(&self, run_id: &str, executed: Result<Run>) -> Result<Run> {
        match executed {
            Err(why) if why.kind() == ErrorKind::Busy => {
                let standing =
                    self.resumer.store.runs.standing(&self.principal.tenant.name, run_id);
                let run = standing.await.ok().map(Run::from);
                run.filter(|run| run.status == RunStatus::Paused).ok_or(why)
            }
            executed => executed,
        }
    }

    /// Gives the run back as it is, unless it is asleep.
    pub(crate) async fn through_sleeps(&self, run: Run) -> Result<Run> {
        if self.is_at_rest(run.status, run.wake_at) {
            Ok(run)
        } else {
            self.follow(&run.run_id).await
        }
    }

    async fn follow(&self, run_id: &str) -> Result<Run> {
        let Resumer { store, shutdown, kind, quotas, .. } = &*self.resumer;
        let tenant = &self.principal.tenant;
        let fresh_backoff = || Backoff::new(Duration::from_millis(5), Duration::from_millis(250));
        let mut backoff = fresh_backoff();
        loop {
            let row = store.runs.find(&tenant.name, run_id).await?;
            let run = if must_resume(*kind, &row) {
                backoff = fresh_backoff();
                match self.resumer.resume(&self.principal, run_id).await {
                    Err(why) if why.kind() == ErrorKind::Busy => None,
                    resumed => Some(resumed?),
                }
            } else if self.is_at_rest(row.status(), row.wake_at()) {
                let quota = quotas.of(tenant);
                let _turn = quota.share.memory.turn_to_read().await;
                Some(store.runs.standing(&tenant.name, run_id).await?.into())
            } else {
                None
            };
            if let Some(run) = run.filter(|run| self.is_at_rest(run.status, run.wake_at)) {
                return Ok(run);
            }
            let pause = async {
                let Some(wake_at) = row.wake_at() else { return backoff.wait().await };
                backoff = fresh_backoff();
                tokio::time::sleep(Duration::from_millis(wake_at - row.now).min(SLEEPER_POLL))
                    .await;
            };
            shutdown.interrupt(pause).await.map_err(|why: Error| why.leaving_unfinished(run_id))?;
        }
    }

    fn is_at_rest(&self, status: RunStatus, wake_at: Option<u64>) -> bool {
        status != RunStatus::Running || wake_at.is_some_and(|wake_at| wake_at > self.until)
    }
}

/// Whether the run is due, and a host of this kind would go on with it only if it were told to.
pub(crate) fn must_resume(kind: HostKind, run: &RunRow) -> bool {
    kind != HostKind::Service && run.was_started_by(kind) && run.lifecycle.is_due(run.now)
}
