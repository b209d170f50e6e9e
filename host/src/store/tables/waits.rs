//! The `waits` table. Whoever changes a wait has locked its run.

use crate::error::{Result, error};
use crate::run_state::PendingWaits;
use crate::store::sql::{Row, Tx, params};
use crate::waits::{Closing, InterruptState, Wait, WaitRow};

const SELECT: &str = "SELECT waits.id, run_id, pack || '.' || node, kind, state, step, slot, round, effect_id,
    raised_mark, closed_mark, waits.created_at, expires_at, closed_at, actor, token, subject, content, interim
    FROM waits JOIN runs ON runs.id = run_id";
const MARK: &str = "(SELECT count(clock) FROM journal WHERE run_id = $2)
    + (SELECT count(*) + count(closed_mark) FROM waits WHERE run_id = $2)";

fn read(mut row: Row) -> Result<WaitRow> {
    Ok(WaitRow {
        id: row.next()?,
        run_id: row.next()?,
        type_id: row.next()?,
        kind: row.variant()?,
        state: row.variant()?,
        step: row.next()?,
        slot: row.next()?,
        round: row.next()?,
        effect_id: row.next()?,
        raised_mark: row.next()?,
        closed_mark: row.next()?,
        created_at: row.next()?,
        expires_at: row.next()?,
        closed_at: row.next()?,
        actor: row.next()?,
        token: row.next()?,
        subject: row.next()?,
        content: row.next()?,
        interim: row.next()?,
    })
}

/// `is_held` says that the run's process waits too, and that the wait ends with it.
pub(crate) async fn raise(tx: &Tx, run_id: &str, wait: &Wait, is_held: bool) -> Result<()> {
    let insert = format!(
        "INSERT INTO waits (id, run_id, tenant, kind, state, step, slot, round, held, effect_id, raised_mark, created_at, expires_at, subject, interim)
         SELECT $1, id, tenant, $3, 'pending', $4, $5, $6, $7, $8, {MARK}, {{now}}, {{now}} + $9, $10, $11
         FROM runs WHERE id = $2 ON CONFLICT DO NOTHING"
    );
    let Wait { id, kind, step, slot, round, effect_id, timeout, subject, interim } = wait;
    let params = params![
        id,
        run_id,
        kind.as_str(),
        *step,
        *slot,
        *round,
        is_held,
        effect_id.as_ref(),
        *timeout,
        subject,
        interim.as_ref()
    ];
    tx.execute(&insert, params).await.map(drop)
}

/// Does nothing to a wait that has ended.
pub(crate) async fn close(tx: &Tx, run_id: &str, id: &str, closing: &Closing) -> Result<()> {
    let update = format!(
        "UPDATE waits SET state = $3, actor = $4, token = $5, content = $6, closed_at = {{now}}, closed_mark = {MARK}
         WHERE id = $1 AND state = 'pending'"
    );
    let Closing { state, actor, token, content } = closing;
    let params = params![
        id,
        run_id,
        state.as_str(),
        actor.as_deref().map(str::as_bytes),
        token.as_ref(),
        content.as_ref()
    ];
    tx.execute(&update, params).await.map(drop)
}

/// Ends the waits that are past their time, or that a process which has let go was holding.
pub(crate) async fn expire(tx: &Tx, run_id: &str) -> Result<()> {
    close_where(tx, run_id, "AND (held = 1 OR expires_at <= {now})", InterruptState::Expired).await
}

pub(crate) async fn cancel(tx: &Tx, run_id: &str) -> Result<()> {
    close_where(tx, run_id, "", InterruptState::Cancelled).await
}

async fn close_where(tx: &Tx, run_id: &str, condition: &str, state: InterruptState) -> Result<()> {
    let select = format!(
        "SELECT id FROM waits WHERE run_id = $1 AND state = 'pending' {condition} ORDER BY raised_mark"
    );
    for mut row in tx.query(&select, params![run_id]).await? {
        close(tx, run_id, &row.next::<String>()?, &state.into()).await?;
    }
    Ok(())
}

/// A wait for the reconciliation of a write.
pub(crate) struct WaitOnEffect {
    pub run_id: String,
    pub wait_id: String,
}

/// The pending waits for this write, in the order in which their runs are to be locked.
pub(crate) async fn on_effect(tx: &Tx, effect_id: &str) -> Result<Vec<WaitOnEffect>> {
    let select = "SELECT run_id, id FROM waits WHERE effect_id = $1 AND state = 'pending' AND kind = 'external' ORDER BY run_id";
    let read = |mut row: Row| Ok(WaitOnEffect { run_id: row.next()?, wait_id: row.next()? });
    tx.query_as(select, params![effect_id], read).await
}

/// `None` if the run has no pending wait.
pub(crate) async fn pending_of_run(tx: &Tx, run_id: &str) -> Result<Option<PendingWaits>> {
    let select = "SELECT kind, min(expires_at) OVER () FROM waits WHERE run_id = $1 AND state = 'pending' ORDER BY raised_mark LIMIT 1";
    let read = |mut row: Row| Ok(PendingWaits { kind: row.variant()?, timeout_at: row.next()? });
    tx.query_one(select, params![run_id]).await?.map(read).transpose()
}

pub(crate) async fn find(tx: &Tx, tenant: &str, id: &str) -> Result<WaitRow> {
    let select = format!("{SELECT} WHERE waits.id = $1 AND waits.tenant = $2");
    let row = tx.find_by_id(&select, id, tenant).await?;
    read(row.ok_or_else(|| error!(NotFound, "there is no interrupt `{id}`"))?)
}

/// In the order that they were raised.
pub(crate) async fn of_run(tx: &Tx, run_id: &str) -> Result<Vec<WaitRow>> {
    let select = format!("{SELECT} WHERE run_id = $1 ORDER BY raised_mark");
    tx.query_as(&select, params![run_id], read).await
}

/// Oldest first, and no more once they come to 16 MiB.
pub(crate) async fn pending(tx: &Tx, tenant: &str, limit: u64) -> Result<Vec<WaitRow>> {
    let select = format!("{SELECT} WHERE waits.id IN (
            SELECT id FROM (
                SELECT id, sum(size) OVER (ORDER BY created_at, raised_mark, id) - size AS before FROM (
                    SELECT id, created_at, raised_mark, length(subject) + COALESCE(length(interim), 0) AS size FROM waits
                    WHERE tenant = $1 AND state = 'pending' AND expires_at > {{now}} ORDER BY created_at, raised_mark LIMIT $2
                ) AS oldest
            ) AS sized WHERE before < 16777216
        ) ORDER BY waits.created_at, raised_mark");
    tx.query_as(&select, params![tenant, limit], read).await
}

/// Of all tenants.
pub(crate) async fn count_pending(tx: &Tx) -> Result<u64> {
    let select = "SELECT count(*) FROM waits WHERE state = 'pending'";
    tx.value(select, &[]).await
}
