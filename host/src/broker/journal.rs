//! A run's journal: what it saw before it was resumed, and what is yet to be made durable.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio_util::task::TaskTracker;

use crate::effects::Journaled;
use crate::error::Result;
use crate::store::{Entry, Lease, Store, WaitRow};
use crate::sync::lock;

/// Names how steps are counted and how keys, clocks and random bytes are derived. A release
/// that changes any of that must still resume runs of the earlier versions.
pub(crate) const JOURNAL_VERSION: u64 = 1;

/// Reads are buffered up to this, so that a crash repeats little and memory stays small.
const MAX_BUFFERED_ENTRIES: usize = 256;
const MAX_BUFFERED_BYTES: usize = 4 << 20;
/// So that the events of a slow run can be watched.
const MAX_BUFFERED_TIME: Duration = Duration::from_millis(250);

pub(crate) struct Journal {
    pub(super) store: Arc<Store>,
    pub(super) lease: Lease,
    /// The waits that have ended, by id.
    decisions: HashMap<String, WaitRow>,
    /// Nothing may be added: a request that it lacks is a divergence.
    pub is_closed: bool,
    state: Mutex<State>,
}

struct State {
    /// What has not been replayed yet, in order.
    past: VecDeque<Entry>,
    buffered: Vec<Entry>,
    buffered_bytes: usize,
    flushed: Instant,
    held_a_wait: bool,
    is_flushing: bool,
}

/// What a run has been through before.
#[derive(Default)]
pub(crate) struct Past {
    pub entries: Vec<Entry>,
    pub waits: Vec<WaitRow>,
}

impl Journal {
    pub(crate) fn new(store: Arc<Store>, lease: Lease, past: Past) -> Self {
        Self {
            store,
            lease,
            decisions: past
                .waits
                .into_iter()
                .filter(|wait| wait.closed_at.is_some())
                .map(|wait| (wait.id.clone(), wait))
                .collect(),
            is_closed: false,
            state: Mutex::new(State {
                past: past.entries.into(),
                held_a_wait: false,
                is_flushing: false,
                buffered: Vec::new(),
                buffered_bytes: 0,
                flushed: Instant::now(),
            }),
        }
    }

    pub(crate) fn closed(self) -> Self {
        Self { is_closed: true, ..self }
    }

    pub(super) fn decision(&self, wait_id: &str) -> Option<&WaitRow> {
        self.decisions.get(wait_id)
    }

    pub(super) fn decisions(&self) -> impl Iterator<Item = &WaitRow> {
        self.decisions.values()
    }

    pub(super) fn note_held_wait(&self) {
        lock(&self.state).held_a_wait = true;
    }

    /// Whether a legacy server's question may still be open.
    pub(crate) fn has_held_a_wait(&self) -> bool {
        lock(&self.state).held_a_wait
    }

    /// The stored entries of a step, and whether they must be all of it.
    pub(super) fn replay(&self, step: u64) -> (Vec<Entry>, bool) {
        let mut state = lock(&self.state);
        let count = state.past.iter().take_while(|entry| entry.step == step).count();
        (state.past.drain(..count).collect(), self.is_closed || !state.past.is_empty())
    }

    /// Whether the run is still short of where it had come before.
    pub(crate) fn is_replaying(&self) -> bool {
        !lock(&self.state).past.is_empty()
    }

    pub(super) fn record(&self, entries: Vec<Entry>, bytes: usize) {
        let mut state = lock(&self.state);
        state.buffered.extend(entries);
        state.buffered_bytes += bytes;
    }

    pub(super) fn is_due(&self) -> bool {
        let state = lock(&self.state);
        state.buffered.len() >= 2 * MAX_BUFFERED_ENTRIES
            || state.buffered_bytes >= MAX_BUFFERED_BYTES
            || state.flushed.elapsed() >= MAX_BUFFERED_TIME
    }

    /// The buffered entries, for the caller to commit.
    pub(crate) fn buffered(&self) -> Arc<[Entry]> {
        lock(&self.state).buffered.as_slice().into()
    }

    /// What a claim must commit: everything so far, and its own intent.
    pub(super) fn with_intent(&self, intent: Entry) -> Journaled {
        let entries = lock(&self.state).buffered.iter().cloned().chain([intent]).collect();
        Journaled { lease: self.lease.clone(), entries }
    }

    /// Entries are recorded only between steps, so a commit during a step has covered them all.
    pub(super) fn mark_durable(&self) {
        let mut state = lock(&self.state);
        state.buffered.clear();
        state.buffered_bytes = 0;
        state.flushed = Instant::now();
    }

    pub(crate) async fn flush(&self) -> Result<()> {
        let entries = self.buffered();
        if !entries.is_empty() {
            self.commit(entries).await?;
            self.mark_durable();
        }
        Ok(())
    }

    /// Commits a full buffer while the run goes on. Its entries stay buffered until that is done, so
    /// any other commit has them too, and a failure shows in the next one.
    pub(super) fn flush_ahead(self: &Arc<Self>, tasks: &TaskTracker) {
        let mut state = lock(&self.state);
        if state.buffered.len() < MAX_BUFFERED_ENTRIES
            || std::mem::replace(&mut state.is_flushing, true)
        {
            return;
        }
        let (journal, entries) = (self.clone(), Arc::<[Entry]>::from(state.buffered.as_slice()));
        let (last_step, bytes) = (entries.last().map(|entry| entry.step), state.buffered_bytes);
        tasks.spawn(async move {
            if journal.commit(entries).await.is_ok() {
                let mut state = lock(&journal.state);
                if state.buffered.first().is_some_and(|first| Some(first.step) <= last_step) {
                    state.buffered.retain(|entry| Some(entry.step) > last_step);
                    state.buffered_bytes -= bytes;
                }
                (state.is_flushing, state.flushed) = (false, Instant::now());
            }
        });
    }

    async fn commit(&self, entries: Arc<[Entry]>) -> Result<()> {
        let lease = self.lease.clone();
        let append = move |tx: crate::store::Tx| async move {
            tx.fence(&lease).await?;
            tx.append_journal(&lease.run_id, &entries).await
        };
        self.store.write_shared(append).await.map(|()| self.lease.mark_stored())
    }
}
