//! A clock that skips sleeps.

use std::cell::Cell;
use std::rc::Rc;

const START_OF_2026: u64 = 1_767_225_600_000;

/// Milliseconds since the Unix epoch. Its clones show the same time.
#[derive(Clone)]
pub(super) struct Clock(Rc<Cell<u64>>);

impl Default for Clock {
    fn default() -> Self {
        Self::starting_at(START_OF_2026)
    }
}

impl Clock {
    pub(super) fn starting_at(ms: u64) -> Self {
        Self(Rc::new(Cell::new(ms)))
    }

    pub(super) fn now_ms(&self) -> u64 {
        self.0.get()
    }

    pub(super) fn advance_by(&self, ms: u64) {
        self.0.set(self.now_ms().saturating_add(ms));
    }

    /// It never goes back.
    pub(super) fn advance_to(&self, ms: u64) {
        self.0.set(self.now_ms().max(ms));
    }
}
