//! Holds a script at a known point, so that a test can act there without guessing at time.

use std::sync::{Arc, Condvar, Mutex};

use crate::PATIENCE;

/// Closed until it is opened, and then open for good.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    arrivals: usize,
    is_open: bool,
}

impl Gate {
    /// In a script: blocks while the gate is closed.
    pub fn pass(&self) {
        self.change(|state| state.arrivals += 1);
        self.wait(|state| state.is_open);
    }

    /// In a test: blocks until this many requests have come to the gate.
    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        assert!(
            self.wait(|state| state.arrivals >= count),
            "fewer than {count} requests came to the gate"
        );
    }

    /// Lets every request through.
    pub fn open(&self) {
        self.change(|state| state.is_open = true);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    fn wait(&self, until: impl Fn(&State) -> bool) -> bool {
        !self
            .0
            .1
            .wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |state| !until(state))
            .unwrap()
            .1
            .timed_out()
    }
}
