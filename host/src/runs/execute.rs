//! Executes a run whose lease this process holds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::record::Run;
use super::{Runner, SERVICE, Terms};
use crate::broker::{Caller0, Event, Journal, Past, Session};
use crate::calls::{Answer, Halt, Level, LogLine, Request, RunError};
use crate::error::{Error, ErrorKind, Result, error};
use crate::json::Json;
use crate::packs::Pack;
use crate::sandbox::{Services, Setup};
use crate::store::{Entry, Lease, RunStatus, Tx};
use crate::sync::lock;
use crate::tenants::Tenant;
use crate::waits::Wait;

/// How long a stopping host tries to hand a run back in good order.
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// A run that has had nothing to commit for this long is stored anyway, so that it can be seen.
const UNSTORED_TIME: Duration = Duration::from_millis(100);

pub(super) struct Execution {
    pub lease: Lease,
    pub tenant: Arc<Tenant>,
    pub pack: Pack,
    pub node: String,
    pub input: Json,
    pub terms: Terms,
    pub started_at: u64,
    pub traceparent: Option<String>,
}

/// How one execution of a run came to its end.
pub(super) enum Ending {
    Ended(Result<Json, RunError>),
    Waiting(Vec<Wait>),
}

/// What the sandbox is given of a run.
struct RunServices {
    session: Session,
    journal: Arc<Journal>,
    log: Mutex<Vec<LogLine>>,
}

#[async_trait::async_trait]
impl Services for RunServices {
    async fn step(&self, requests: Vec<Request>) -> Result<Vec<Answer>, Halt> {
        self.session.step(requests).await
    }

    fn now_ms(&self) -> u64 {
        self.session.now_ms()
    }

    fn log(&self, level: Level, message: &str) {
        if self.journal.is_closed || !self.journal.is_replaying() {
            self.session.notify(Event::Log { level, message });
        }
        lock(&self.log).push(LogLine { level, message: message.to_owned() });
    }
}

impl Runner {
    /// Renews the lease while the work goes on. If the work is interrupted, the lease is
    /// given up, so that the run can be resumed at once.
    pub(super) async fn holding(
        &self,
        lease: &Lease,
        work: impl Future<Output = Result<Run>>,
    ) -> Result<Run> {
        let cancelled = tokio_util::sync::CancellationToken::new();
        lock(&self.held).insert(lease.run_id.clone(), cancelled.clone());
        let outcome = tokio::select! {
            biased;
            outcome = Box::pin(work) => outcome,
            lost = self.renew_until_lost(lease) => Err(lost),
            () = cancelled.cancelled() => Err(error!(Busy, "run {} was cancelled", lease.run_id)),
        };
        lock(&self.held).remove(&lease.run_id);
        if outcome.as_ref().is_ok_and(|run| run.status == RunStatus::Running) {
            self.woken.notify_one();
        }
        if outcome.as_ref().is_err_and(|why| why.kind() != ErrorKind::Busy) {
            if let (Err(why), SERVICE) = (&outcome, self.origin) {
                tracing::info!(run = lease.run_id, "handed back: {why}");
            }
            let own = lease.clone();
            let release = self.store.write(move |tx| async move { tx.renew(&own, None).await });
            if let Ok(Ok(())) = tokio::time::timeout(RELEASE_TIME, release).await {
                lease.mark_stored();
            }
        }
        outcome.map_err(|why| {
            // Nobody will resume a run that was never stored.
            if why.kind() == ErrorKind::Busy || lease.unstored().is_some() {
                why
            } else {
                why.leaving_unfinished(&lease.run_id)
            }
        })
    }

    /// A store that is down loses no lease: the fence decides, not the clock.
    async fn renew_until_lost(&self, lease: &Lease) -> Error {
        let period = self.config.lease;
        loop {
            tokio::time::sleep(
                lease.unstored().map_or(period / 3, |_| UNSTORED_TIME.min(period / 3)),
            )
            .await;
            let own = lease.clone();
            match self
                .store
                .write_shared(move |tx| async move { tx.renew(&own, Some(period)).await })
                .await
            {
                Ok(()) => lease.mark_stored(),
                Err(why) if why.kind() == ErrorKind::Busy => return why,
                Err(_) => {}
            }
        }
    }

    pub(super) async fn execute(&self, execution: Execution, past: Past) -> Result<Run> {
        let (lease, tenant) = (execution.lease.clone(), execution.tenant.clone());
        let journal = Arc::new(Journal::new(self.store.clone(), lease.clone(), past));
        let (ending, log) = self.perform(execution, journal.clone()).await?;
        if journal.has_held_a_wait() {
            let (tenant, lease) = (tenant.clone(), lease.clone());
            let expire = move |tx: Tx| async move {
                tx.admit(&lease).await?;
                tx.run(&tenant.name, &lease.run_id, true).await?;
                tx.expire_waits(&lease.run_id).await
            };
            self.store.write(expire).await?;
        }
        let (entries, log) = (journal.buffered(), (!log.is_empty()).then(|| Json::of(&log)));
        match ending {
            Ending::Ended(outcome) => self.finish(lease, outcome, entries, log).await,
            Ending::Waiting(waits) => {
                self.park(tenant.name.clone(), lease, waits, entries, log).await
            }
        }
    }

    /// Runs the node against the journal, and gives its outcome and its log.
    pub(super) async fn perform(
        &self,
        execution: Execution,
        journal: Arc<Journal>,
    ) -> Result<(Ending, Vec<LogLine>)> {
        let Execution { lease, tenant, pack, node, input, terms, started_at, traceparent } =
            execution;
        let quota = self.quota(&tenant);
        let queued = self
            .broker
            .stop
            .run_until_cancelled(quota.turn_to_execute(pack.program().places))
            .await;
        let _executing = queued.ok_or_else(|| error!(Stopped, "the host was told to stop"))?;
        let (run_id, resumed, node) =
            (lease.run_id.clone(), lease.epoch > 1, pack.node(Some(&node))?);
        let Terms { settings, limits, seed, writes, mut added_servers, mut repointed_servers } =
            terms;
        added_servers.retain(|id| !tenant.grants.contains_key(id));
        repointed_servers.retain(|id| {
            !self.config.repointed_servers.contains(id) && !self.config.added_servers.contains(id)
        });
        let missing_servers = [added_servers, repointed_servers].concat();
        let servers = pack.servers().map(<[_]>::to_vec);
        let scope = Caller0 {
            run_id: run_id.clone(),
            tenant,
            limits,
            servers,
            missing_servers,
            writes,
            traceparent,
            started_at,
            resumed,
        };
        let session = Session::new(self.broker.clone(), scope, Some(journal.clone()));
        let wall_time = session.wall_time.clone();
        session.notify(Event::RunStarted { resumed });
        let services =
            Arc::new(RunServices { session, journal: journal.clone(), log: Mutex::default() });
        let setup = Setup {
            services: services.clone(),
            run_id,
            settings,
            seed,
            limits,
            wall_time,
            share: quota.share.clone(),
        };

        let ended = self
            .broker
            .stop
            .run_until_cancelled(pack.program().invoke(setup, node.name(), &input))
            .await;
        let log = std::mem::take(&mut *lock(&services.log));
        let outcome = match ended
            .unwrap_or_else(|| Err(error!(Stopped, "the host was told to stop").into()))
        {
            Ok(_) if journal.is_replaying() => Err(RunError::new(
                "replay_diverged",
                "the pack ended before it had made all the calls in the journal",
            )),
            Ok(output) => match node.check_output(&output).await {
                Ok(()) => Ok(output),
                Err(why) => Err(RunError::new(
                    "validation_error",
                    format!("the node's output fails its own schema {why}"),
                )),
            },
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Waiting(waits)) => return Ok((Ending::Waiting(waits), log)),
            Err(Halt::Interrupted(why)) => {
                // The lease is kept until these are recorded, or a resume would take them for lost.
                services.session.writes.close();
                services.session.writes.wait().await;
                let _ = tokio::time::timeout(RELEASE_TIME, journal.flush()).await;
                return Err(why);
            }
        };
        Ok((Ending::Ended(outcome), log))
    }

    /// Commits the rest of the journal and the outcome together, before anyone sees it.
    pub(super) async fn finish(
        &self,
        lease: Lease,
        outcome: Result<Json, RunError>,
        entries: Arc<[Entry]>,
        log: Option<Json>,
    ) -> Result<Run> {
        let run = Run::ended(lease.run_id.clone(), outcome);
        let (status, stored) = (run.status, run.stored_outcome());
        let finish = move |tx: Tx| async move {
            tx.finish_run(&lease, status, &stored, log.as_ref()).await?;
            tx.append_journal(&lease.run_id, &entries).await
        };
        self.store.write_shared(finish).await?;
        self.broker.notify(&run.run_id, Event::RunFinished(status));
        Ok(run)
    }
}
