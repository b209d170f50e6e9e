//! [`DetailsReader`].

use super::interrupt::Interrupt;
use super::record::{CallRecord, RunDetails};
use crate::error::Result;
use crate::store::{Page, RunRow, Store};

/// Reads all that is stored of a run, a page at a time.
pub(crate) struct DetailsReader {
    store: Store,
    run: RunRow,
    /// The step and slot of the next call.
    next_call: (u64, u64),
    /// The mark of the next wait.
    next_wait: u64,
}

impl DetailsReader {
    pub(crate) fn new(store: Store, run: RunRow) -> Self {
        Self { store, run, next_call: (0, 0), next_wait: 0 }
    }

    /// All but its calls and its decisions.
    pub(crate) async fn head(&self) -> Result<RunDetails> {
        let (payloads, pending) = self.store.runs.details(&self.run).await?;
        RunDetails::new(&self.run, payloads, pending)
    }

    pub(crate) async fn next_calls(&mut self) -> Result<Page<CallRecord>> {
        let Page { rows, has_more } = self.store.runs.journal(&self.run, self.next_call).await?;
        if let Some(last) = rows.last() {
            self.next_call = (last.entry.step, last.entry.slot + 1);
        }
        let calls = rows.into_iter().map(|stored| CallRecord::new(stored, self.run.created_at));
        Ok(Page { rows: calls.collect::<Result<_>>()?, has_more })
    }

    pub(crate) async fn next_decisions(&mut self) -> Result<Page<Interrupt>> {
        let mut page = self.store.waits.of_run(&self.run, self.next_wait).await?;
        if let Some(last) = page.rows.last() {
            self.next_wait = last.raised_mark + 1;
        }
        page.rows.retain(|wait| wait.closed_at.is_some());
        Ok(page.map(Into::into))
    }

    pub(crate) async fn whole(mut self) -> Result<RunDetails> {
        let mut details = self.head().await?;
        while self.next_calls().await?.append_to(&mut details.calls) {}
        while self.next_decisions().await?.append_to(&mut details.decisions) {}
        Ok(details)
    }
}
