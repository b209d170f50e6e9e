//! How far a run's events have been derived, so that the next ones need only what is new.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use crate::journal::Negotiation;
use crate::store::CallPlace;
use crate::sync::lock;

/// How many of a tenant's runs are remembered between polls.
const MAX_BOOKMARKS: usize = 1024;

/// All that the later events of a run depend on.
#[derive(Clone, Default)]
pub(super) struct Progress {
    /// Of the next event.
    pub sequence: u64,
    pub mark: u64,
    pub calls: u64,
    pub last_call: CallPlace,
    pub last_event_at: u64,
    pub pending_waits: u64,
    /// How often a pause has cut the node off.
    pub attempt: u64,
    /// The present pause has.
    pub is_cut_off: bool,
    pub has_node_ended: bool,
    pub negotiations: HashSet<Negotiation>,
}

/// Where the last poll of each run ended. Losing one costs only time.
#[derive(Default)]
pub(super) struct Bookmarks(Mutex<HashMap<String, (u64, Progress)>>);

impl Bookmarks {
    /// The latest from which the events from `sequence` on can be derived. A run that was purged
    /// and started again under its key has another `created_at`.
    pub(super) fn find(&self, run_id: &str, created_at: u64, sequence: u64) -> Progress {
        let bookmarks = lock(&self.0);
        let fits =
            |(at, progress): &&(u64, Progress)| *at == created_at && progress.sequence <= sequence;
        bookmarks.get(run_id).filter(fits).map(|(_, progress)| progress.clone()).unwrap_or_default()
    }

    pub(super) fn keep(&self, run_id: &str, created_at: u64, progress: Progress) {
        let mut bookmarks = lock(&self.0);
        if bookmarks.len() >= MAX_BOOKMARKS && !bookmarks.contains_key(run_id) {
            bookmarks.clear();
        }
        bookmarks.insert(run_id.to_owned(), (created_at, progress));
    }
}
