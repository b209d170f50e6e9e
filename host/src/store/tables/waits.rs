//! The `waits` table. Whoever changes a wait has locked its run.

use std::ops::Range;

use crate::error::{Result, error};
use crate::run_state::PendingWaits;
use crate::store::sql::{Cursor, Listing, Owner, Page, Row, Tx, params};
use crate::waits::{Closing, InterruptKind, InterruptState, Wait, WaitRow};

const COLUMNS: &str =
    "waits.id, run_id, pack || '.' || node, end_user, kind, state, step, slot, round, effect_id,
    raised_mark, waits.created_at, expires_at, closed_at, actor, token, subject, content, interim";
const WAITS: &str = "waits JOIN runs ON runs.id = run_id";
const SIZE: &str = "length(subject) + COALESCE(length(content), 0) + COALESCE(length(interim), 0)";
/// The next mark of the run `$2`.
pub(super) const MARK: &str = "(SELECT count(clock) FROM journal WHERE run_id = $2)
    + (SELECT count(*) + count(closed_mark) FROM waits WHERE run_id = $2)
    + (SELECT count(*) FROM packhost_pauses WHERE run_id = $2)";

fn read(mut row: Row) -> Result<WaitRow> {
    Ok(WaitRow {
        id: row.next()?,
        run_id: row.next()?,
        type_id: row.next()?,
        user: row.next()?,
        kind: row.variant()?,
        state: row.variant()?,
        step: row.next()?,
        slot: row.next()?,
        round: row.next()?,
        effect_id: row.next()?,
        raised_mark: row.next()?,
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
        "INSERT INTO waits (id, run_id, tenant, kind, state, step, slot, round, held, effect_id, raised_mark, created_at, expires_at, subject, interim, login_key)
         SELECT $1, id, tenant, $3, 'pending', $4, $5, $6, $7, $8, {MARK}, {{now}}, {{now}} + $9, $10, $11, $12
         FROM runs WHERE id = $2 ON CONFLICT DO NOTHING"
    );
    let Wait { id, kind, step, slot, round, effect_id, login_key, timeout, subject, interim } =
        wait;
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
        interim.as_ref(),
        login_key.as_ref(),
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
    for id in tx.column::<String>(&select, params![run_id]).await? {
        close(tx, run_id, &id, &state.into()).await?;
    }
    Ok(())
}

/// A pending wait, and its run.
pub(crate) struct WaitOfRun {
    pub run_id: String,
    pub wait_id: String,
}

/// The pending waits for this write, in the order in which their runs are to be locked.
pub(crate) async fn on_effect(tx: &Tx, effect_id: &str) -> Result<Vec<WaitOfRun>> {
    let select = "SELECT run_id, id FROM waits WHERE effect_id = $1 AND state = 'pending' AND kind = 'external' ORDER BY run_id";
    tx.query_as(select, params![effect_id], read_with_run).await
}

/// Like [`on_effect`], for a login, and no more than `limit`.
pub(crate) async fn on_login(tx: &Tx, login_key: &str, limit: u64) -> Result<Vec<WaitOfRun>> {
    let select = "SELECT run_id, id FROM waits WHERE login_key = $1 AND state = 'pending' ORDER BY run_id LIMIT $2";
    tx.query_as(select, params![login_key, limit], read_with_run).await
}

fn read_with_run(mut row: Row) -> Result<WaitOfRun> {
    Ok(WaitOfRun { run_id: row.next()?, wait_id: row.next()? })
}

/// `None` if the run has no pending wait.
pub(crate) async fn pending_of_run(tx: &Tx, run_id: &str) -> Result<Option<PendingWaits>> {
    let select = "SELECT kind, min(expires_at) OVER () FROM waits WHERE run_id = $1 AND state = 'pending' ORDER BY raised_mark LIMIT 1";
    let read = |mut row: Row| Ok(PendingWaits { kind: row.variant()?, timeout_at: row.next()? });
    tx.query_one_as(select, params![run_id], read).await
}

pub(crate) async fn find(tx: &Tx, tenant: &str, id: &str) -> Result<WaitRow> {
    let select = format!("SELECT {COLUMNS} FROM {WAITS} WHERE waits.id = $1 AND waits.tenant = $2");
    let row = tx.find_by_id(&select, id, tenant).await?;
    read(row.ok_or_else(|| error!(NotFound, "there is no interrupt `{id}`"))?)
}

/// Those of a run that are pending, in the order that they were raised. A run raises few at once.
pub(crate) async fn open_of_run(tx: &Tx, run_id: &str) -> Result<Vec<WaitRow>> {
    let select = format!(
        "SELECT {COLUMNS} FROM {WAITS} WHERE run_id = $1 AND closed_mark IS NULL ORDER BY raised_mark"
    );
    tx.query_as(&select, params![run_id], read).await
}

/// Like [`open_of_run`], for their ids alone.
pub(crate) async fn open_ids(tx: &Tx, run_id: &str) -> Result<Vec<String>> {
    let select =
        "SELECT id FROM waits WHERE run_id = $1 AND closed_mark IS NULL ORDER BY raised_mark";
    tx.column(select, params![run_id]).await
}

pub(crate) async fn has_any_ended(tx: &Tx, run_id: &str) -> Result<bool> {
    let select = "SELECT id FROM waits WHERE run_id = $1 AND closed_mark IS NOT NULL LIMIT 1";
    tx.exists(select, params![run_id]).await
}

/// Those of a run that were raised at `mark` or later, in that order.
pub(crate) async fn raised_from(tx: &Tx, run_id: &str, mark: u64) -> Result<Page<WaitRow>> {
    let from = &format!("{WAITS} WHERE run_id = $1 AND raised_mark >= $2 ORDER BY raised_mark");
    let listing = Listing { columns: COLUMNS, size: SIZE, from };
    tx.page(listing, params![run_id, mark], u64::MAX, read).await
}

/// What a run's events say of a wait's end.
pub(crate) struct ClosedWait {
    pub id: String,
    pub kind: InterruptKind,
    pub state: InterruptState,
    pub mark: u64,
    pub at: u64,
}

/// Those of a run that ended within these marks, in that order.
pub(crate) async fn closed_within(
    tx: &Tx,
    run_id: &str,
    marks: Range<u64>,
) -> Result<Vec<ClosedWait>> {
    let select = "SELECT id, kind, state, closed_mark, closed_at FROM waits
        WHERE run_id = $1 AND closed_mark >= $2 AND closed_mark < $3 ORDER BY closed_mark";
    let read = |mut row: Row| {
        Ok(ClosedWait {
            id: row.next()?,
            kind: row.variant()?,
            state: row.variant()?,
            mark: row.next()?,
            at: row.next()?,
        })
    };
    tx.query_as(select, params![run_id, marks.start, marks.end], read).await
}

/// Oldest first.
pub(crate) async fn pending(
    tx: &Tx,
    owner: &Owner,
    after: Option<&Cursor>,
    limit: u64,
) -> Result<Page<WaitRow>> {
    let from = &format!(
        "{WAITS} WHERE {} AND state = 'pending' AND expires_at > {{now}} AND waits.created_at >= $3
        AND (waits.created_at, raised_mark, waits.id) > ($3, $4, $5) ORDER BY waits.created_at, raised_mark, waits.id",
        owner.condition_for_rare("waits")
    );
    let (time, mark, id) = after.map_or((0, 0, ""), |it| (it.created_at, it.mark, &it.id));
    let listing = Listing { columns: COLUMNS, size: SIZE, from };
    tx.page(listing, &owner.params(params![time, mark, id]), limit, read).await
}

/// Those that have ended, latest first. The cursor's time is that of their end.
pub(crate) async fn ended(
    tx: &Tx,
    owner: &Owner,
    after: Option<&Cursor>,
    limit: u64,
) -> Result<Page<WaitRow>> {
    let from = &format!(
        "{WAITS} WHERE {} AND closed_at IS NOT NULL AND (closed_at, waits.id) < ($3, $4)
        ORDER BY closed_at DESC, waits.id DESC",
        owner.condition("waits")
    );
    let (time, id) = after.map_or((u64::MAX, ""), |it| (it.created_at, &it.id));
    let listing = Listing { columns: COLUMNS, size: SIZE, from };
    tx.page(listing, &owner.params(params![time, id]), limit, read).await
}

/// Of all tenants.
pub(crate) async fn count_pending(tx: &Tx) -> Result<u64> {
    let select = "SELECT count(*) FROM waits WHERE state = 'pending'";
    tx.value(select, &[]).await
}
