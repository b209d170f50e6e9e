//! [`Past`]: what a run has been through, as far as its next step needs it.

use std::sync::{Arc, Mutex};

use crate::calls::Halt;
use crate::journal::{Entry, Replayer};
use crate::json::Json;
use crate::share::{Account, Charge, Use};
use crate::store::{Page, RunRow, RunStore, Store};
use crate::sync::lock;
use crate::waits::WaitRow;

pub(crate) struct Past {
    pub(super) replayer: Replayer,
    /// Without what people were shown, which may be large.
    pub(super) waits: Vec<WaitRow>,
    pub(super) journal: StoredJournal,
    /// For the waits.
    pub(super) charge: Charge,
}

impl Past {
    /// Reads the run's waits, and the first page of its journal into `replayer`.
    pub(crate) async fn read(
        store: &Store,
        run: RunRow,
        mut replayer: Replayer,
        account: &Arc<Account>,
    ) -> Result<Self, Halt> {
        let mut waits_charge = account.charge(Use::Calls);
        let mut waits: Vec<WaitRow> = Vec::new();
        let mut has_more = true;
        while has_more {
            let mark = waits.last().map_or(0, |last| last.raised_mark + 1);
            let page = store.waits.of_run(&run, mark).await?;
            has_more = page.has_more;
            for wait in page.rows {
                let kept = wait.content.iter().chain(&wait.interim).map(|json| json.as_str().len());
                waits_charge.try_add(Entry::OVERHEAD + kept.sum::<usize>())?;
                waits.push(WaitRow { subject: Json::empty_object(), ..wait });
            }
        }
        let journal = StoredJournal::new(store, run, account);
        let first = journal.page((0, 0)).await?;
        replayer.extend(first.rows, first.has_more);
        Ok(Self { replayer, waits, journal, charge: waits_charge })
    }
}

/// Reads a run's journal as the run comes to it.
pub(super) struct StoredJournal {
    runs: RunStore,
    run: RunRow,
    /// For the entries that are read and not replayed yet.
    charge: Mutex<Charge>,
}

impl StoredJournal {
    pub(super) fn new(store: &Store, run: RunRow, account: &Arc<Account>) -> Self {
        Self { runs: store.runs.clone(), run, charge: account.charge(Use::Calls).into() }
    }

    pub(super) async fn page(&self, from: (u64, u64)) -> Result<Page<Entry>, Halt> {
        let page = self.runs.journal(&self.run, from).await?.map(|stored| stored.entry);
        lock(&self.charge).try_add(page.rows.iter().map(Entry::size).sum())?;
        Ok(page)
    }

    /// Says how many bytes are still to be replayed, now that a step has taken its own.
    pub(super) fn keep(&self, bytes: usize) {
        lock(&self.charge).set(bytes);
    }
}

/// The stored journals that one execution reads.
#[derive(Default)]
pub(super) struct Journals {
    /// Set if the run has been executed before.
    pub own: Option<StoredJournal>,
    /// One for each of the planner's precedents.
    pub earlier: Vec<StoredJournal>,
    /// For what else was read with them.
    pub charges: Vec<Charge>,
}
