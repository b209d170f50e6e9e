//! [`Follower`].

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{CreateTaskResult, InputRequiredResult};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::asking::{Asking, Round, ask_by_request};
use crate::api::mcp_progress::Reporter;
use crate::api::mcp_tasks::{Offered, offer};
use crate::error::{ErrorKind, Result};
use crate::host::TenantHost;
use crate::run_state::RunStatus;
use crate::runs::{Run, Started};
use crate::sync::lock;
use crate::time::Backoff;

/// A run that takes longer is watched in the store, where a question that it holds open shows too.
const QUICK_RUN: Duration = Duration::from_millis(500);

/// The runs about which a client has a question open.
pub(super) type BeingAsked = Arc<Mutex<HashSet<String>>>;

/// Follows a run for one call of an agent's, until there is something to say.
pub(super) struct Follower {
    pub tenant: TenantHost,
    pub asking: Asking,
    pub being_asked: BeingAsked,
    /// The number of the next round, if it asks by its result.
    pub round: u32,
    pub deadline: Instant,
    /// Whether it also waits while the run waits for a person elsewhere.
    pub waits_for_people: bool,
    /// Whether a new run may be answered with a task.
    pub takes_tasks: bool,
    pub reporter: Arc<Reporter>,
}

/// What the call answers with.
pub(super) enum Followed {
    Report { run_id: String },
    Questions(InputRequiredResult),
    Task(CreateTaskResult),
}

impl Follower {
    pub(super) async fn follow_new(self, started: Started) -> Result<Followed> {
        if self.takes_tasks {
            return Ok(match offer(&self.tenant, started).await? {
                Offered::Ended(run) => Followed::Report { run_id: run.run_id },
                Offered::Task(task) => Followed::Task(task),
            });
        }
        let Started { run_id, execution } = started;
        if let Some(execution) = execution
            && self.ends_quickly(&run_id, execution).await?
        {
            return Ok(Followed::Report { run_id });
        }
        self.follow(run_id).await
    }

    /// False once the run is in the store with no end yet, where it can be followed.
    async fn ends_quickly(
        &self,
        run_id: &str,
        mut execution: JoinHandle<Result<Run>>,
    ) -> Result<bool> {
        loop {
            if let Ok(joined) = tokio::time::timeout(QUICK_RUN, &mut execution).await {
                return match joined? {
                    Ok(run) => Ok(run.status.has_ended()),
                    // Such a run is stored, and goes on from there.
                    Err(why) if why.unfinished_run().is_some() || why.kind() == ErrorKind::Busy => {
                        Ok(false)
                    }
                    Err(why) => Err(why),
                };
            }
            if self.tenant.run_row(run_id).await.is_ok() {
                return Ok(false);
            }
        }
    }

    pub(super) async fn follow(self, run_id: String) -> Result<Followed> {
        self.reporter.clone().during(&run_id.clone(), self.watch(run_id)).await
    }

    async fn watch(mut self, run_id: String) -> Result<Followed> {
        let mut backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(250));
        loop {
            let row = self.tenant.run_row(&run_id).await?;
            let sleep = Duration::from_millis(row.wake_at().map_or(0, |at| at - row.now));
            let oversleeps = !self.waits_for_people && Instant::now() + sleep > self.deadline;
            let stays_paused = !self.waits_for_people && row.status() == RunStatus::Paused;
            if row.status().has_ended() || oversleeps || stays_paused {
                break;
            } else if self.tenant.must_resume(&row) {
                self.resume(&run_id).await?;
            } else if row.status().is_waiting() && !lock(&self.being_asked).contains(&run_id) {
                match self.ask(run_id.clone()).await? {
                    Asked::ByResult(questions) => return Ok(Followed::Questions(questions)),
                    Asked::Nobody if !self.waits_for_people => break,
                    Asked::Nobody | Asked::ByRequest => {}
                }
            }
            if timeout_at(self.deadline, backoff.wait()).await.is_err()
                || Instant::now() >= self.deadline
            {
                break;
            }
        }
        Ok(Followed::Report { run_id })
    }

    /// The run goes on in a task of its own if it takes long.
    async fn resume(&self, run_id: &str) -> Result<()> {
        match tokio::time::timeout(QUICK_RUN, self.tenant.resume(run_id)).await {
            Ok(Err(why)) if why.kind() != ErrorKind::Busy => Err(why),
            _ => Ok(()),
        }
    }

    async fn ask(&mut self, run_id: String) -> Result<Asked> {
        let client = match &self.asking {
            Asking::Never => return Ok(Asked::Nobody),
            Asking::ByResult => {
                let interrupts = self.tenant.standing(&run_id).await?.interrupts;
                let round = Round { run_id, number: self.round };
                return Ok(round.ask(&interrupts).map_or(Asked::Nobody, Asked::ByResult));
            }
            Asking::ByRequest(client) => client.clone(),
        };
        let interrupts = self.tenant.standing(&run_id).await?.interrupts;
        let tenant = self.tenant.clone();
        let being_asked = self.being_asked.clone();
        lock(&being_asked).insert(run_id.clone());
        // In a task, since the person may answer after this call has had to.
        let asked = tokio::spawn(async move {
            let are_decided = ask_by_request(&tenant, &client, &interrupts).await;
            lock(&being_asked).remove(&run_id);
            if are_decided
                && tenant.run_row(&run_id).await.is_ok_and(|row| tenant.must_resume(&row))
            {
                let _ = tokio::time::timeout(QUICK_RUN, tenant.resume(&run_id)).await;
            }
            are_decided
        });
        if let Ok(Ok(false)) = timeout_at(self.deadline, asked).await {
            self.asking = Asking::Never;
        }
        Ok(Asked::ByRequest)
    }
}

enum Asked {
    Nobody,
    ByRequest,
    ByResult(InputRequiredResult),
}
