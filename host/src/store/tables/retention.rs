//! Purges settled records. An explicit key's hash, an unsettled effect, and whatever an
//! unfinished run or a retry needs are never purged.

use std::collections::BTreeSet;
use std::time::Duration;

use super::usage::Kept;
use super::{login_attempts, packs, usage};
use crate::error::Result;
use crate::store::sql::{Row, Tx, params};
use crate::time::millis;

const ROWS_AT_ONCE: u64 = 500;
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);

/// Conditions on a row of `runs`, where `$1` is the time before which records are purged.
const MAY_BE_RETRIED: &str = "runs.status <> 'completed' AND runs.finished_at >= $1";
const IS_UNTALLIED: &str =
    "runs.finished_at IS NULL OR runs.finished_at >= (SELECT tallied_until FROM packhost_schema)";
const HAS_LIVE_RETRY: &str = "EXISTS (SELECT 1 FROM runs AS retry
    WHERE retry.first_run_id = COALESCE(runs.first_run_id, runs.id) AND COALESCE(retry.finished_at, $1) >= $1)";

/// Whether it is time for any host to purge again.
pub(crate) async fn is_due(tx: &Tx, retention: Duration) -> Result<bool> {
    let interval = (retention / 10).min(LONGEST_INTERVAL);
    let select = "SELECT purged_at FROM packhost_schema WHERE purged_at + $1 <= {now}";
    tx.exists(select, params![interval]).await
}

/// Does one short transaction of a purge. Returns whether there is more to do.
pub(crate) async fn purge(tx: &Tx, retention: Duration) -> Result<bool> {
    const SETTLED: &str =
        "effects.state IN ('answered', 'failed', 'not_sent') AND effects.updated_at < $1";
    let expired = format!(
        "SELECT id FROM effects WHERE {SETTLED} AND arguments IS NOT NULL AND explicit_key = $3 AND NOT EXISTS (
             SELECT 1 FROM journal JOIN runs ON runs.id = journal.run_id
             WHERE journal.effect_id = effects.id AND ({IS_UNTALLIED} OR {MAY_BE_RETRIED} OR {HAS_LIVE_RETRY}))
         LIMIT $2"
    );
    // One host purges at a time.
    packs::lock_all(tx).await?;
    let before = tx.now().await?.saturating_sub(millis(retention));
    if usage::tally(tx, before).await? {
        return Ok(true);
    }
    // The outer condition is checked again on a row that a claim changed meanwhile.
    let derived = format!("DELETE FROM effects WHERE id IN ({expired}) AND {SETTLED}");
    let explicit = format!(
        "UPDATE effects SET idempotency_key = NULL, failed = NULL, output_schema = NULL, arguments = NULL,
             answer = NULL, evidence = NULL WHERE id IN ({expired}) AND {SETTLED}"
    );
    let audit = "DELETE FROM audit WHERE (tenant, event_id) IN (SELECT tenant, event_id FROM audit WHERE at < $1 LIMIT $2)";
    let purged = [
        tx.execute(&derived, params![before, ROWS_AT_ONCE, false]).await?,
        tx.execute(&explicit, params![before, ROWS_AT_ONCE, true]).await?,
        delete_runs(tx, before).await?,
        tx.execute(audit, params![before, ROWS_AT_ONCE]).await?,
        login_attempts::purge(tx, ROWS_AT_ONCE).await?,
    ];
    if purged.iter().any(|rows| *rows >= ROWS_AT_ONCE) {
        return Ok(true);
    }
    tx.execute("UPDATE packhost_schema SET purged_at = {now}", &[]).await?;
    Ok(false)
}

/// Returns about how many rows went.
async fn delete_runs(tx: &Tx, before: u64) -> Result<u64> {
    let select = format!(
        "SELECT id, digest FROM runs WHERE finished_at < $1 AND NOT {HAS_LIVE_RETRY} ORDER BY finished_at LIMIT $2"
    );
    delete_with_journals(tx, tx.query(&select, params![before, ROWS_AT_ONCE]).await?).await
}

/// Deletes the first of these runs, each given by its id and its digest. A long journal takes several
/// transactions, and its run goes with the last. Returns about how many rows went.
pub(super) async fn delete_with_journals(tx: &Tx, runs: Vec<Row>) -> Result<u64> {
    let delete_entries = "DELETE FROM journal WHERE run_id = $1 AND (step, slot) IN (
        SELECT step, slot FROM journal WHERE run_id = $1 ORDER BY step DESC, slot DESC LIMIT $2)";
    let mut rows = 0;
    let mut releases = Vec::new();
    let mut digests = BTreeSet::new();
    for mut run in runs {
        let id: String = run.next()?;
        let kept = Kept::of(tx, &id).await?;
        let entries = tx.execute(delete_entries, params![&id, ROWS_AT_ONCE]).await?;
        let left = if entries < ROWS_AT_ONCE {
            tx.execute("DELETE FROM runs WHERE id = $1", params![&id]).await?;
            digests.insert(run.next()?);
            0
        } else {
            Kept::of(tx, &id).await?.map_or(0, |left| left.bytes)
        };
        releases.extend(kept.map(|kept| kept.release(left)));
        rows += entries.max(1);
        if rows >= ROWS_AT_ONCE {
            break;
        }
    }
    tx.apply(&releases).await?;
    packs::delete_if_unused(tx, digests).await?;
    Ok(rows)
}
