//! [`Resumer`]: executes a stored run again from its journal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Instrument;
use uuid::Uuid;

use super::config::RunConfig;
use super::executor::{Execution, Executor};
use super::held::{HeldRuns, run_span};
use super::labels::Labels;
use super::record::Run;
use crate::calls::RunError;
use crate::error::{Error, ErrorKind, Result, error};
use crate::journal::{Entry, JOURNAL_VERSION, Replayer};
use crate::packs::{LoadError, Pack, StoredComponents};
use crate::run_handle::RunHandle;
use crate::run_state::{HostKind, RunStatus};
use crate::shutdown::Shutdown;
use crate::store::{LeaseRequest, Recording, RunRow, Store, Takeover};
use crate::tenants::{PackSource, Principal};

/// A run that has lost this many processes may be what kills them.
const MAX_CRASHES: u64 = 5;
/// A process that has just died may have had one last commit on its way for this long.
const LAST_COMMIT_TIME: Duration = Duration::from_secs(1);
const LEASE_POLL: Duration = Duration::from_millis(250);

pub(crate) struct Resumer {
    pub kind: HostKind,
    pub lease: Duration,
    pub store: Store,
    pub components: Arc<StoredComponents>,
    pub held: Arc<HeldRuns>,
    pub executor: Arc<Executor>,
    pub shutdown: Shutdown,
}

impl Resumer {
    /// Goes on with a run until it finishes or waits. Waits out the lease of a process that is
    /// gone, and fails if one is seen to renew it.
    pub(crate) async fn resume(
        self: &Arc<Self>,
        principal: &Principal,
        run_id: &str,
    ) -> Result<Run> {
        loop {
            let resumer = self.clone();
            let principal = principal.clone();
            let request = self.lease_request(&principal.tenant.name, run_id);
            let resume = async move {
                match resumer.wait_for_lease(&request).await? {
                    Some(row) => resumer.continue_run(principal, row).await,
                    None => resumer
                        .store
                        .runs
                        .history(&request.tenant, &request.run_id)
                        .await
                        .map(Run::from),
                }
            };
            // It is still `running` if its wait was over before it was parked.
            let run = self.shutdown.try_spawn(resume.in_current_span())?.await??;
            if run.status != RunStatus::Running {
                return Ok(run);
            }
        }
    }

    /// Takes no lease, sends nothing and stores nothing. With `pack`, that runs in the stored one's place.
    pub(crate) async fn replay(
        &self,
        principal: &Principal,
        run_id: &str,
        pack: Option<&Pack>,
    ) -> Result<Run> {
        let row = self.store.runs.find(&principal.tenant.name, run_id).await?;
        if row.journal_version > JOURNAL_VERSION {
            return Err(error!(
                Store,
                "run {run_id} was recorded by a newer release, which must replay it"
            ));
        }
        let span = run_span(run_id, &row.pack, &row.node);
        let execution = self.read_execution(principal.clone(), row, pack, Replayer::closed).await?;
        self.executor.replay(Execution { is_resumed: false, ..execution }).instrument(span).await
    }

    pub(super) fn lease_request(&self, tenant: &str, run_id: &str) -> LeaseRequest {
        LeaseRequest {
            tenant: tenant.to_owned(),
            run_id: run_id.to_owned(),
            holder: Uuid::new_v4().to_string(),
            kind: self.kind,
            period: self.lease,
        }
    }

    /// `None` if the run has finished, or is waiting.
    async fn wait_for_lease(&self, request: &LeaseRequest) -> Result<Option<RunRow>> {
        let run_id = &request.run_id;
        let start = Instant::now();
        let mut last_seen = None;
        loop {
            let (until, left) = match self.store.runs.take_lease(request.clone()).await? {
                Takeover::Taken(row) => return Ok(Some(*row)),
                Takeover::NothingToDo => return Ok(None),
                Takeover::Held { until, left } => (until, left),
            };
            match last_seen.replace(until) {
                Some(earlier) if earlier != until && start.elapsed() > LAST_COMMIT_TIME => {
                    return Err(error!(Busy, "run {run_id} is still running in another process"));
                }
                None if left > Duration::from_secs(1) => {
                    let seconds = left.as_secs() + 1;
                    tracing::warn!(
                        "waiting up to {seconds} s for the lease of run {run_id} to lapse"
                    );
                }
                _ => {}
            }
            self.shutdown.interrupt(tokio::time::sleep(left.min(LEASE_POLL))).await?;
        }
    }

    /// Executes a run whose lease this process has just taken.
    pub(super) async fn continue_run(&self, principal: Principal, row: RunRow) -> Result<Run> {
        let handle = RunHandle::resuming(&self.store, &row);
        let span = run_span(&row.id, &row.pack, &row.node);
        self.held.hold(&handle, self.execute_again(principal, row, &handle)).instrument(span).await
    }

    async fn execute_again(
        &self,
        principal: Principal,
        row: RunRow,
        handle: &Arc<RunHandle>,
    ) -> Result<Run> {
        let crashes = row.lifecycle.crashes;
        if crashes > MAX_CRASHES {
            let message = format!(
                "the process that ran this run died {crashes} times, so it is not resumed again"
            );
            let error = RunError::new("resume_limit_exceeded", message);
            return self.executor.finish(handle, Err(error), None).await;
        }
        match self.read_execution(principal, row, None, Replayer::resuming).await {
            Ok(execution) => self.executor.execute(execution, handle).await,
            Err(LoadError::Damaged) => {
                let why = Error::from(LoadError::Damaged);
                self.executor
                    .finish(handle, Err(RunError::new(why.code(), why.to_string())), None)
                    .await
            }
            // It is no fault of the caller's or the pack's, so the run stays unfinished.
            Err(LoadError::Failed(why)) if why.kind() == ErrorKind::Pack => {
                Err(error!(Internal, "its component cannot be loaded just now: {why}"))
            }
            Err(LoadError::Failed(why)) => Err(why),
        }
    }

    async fn read_execution(
        &self,
        principal: Principal,
        row: RunRow,
        pack: Option<&Pack>,
        replayer: fn(Vec<Entry>) -> Replayer,
    ) -> Result<Execution, LoadError> {
        let Recording { payloads, entries, waits } = self.store.runs.recording(&row).await?;
        let config = RunConfig::read(&payloads.config)?;
        let pack = match pack {
            Some(pack) => pack.clone(),
            None => {
                let source = self.pack_source(&row, &config).await?;
                self.components.load(&row.digest, config.limits, source).await?
            }
        };
        Ok(Execution {
            trace: Labels::of(&row).trace(),
            run_id: row.id,
            principal,
            pack,
            node: row.node,
            input: payloads.input,
            config,
            started_at: row.created_at,
            is_resumed: true,
            replayer: replayer(entries),
            waits,
        })
    }

    /// If no source was stored, any pack that may have been an upload is taken as the tenant's.
    async fn pack_source(&self, row: &RunRow, config: &RunConfig) -> Result<PackSource> {
        if let Some(source) = config.pack_source {
            return Ok(source);
        }
        let was_served =
            row.was_started_by(HostKind::Service) || Labels::of(row).transport.is_some();
        let uploads = self.store.packs.uploads(&row.tenant).await?;
        let may_be_upload = was_served || uploads.iter().any(|upload| upload.digest == row.digest);
        Ok(if may_be_upload { PackSource::Tenant } else { PackSource::Operator })
    }
}
