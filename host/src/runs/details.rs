//! [`DetailsReader`].

use super::config::RunConfig;
use super::interrupt::Interrupt;
use super::record::{CallRecord, RunDetails};
use crate::error::Result;
use crate::store::{Page, RunRow, Store};
use crate::tenants::{PackSource, Principal};

/// Reads all that is stored of a run, a page at a time.
pub(crate) struct DetailsReader {
    store: Store,
    run: RunRow,
    /// Whether it may show the source of the operator's scripts.
    is_for_operator: bool,
    /// The step and slot of the next call.
    next_call: (u64, u64),
    /// The mark of the next wait.
    next_wait: u64,
}

impl DetailsReader {
    pub(crate) fn new(store: Store, run: RunRow, reader: &Principal) -> Self {
        Self { store, run, is_for_operator: reader.is_operator(), next_call: (0, 0), next_wait: 0 }
    }

    /// Where it stands, with its input and its log.
    pub(crate) async fn outcome(&self) -> Result<RunDetails> {
        let (payloads, pending) = self.store.runs.details(&self.run).await?;
        RunDetails::new(&self.run, payloads, pending)
    }

    /// All but its calls and its decisions.
    pub(crate) async fn head(&self) -> Result<RunDetails> {
        let mut details = self.outcome().await?;
        // A newer release's run is still shown, as far as it can be read.
        let Ok(config) = RunConfig::read(&self.store.runs.config(&self.run).await?) else {
            return Ok(details);
        };
        details.retry_of = config.lineage.and_then(|lineage| lineage.earlier_run_ids().last());
        if config.is_script
            && (self.is_for_operator || !config.pack_source.is_some_and(PackSource::is_operators))
        {
            let stored = self.store.packs.component(&self.run.tenant, &self.run.digest).await?;
            details.source = stored.script()?.map(|script| script.source().to_owned());
        }
        Ok(details)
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
