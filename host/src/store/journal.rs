//! The `journal` table: every answer that a run saw.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::sql::{Tx, answer_columns, damaged, params};
use crate::calls::{Answer, Request};
use crate::error::Result;
use crate::json::Json;

/// One request of a run. The calls of a batch share a step.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub step: u64,
    pub slot: u64,
    /// A [`Request`].
    pub request: Json,
    /// Set for a write.
    pub effect_id: Option<String>,
    /// `None` while this is only the intent to write.
    pub recorded: Option<Recorded>,
}

#[derive(Clone, Debug)]
pub(crate) struct Recorded {
    pub answer: Answer,
    /// The run's clock after the step.
    pub clock: u64,
    pub took: Duration,
    /// What the run's events say of it, which is small and holds no content.
    pub summary: Json,
}

impl Entry {
    pub(crate) fn request(&self) -> Result<Request> {
        self.request.parse().map_err(|_| damaged())
    }
}

impl Tx {
    /// An answer completes an intent, and is never replaced. The caller fences the run.
    pub(crate) async fn append_journal(&self, run_id: &str, entries: &[Entry]) -> Result<()> {
        // PostgreSQL pipelines these. Up to 30 are joined in one poll, as SQLite's work must be.
        for some in entries.chunks(30) {
            try_join_all(some.iter().map(|entry| self.append_entry(run_id, entry))).await?;
        }
        Ok(())
    }

    async fn append_entry(&self, run_id: &str, entry: &Entry) -> Result<()> {
        let upsert = "INSERT INTO journal (run_id, step, slot, request, effect_id, clock, took_us, failed, answer, summary)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (run_id, step, slot) DO UPDATE
            SET clock = excluded.clock, took_us = excluded.took_us, failed = excluded.failed, answer = excluded.answer,
                summary = excluded.summary
            WHERE journal.clock IS NULL";
        let Entry { step, slot, request, effect_id, recorded } = entry;
        let (failed, answer) = answer_columns(recorded.as_ref().map(|recorded| &recorded.answer));
        let (clock, took) = recorded
            .as_ref()
            .map(|recorded| (recorded.clock, recorded.took.as_micros() as u64))
            .unzip();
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
        self.execute(upsert, params).await.map(drop)
    }

    pub(crate) async fn journal_length(&self, run_id: &str) -> Result<u64> {
        self.query_one("SELECT count(*) FROM journal WHERE run_id = $1", params![run_id])
            .await?
            .ok_or_else(damaged)?
            .next()
    }

    /// The clock and summary of each answered request, in order. Later reads only add to these.
    pub(crate) async fn journal_summaries(&self, run_id: &str) -> Result<Vec<(u64, Json)>> {
        let select = "SELECT clock, summary FROM journal WHERE run_id = $1 AND clock IS NOT NULL ORDER BY step, clock, slot";
        self.query(select, params![run_id])
            .await?
            .into_iter()
            .map(|mut row| Ok((row.next()?, row.next()?)))
            .collect()
    }

    /// In the order of the run.
    pub(crate) async fn journal(&self, run_id: &str) -> Result<Vec<Entry>> {
        let select =
            "SELECT step, slot, request, effect_id, clock, took_us, failed, answer, summary FROM journal
            WHERE run_id = $1 ORDER BY step, slot";
        let mut entries = Vec::new();
        for mut row in self.query(select, params![run_id]).await? {
            let (step, slot, request, effect_id) =
                (row.next()?, row.next()?, row.next()?, row.next()?);
            let recorded = match (row.next()?, row.next()?, row.answer()?, row.next()?) {
                (Some(clock), Some(took), Some(answer), Some(summary)) => {
                    Some(Recorded { answer, summary, clock, took: Duration::from_micros(took) })
                }
                _ => None,
            };
            entries.push(Entry { step, slot, request, effect_id, recorded });
        }
        Ok(entries)
    }
}
