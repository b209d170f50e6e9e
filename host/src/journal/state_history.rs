//! [`StateHistory`]: keeps a retry from changing the state twice.

use std::collections::{BTreeMap, HashMap};

use crate::calls::{Answer, StateChange, StateEntry, StatePage, StateRequest};
use crate::json::Json;

/// The changes that the earlier runs of a chain made to each key.
///
/// Until a retry has repeated a key's changes, it reads that key as it was before them. So the
/// same code comes to the same changes, wherever in the run it now makes them.
#[derive(Default)]
pub(crate) struct StateHistory {
    by_key: HashMap<String, KeyHistory>,
}

#[derive(Default)]
struct KeyHistory {
    changes: Vec<MadeChange>,
    /// How many of them the present run has made or repeated.
    passed: usize,
    /// As the present run last saw it.
    seen: Option<StateEntry>,
}

struct MadeChange {
    change: StateChange,
    before: Option<StateEntry>,
    new_version: u64,
}

/// What a retry does with a change of its state.
#[derive(Debug, PartialEq)]
pub(crate) enum Repeat {
    /// The chain has no change left to say anything about it.
    No,
    /// It gets this, and the store is not asked.
    Answer(Json),
    /// It sets another value than the chain did. That takes the place of the chain's changes, if
    /// the key still has this version.
    Replace { version: u64 },
    /// It would build on a change that it has not repeated.
    Conflict,
}

impl StateHistory {
    /// The next run of the chain starts from the first change again.
    pub(crate) fn end_run(&mut self) {
        self.by_key.retain(|_, history| history.has_left_a_trace());
        for history in self.by_key.values_mut() {
            history.passed = 0;
            history.seen = None;
        }
    }

    /// Takes note of an answer that the present run got.
    pub(crate) fn observe(&mut self, request: &StateRequest, answer: &Answer) {
        let Ok(answer) = answer else { return };
        match request {
            StateRequest::Get { key } => self.of(key).seen = answer.parse().ok(),
            StateRequest::List { .. } => {
                for entry in answer.parse::<StatePage>().into_iter().flat_map(|page| page.entries) {
                    let history = self.of(&entry.key);
                    history.seen = Some(entry);
                }
            }
            StateRequest::CompareAndSet { key, .. } => {
                if let (Ok(Some(change)), Ok(new_version)) = (request.check(), answer.parse()) {
                    self.of(key).pass(change, new_version);
                }
            }
        }
    }

    /// Whether the present run has any change left to repeat.
    pub(crate) fn is_ahead(&self) -> bool {
        self.by_key.values().any(|history| history.passed < history.changes.len())
    }

    /// The key as it was before the next change to repeat, if there is one and that is known.
    pub(crate) fn read(&self, key: &str) -> Option<&Option<StateEntry>> {
        let next = self.left_of(key).first()?;
        (next.before.is_some() || next.change.version == 0).then_some(&next.before)
    }

    /// The keys that start so and that [`StateHistory::read`] knows, each as it was.
    pub(crate) fn rewound(&self, prefix: &str) -> BTreeMap<String, Option<StateEntry>> {
        let keys = self.by_key.keys().filter(|key| key.starts_with(prefix));
        keys.filter_map(|key| Some((key.clone(), self.read(key)?.clone()))).collect()
    }

    pub(crate) fn change(&self, change: &StateChange) -> Repeat {
        let left = self.left_of(&change.key);
        let (Some(next), Some(last)) = (left.first(), left.last()) else { return Repeat::No };
        // A change by another run, between two of the chain's, must not be wiped out.
        let is_unbroken =
            left.windows(2).all(|pair| pair[0].version_after() == pair[1].change.version);
        if next.change.value == change.value {
            Repeat::Answer(Json::of(&next.new_version))
        } else if next.change.version == change.version && is_unbroken {
            Repeat::Replace { version: last.version_after() }
        } else if next.change.version != change.version && self.read(&change.key).is_some() {
            // It has lost, and its next read of the key sets it right.
            Repeat::Answer(Json::of(&()))
        } else {
            Repeat::Conflict
        }
    }

    fn left_of(&self, key: &str) -> &[MadeChange] {
        self.by_key.get(key).map_or(&[], |history| &history.changes[history.passed..])
    }

    fn of(&mut self, key: &str) -> &mut KeyHistory {
        self.by_key.entry(key.to_owned()).or_default()
    }
}

impl KeyHistory {
    /// A key that was made and then deleted, as a lock is, must really be made again.
    fn has_left_a_trace(&self) -> bool {
        let (Some(first), Some(last)) = (self.changes.first(), self.changes.last()) else {
            return false;
        };
        first.change.version != 0 || last.change.value.is_some()
    }

    fn pass(&mut self, change: StateChange, new_version: u64) {
        let after = change.value.clone();
        let after =
            after.map(|value| StateEntry { key: change.key.clone(), value, version: new_version });
        let before =
            std::mem::replace(&mut self.seen, after).filter(|it| it.version == change.version);
        if self.changes.get(self.passed).is_none_or(|made| made.new_version != new_version) {
            self.changes.truncate(self.passed);
            self.changes.push(MadeChange { change, before, new_version });
        }
        self.passed += 1;
    }
}

impl MadeChange {
    /// What the key's next change must name.
    fn version_after(&self) -> u64 {
        if self.change.value.is_some() { self.new_version } else { 0 }
    }
}
