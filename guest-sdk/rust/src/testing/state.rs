//! The state that a test's host keeps, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::recording::{Recording, Step};
use super::request::Request;
use super::{Answer, rules};
use crate::bindings::packhost::pack::state::{Entry, Page};
use crate::{CallError, Raw, State};

/// Values by key, which start as what a recorded run found.
///
/// A recorded answer is given only while the keys that it covers have been changed just as they
/// had been in the recording. So code that writes something else reads its own values.
pub(super) struct FakeState {
    recording: Rc<Recording>,
    entries: BTreeMap<String, Entry>,
    last_version: u64,
    /// The keys that have had a change which the recording lacks.
    departed: BTreeSet<String>,
}

impl FakeState {
    /// Gives each key the value that the recorded run first read, unless it had changed the key.
    pub(super) fn new(recording: Rc<Recording>) -> Self {
        let mut state = Self {
            recording: recording.clone(),
            entries: BTreeMap::new(),
            last_version: 0,
            departed: BTreeSet::new(),
        };
        // Backwards, so that the earliest step on each key has the last word.
        for step in recording.steps().iter().rev() {
            state.apply(step);
            if let Some(key) = changed_key(step) {
                state.entries.remove(key);
            }
        }
        state
    }

    /// A key's value, with no effect on the recording.
    pub(super) fn peek(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|entry| entry.value.as_str())
    }

    /// Sets or deletes a key, whatever it was.
    pub(super) fn put(&mut self, key: &str, value: Option<&str>) -> Result<(), CallError> {
        check_change(key, value)?;
        self.departed.insert(key.into());
        self.store(key, value, self.last_version.saturating_add(1));
        Ok(())
    }

    pub(super) fn get(&mut self, key: &str) -> Result<Option<Entry>, CallError> {
        rules::check_state_key(key)?;
        self.replay(&Request::new("get").with("key", key), |other| other == key).transpose()?;
        Ok(self.entries.get(key).cloned())
    }

    pub(super) fn list(&mut self, prefix: &str, after: Option<&str>) -> Result<Page, CallError> {
        rules::check_state_key(prefix)?;
        let covers = |key: &str| key.starts_with(prefix) && after.is_none_or(|after| key > after);
        let request = Request::new("list").with("prefix", prefix).with("after", after);
        if let Some(recorded) = self.replay(&request, covers) {
            return Ok(recorded_page(&recorded?));
        }
        let entries = self.entries.values().filter(|entry| covers(&entry.key)).cloned().collect();
        Ok(Page { entries, has_more: false })
    }

    pub(super) fn compare_and_set(
        &mut self,
        key: &str,
        version: u64,
        value: Option<&str>,
    ) -> Result<bool, CallError> {
        check_change(key, value)?;
        let request = Request::new("compareAndSet")
            .with("key", key)
            .with("version", version)
            .with("value", value);
        if let Some(recorded) = self.replay(&request, |other| other == key) {
            return Ok(recorded?.as_str() != "null");
        }
        if self.entries.get(key).map_or(State::ABSENT, |entry| entry.version) != version {
            return Ok(false);
        }
        self.put(key, value)?;
        Ok(true)
    }

    /// The recorded answer, if one still holds. `covers` says whether it depends on a key.
    fn replay(&mut self, request: &Request, covers: impl Fn(&str) -> bool) -> Option<Answer> {
        let recording = self.recording.clone();
        let step = recording.take_if(request, |step| self.still_holds(step, &covers))?;
        self.apply(step);
        Some(step.answer.clone())
    }

    fn still_holds(&self, step: &Step, covers: impl Fn(&str) -> bool) -> bool {
        if self.departed.iter().any(|key| covers(key)) {
            return false;
        }
        let steps = self.recording.steps().iter();
        let mut changes = steps.filter(|other| changed_key(other).is_some_and(&covers));
        changes.all(|change| change.is_used.get() == (change.position < step.position))
    }

    /// Makes the entries agree with what a step read or changed.
    fn apply(&mut self, step: &Step) {
        let Ok(answer) = &step.answer else { return };
        match (step.request.kind(), step.request.field("key")) {
            ("get", Some(key)) => match recorded_entry(answer) {
                Some(entry) => self.store(key, Some(&entry.value), entry.version),
                None => self.store(key, None, State::ABSENT),
            },
            ("list", _) => {
                for entry in recorded_page(answer).entries {
                    self.store(&entry.key, Some(&entry.value), entry.version);
                }
            }
            ("compareAndSet", Some(key)) => {
                if let Ok(version) = answer.parse() {
                    self.store(key, step.request.field("value"), version);
                }
            }
            _ => {}
        }
    }

    fn store(&mut self, key: &str, value: Option<&str>, version: u64) {
        self.last_version = self.last_version.max(version);
        self.entries.remove(key);
        if let Some(value) = value {
            let entry = Entry { key: key.into(), value: value.into(), version };
            self.entries.insert(key.into(), entry);
        }
    }
}

fn check_change(key: &str, value: Option<&str>) -> Result<(), CallError> {
    rules::check_state_key(key)?;
    rules::check_payload("the value", value.unwrap_or_default())
}

/// The key of a `compareAndSet` that took effect.
fn changed_key(step: &Step) -> Option<&str> {
    let took_effect = step.answer.as_ref().is_ok_and(|version| version.as_str() != "null");
    step.request.field("key").filter(|_| step.request.kind() == "compareAndSet" && took_effect)
}

fn recorded_entry(recorded: &Raw) -> Option<Entry> {
    Some(Entry {
        key: recorded.field("key")?,
        value: recorded.member("value").map_or("null".into(), Raw::into_string),
        version: recorded.field("version")?,
    })
}

fn recorded_page(recorded: &Raw) -> Page {
    let entries = recorded.member("entries").map(|entries| entries.elements()).unwrap_or_default();
    Page {
        entries: entries.iter().filter_map(recorded_entry).collect(),
        has_more: recorded.field("hasMore") == Some(true),
    }
}
