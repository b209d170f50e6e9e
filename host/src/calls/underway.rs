//! [`Underway`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::task::Task;
use crate::time::{millis, now_ms};

/// How far a request has come that has no answer yet. The journal keeps it while the run is parked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Underway {
    /// When it goes on, in milliseconds since the Unix epoch.
    pub wake_at: u64,
    /// How often it has failed and been tried again.
    pub failures: usize,
    /// The task of a read. That of a write is in the ledger.
    pub task: Option<Task>,
}

impl Underway {
    /// The same, to go on when `delay` has passed.
    pub(crate) fn delayed_by(self, delay: Duration) -> Self {
        Self { wake_at: now_ms().saturating_add(millis(delay)), ..self }
    }

    /// The same, to be tried afresh when `delay` has passed.
    pub(crate) fn failed_once_more(self, delay: Duration) -> Self {
        Self { failures: self.failures + 1, task: None, ..self }.delayed_by(delay)
    }

    pub(crate) fn time_left(&self) -> Duration {
        Duration::from_millis(self.wake_at.saturating_sub(now_ms()))
    }
}
