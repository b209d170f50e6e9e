//! How many runs a tenant had, minute by minute.

use serde::Serialize;

use crate::error::Result;
use crate::store::sql::{Owner, Tx, params};

const MINUTE: u64 = 60_000;
const MINUTES: u64 = 60;
/// So that a busy tenant's plot stays cheap. It then covers less than the hour.
const MAX_RUNS: u64 = 100_000;

/// The runs that began in one minute.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Minute {
    #[serde(serialize_with = "crate::time::serialize_timestamp")]
    #[schemars(with = "String")]
    start: u64,
    runs: u64,
    failed: u64,
    /// Of the runs that ended without having waited or been resumed.
    mean_ms: Option<u64>,
    /// Of the same runs.
    max_ms: Option<u64>,
}

/// The last hour, oldest first.
pub(crate) async fn last_hour(tx: &Tx, owner: &Owner) -> Result<Vec<Minute>> {
    let first = (tx.now().await? / MINUTE + 1 - MINUTES) * MINUTE;
    let owned = owner.condition("runs");
    let select = format!("SELECT minute, count(*), count(failed), CAST(avg(took) AS BIGINT), max(took) FROM (
            SELECT (created_at - $3) / $4 AS minute, CASE WHEN status = 'failed' THEN 1 END AS failed,
                CASE WHEN epoch = 1 AND finished_at >= created_at THEN finished_at - created_at END AS took
            FROM runs WHERE {owned} AND created_at >= $3 ORDER BY created_at DESC LIMIT $5
        ) AS latest GROUP BY minute");
    let empty = |index| Minute {
        start: first + index * MINUTE,
        runs: 0,
        failed: 0,
        mean_ms: None,
        max_ms: None,
    };
    let mut minutes: Vec<_> = (0..MINUTES).map(empty).collect();
    for mut row in tx.query(&select, &owner.params(params![first, MINUTE, MAX_RUNS])).await? {
        if let Some(minute) = minutes.get_mut(row.next::<u64>()? as usize) {
            minute.runs = row.next()?;
            minute.failed = row.next()?;
            minute.mean_ms = row.next()?;
            minute.max_ms = row.next()?;
        }
    }
    Ok(minutes)
}
