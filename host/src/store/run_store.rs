//! [`RunStore`].

use std::sync::Arc;
use std::time::Duration;

use super::backend::Database;
use super::commit::follow_waits;
use super::sql::Tx;
use super::tables::activity::Minute;
use super::tables::runs::{DueRun, RunFilter, RunPayloads, RunRow};
use super::tables::{activity, effects, journal, runs, waits};
use crate::error::{Result, error};
use crate::journal::{Entry, Summary};
use crate::json::Json;
use crate::run_state::{Change, HostKind, Refused, RunStatus};
use crate::waits::WaitRow;

/// What is done to runs without their lease: reading them, taking them, and cancelling them.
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

/// All that is stored of a run beside its row.
pub(crate) struct Recording {
    pub payloads: RunPayloads,
    pub entries: Vec<Entry>,
    pub waits: Vec<WaitRow>,
}

/// What a run's events are derived from.
pub(crate) struct History {
    pub row: RunRow,
    pub output: Option<Json>,
    /// Each with the run's clock after it.
    pub calls: Vec<(u64, Summary)>,
    pub waits: Vec<WaitRow>,
}

impl RunStore {
    /// Takes the lease of a run that is due. The writes that it was sending become unknown.
    pub(crate) async fn take_lease(&self, request: LeaseRequest) -> Result<Takeover> {
        self.0.write("take_lease", move |tx| async move { take_lease(&tx, &request).await }).await
    }

    /// Ends a run wherever it is. A repeat with the same `token` succeeds again.
    pub(crate) async fn cancel_run(&self, tenant: &str, run_id: &str, token: String) -> Result<()> {
        let tenant = tenant.to_owned();
        let id = run_id.to_owned();
        self.0
            .write("cancel_run", move |tx| async move { cancel(&tx, &tenant, &id, &token).await })
            .await
    }

    pub(crate) async fn find(&self, tenant: &str, run_id: &str) -> Result<RunRow> {
        let tenant = tenant.to_owned();
        let id = run_id.to_owned();
        self.0.read(move |tx| async move { runs::find(&tx, &tenant, &id).await }).await
    }

    /// Newest first.
    pub(crate) async fn list(&self, filter: RunFilter) -> Result<Vec<RunRow>> {
        self.0.read(move |tx| async move { runs::list(&tx, &filter).await }).await
    }

    /// Those that this kind of host started and that are not waiting, oldest first.
    pub(crate) async fn unfinished(
        &self,
        tenant: &str,
        kind: HostKind,
        limit: u64,
    ) -> Result<Vec<RunRow>> {
        let tenant = tenant.to_owned();
        self.0
            .read(move |tx| async move { runs::unfinished(&tx, &tenant, kind, limit).await })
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
            .read(move |tx| async move { runs::due(&tx, kind, for_each_tenant, &skipped).await })
            .await
    }

    pub(crate) async fn recording(&self, run: &RunRow) -> Result<Recording> {
        let id = run.id.clone();
        let read = move |tx: Tx| async move {
            Ok(Recording {
                payloads: runs::payloads(&tx, &id).await?,
                entries: journal::entries(&tx, &id).await?,
                waits: waits::of_run(&tx, &id).await?,
            })
        };
        self.0.read(read).await
    }

    pub(crate) async fn history(&self, tenant: &str, run_id: &str) -> Result<History> {
        let tenant = tenant.to_owned();
        let id = run_id.to_owned();
        let read = move |tx: Tx| async move {
            // The run first: once it has finished, its journal is whole.
            let row = runs::find(&tx, &tenant, &id).await?;
            let output = match row.status() {
                RunStatus::Completed => runs::payloads(&tx, &id).await?.outcome,
                _ => None,
            };
            let calls = journal::summaries(&tx, &id).await?;
            // After the calls, so that no wait that came before one of them is missed.
            let waits = waits::of_run(&tx, &id).await?;
            Ok(History { row, output, calls, waits })
        };
        self.0.read(read).await
    }

    /// The last hour, oldest first.
    pub(crate) async fn activity(&self, tenant: &str) -> Result<Vec<Minute>> {
        let tenant = tenant.to_owned();
        self.0.read(move |tx| async move { activity::last_hour(&tx, &tenant).await }).await
    }
}

async fn take_lease(tx: &Tx, request: &LeaseRequest) -> Result<Takeover> {
    let LeaseRequest { tenant, run_id, holder, kind, period } = request;
    let mut run = runs::lock(tx, tenant, run_id).await?;
    let mut journaled = run.lifecycle.journaled;
    if run.lifecycle.is_due(run.now) {
        run.check_resumable(*kind)?;
        journaled = journal::length(tx, run_id).await?;
        if run.status().is_waiting() {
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
        effects::change(tx, tenant, &id, |effect, _| effect.orphan(run_id)).await?;
    }
    Ok(Takeover::Taken(run.into()))
}

async fn cancel(tx: &Tx, tenant: &str, run_id: &str, token: &str) -> Result<()> {
    let mut run = runs::lock(tx, tenant, run_id).await?;
    let cancelled = run.lifecycle.after(Change::Cancel { token }, run.now).map_err(|_| {
        let status = run.status().as_str();
        error!(Conflict, "run {run_id} has already ended as {status}").with_code("run_terminal")
    })?;
    waits::cancel(tx, run_id).await?;
    // Nobody will answer its writes' questions. A process that has the run records its own.
    if run.lifecycle.is_parked() {
        for id in effects::in_flight(tx, tenant, run_id).await? {
            effects::change(tx, tenant, &id, |effect, _| effect.abandon_round(run_id)).await?;
        }
    }
    runs::save(tx, &mut run, cancelled).await?;
    runs::save_payloads(tx, run_id, Some(&Json::empty_object()), None).await
}
