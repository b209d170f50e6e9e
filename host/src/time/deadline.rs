//! A time limit whose clock stops while a person is being asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;

use super::moment::Moment;
use crate::sync::lock;

/// Tokio's timers stop while the machine is suspended, so the clock is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// A point in time that moves back by however long it is paused. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct Deadline(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    /// What was left at `since`.
    left: Duration,
    since: Moment,
    pauses: usize,
}

impl State {
    fn left(&self) -> Duration {
        if self.pauses > 0 { self.left } else { self.left.saturating_sub(self.since.elapsed()) }
    }

    fn set_pauses(&mut self, pauses: usize) {
        *self = Self { left: self.left(), since: Moment::now(), pauses };
    }
}

impl Deadline {
    pub(crate) fn after(left: Duration) -> Self {
        Self::since(Moment::now(), left)
    }

    /// One that began at an earlier moment.
    pub(crate) fn since(since: Moment, length: Duration) -> Self {
        Self(Arc::new(Mutex::new(State { left: length, since, pauses: 0 })))
    }

    pub(crate) fn left(&self) -> Duration {
        lock(&self.0).left()
    }

    /// Stops the clock until the guard is dropped.
    pub(crate) fn pause(&self) -> Paused {
        let mut state = lock(&self.0);
        let pauses = state.pauses + 1;
        state.set_pauses(pauses);
        Paused(self.clone())
    }

    /// Stops the clock until the work is done. An `async fn` would hold the work twice.
    pub(crate) fn excluding<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        let paused = self.pause();
        work.inspect(move |_| drop(paused))
    }

    pub(crate) async fn passed(&self) {
        while let left = self.left()
            && !left.is_zero()
        {
            tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
        }
    }

    /// The future's output, or `None` if time ran out. Past the deadline it is not polled. This holds
    /// the work twice, so a large future is better passed pinned.
    pub(crate) async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        if self.left().is_zero() {
            return None;
        }
        tokio::select! {
            biased;
            output = work => Some(output),
            () = self.passed() => None,
        }
    }
}

/// Keeps a [`Deadline`] paused.
pub(crate) struct Paused(Deadline);

impl Drop for Paused {
    fn drop(&mut self) {
        let mut state = lock(&self.0.0);
        let pauses = state.pauses - 1;
        state.set_pauses(pauses);
    }
}
