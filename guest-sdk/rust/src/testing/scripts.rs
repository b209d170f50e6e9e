//! The answers that a test has scripted, by their subjects.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

pub(super) struct Scripts<T>(RefCell<HashMap<String, VecDeque<T>>>);

impl<T> Default for Scripts<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> Scripts<T> {
    pub(super) fn add(&self, subject: String, answers: impl IntoIterator<Item = T>) {
        self.0.borrow_mut().entry(subject).or_default().extend(answers);
    }

    /// The next answer. The last one repeats.
    pub(super) fn take(&self, subject: &str) -> Option<T> {
        let mut scripts = self.0.borrow_mut();
        let answers = scripts.get_mut(subject)?;
        if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() }
    }
}

/// What a script is for, in the words of the message for a missing one.
pub(super) mod subject {
    pub(crate) const APPROVAL: &str = "an approval";
    pub(crate) const QUESTION: &str = "a question";

    pub(crate) fn tool(server_id: &str, name: &str) -> String {
        format!("the tool `{name}` of `{server_id}`")
    }

    pub(crate) fn listing(server_id: &str) -> String {
        format!("the listing of `{server_id}`")
    }

    pub(crate) fn resource(server_id: &str, uri: &str) -> String {
        format!("the resource `{uri}` of `{server_id}`")
    }

    pub(crate) fn health(server_id: &str) -> String {
        format!("the health of `{server_id}`")
    }

    pub(crate) fn signal(name: &str) -> String {
        format!("the signal `{name}`")
    }
}
