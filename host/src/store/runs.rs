//! The `runs` and `components` tables.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sql::{Row, Tx, damaged, params};
use crate::base::error::{Result, error};
use crate::base::json::Json;

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It has not finished. If its process is gone, it can be resumed.
    Running,
    /// It has an output.
    Completed,
    /// It has an error.
    Failed,
    /// An operator ended it.
    Cancelled,
}

impl RunStatus {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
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
}

/// What admission fixes for good.
#[derive(Clone)]
pub(crate) struct NewRun {
    pub id: String,
    pub tenant: String,
    pub origin: &'static str,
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
    /// How often the lease was taken from a process that had vanished.
    pub crashes: u64,
    pub created_at: u64,
    pub finished_at: Option<u64>,
    /// The database's clock when this was read.
    pub now: u64,
}

pub(crate) struct RunPayloads {
    pub terms: Json,
    pub input: Json,
    pub outcome: Option<Json>,
    pub log: Option<Json>,
}

const SELECT: &str =
    "SELECT id, origin, pack, node, digest, journal_version, status, epoch, holder, lease_until,
    crashes, created_at, finished_at, {now} FROM runs";
const HELD: &str = "id = $1 AND epoch = $2 AND finished_at IS NULL";

impl RunRow {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.next()?,
            origin: row.next()?,
            pack: row.next()?,
            node: row.next()?,
            digest: row.next()?,
            journal_version: row.next()?,
            status: row.variant()?,
            epoch: row.next()?,
            holder: row.next()?,
            lease_until: row.next()?,
            crashes: row.next()?,
            created_at: row.next()?,
            finished_at: row.next()?,
            now: row.next()?,
        })
    }
}

impl Tx {
    /// Stores a run under a lease of epoch 1, and its component if that is new.
    pub(crate) async fn insert_run(&self, run: &NewRun, lease: Duration) -> Result<()> {
        if self
            .query_one("SELECT digest FROM components WHERE digest = $1", params![&run.digest])
            .await?
            .is_none()
        {
            let insert = "INSERT INTO components VALUES ($1, $2) ON CONFLICT DO NOTHING";
            self.execute(insert, params![&run.digest, &*run.component]).await?;
        }
        let insert = "INSERT INTO runs (id, tenant, origin, pack, node, digest, journal_version, status, epoch, holder,
                lease_until, crashes, created_at, terms, input)
            VALUES ($1, $2, $3, $4, $5, $6, $7, 'running', 1, '', {now} + $8, 0, $9, $10, $11) ON CONFLICT DO NOTHING";
        let NewRun {
            id,
            tenant,
            origin,
            pack,
            node,
            digest,
            journal_version,
            created_at,
            terms,
            input,
            ..
        } = run;
        let params = params![
            id,
            tenant,
            *origin,
            pack,
            node,
            digest,
            *journal_version,
            lease,
            *created_at,
            terms,
            input
        ];
        self.execute(insert, params).await.map(drop)
    }

    pub(crate) async fn component(&self, digest: &str) -> Result<Vec<u8>> {
        self.query_one("SELECT bytes FROM components WHERE digest = $1", params![digest])
            .await?
            .ok_or_else(damaged)?
            .next()
    }

    /// With `lock`, nobody else changes the run before this transaction ends.
    pub(crate) async fn run(&self, tenant: &str, id: &str, lock: bool) -> Result<RunRow> {
        let select = format!(
            "{SELECT} WHERE tenant = $1 AND id = $2 {}",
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

    /// Newest first, since ids rise with time.
    pub(crate) async fn runs(
        &self,
        tenant: &str,
        unfinished_only: bool,
        limit: u64,
    ) -> Result<Vec<RunRow>> {
        let filter = if unfinished_only { "AND finished_at IS NULL" } else { "" };
        let select = format!("{SELECT} WHERE tenant = $1 {filter} ORDER BY id DESC LIMIT $2");
        self.query(&select, params![tenant, limit]).await?.into_iter().map(RunRow::read).collect()
    }

    pub(crate) async fn set_holder(&self, run: &RunRow, lease: Duration) -> Result<()> {
        let update = "UPDATE runs SET epoch = $2, holder = $3, crashes = $4, lease_until = {now} + $5 WHERE id = $1";
        self.execute(update, params![&run.id, run.epoch, &run.holder, run.crashes, lease])
            .await
            .map(drop)
    }

    /// Fails unless the lease is still the run's, and keeps it so until the transaction ends.
    pub(crate) async fn fence(&self, lease: &Lease) -> Result<()> {
        let select = format!("SELECT epoch FROM runs WHERE {HELD} {{for_share}}");
        lease.check(self.query_one(&select, params![&lease.run_id, lease.epoch]).await?.is_some())
    }

    /// Extends the lease, or with `None` gives it up.
    pub(crate) async fn renew(&self, lease: &Lease, by: Option<Duration>) -> Result<()> {
        let update =
            format!("UPDATE runs SET lease_until = COALESCE({{now}} + $3, 0) WHERE {HELD}");
        lease.check(self.execute(&update, params![&lease.run_id, lease.epoch, by]).await? == 1)
    }

    /// Under one lease this can be repeated, as it is after a commit whose reply was lost.
    pub(crate) async fn finish_run(
        &self,
        lease: &Lease,
        status: RunStatus,
        outcome: &Json,
        log: Option<&Json>,
    ) -> Result<()> {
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
    fn check(&self, held: bool) -> Result<()> {
        held.then_some(()).ok_or_else(|| {
            error!(Busy, "run {} was cancelled, or taken over by another process", self.run_id)
        })
    }
}
