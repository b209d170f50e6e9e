//! [`RunStore`].

use std::sync::Arc;
use std::time::Duration;

use super::backend::{Access, Database};
use super::commit::follow_waits;
use super::sql::{Owner, Page, Tx};
use super::tables::activity::Minute;
use super::tables::journal::{CallPlace, CallSummary, StoredEntry};
use super::tables::pauses::PauseRow;
use super::tables::run_search::{FoundRuns, RunFilter};
use super::tables::runs::{DueRun, RunPayloads, RunRow};
use super::tables::waits::ClosedWait;
use super::tables::{activity, effects, journal, pauses, run_search, runs, waits};
use crate::error::{Result, error};
use crate::journal::Entry;
use crate::json::Json;
use crate::ledger::EffectRow;
use crate::run_state::{Change, HostKind, PauseStep, Refused};
use crate::waits::WaitRow;

/// What is done to runs without their lease: reading them, and taking, pausing and cancelling them.
#[derive(Clone)]
pub(crate) struct RunStore(pub(super) Arc<Database>);

/// A process's request for a run's lease.
#[derive(Clone)]
pub(crate) struct LeaseRequest {
    pub tenant: String,
    pub run_id: String,
    /// Names the request, so that it can be repeated.
    pub holder: String,
    pub kind: HostKind,
    pub period: Duration,
}

/// What came of a [`LeaseRequest`].
pub(crate) enum Takeover {
    Taken(Box<RunRow>),
    /// Another process has the lease, which ends at `until` unless it is renewed.
    Held {
        until: u64,
        left: Duration,
    },
    /// The run has finished, or is waiting.
    NothingToDo,
}

/// What a run has come to.
pub(crate) struct Standing {
    pub row: RunRow,
    pub output: Option<Json>,
    pub pending: Vec<WaitRow>,
}

/// The part of what a run's events are derived from that lies within some marks. Each answer, each
/// raising and closing of a wait, and each step of a pause has the next mark.
pub(crate) struct History {
    pub row: RunRow,
    /// Nothing is known of this mark and later ones.
    pub end_mark: u64,
    pub calls: Vec<CallSummary>,
    pub raised: Vec<WaitRow>,
    pub closed: Vec<ClosedWait>,
    pub pauses: Vec<PauseRow>,
    /// The node's output or error, if one of `pauses` says that it ended.
    pub outcome: Option<Json>,
}

/// The most marks of one [`History`].
const MARKS_AT_ONCE: u64 = 1000;
const MAX_PAUSES: u64 = 1000;

impl RunStore {
    /// Takes the lease of a run that is due. If its process has vanished, the writes that it was sending become unknown.
    pub(crate) async fn take_lease(&self, request: LeaseRequest) -> Result<Takeover> {
        let access = Access::new(&request.tenant, "take_lease");
        self.0.write(access, move |tx| async move { take_lease(&tx, &request).await }).await
    }

    /// Ends a run wherever it is. A repeat with the same `token` succeeds again.
    pub(crate) async fn cancel_run(&self, tenant: &str, run_id: &str, token: String) -> Result<()> {
        let access = Access::new(tenant, "cancel_run");
        let tenant = tenant.to_owned();
        let id = run_id.to_owned();
        self.0.write(access, move |tx| async move { cancel(&tx, &tenant, &id, &token).await }).await
    }

    /// Pauses or unpauses a run, and gives the run and the step's time. A repeat with the same
    /// `token` succeeds again.
    pub(crate) async fn take_pause_step(
        &self,
        tenant: &str,
        run_id: &str,
        step: PauseStep,
        token: String,
    ) -> Result<(RunRow, u64)> {
        let access = Access::new(tenant, "take_pause_step");
        let tenant = tenant.to_owned();
        let id = run_id.to_owned();
        let take = move |tx: Tx| async move {
            let mut run = runs::lock(&tx, &tenant, &id).await?;
            let at = match pauses::made_by(&tx, &id, &token).await? {
                Some(earlier) if earlier.step == step => earlier.at,
                Some(_) => {
                    return Err(error!(KeyMismatch, "this key was used before with another body"));
                }
                None => take_pause_step(&tx, &mut run, &step, &token).await?,
            };
            Ok((run, at))
        };
        self.0.write(access, take).await
    }

    pub(crate) async fn find(&self, tenant: &str, run_id: &str) -> Result<RunRow> {
        let own = tenant.to_owned();
        let id = run_id.to_owned();
        self.0.read(tenant, move |tx| async move { runs::find(&tx, &own, &id).await }).await
    }

    /// Newest first.
    pub(crate) async fn list(&self, filter: RunFilter) -> Result<FoundRuns> {
        let tenant = filter.owner.tenant.clone();
        self.0.read(&tenant, move |tx| async move { run_search::list(&tx, &filter).await }).await
    }

    /// Those that this kind of host started and that are neither waiting nor asleep for longer than
    /// `patience`, oldest first.
    pub(crate) async fn unfinished(
        &self,
        owner: Owner,
        kind: HostKind,
        patience: Duration,
        limit: u64,
    ) -> Result<Vec<RunRow>> {
        let tenant = owner.tenant.clone();
        self.0
            .read(&tenant, move |tx| async move {
                runs::unfinished(&tx, &owner, kind, patience, limit).await
            })
            .await
    }

    /// Those whose lease has lapsed or whose wake-up time has come, but for those whose
    /// [`DueRun::component`] is in `skipped`.
    pub(crate) async fn due(
        &self,
        kind: HostKind,
        for_each_tenant: u64,
        skipped: Vec<String>,
    ) -> Result<Vec<DueRun>> {
        self.0
            .read(Database::HOST, move |tx| async move {
                runs::due(&tx, kind, for_each_tenant, &skipped).await
            })
            .await
    }

    /// How long until another run is due, or else `horizon`.
    pub(crate) async fn next_due(&self, kind: HostKind, horizon: Duration) -> Result<Duration> {
        self.0
            .read(Database::HOST, move |tx| async move { runs::next_due(&tx, kind, horizon).await })
            .await
    }

    /// Its settings, limits and seed.
    pub(crate) async fn config(&self, run: &RunRow) -> Result<Json> {
        let id = run.id.clone();
        self.0.read(&run.tenant, move |tx| async move { runs::config(&tx, &id).await }).await
    }

    pub(crate) async fn input(&self, run: &RunRow) -> Result<Json> {
        let id = run.id.clone();
        self.0.read(&run.tenant, move |tx| async move { runs::input(&tx, &id).await }).await
    }

    /// `None` unless it completed.
    pub(crate) async fn output(&self, run: &RunRow) -> Result<Option<Json>> {
        let own = run.clone();
        self.0.read(&run.tenant, move |tx| async move { runs::output(&tx, &own).await }).await
    }

    /// Its payloads, and its pending waits.
    pub(crate) async fn details(&self, run: &RunRow) -> Result<(RunPayloads, Vec<WaitRow>)> {
        let id = run.id.clone();
        let read = move |tx: Tx| async move {
            Ok((runs::payloads(&tx, &id).await?, waits::open_of_run(&tx, &id).await?))
        };
        self.0.read(&run.tenant, read).await
    }

    /// In order, from a step and a slot on.
    pub(crate) async fn journal(
        &self,
        run: &RunRow,
        from: (u64, u64),
    ) -> Result<Page<StoredEntry>> {
        let id = run.id.clone();
        let read = move |tx| async move { journal::entries(&tx, &id, from).await };
        self.0.read(&run.tenant, read).await
    }

    /// Like [`RunStore::journal`], but only the writes.
    pub(crate) async fn journaled_writes(
        &self,
        run: &RunRow,
        from: (u64, u64),
    ) -> Result<Page<StoredEntry>> {
        let id = run.id.clone();
        let read = move |tx| async move { journal::writes(&tx, &id, from).await };
        self.0.read(&run.tenant, read).await
    }

    /// Like [`RunStore::journal`], but only the requests about the state.
    pub(crate) async fn journaled_state(
        &self,
        run: &RunRow,
        from: (u64, u64),
    ) -> Result<Page<StoredEntry>> {
        let id = run.id.clone();
        self.0
            .read(&run.tenant, move |tx| async move { journal::of_state(&tx, &id, from).await })
            .await
    }

    /// The requests of its last step that are no writes and have no answer.
    pub(crate) async fn unanswered(&self, run: &RunRow) -> Result<Vec<Entry>> {
        let id = run.id.clone();
        let page =
            self.0.read(&run.tenant, move |tx| async move { journal::unanswered(&tx, &id).await });
        Ok(page.await?.map(|stored| stored.entry).rows)
    }

    pub(crate) async fn journal_length(&self, run: &RunRow) -> Result<u64> {
        let id = run.id.clone();
        self.0.read(&run.tenant, move |tx| async move { journal::length(&tx, &id).await }).await
    }

    pub(crate) async fn standing(&self, tenant: &str, run_id: &str) -> Result<Standing> {
        let own = tenant.to_owned();
        let id = run_id.to_owned();
        let read = move |tx: Tx| async move {
            let row = runs::find(&tx, &own, &id).await?;
            let output = runs::output(&tx, &row).await?;
            Ok(Standing { row, output, pending: waits::open_of_run(&tx, &id).await? })
        };
        self.0.read(tenant, read).await
    }

    /// From `mark` on. `last_call` is the latest before it.
    pub(crate) async fn history(
        &self,
        tenant: &str,
        run_id: &str,
        mark: u64,
        last_call: CallPlace,
    ) -> Result<History> {
        let own = tenant.to_owned();
        let id = run_id.to_owned();
        let read = move |tx: Tx| async move {
            // The run first: once it has finished, its journal is whole.
            let row = runs::find(&tx, &own, &id).await?;
            let calls = journal::summaries(&tx, &id, last_call, MARKS_AT_ONCE).await?;
            // After the calls, so that no wait that came before one of them is missed.
            let raised = waits::raised_from(&tx, &id, mark).await?;
            let last_raised = raised.rows.last().filter(|_| raised.has_more);
            let end_mark = last_raised.map_or(u64::MAX, |wait| wait.raised_mark + 1);
            let end_mark = end_mark.min(mark + MARKS_AT_ONCE);
            let closed = waits::closed_within(&tx, &id, mark..end_mark).await?;
            let pauses = pauses::within(&tx, &id, mark..end_mark).await?;
            let outcome =
                match pauses.iter().any(|it| matches!(it.step, PauseStep::NodeEnded { .. })) {
                    true => runs::outcome(&tx, &id).await?,
                    false => None,
                };
            Ok(History { row, end_mark, calls, raised: raised.rows, closed, pauses, outcome })
        };
        self.0.read(tenant, read).await
    }

    /// The last hour, oldest first.
    pub(crate) async fn activity(&self, owner: Owner) -> Result<Vec<Minute>> {
        let tenant = owner.tenant.clone();
        self.0.read(&tenant, move |tx| async move { activity::last_hour(&tx, &owner).await }).await
    }
}

async fn take_lease(tx: &Tx, request: &LeaseRequest) -> Result<Takeover> {
    let LeaseRequest { tenant, run_id, holder, kind, period } = request;
    let mut run = runs::lock(tx, tenant, run_id).await?;
    let has_vanished = run.lifecycle.is_leased();
    let mut journaled = run.lifecycle.journaled;
    if run.lifecycle.is_due(run.now) {
        run.check_resumable(*kind)?;
        journaled = journal::length(tx, run_id).await?;
        if run.lifecycle.status_without_pause().is_waiting() {
            waits::expire(tx, run_id).await?;
            follow_waits(tx, &mut run).await?;
        }
    }
    match run.lifecycle.after(Change::Take { holder, period: *period, journaled }, run.now) {
        Ok(taken) => runs::save(tx, &mut run, taken).await?,
        Err(Refused::Held { until }) => {
            run.check_resumable(*kind)?;
            return Ok(Takeover::Held { until, left: Duration::from_millis(until - run.now) });
        }
        Err(_) => return Ok(Takeover::NothingToDo),
    }
    for id in effects::in_flight(tx, tenant, run_id).await? {
        // The process that a pause fenced off still records the answers to its writes.
        let take_over = if has_vanished { EffectRow::orphan } else { EffectRow::free_round };
        effects::change(tx, tenant, &id, |effect, _| take_over(effect, run_id)).await?;
    }
    Ok(Takeover::Taken(run.into()))
}

async fn cancel(tx: &Tx, tenant: &str, run_id: &str, token: &str) -> Result<()> {
    let mut run = runs::lock(tx, tenant, run_id).await?;
    let cancelled =
        run.lifecycle.after(Change::Cancel { token }, run.now).map_err(|_| run.already_ended())?;
    waits::cancel(tx, run_id).await?;
    // Nobody will answer its writes' questions. A process that has the run records its own.
    if run.lifecycle.is_parked() {
        for id in effects::in_flight(tx, tenant, run_id).await? {
            effects::change(tx, tenant, &id, |effect, _| effect.abandon_round(run_id)).await?;
        }
    }
    effects::hasten_tasks(tx, run_id).await?;
    // Its events have told of an outcome that it holds.
    if run.lifecycle.finished_at().is_none() && !run.lifecycle.holds_outcome() {
        runs::save_payloads(tx, run_id, Some(&Json::empty_object()), None).await?;
    }
    runs::save(tx, &mut run, cancelled).await
}

/// Gives the step's time.
async fn take_pause_step(tx: &Tx, run: &mut RunRow, step: &PauseStep, token: &str) -> Result<u64> {
    let (change, verb) = match step {
        PauseStep::Paused { policy, .. } => (Change::Pause(*policy), "paused"),
        _ => (Change::Unpause, "resumed"),
    };
    let next = run.lifecycle.after(change, run.now).map_err(|why| match why {
        Refused::Finished => run.already_ended(),
        _ => {
            error!(Conflict, "run {} is {}, so it cannot be {verb}", run.id, run.status().as_str())
        }
    })?;
    if next.pause.is_some() && pauses::count(tx, &run.id).await? >= 2 * MAX_PAUSES {
        return Err(error!(Invalid, "a run can be paused {MAX_PAUSES} times"));
    }
    pauses::insert(tx, &run.id, step, token, run.now).await?;
    runs::save(tx, run, next).await?;
    follow_waits(tx, run).await?;
    Ok(run.now)
}
