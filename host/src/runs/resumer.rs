//! [`Resumer`]: executes a stored run again from its journal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;
use uuid::Uuid;

use super::config::RunConfig;
use super::executor::{Execution, Executor, Turn};
use super::held::{HeldRuns, run_span};
use super::labels::Labels;
use super::quota::Quotas;
use super::record::Run;
use crate::broker::Past;
use crate::calls::{Bounds, Halt, RunError};
use crate::error::{Error, ErrorKind, Result, error};
use crate::journal::Replayer;
use crate::packs::{LoadError, Pack, StoredComponents};
use crate::run_handle::RunHandle;
use crate::run_state::HostKind;
use crate::share::{Account, Use};
use crate::shutdown::Shutdown;
use crate::store::{LeaseRequest, RunRow, Store, Takeover};
use crate::tenants::{PackSource, Principal};
use crate::time::Backoff;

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
    pub quotas: Arc<Quotas>,
    pub held: Arc<HeldRuns>,
    pub executor: Arc<Executor>,
    pub shutdown: Shutdown,
}

/// A run whose pack is loaded, and whose input and past are still to be read.
struct StoredRun {
    principal: Principal,
    row: RunRow,
    config: RunConfig,
    pack: Pack,
    account: Arc<Account>,
}

impl Resumer {
    /// Goes on with a run until it finishes or is parked. Waits out the lease of a process that is
    /// gone, and fails if one is seen to renew it.
    pub(crate) async fn resume(
        self: &Arc<Self>,
        principal: &Principal,
        run_id: &str,
    ) -> Result<Run> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        loop {
            let resumer = self.clone();
            let principal = principal.clone();
            let request = self.lease_request(&principal.tenant.name, run_id);
            let resume = async move {
                match resumer.wait_for_lease(&request).await? {
                    Some(row) => resumer.continue_run(principal, row, None).await,
                    None => {
                        let LeaseRequest { tenant, run_id, .. } = &request;
                        resumer.store.runs.standing(tenant, run_id).await.map(Run::from)
                    }
                }
            };
            // It is still `running` if its wait was over before it was parked.
            match self.shutdown.try_spawn(resume.in_current_span())?.await? {
                Ok(run) if run.is_due() => {}
                Err(why) if why.is_short_of_memory() => backoff.wait().await,
                ended => return ended,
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
        row.check_readable()?;
        let span = run_span(run_id, &row.pack, &row.node);
        let config = RunConfig::read(&self.store.runs.config(&row).await?)?;
        let pack = match pack {
            Some(pack) => pack.clone(),
            None => self.load_pack(&row, &config).await?,
        };
        let turn = self.executor.turn(principal, &pack, None).await?;
        let account = self.quotas.of(&principal.tenant).share.memory.unrefusable_account();
        let stored = StoredRun { principal: principal.clone(), row, config, pack, account };
        let execution = self.read_execution(stored, Replayer::closed()).await;
        let execution = execution.map_err(Halt::into_error)?;
        let execution = Execution {
            is_resumed: false,
            bounds: Bounds { timeout_ms: None, ..execution.bounds },
            ..execution
        };
        self.executor.replay(execution, turn).instrument(span).await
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

    /// `None` if the run has finished, or is parked.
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

    /// Executes a run whose lease this process has just taken, in `slot` if it has one already.
    pub(super) async fn continue_run(
        &self,
        principal: Principal,
        row: RunRow,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<Run> {
        let account = self.quotas.of(&principal.tenant).share.memory.account();
        let handle = RunHandle::resuming(&self.store, &row, &account);
        let span = run_span(&row.id, &row.pack, &row.node);
        self.held
            .hold(&handle, self.execute_again(principal, row, account, slot, &handle))
            .instrument(span)
            .await
    }

    async fn execute_again(
        &self,
        principal: Principal,
        row: RunRow,
        account: Arc<Account>,
        slot: Option<OwnedSemaphorePermit>,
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
        let config = RunConfig::read(&self.store.runs.config(&row).await?)?;
        let pack = match self.load_pack(&row, &config).await {
            Ok(pack) => pack,
            Err(LoadError::Damaged) => {
                let why = Error::from(LoadError::Damaged);
                let error = RunError::new(why.code(), why.to_string());
                return self.executor.finish(handle, Err(error), None).await;
            }
            // It is no fault of the caller's or the pack's, so the run stays unfinished.
            Err(LoadError::Failed(why)) if why.kind() == ErrorKind::Pack => {
                return Err(error!(Internal, "its component cannot be loaded just now: {why}"));
            }
            Err(LoadError::Failed(why)) => return Err(why),
        };
        // Nothing large is read for a run that is still queued.
        let turn = self.executor.turn(&principal, &pack, slot).await?;
        self.execute_stored(StoredRun { principal, row, config, pack, account }, turn, handle).await
    }

    async fn execute_stored(
        &self,
        run: StoredRun,
        turn: Turn,
        handle: &Arc<RunHandle>,
    ) -> Result<Run> {
        let mut input_charge = run.account.charge(Use::Calls);
        let read = async {
            let execution = self.read_execution(run, Replayer::resuming()).await?;
            input_charge.try_add(execution.input.as_str().len())?;
            Ok(execution)
        };
        match read.await {
            Ok(execution) => self.executor.execute(execution, turn, handle).await,
            Err(Halt::Failed(error)) => self.executor.finish(handle, Err(error), None).await,
            Err(Halt::HostError(why)) => Err(why),
            Err(Halt::Waiting(_) | Halt::Sleeping(_)) => {
                Err(error!(Internal, "reading a run waits for nobody"))
            }
        }
    }

    pub(super) async fn load_pack(
        &self,
        row: &RunRow,
        config: &RunConfig,
    ) -> Result<Pack, LoadError> {
        let source = self.pack_source(row, config).await?;
        self.components.load(&row.tenant, &row.digest, config.limits, source).await
    }

    async fn read_execution(&self, run: StoredRun, replayer: Replayer) -> Result<Execution, Halt> {
        let StoredRun { principal, row, config, pack, account } = run;
        // Whoever goes on with a run, its calls are those of the user who started it.
        let principal = Principal { user: row.user.clone(), ..principal };
        let past = Past::read(&self.store, row.clone(), replayer, &account).await?;
        let labels = Labels::of(&row);
        Ok(Execution {
            input: self.store.runs.input(&row).await?,
            trace: labels.trace(),
            bounds: labels.bounds,
            run_id: row.id,
            principal,
            pack,
            node: row.node,
            config,
            started_at: row.created_at,
            is_resumed: true,
            past: Some(past),
            account,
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
