//! The `runs` table.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sql::{Row, Tx, params};
use crate::error::{Result, error};
use crate::json::Json;
use crate::waits::InterruptKind;

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It is under way or queued. If its process is gone, it can be resumed.
    Running,
    /// It waits for a call to be approved.
    WaitingApproval,
    /// It waits for the answer to a server's question.
    WaitingInput,
    /// It waits for an unknown write to be reconciled.
    WaitingExternal,
    /// It has an output.
    Completed,
    /// It has an error.
    Failed,
    /// An operator ended it.
    Cancelled,
}

impl RunStatus {
    /// Whether the run needs a person.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::WaitingApproval | Self::WaitingInput | Self::WaitingExternal)
    }

    pub(super) fn waiting_for(kind: InterruptKind) -> Self {
        match kind {
            InterruptKind::Approval => Self::WaitingApproval,
            InterruptKind::Input => Self::WaitingInput,
            InterruptKind::External => Self::WaitingExternal,
        }
    }

    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::WaitingApproval => "waiting-approval",
            Self::WaitingInput => "waiting-input",
            Self::WaitingExternal => "waiting-external",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

/// The right to execute a run. Once another process has taken it, no write under it succeeds.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub run_id: String,
    pub epoch: u64,
    /// Set for a run that may not be stored yet. Whatever is first written under the lease stores it.
    pub admission: Option<Arc<NewRun>>,
}

/// What admission fixes for good.
#[derive(Debug)]
pub(crate) struct NewRun {
    /// A commit that stored it is known of.
    pub is_stored: AtomicBool,
    /// Of its first lease.
    pub period: Duration,
    pub id: String,
    pub tenant: String,
    pub origin: &'static str,
    /// Tells this admission from another with the same id.
    pub holder: String,
    pub labels: Json,
    pub pack: String,
    pub node: String,
    pub digest: String,
    pub component: Arc<[u8]>,
    pub journal_version: u64,
    pub created_at: u64,
    /// Settings, limits and seed.
    pub terms: Json,
    pub input: Json,
}

/// A run, without its payloads.
#[derive(Clone, Debug)]
pub(crate) struct RunRow {
    pub id: String,
    pub tenant: String,
    pub origin: String,
    pub pack: String,
    pub node: String,
    pub digest: String,
    pub journal_version: u64,
    pub status: RunStatus,
    pub epoch: u64,
    /// Names the resume that took the lease last.
    pub holder: String,
    /// 0 if the lease was given up in good order.
    pub lease_until: u64,
    /// It was left to wait, and no process has taken it up since.
    pub parked: bool,
    /// How often in a row its process vanished with no step gained.
    pub crashes: u64,
    /// The journal's length when the lease was last taken.
    pub journaled: u64,
    pub created_at: u64,
    pub finished_at: Option<u64>,
    pub labels: Json,
    /// Set if it failed.
    pub error: Option<Json>,
    /// The database's clock when this was read.
    pub now: u64,
}

#[derive(Clone)]
pub(crate) struct RunFilter {
    pub tenant: String,
    pub status: Option<RunStatus>,
    /// The time and id of the last run of the page before.
    pub before: Option<(u64, String)>,
    pub limit: u64,
}

pub(crate) struct RunPayloads {
    pub terms: Json,
    pub input: Json,
    pub outcome: Option<Json>,
    pub log: Option<Json>,
}

const SELECT: &str =
    "SELECT id, tenant, origin, pack, node, digest, journal_version, status, epoch, holder,
    lease_until, parked, crashes, journaled, created_at, finished_at, labels,
    CASE WHEN status = 'failed' THEN outcome END, {now} FROM runs";

impl RunRow {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.next()?,
            tenant: row.next()?,
            origin: row.next()?,
            pack: row.next()?,
            node: row.next()?,
            digest: row.next()?,
            journal_version: row.next()?,
            status: row.variant()?,
            epoch: row.next()?,
            holder: row.next()?,
            lease_until: row.next()?,
            parked: row.next()?,
            crashes: row.next()?,
            journaled: row.next()?,
            created_at: row.next()?,
            finished_at: row.next()?,
            labels: row.next()?,
            error: row.next()?,
            now: row.next()?,
        })
    }
}

impl Tx {
    /// Stores a run under a lease of epoch 1. False if there is one with its id.
    pub(crate) async fn insert_run(&self, run: &NewRun) -> Result<bool> {
        let insert = "INSERT INTO runs (id, tenant, origin, pack, node, digest, journal_version, status, epoch,
                holder, lease_until, parked, crashes, journaled, created_at, labels, terms, input)
            SELECT $1, $2, $3, $4, $5, $6, $7, 'running', 1, $8, {now} + $9, 0, 0, 0, $10, $11, $12, $13
            WHERE EXISTS (SELECT 1 FROM components WHERE digest = $6) ON CONFLICT DO NOTHING";
        let params = params![
            &run.id,
            &run.tenant,
            run.origin,
            &run.pack,
            &run.node,
            &run.digest,
            run.journal_version,
            &run.holder,
            run.period,
            run.created_at,
            &run.labels,
            &run.terms,
            &run.input,
        ];
        if self.execute(insert, params).await? == 1 {
            return Ok(true);
        }
        self.insert_component(&run.digest, &run.component).await?;
        Ok(self.execute(insert, params).await? == 1)
    }

    /// Whether this stored the lease's run, which nobody else can then have touched.
    pub(crate) async fn admit(&self, lease: &Lease) -> Result<bool> {
        match lease.unstored() {
            Some(run) => self.insert_run(run).await,
            None => Ok(false),
        }
    }

    /// With `lock`, nobody else changes the run before this transaction ends.
    pub(crate) async fn run(&self, tenant: &str, id: &str, lock: bool) -> Result<RunRow> {
        // The `|| ''` keeps the planner to the primary key, also while the table is still small.
        let select = format!(
            "{SELECT} WHERE tenant || '' = $1 AND id = $2 {}",
            if lock { "{for_update}" } else { "" }
        );
        // PostgreSQL would refuse the NUL rather than find nothing.
        let row = if id.contains('\0') {
            None
        } else {
            self.query_one(&select, params![tenant, id]).await?
        };
        RunRow::read(row.ok_or_else(|| error!(NotFound, "there is no run `{id}`"))?)
    }

    pub(crate) async fn run_payloads(&self, id: &str) -> Result<RunPayloads> {
        let row = self
            .query_one("SELECT terms, input, outcome, log FROM runs WHERE id = $1", params![id])
            .await?;
        let mut row = row.ok_or_else(|| error!(NotFound, "there is no run `{id}`"))?;
        Ok(RunPayloads {
            terms: row.next()?,
            input: row.next()?,
            outcome: row.next()?,
            log: row.next()?,
        })
    }

    /// Newest first.
    pub(crate) async fn runs(&self, filter: &RunFilter) -> Result<Vec<RunRow>> {
        let condition = match filter.status {
            None => String::new(),
            Some(RunStatus::Completed) => "AND status = 'completed'".into(),
            // The first half names the index.
            Some(status) => format!("AND status <> 'completed' AND status = '{}'", status.as_str()),
        };
        let (time, id) = filter.before.clone().unwrap_or((u64::MAX, String::new()));
        let select = format!(
            "{SELECT} WHERE tenant = $1 AND (created_at, id) < ($2, $3) {condition}
            ORDER BY created_at DESC, id DESC LIMIT $4"
        );
        self.query(&select, params![&filter.tenant, time, &id, filter.limit])
            .await?
            .into_iter()
            .map(RunRow::read)
            .collect()
    }

    /// Those of one origin that are not parked, or are due to go on. Oldest first: the `+ 0` keeps
    /// the planner from walking all of the tenant's runs in that order.
    pub(crate) async fn unfinished_runs(
        &self,
        tenant: &str,
        origin: &str,
        limit: u64,
    ) -> Result<Vec<RunRow>> {
        let select = format!("{SELECT} WHERE finished_at IS NULL AND origin = $2 AND tenant = $1 AND (parked = 0 OR lease_until <= {{now}})
            ORDER BY created_at + 0, id LIMIT $3");
        self.query(&select, params![tenant, origin, limit])
            .await?
            .into_iter()
            .map(RunRow::read)
            .collect()
    }

    /// The tenant and id of unfinished runs whose lease has lapsed, some of each tenant.
    pub(crate) async fn orphans(
        &self,
        origin: &str,
        for_each_tenant: u64,
    ) -> Result<Vec<(String, String)>> {
        let select = "SELECT tenant, id FROM (
                SELECT tenant, id, row_number() OVER (PARTITION BY tenant ORDER BY created_at) AS place FROM runs
                WHERE finished_at IS NULL AND origin = $1 AND lease_until <= {now}
            ) AS orphans WHERE place <= $2 ORDER BY place";
        let rows = self.query(select, params![origin, for_each_tenant]).await?;
        rows.into_iter().map(|mut row| Ok((row.next()?, row.next()?))).collect()
    }

    pub(crate) async fn set_holder(&self, run: &RunRow, lease: Duration) -> Result<()> {
        let update = "UPDATE runs SET epoch = $2, holder = $3, crashes = $4, journaled = $5, parked = 0, lease_until = {now} + $6
            WHERE id = $1";
        self.execute(
            update,
            params![&run.id, run.epoch, &run.holder, run.crashes, run.journaled, lease],
        )
        .await
        .map(drop)
    }

    /// Fails unless the lease is still the run's, and keeps it so until the transaction ends.
    pub(crate) async fn fence(&self, lease: &Lease) -> Result<()> {
        if self.admit(lease).await? {
            return Ok(());
        }
        let select = "SELECT epoch FROM runs WHERE id = $1 AND epoch = $2 AND finished_at IS NULL {for_share}";
        lease.check(self.query_one(select, params![&lease.run_id, lease.epoch]).await?.is_some())
    }

    /// Extends the lease, or with `None` gives it up.
    pub(crate) async fn renew(&self, lease: &Lease, by: Option<Duration>) -> Result<()> {
        self.admit(lease).await?;
        // Only the epoch counts: a renewal may cross with this process's own finish, parking or release of the run.
        let update =
            "UPDATE runs SET lease_until = CASE WHEN parked = 1 OR lease_until = 0 THEN lease_until ELSE COALESCE({now} + $3, 0) END
            WHERE id = $1 AND epoch = $2";
        lease.check(self.execute(update, params![&lease.run_id, lease.epoch, by]).await? == 1)
    }

    /// The caller goes on to [`Tx::follow_waits`].
    pub(crate) async fn park_run(&self, lease: &Lease, log: Option<&Json>) -> Result<()> {
        self.admit(lease).await?;
        let update = "UPDATE runs SET parked = 1, log = $3 WHERE id = $1 AND epoch = $2";
        lease.check(self.execute(update, params![&lease.run_id, lease.epoch, log]).await? == 1)
    }

    /// Under one lease this can be repeated, as it is after a commit whose reply was lost.
    pub(crate) async fn finish_run(
        &self,
        lease: &Lease,
        status: RunStatus,
        outcome: &Json,
        log: Option<&Json>,
    ) -> Result<()> {
        self.admit(lease).await?;
        let update = "UPDATE runs SET status = $3, outcome = $4, log = $5, finished_at = {now} WHERE id = $1 AND epoch = $2";
        lease.check(
            self.execute(
                update,
                params![&lease.run_id, lease.epoch, status.as_str(), outcome, log],
            )
            .await?
                == 1,
        )
    }
}

impl Lease {
    /// Of a run that is stored.
    pub(crate) fn new(run_id: String, epoch: u64) -> Self {
        Self { run_id, epoch, admission: None }
    }

    pub(crate) fn unstored(&self) -> Option<&NewRun> {
        self.admission.as_deref().filter(|run| !run.is_stored.load(Ordering::Relaxed))
    }

    /// Something was committed under it.
    pub(crate) fn mark_stored(&self) {
        self.admission.iter().for_each(|run| run.is_stored.store(true, Ordering::Relaxed));
    }

    fn check(&self, held: bool) -> Result<()> {
        held.then_some(()).ok_or_else(|| {
            error!(Busy, "run {} was cancelled, or taken over by another process", self.run_id)
        })
    }
}
