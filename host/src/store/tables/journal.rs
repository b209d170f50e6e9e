//! The `journal` table: every answer that a run saw.

use std::time::Duration;

use futures_util::future::try_join_all;

use crate::error::Result;
use crate::journal::{Entry, Recorded, Summary};
use crate::json::Json;
use crate::store::sql::{AnswerColumns, Row, Tx, params};

/// An answer completes an intent, and is never replaced. The caller fences the run.
pub(crate) async fn append(tx: &Tx, run_id: &str, entries: &[Entry]) -> Result<()> {
    // PostgreSQL pipelines these. Up to 30 are joined in one poll, as SQLite's work must be.
    for some in entries.chunks(30) {
        try_join_all(some.iter().map(|entry| append_entry(tx, run_id, entry))).await?;
    }
    Ok(())
}

async fn append_entry(tx: &Tx, run_id: &str, entry: &Entry) -> Result<()> {
    let upsert = "INSERT INTO journal (run_id, step, slot, request, effect_id, clock, took_us, failed, answer, summary)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (run_id, step, slot) DO UPDATE
        SET clock = excluded.clock, took_us = excluded.took_us, failed = excluded.failed, answer = excluded.answer,
            summary = excluded.summary
        WHERE journal.clock IS NULL";
    let Entry { step, slot, request, effect_id, recorded } = entry;
    let AnswerColumns { failed, answer } =
        AnswerColumns::of(recorded.as_ref().map(|recorded| &recorded.answer));
    let clock = recorded.as_ref().map(|recorded| recorded.clock);
    let took = recorded.as_ref().map(|recorded| recorded.took.as_micros() as u64);
    let params = params![
        run_id,
        *step,
        *slot,
        request,
        effect_id.as_ref(),
        clock,
        took,
        failed,
        answer.as_ref(),
        recorded.as_ref().map(|recorded| &recorded.summary)
    ];
    tx.execute(upsert, params).await.map(drop)
}

pub(crate) async fn length(tx: &Tx, run_id: &str) -> Result<u64> {
    tx.value("SELECT count(*) FROM journal WHERE run_id = $1", params![run_id]).await
}

/// The clock and summary of each answered request, in order. Later reads only add to these.
pub(crate) async fn summaries(tx: &Tx, run_id: &str) -> Result<Vec<(u64, Summary)>> {
    let select = "SELECT clock, summary FROM journal WHERE run_id = $1 AND clock IS NOT NULL ORDER BY step, clock, slot";
    let read = |mut row: Row| Ok((row.next()?, row.next::<Json>()?.parse().unwrap_or_default()));
    tx.query_as(select, params![run_id], read).await
}

/// In the order of the run.
pub(crate) async fn entries(tx: &Tx, run_id: &str) -> Result<Vec<Entry>> {
    let select =
        "SELECT step, slot, request, effect_id, clock, took_us, failed, answer, summary FROM journal
        WHERE run_id = $1 ORDER BY step, slot";
    tx.query_as(select, params![run_id], read).await
}

fn read(mut row: Row) -> Result<Entry> {
    let mut entry = Entry {
        step: row.next()?,
        slot: row.next()?,
        request: row.next()?,
        effect_id: row.next()?,
        recorded: None,
    };
    if let (Some(clock), Some(took), Some(answer), Some(summary)) =
        (row.next()?, row.next()?, row.answer()?, row.next()?)
    {
        entry.recorded =
            Some(Recorded { answer, summary, clock, took: Duration::from_micros(took) });
    }
    Ok(entry)
}
