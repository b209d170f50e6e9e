//! The `journal` table: every answer that a run saw.

use std::time::Duration;

use crate::calls::Answer;
use crate::error::Result;
use crate::journal::{Entry, Recorded, Summary};
use crate::json::Json;
use crate::ledger::EffectState;
use crate::run_state::Lease;
use crate::store::sql::{AnswerColumns, Listing, Page, Row, Statement, Tx, params};

/// An entry, with where its write stands now.
pub(crate) struct StoredEntry {
    pub entry: Entry,
    pub effect_state: Option<EffectState>,
}

/// What a run's events say of an answered request.
pub(crate) struct CallSummary {
    pub place: CallPlace,
    pub summary: Summary,
}

/// Orders a run's answers, so that later ones only ever come after.
#[derive(Clone, Copy, Default)]
pub(crate) struct CallPlace {
    step: u64,
    /// The run's clock after the call, which is never 0.
    pub clock: u64,
    slot: u64,
}

/// An answer completes an intent, and is never replaced. Until then, `summary` holds how far the
/// request has come. It does nothing once the lease is lost, and the caller has locked the run.
pub(crate) fn append(lease: &Lease, entry: &Entry) -> Statement {
    let upsert = "INSERT INTO journal (run_id, step, slot, request, effect_id, clock, took_us, failed, answer, summary, was_served)
        SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $12 {from_rows}
        WHERE EXISTS (SELECT 1 FROM runs WHERE id = $1 AND epoch = $11 {for_each_row})
        ON CONFLICT (run_id, step, slot) DO UPDATE
        SET clock = excluded.clock, took_us = excluded.took_us, failed = excluded.failed, answer = excluded.answer,
            summary = COALESCE(excluded.summary, journal.summary), was_served = excluded.was_served
        WHERE journal.clock IS NULL";
    let Entry { step, slot, request, effect_id, recorded, underway, .. } = entry;
    let summary = recorded.as_ref().map(|recorded| recorded.summary.clone());
    let summary = summary.or_else(|| underway.as_ref().map(Json::of));
    let AnswerColumns { failed, answer } =
        AnswerColumns::of(recorded.as_ref().map(|recorded| &recorded.answer));
    let clock = recorded.as_ref().map(|recorded| recorded.clock);
    let took = recorded.as_ref().map(|recorded| recorded.took.as_micros() as u64);
    let params = params![
        &lease.run_id,
        *step,
        *slot,
        request,
        effect_id.as_ref(),
        clock,
        took,
        failed,
        answer.as_ref(),
        summary.as_ref(),
        lease.epoch,
        recorded.as_ref().is_some_and(|recorded| recorded.was_served).then_some(true),
    ];
    Statement::for_row(&["run_id", "step", "slot"], upsert, params)
}

pub(crate) async fn length(tx: &Tx, run_id: &str) -> Result<u64> {
    tx.value("SELECT count(*) FROM journal WHERE run_id = $1", params![run_id]).await
}

/// The answered requests after one, in order.
pub(crate) async fn summaries(
    tx: &Tx,
    run_id: &str,
    after: CallPlace,
    limit: u64,
) -> Result<Vec<CallSummary>> {
    let select = "SELECT step, clock, slot, summary FROM journal
        WHERE run_id = $1 AND step >= $2 AND clock IS NOT NULL AND (step, clock, slot) > ($2, $3, $4)
        ORDER BY step, clock, slot LIMIT $5";
    let read = |mut row: Row| {
        let place = CallPlace { step: row.next()?, clock: row.next()?, slot: row.next()? };
        Ok(CallSummary { place, summary: row.next::<Json>()?.parse().unwrap_or_default() })
    };
    tx.query_as(select, params![run_id, after.step, after.clock, after.slot, limit], read).await
}

/// In the order of the run, from a step and a slot on.
pub(crate) async fn entries(tx: &Tx, run_id: &str, from: (u64, u64)) -> Result<Page<StoredEntry>> {
    entries_where(tx, run_id, from, "").await
}

/// Like [`entries`], but only the writes.
pub(crate) async fn writes(tx: &Tx, run_id: &str, from: (u64, u64)) -> Result<Page<StoredEntry>> {
    // The `|| ''` keeps the planner to the primary key.
    entries_where(tx, run_id, from, "AND effect_id || '' IS NOT NULL").await
}

/// Like [`entries`], but only the requests about the state.
pub(crate) async fn of_state(tx: &Tx, run_id: &str, from: (u64, u64)) -> Result<Page<StoredEntry>> {
    entries_where(tx, run_id, from, "AND substr(request, 3, 5) = CAST('state' AS {bytes})").await
}

/// Those of the last step that have no answer.
pub(crate) async fn unanswered(tx: &Tx, run_id: &str) -> Result<Page<StoredEntry>> {
    let select = "SELECT COALESCE(max(step), 0) FROM journal WHERE run_id = $1";
    let last_step = tx.value(select, params![run_id]).await?;
    entries_where(tx, run_id, (last_step, 0), "AND clock IS NULL AND effect_id IS NULL").await
}

/// The answer to one request, if it has one.
pub(crate) async fn answer_to(tx: &Tx, run_id: &str, entry: &Entry) -> Result<Option<Answer>> {
    let select = "SELECT failed, answer FROM journal WHERE run_id = $1 AND step = $2 AND slot = $3";
    let found = tx.query_one(select, params![run_id, entry.step, entry.slot]).await?;
    found.map_or(Ok(None), |mut row| row.answer())
}

async fn entries_where(
    tx: &Tx,
    run_id: &str,
    from: (u64, u64),
    condition: &str,
) -> Result<Page<StoredEntry>> {
    let listing = Listing {
        columns: "step, slot, request, effect_id, clock, took_us, failed, answer, summary,
            (SELECT state FROM effects WHERE effects.id = effect_id)",
        size: "length(request) + COALESCE(length(answer), 0)",
        from: &format!(
            "journal WHERE run_id = $1 AND (step, slot) >= ($2, $3) {condition} ORDER BY step, slot"
        ),
    };
    tx.page(listing, params![run_id, from.0, from.1], u64::MAX, read).await
}

fn read(mut row: Row) -> Result<StoredEntry> {
    let mut entry = Entry {
        step: row.next()?,
        slot: row.next()?,
        request: row.next()?,
        needs_this_version: false,
        effect_id: row.next()?,
        recorded: None,
        underway: None,
    };
    match (row.next()?, row.next()?, row.answer()?, row.next::<Option<Json>>()?) {
        (Some(clock), Some(took), Some(answer), Some(summary)) => {
            entry.recorded = Some(Recorded {
                summary,
                ..Recorded::plain(answer, clock, Duration::from_micros(took))
            });
        }
        (.., underway) => entry.underway = underway.and_then(|json| json.parse().ok()),
    }
    Ok(StoredEntry { entry, effect_state: row.variant()? })
}
