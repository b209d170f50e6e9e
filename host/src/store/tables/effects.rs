//! The `effects` table. The rules for changing it are in [`crate::ledger`].

use std::sync::LazyLock;
use std::time::Duration;

use crate::calls::Answer;
use crate::error::Result;
use crate::ledger::{EffectRow, EffectState, Intent};
use crate::run_state::{Lease, RunStatus};
use crate::store::sql::{
    AnswerColumns, Cursor, Listing, Owner, Page, Row, Statement, Tx, damaged, params,
};

#[derive(Clone, Debug)]
pub(crate) struct EffectFilter {
    pub owner: Owner,
    pub state: Option<EffectState>,
    pub is_oldest_first: bool,
    /// The last write of the page before.
    pub after: Option<Cursor>,
    pub limit: u64,
}

/// A write, without its payloads.
pub(crate) struct EffectStatus {
    pub id: String,
    pub state: EffectState,
    pub explicit_key: bool,
    pub updated_at: u64,
}

const COLUMNS: &str =
    "id, tenant, server_id, state, attempt_id, run_id, deadline, vanished, rounds, explicit_key,
    created_at, updated_at, digest, tool, idempotency_key, output_schema, arguments, evidence, end_user";
const UNSETTLED: &str = "state IN ('sending', 'awaiting_input', 'unknown')";

fn read(mut row: Row) -> Result<EffectRow> {
    Ok(EffectRow {
        id: row.next()?,
        tenant: row.next()?,
        server_id: row.next()?,
        state: row.variant()?,
        attempt_id: row.next()?,
        run_id: row.next()?,
        deadline: row.next()?,
        vanished: row.next()?,
        rounds: row.next()?,
        explicit_key: row.next()?,
        created_at: row.next()?,
        updated_at: row.next()?,
        digest: row.next()?,
        tool: row.next()?,
        key: row.next()?,
        output_schema: row.next()?,
        arguments: row.next()?,
        evidence: row.next()?,
        user: row.next()?,
        answer: row.answer()?,
    })
}

pub(crate) async fn find(tx: &Tx, tenant: &str, id: &str) -> Result<Option<EffectRow>> {
    select_one(tx, tenant, id, "").await
}

/// Like [`find`], and nobody else changes the row before this transaction ends.
pub(crate) async fn lock(tx: &Tx, tenant: &str, id: &str) -> Result<Option<EffectRow>> {
    select_one(tx, tenant, id, "{for_update}").await
}

async fn select_one(tx: &Tx, tenant: &str, id: &str, lock: &str) -> Result<Option<EffectRow>> {
    // The `|| ''` keeps the planner to the primary key, also while the table is still small.
    let select = format!(
        "SELECT {COLUMNS}, failed, answer FROM effects WHERE id = $1 AND tenant || '' = $2 {lock}"
    );
    tx.find_by_id(&select, id, tenant).await?.map(read).transpose()
}

/// Locks a row, applies one of the ledger's transitions at the store's time, and saves what
/// changed. `None` if there is no such row.
pub(crate) async fn change<T>(
    tx: &Tx,
    tenant: &str,
    id: &str,
    transition: impl FnOnce(&mut EffectRow, u64) -> T,
) -> Result<Option<T>> {
    let Some(before) = lock(tx, tenant, id).await? else { return Ok(None) };
    let mut row = before.clone();
    let output = transition(&mut row, tx.now().await?);
    if row != before {
        save(tx, &row).await?;
    }
    Ok(Some(output))
}

/// Whether an attempt is in flight and within its deadline.
pub(crate) async fn is_busy(tx: &Tx, id: &str) -> Result<bool> {
    let select = "SELECT id FROM effects WHERE id = $1 AND state IN ('sending', 'awaiting_input') AND deadline >= {now}";
    tx.exists(select, params![id]).await
}

/// Of the answers, which may be large, only an unknown write's is read.
pub(crate) async fn list(tx: &Tx, filter: &EffectFilter) -> Result<Page<EffectRow>> {
    let whose = filter.owner.condition("effects");
    let condition = match filter.state {
        None => whose,
        // `UNSETTLED` names an index that is by tenant.
        Some(state)
            if (state.is_in_flight() || state == EffectState::Unknown)
                && !filter.owner.is_everyone() =>
        {
            let whose = filter.owner.condition_for_rare("effects");
            format!("{whose} AND {UNSETTLED} AND state = '{}'", state.as_str())
        }
        Some(state) => format!("{whose} AND state = '{}'", state.as_str()),
    };
    let (start, range, direction) = match filter.is_oldest_first {
        true => (0, "created_at >= $3 AND (created_at > $3 OR id > $4)", "ASC"),
        false => (u64::MAX, "created_at <= $3 AND (created_at < $3 OR id > $4)", "DESC"),
    };
    let listing = Listing {
        columns: &format!("{COLUMNS}, failed, CASE WHEN state = 'unknown' THEN answer END"),
        size: "length(tool) + COALESCE(length(idempotency_key), 0) + COALESCE(length(output_schema), 0)
            + COALESCE(length(arguments), 0) + COALESCE(length(evidence), 0)",
        from: &format!("effects WHERE {condition} AND {range} ORDER BY created_at {direction}, id"),
    };
    let (time, id) = filter.after.as_ref().map_or((start, ""), |it| (it.created_at, &it.id));
    tx.page(listing, &filter.owner.params(params![time, id]), filter.limit, read).await
}

/// The writes that a run asked for, whoever sent them.
pub(crate) async fn of_run(tx: &Tx, run_id: &str) -> Result<Vec<EffectStatus>> {
    let select = "SELECT id, state, explicit_key, updated_at FROM effects
        WHERE id IN (SELECT effect_id FROM journal WHERE journal.run_id = $1) ORDER BY created_at, id";
    let read = |mut row: Row| {
        Ok(EffectStatus {
            id: row.next()?,
            state: row.variant()?,
            explicit_key: row.next()?,
            updated_at: row.next()?,
        })
    };
    tx.query_as(select, params![run_id], read).await
}

/// The writes of all tenants that are unknown or overdue.
pub(crate) struct UnknownWrites {
    pub count: u64,
    pub oldest_age: Duration,
}

pub(crate) async fn count_unknown(tx: &Tx) -> Result<UnknownWrites> {
    let select = format!(
        "SELECT count(*), COALESCE({{now}} - min(created_at), 0) FROM effects
         WHERE {UNSETTLED} AND (state = 'unknown' OR state = 'sending' AND deadline < {{now}})"
    );
    let mut row = tx.query_one(&select, &[]).await?.ok_or_else(damaged)?;
    Ok(UnknownWrites { count: row.next()?, oldest_age: Duration::from_millis(row.next()?) })
}

/// The ids of a run's attempts in flight.
pub(crate) async fn in_flight(tx: &Tx, tenant: &str, run_id: &str) -> Result<Vec<String>> {
    let select = format!(
        "SELECT id FROM effects WHERE {UNSETTLED} AND state <> 'unknown' AND tenant = $1 AND run_id = $2 ORDER BY id"
    );
    tx.column(&select, params![tenant, run_id]).await
}

/// The ids of attempts past their deadline, but for input rounds that a resume can continue.
pub(crate) async fn overdue(tx: &Tx, owner: &Owner) -> Result<Vec<String>> {
    let select = format!(
        "SELECT id FROM effects WHERE state IN ('sending', 'awaiting_input') AND {UNSETTLED} AND {} AND deadline < {{now}}
         AND (state = 'sending' OR NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = effects.run_id AND finished_at IS NULL))
         ORDER BY id",
        owner.condition_for_rare("effects")
    );
    tx.column(&select, &owner.params(&[])).await
}

/// A write that is `working`, and that no run is following.
#[derive(Clone)]
pub(crate) struct StrayTask {
    pub effect_id: String,
    pub tenant: String,
    pub user: Option<String>,
    pub server_id: String,
    /// `None` for a direct call.
    pub run_status: Option<RunStatus>,
}

/// Those that are due for a poll, and no more than a few of each tenant.
pub(crate) async fn stray_tasks(tx: &Tx, for_each_tenant: u64) -> Result<Vec<StrayTask>> {
    let select = "SELECT id, tenant, end_user, server_id, status FROM (
            SELECT effects.id, effects.tenant, effects.end_user, server_id, CASE WHEN pause IS NULL THEN status ELSE 'paused' END AS status,
                row_number() OVER (PARTITION BY effects.tenant ORDER BY deadline) AS place
            FROM effects LEFT JOIN runs ON runs.id = effects.run_id
            WHERE state = 'working' AND deadline <= {now} AND (COALESCE(status, '') <> 'running' OR pause = 'stopped')
        ) AS due WHERE place <= $1";
    let read = |mut row: Row| {
        Ok(StrayTask {
            effect_id: row.next()?,
            tenant: row.next()?,
            user: row.next()?,
            server_id: row.next()?,
            run_status: row.variant()?,
        })
    };
    tx.query_as(select, params![for_each_tenant], read).await
}

/// Makes the tasks of a run's writes due for a poll.
pub(crate) async fn hasten_tasks(tx: &Tx, run_id: &str) -> Result<()> {
    let update = "UPDATE effects SET deadline = 0 WHERE state = 'working' AND run_id = $1";
    tx.execute(update, params![run_id]).await.map(drop)
}

/// Finds the uses that a key had while its server's `login.per` said otherwise: any user's, for
/// the tenant's key with the id `own`, and for a user's key the tenant's, with the id `tenants`.
fn other_owners(own: &str, tenants: &str) -> String {
    format!(
        "SELECT id FROM effects WHERE tenants_id = {own} AND state <> 'not_sent'
        UNION ALL SELECT id FROM effects WHERE id = {tenants} AND state <> 'not_sent'"
    )
}

pub(crate) async fn has_other_owner(tx: &Tx, intent: &Intent) -> Result<bool> {
    let select = format!("{} LIMIT 1", other_owners("$1", "$2"));
    tx.exists(&select, params![&intent.effect_id, intent.tenants_id.as_ref()]).await
}

/// Writes the first attempt of a key, whose times count from now. It does nothing if the key has
/// had one, under any owner, or if its run's lease is lost.
pub(crate) fn insert(
    row: &EffectRow,
    tenants_id: Option<&str>,
    lease: Option<&Lease>,
) -> Statement {
    static INSERT: LazyLock<String> = LazyLock::new(|| {
        format!("INSERT INTO effects ({COLUMNS}, tenants_id)
        SELECT $1, $2, $3, 'sending', $4, $5, {{now}} + $6, 0, 0, $7, {{now}}, {{now}}, $8, $9, $10, $11, $12, NULL, $14, $15
        {{from_rows}} WHERE ($13 IS NULL OR EXISTS (
            SELECT 1 FROM runs WHERE id = $5 AND epoch = $13 AND finished_at + 0 IS NULL {{keep_from_update}}))
        AND NOT EXISTS ({} {{for_each_row}}) ON CONFLICT DO NOTHING", other_owners("$1", "$15"))
    });
    let params = params![
        &row.id,
        &row.tenant,
        &row.server_id,
        &row.attempt_id,
        row.run_id.as_ref(),
        row.deadline - row.created_at,
        row.explicit_key,
        &*row.digest,
        row.tool.as_bytes(),
        row.key.as_deref().map(str::as_bytes),
        row.output_schema.as_ref(),
        row.arguments.as_ref(),
        lease.map(|lease| lease.epoch),
        row.user.as_ref(),
        tenants_id,
    ];
    match tenants_id {
        // A statement cannot see its own rows, so it would miss the tenant's claim of the same key.
        Some(_) => Statement::new(&INSERT, params),
        None => Statement::for_row(&["id"], &INSERT, params),
    }
}

/// [`EffectRow::settle`] for its usual case, in one statement. It does nothing unless the attempt
/// is still `sending`. The `|| ''` keeps the planner to the primary key.
pub(crate) fn answer(id: &str, attempt_id: &str, answer: &Answer) -> Statement {
    let update =
        "UPDATE effects SET state = 'answered', failed = $3, answer = $4, updated_at = {now}
        {from_rows} WHERE id = $1 {by_key} AND attempt_id = $2 AND state || '' = 'sending'";
    let AnswerColumns { failed, answer } = AnswerColumns::of(Some(answer));
    Statement::for_row(&["id"], update, params![id, attempt_id, failed, answer.as_ref()])
}

async fn save(tx: &Tx, row: &EffectRow) -> Result<()> {
    let update = "UPDATE effects SET state = $2, attempt_id = $3, deadline = $4, vanished = $5, rounds = $6,
        failed = $7, answer = $8, evidence = $9, run_id = $10, idempotency_key = $11, output_schema = $12,
        arguments = $13, created_at = $14, end_user = $15, updated_at = {now} WHERE id = $1";
    let AnswerColumns { failed, answer } = AnswerColumns::of(row.answer.as_ref());
    let params = params![
        &row.id,
        row.state.as_str(),
        &row.attempt_id,
        row.deadline,
        row.vanished,
        row.rounds,
        failed,
        answer.as_ref(),
        row.evidence.as_ref(),
        row.run_id.as_ref(),
        row.key.as_deref().map(str::as_bytes),
        row.output_schema.as_ref(),
        row.arguments.as_ref(),
        row.created_at,
        row.user.as_ref(),
    ];
    tx.execute(update, params).await.map(drop)
}
