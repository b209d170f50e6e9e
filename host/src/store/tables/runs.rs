//! The `runs` table. The rules for changing it are in [`crate::run_state`].

use std::time::Duration;

use crate::calls::RunError;
use crate::error::{Error, Result, error};
use crate::journal::{FIRST_JOURNAL_VERSION, JOURNAL_VERSION};
use crate::json::Json;
use crate::run_state::{HostKind, Lease, Lifecycle, Pause, RunState, RunStatus};
use crate::scripts::{Component, SUBMITTED_PACK};
use crate::store::sql::{Owner, Row, Statement, Tx, params};
use crate::tenants::Principal;

/// What is fixed for good when a run starts.
#[derive(Debug)]
pub(crate) struct NewRun {
    pub id: String,
    pub tenant: String,
    pub user: Option<String>,
    pub origin: HostKind,
    /// Tells this start from another with the same id.
    pub holder: String,
    /// Of its first lease.
    pub period: Duration,
    pub labels: Json,
    pub pack: String,
    pub node: String,
    pub component: Component,
    /// Set for a retry.
    pub first_run_id: Option<String>,
    /// Whether its caller set bounds or asked for a throwaway ledger, which 0.1.0 would ignore.
    pub has_newer_terms: bool,
    pub created_at: u64,
    /// Settings, limits and seed, in the column `terms`.
    pub config: Json,
    pub input: Json,
}

impl NewRun {
    pub(crate) fn is_submitted(&self) -> bool {
        self.pack == SUBMITTED_PACK
    }

    /// An older release has no engine, would take a retry's writes for new ones, and knows no user.
    fn journal_version(&self) -> u64 {
        let is_new_kind = self.component.script.is_some()
            || self.first_run_id.is_some()
            || self.user.is_some()
            || self.has_newer_terms;
        if is_new_kind { JOURNAL_VERSION } else { FIRST_JOURNAL_VERSION }
    }
}

/// A run, without its payloads.
#[derive(Clone, Debug)]
pub(crate) struct RunRow {
    pub id: String,
    pub tenant: String,
    /// The end user for whom it was started.
    pub user: Option<String>,
    /// Its own id, unless it is a retry.
    pub first_run_id: String,
    origin: String,
    pub pack: String,
    pub node: String,
    pub digest: String,
    pub journal_version: u64,
    pub lifecycle: Lifecycle,
    pub created_at: u64,
    pub labels: Json,
    /// Set if it failed.
    pub error: Option<RunError>,
    /// The database's clock when this was read.
    pub now: u64,
}

impl RunRow {
    pub(crate) fn status(&self) -> RunStatus {
        self.lifecycle.status()
    }

    /// When it wakes, if it is asleep.
    pub(crate) fn wake_at(&self) -> Option<u64> {
        self.lifecycle.wake_at(self.now)
    }

    /// `<pack name>.<node name>`.
    pub(crate) fn type_id(&self) -> String {
        format!("{}.{}", self.pack, self.node)
    }

    /// Whether it is the run of a submitted script.
    pub(crate) fn is_submitted(&self) -> bool {
        self.pack == SUBMITTED_PACK
    }

    /// Fails, as if there were no such run, unless the reader may see it.
    pub(crate) fn check_seen_by(&self, reader: &Principal) -> Result<()> {
        let is_hidden = reader.sees_only_scripts() && !self.is_submitted();
        if is_hidden || !reader.sees(self.user.as_deref()) {
            return Err(no_such_run(&self.id));
        }
        Ok(())
    }

    /// Fails unless this release understands its journal.
    pub(crate) fn check_readable(&self) -> Result<()> {
        if self.journal_version > JOURNAL_VERSION {
            return Err(error!(
                Store,
                "run {} was recorded by a newer release, which must replay or retry it", self.id
            ));
        }
        Ok(())
    }

    pub(crate) fn check_unfinished(&self) -> Result<()> {
        self.lifecycle.finished_at().map_or(Ok(()), |_| Err(self.already_ended()))
    }

    pub(crate) fn already_ended(&self) -> Error {
        let status = self.status().as_str();
        error!(Conflict, "run {} has already ended as {status}", self.id).with_code("run_terminal")
    }

    pub(crate) fn was_started_by(&self, kind: HostKind) -> bool {
        self.origin == kind.as_str()
    }

    /// Fails unless a host of this kind and this release can go on with the run.
    pub(crate) fn check_resumable(&self, kind: HostKind) -> Result<()> {
        let Self { id, origin, .. } = self;
        if !self.was_started_by(kind) {
            return Err(error!(
                Conflict,
                "run {id} was started by the {origin}, and only that has its servers to resume it"
            ));
        }
        if self.journal_version > JOURNAL_VERSION {
            return Err(error!(
                Store,
                "run {id} was started by a newer release, which must resume it"
            ));
        }
        Ok(())
    }
}

pub(crate) struct RunPayloads {
    pub input: Json,
    pub outcome: Option<Json>,
    pub log: Option<Json>,
}

/// How a run ended.
#[derive(Clone)]
pub(crate) struct RunEnd {
    pub status: RunStatus,
    /// Its output or its error.
    pub outcome: Json,
    pub log: Option<Json>,
}

/// A run that is due, and that no process has.
pub(crate) struct DueRun {
    pub tenant: String,
    pub id: String,
    digest: String,
    /// As [`Lifecycle::crashes`] will be once it is taken, at most.
    pub crashes: u64,
}

impl DueRun {
    /// Names its component as its tenant uses it.
    pub(crate) fn component(&self) -> String {
        format!("{}/{}", self.tenant, self.digest)
    }
}

pub(super) const COLUMNS: &str =
    "id, tenant, end_user, COALESCE(first_run_id, id), origin, pack, node, digest, journal_version,
    status, parked, lease_until, finished_at, pause, epoch, holder, crashes, journaled,
    created_at, labels, CASE WHEN status = 'failed' THEN outcome END, {now}";

pub(super) fn read(mut row: Row) -> Result<RunRow> {
    Ok(RunRow {
        id: row.next()?,
        tenant: row.next()?,
        user: row.next()?,
        first_run_id: row.next()?,
        origin: row.next()?,
        pack: row.next()?,
        node: row.next()?,
        digest: row.next()?,
        journal_version: row.next()?,
        lifecycle: Lifecycle {
            state: read_state(&mut row)?,
            pause: row.variant()?,
            epoch: row.next()?,
            holder: row.next()?,
            crashes: row.next()?,
            journaled: row.next()?,
        },
        created_at: row.next()?,
        labels: row.next()?,
        error: row.next::<Option<Json>>()?.as_ref().and_then(RunError::read),
        now: row.next()?,
    })
}

/// `lease_until` holds a parked run's wake-up time too, and is 0 for a lease that was given back.
fn read_state(row: &mut Row) -> Result<RunState> {
    let status: RunStatus = row.variant()?;
    let is_parked: bool = row.next()?;
    let due_at: u64 = row.next()?;
    let finished_at: Option<u64> = row.next()?;
    let waiting_for = status.awaited_kind();
    Ok(match finished_at {
        Some(at) => RunState::Finished { status, at },
        None if is_parked => RunState::Parked { wake_at: due_at, waiting_for },
        None => RunState::Running { lease_until: (due_at != 0).then_some(due_at), waiting_for },
    })
}

/// Writes a locked run's new lifecycle.
pub(crate) async fn save(tx: &Tx, run: &mut RunRow, lifecycle: Lifecycle) -> Result<()> {
    if lifecycle == run.lifecycle {
        return Ok(());
    }
    let due_at = match lifecycle.state {
        RunState::Running { lease_until, .. } => lease_until.unwrap_or(0),
        RunState::Parked { wake_at, .. } => wake_at,
        RunState::Finished { .. } => 0,
    };
    let update = "UPDATE runs SET status = $2, parked = $3, lease_until = $4, finished_at = $5,
        epoch = $6, holder = $7, crashes = $8, journaled = $9, pause = $10 WHERE id = $1";
    let params = params![
        &run.id,
        lifecycle.status_without_pause().as_str(),
        lifecycle.is_parked(),
        due_at,
        lifecycle.finished_at(),
        lifecycle.epoch,
        &lifecycle.holder,
        lifecycle.crashes,
        lifecycle.journaled,
        lifecycle.pause.map(Pause::as_str),
    ];
    tx.execute(update, params).await?;
    run.lifecycle = lifecycle;
    Ok(())
}

/// Sets what a locked run has to show: its log, and its outcome once it has one.
pub(crate) async fn save_payloads(
    tx: &Tx,
    id: &str,
    outcome: Option<&Json>,
    log: Option<&Json>,
) -> Result<()> {
    let update = "UPDATE runs SET outcome = $2, log = $3 WHERE id = $1";
    tx.execute(update, params![id, outcome, log]).await.map(drop)
}

/// Stores a run under a lease of epoch 1. It does nothing if there is one with its id, or if its
/// component is not stored.
pub(crate) fn insert(run: &NewRun) -> Statement {
    let insert =
        "INSERT INTO runs (id, tenant, origin, pack, node, digest, journal_version, status, epoch,
            holder, lease_until, parked, crashes, journaled, created_at, labels, terms, input, first_run_id, end_user)
        SELECT $1, $2, $3, $4, $5, $6, $7, 'running', 1, $8, {now} + $9, 0, 0, 0, $10, $11, $12, $13, $14, $15
        {from_rows} WHERE EXISTS (SELECT 1 FROM components WHERE digest = $6 {for_each_row}) ON CONFLICT DO NOTHING";
    let params = params![
        &run.id,
        &run.tenant,
        run.origin.as_str(),
        &run.pack,
        &run.node,
        &run.component.digest,
        run.journal_version(),
        &run.holder,
        run.period,
        run.created_at,
        &run.labels,
        &run.config,
        &run.input,
        run.first_run_id.as_ref(),
        run.user.as_ref(),
    ];
    Statement::for_row(&["id"], insert, params)
}

/// Keeps older releases from resuming the run.
pub(crate) fn require_this_journal_version(lease: &Lease) -> Statement {
    let update = "UPDATE runs SET journal_version = $1 WHERE id = $2 AND epoch = $3";
    Statement::new(update, params![JOURNAL_VERSION, &lease.run_id, lease.epoch])
}

pub(crate) async fn find(tx: &Tx, tenant: &str, id: &str) -> Result<RunRow> {
    select_one(tx, tenant, id, "").await
}

/// Like [`find`], and nobody else changes the run before this transaction ends.
pub(crate) async fn lock(tx: &Tx, tenant: &str, id: &str) -> Result<RunRow> {
    select_one(tx, tenant, id, "{for_update}").await
}

async fn select_one(tx: &Tx, tenant: &str, id: &str, lock: &str) -> Result<RunRow> {
    // The `|| ''` keeps the planner to the primary key, also while the table is still small.
    let select = format!("SELECT {COLUMNS} FROM runs WHERE id = $1 AND tenant || '' = $2 {lock}");
    read(tx.find_by_id(&select, id, tenant).await?.ok_or_else(|| no_such_run(id))?)
}

pub(crate) async fn payloads(tx: &Tx, id: &str) -> Result<RunPayloads> {
    let mut row = columns(tx, id, "input, outcome, log").await?;
    Ok(RunPayloads { input: row.next()?, outcome: row.next()?, log: row.next()? })
}

/// Its settings, limits and seed.
pub(crate) async fn config(tx: &Tx, id: &str) -> Result<Json> {
    columns(tx, id, "terms").await?.next()
}

pub(crate) async fn input(tx: &Tx, id: &str) -> Result<Json> {
    columns(tx, id, "input").await?.next()
}

/// Its node's output or error, once that has ended.
pub(crate) async fn outcome(tx: &Tx, id: &str) -> Result<Option<Json>> {
    columns(tx, id, "outcome").await?.next()
}

/// `None` unless it completed.
pub(crate) async fn output(tx: &Tx, run: &RunRow) -> Result<Option<Json>> {
    if run.status() != RunStatus::Completed {
        return Ok(None);
    }
    outcome(tx, &run.id).await
}

async fn columns(tx: &Tx, id: &str, columns: &str) -> Result<Row> {
    let select = format!("SELECT {columns} FROM runs WHERE id = $1");
    tx.query_one(&select, params![id]).await?.ok_or_else(|| no_such_run(id))
}

fn no_such_run(id: &str) -> Error {
    error!(NotFound, "there is no run `{id}`")
}

/// A condition on a row, whose first half names an index.
pub(super) fn is_unfinished() -> String {
    let names = RunStatus::UNFINISHED.map(|status| format!("'{}'", status.as_str()));
    format!("status <> 'completed' AND status IN ({})", names.join(", "))
}

pub(crate) fn add_cpu_time(id: &str, micros: u64) -> Statement {
    Statement::new("UPDATE runs SET cpu_us = cpu_us + $2 WHERE id = $1", params![id, micros])
}

/// Those of one origin that are not parked, are due, or wake within `patience`. Oldest first: the
/// `+ 0` keeps the planner from walking all of the tenant's runs in that order.
pub(crate) async fn unfinished(
    tx: &Tx,
    owner: &Owner,
    origin: HostKind,
    patience: Duration,
    limit: u64,
) -> Result<Vec<RunRow>> {
    let select = format!(
        "SELECT {COLUMNS} FROM runs WHERE finished_at IS NULL AND pause IS NULL AND origin = $3 AND {}
        AND (parked = 0 OR lease_until <= {{now}} OR status = 'running' AND lease_until <= {{now}} + $5)
        ORDER BY created_at + 0, id LIMIT $4",
        owner.condition("runs")
    );
    tx.query_as(&select, &owner.params(params![origin.as_str(), limit, patience]), read).await
}

/// Runs that [are due](Lifecycle::is_due), the oldest of each tenant, but for those whose
/// [`DueRun::component`] is in `skipped`.
pub(crate) async fn due(
    tx: &Tx,
    origin: HostKind,
    for_each_tenant: u64,
    skipped: &[String],
) -> Result<Vec<DueRun>> {
    let select = "SELECT tenant, id, digest, crashes FROM (
            SELECT tenant, id, digest, crashes + CASE WHEN parked = 0 AND lease_until <> 0 THEN 1 ELSE 0 END AS crashes,
                row_number() OVER (PARTITION BY tenant ORDER BY created_at) AS place
            FROM runs WHERE finished_at IS NULL AND origin = $1 AND lease_until <= $4
                AND replace($3, ' ' || tenant || '/' || digest, '') = $3
        ) AS due WHERE place <= $2 ORDER BY place";
    let read = |mut row: Row| {
        Ok(DueRun {
            tenant: row.next()?,
            id: row.next()?,
            digest: row.next()?,
            crashes: row.next()?,
        })
    };
    let skipped = format!(" {}", skipped.join(" "));
    // As a parameter, the time bounds the scan of the index, which sleeping runs would make long.
    let now = tx.now().await?;
    tx.query_as(select, params![origin.as_str(), for_each_tenant, &skipped, now], read).await
}

/// How long until the next run is due that is not yet, if that is within `horizon`.
pub(crate) async fn next_due(tx: &Tx, origin: HostKind, horizon: Duration) -> Result<Duration> {
    // As a parameter, the time can bound a scan of the index.
    let now = tx.now().await?;
    let select = "SELECT min(lease_until) FROM runs WHERE finished_at IS NULL AND origin = $1 AND lease_until > $2";
    let next: Option<u64> = tx.value(select, params![origin.as_str(), now]).await?;
    Ok(next.map_or(horizon, |next| Duration::from_millis(next - now).min(horizon)))
}

/// Finds the run if the lease is still its own, and keeps it so until the transaction ends. Whoever
/// takes a lease away has called [`lock`]. The `+ 0` keeps the planner to the primary key.
pub(crate) fn fence(lease: &Lease) -> Statement {
    let select = "SELECT {key} FROM runs {and_rows}
        WHERE id = $1 {by_key} AND epoch = $2 AND finished_at + 0 IS NULL {keep_from_update}";
    Statement::for_row(&["id"], select, params![&lease.run_id, lease.epoch])
}

/// `Change::Renew` for its usual case. It does nothing in any other, and waits for no lock.
pub(crate) fn renew_running(lease: &Lease, period: Duration) -> Statement {
    let update = "UPDATE runs SET lease_until = {now} + $3 WHERE id = (
        SELECT id FROM runs WHERE id = $1 AND epoch = $2 AND parked = 0 AND lease_until <> 0 {unless_locked})";
    Statement::new(update, params![&lease.run_id, lease.epoch, period])
}

/// `Change::Finish` for its usual case, in one statement. It does nothing in any other.
pub(crate) fn finish_running(lease: &Lease, end: &RunEnd, cpu_us: u64) -> Statement {
    let update =
        "UPDATE runs SET status = $3, outcome = $4, log = COALESCE($5, log), finished_at = {now},
        cpu_us = cpu_us + $6 {from_rows}
        WHERE id = $1 {by_key} AND epoch = $2 AND status || '' = 'running' AND pause IS NULL";
    let params = params![
        &lease.run_id,
        lease.epoch,
        end.status.as_str(),
        &end.outcome,
        end.log.as_ref(),
        cpu_us
    ];
    Statement::for_row(&["id"], update, params)
}
