//! What tenants have used. It is counted from their runs, and so costs a run no commit.
//!
//! The runs that finished before `tallied_until` are summed in `packhost_usage`, and only those may
//! be purged. The rest are counted whenever someone asks.

use std::time::Duration;

use serde::Serialize;

use super::runs::is_unfinished;
use crate::error::Result;
use crate::scripts::SUBMITTED_PACK;
use crate::store::sql::{Row, Statement, Tx, params};
use crate::time::{millis, timestamp};

const DAY_MS: u64 = 86_400_000;
const RUNS_AT_ONCE: u64 = 1000;
/// A run's `finished_at` is set a little before its commit can be seen.
const LAG: Duration = Duration::from_secs(30);

/// What the runs that started on one day have used.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DayUsage {
    /// In UTC, as `2026-12-29`.
    pub day: String,
    /// How many there were.
    pub runs: u64,
    /// The reads of tools that a server answered, and the writes that were sent.
    pub calls: u64,
    /// Their CPU time, in milliseconds, rounded up.
    pub cpu_ms: u64,
    /// What the store still keeps of them.
    pub stored_bytes: u64,
}

/// What a tenant has used.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// Oldest first, without the days on which no run started.
    pub days: Vec<DayUsage>,
    /// All that it keeps now: its runs, packs, state and schedules.
    pub stored_bytes: u64,
    /// Its `limits.stored_bytes`, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_bytes_limit: Option<u64>,
}

/// Of a row of `runs`. A write is kept twice, in the journal and in the ledger. The constants stand
/// for ids and indexes.
fn size_of_run() -> String {
    format!(
        "CAST(512 AS BIGINT) + length(labels) + length(terms) + length(input)
        + COALESCE(length(outcome), 0) + COALESCE(length(log), 0)
        + COALESCE((SELECT length(bytes) FROM components WHERE runs.pack = '{SUBMITTED_PACK}' AND digest = runs.digest), 0)
        + COALESCE((SELECT sum(CAST(128 + length(request) + COALESCE(length(answer), 0) AS BIGINT)
            * CASE WHEN effect_id IS NULL THEN 1 ELSE 2 END) FROM journal WHERE run_id = runs.id), 0)
        + COALESCE((SELECT sum(length(subject) + COALESCE(length(content), 0)) FROM waits WHERE run_id = runs.id), 0)
        + COALESCE((SELECT sum(length(payload)) FROM packhost_signals WHERE run_id = runs.id), 0)"
    )
}

/// The runs that meet a condition, each with the columns of `packhost_usage`.
fn each_run(condition: &str) -> String {
    format!(
        "SELECT tenant, created_at / {DAY_MS} AS day, 1 AS runs,
            (SELECT count(was_served) + count(DISTINCT (SELECT id FROM effects
                WHERE id = effect_id AND effects.run_id = runs.id AND state <> 'not_sent'))
             FROM journal WHERE run_id = runs.id) AS calls,
            cpu_us, {} AS kept_bytes FROM runs WHERE {condition}",
        size_of_run()
    )
}

const SUMS: &str = "CAST(sum(runs) AS BIGINT), CAST(sum(calls) AS BIGINT),
    CAST(sum(cpu_us) AS BIGINT), CAST(sum(kept_bytes) AS BIGINT)";

async fn tallied_until(tx: &Tx) -> Result<u64> {
    tx.value("SELECT tallied_until FROM packhost_schema", &[]).await
}

async fn settled_time(tx: &Tx) -> Result<u64> {
    Ok(tx.now().await?.saturating_sub(millis(LAG)))
}

pub(crate) async fn is_tally_due(tx: &Tx) -> Result<bool> {
    let select = "SELECT 1 FROM runs WHERE finished_at >= $1 AND finished_at < $2 LIMIT 1";
    tx.exists(select, params![tallied_until(tx).await?, settled_time(tx).await?]).await
}

/// Adds some finished runs to the totals, and at least those from before `must_reach` in the end.
/// Returns whether there are more. The caller has locked `packhost_schema`.
pub(crate) async fn tally(tx: &Tx, must_reach: u64) -> Result<bool> {
    let from = tallied_until(tx).await?;
    let goal = settled_time(tx).await?.max(must_reach).max(from);
    let last_of_chunk =
        "SELECT finished_at + 1 FROM runs WHERE finished_at >= $1 AND finished_at < $2
        ORDER BY finished_at LIMIT 1 OFFSET $3";
    let chunk_end = tx.column(last_of_chunk, params![from, goal, RUNS_AT_ONCE]).await?.pop();
    let until: u64 = chunk_end.unwrap_or(goal);
    let add = format!(
        "INSERT INTO packhost_usage AS total SELECT tenant, day, {SUMS} FROM ({}) AS finished WHERE true
        GROUP BY tenant, day ON CONFLICT (tenant, day) DO UPDATE SET runs = total.runs + excluded.runs,
            calls = total.calls + excluded.calls, cpu_us = total.cpu_us + excluded.cpu_us,
            kept_bytes = total.kept_bytes + excluded.kept_bytes",
        each_run("finished_at >= $1 AND finished_at < $2")
    );
    tx.execute(&add, params![from, until]).await?;
    tx.execute("UPDATE packhost_schema SET tallied_until = $1", params![until]).await?;
    Ok(until < goal)
}

/// What one run keeps, and on whose account.
pub(super) struct Kept {
    tenant: String,
    day: u64,
    pub bytes: u64,
}

impl Kept {
    pub(super) async fn of(tx: &Tx, run_id: &str) -> Result<Option<Self>> {
        let select = format!(
            "SELECT tenant, created_at / {DAY_MS}, CAST({} AS BIGINT) FROM runs WHERE id = $1",
            size_of_run()
        );
        let read =
            |mut row: Row| Ok(Self { tenant: row.next()?, day: row.next()?, bytes: row.next()? });
        tx.query_one_as(&select, params![run_id], read).await
    }

    /// Takes it off the totals, but for the bytes that are `left`.
    pub(super) fn release(&self, left: u64) -> Statement {
        let update = "UPDATE packhost_usage SET kept_bytes = CASE WHEN kept_bytes > $3 THEN kept_bytes - $3 ELSE 0 END
            WHERE tenant = $1 AND day = $2";
        Statement::new(update, params![&self.tenant, self.day, self.bytes.saturating_sub(left)])
    }
}

pub(crate) async fn of_tenant(tx: &Tx, tenant: &str) -> Result<Usage> {
    // One statement, so that no run is missed or counted twice as it finishes or is tallied. The
    // parameters bound the scan of the index.
    let select = format!(
        "SELECT day, {SUMS} FROM (SELECT * FROM packhost_usage WHERE tenant = $1 UNION ALL {} UNION ALL {})
        AS parts GROUP BY day ORDER BY day",
        each_run(&format!("tenant = $1 AND {}", is_unfinished())),
        each_run(
            "tenant = $1 AND finished_at BETWEEN $2 AND $3
            AND finished_at + 0 >= (SELECT tallied_until FROM packhost_schema)"
        ),
    );
    let read = |mut row: Row| {
        let midnight = timestamp(row.next::<u64>()? * DAY_MS);
        Ok(DayUsage {
            day: midnight.split('T').next().unwrap_or_default().to_owned(),
            runs: row.next()?,
            calls: row.next()?,
            cpu_ms: row.next::<u64>()?.div_ceil(1000),
            stored_bytes: row.next()?,
        })
    };
    let params = params![tenant, tallied_until(tx).await?, u64::MAX];
    let days = tx.query_as(&select, params, read).await?;
    let beside_runs = "SELECT CAST(
        COALESCE((SELECT sum(length(bytes)) FROM packs JOIN components USING (digest) WHERE tenant = $1), 0)
        + COALESCE((SELECT sum(size) FROM packhost_states WHERE tenant = $1), 0)
        + COALESCE((SELECT sum(length(definition)) FROM packhost_schedules WHERE tenant = $1), 0) AS BIGINT)";
    let beside_runs: u64 = tx.value(beside_runs, params![tenant]).await?;
    let stored_bytes = beside_runs + days.iter().map(|day| day.stored_bytes).sum::<u64>();
    Ok(Usage { days, stored_bytes, stored_bytes_limit: None })
}
