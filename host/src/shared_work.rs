//! [`SharedWork`].

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::error::Result;

/// Work that many may ask for at once. One execution of it serves all who asked before it began.
pub(crate) struct SharedWork {
    /// How long it rests between two executions, given how long the last one took.
    rest: fn(Duration) -> Duration,
    last: Mutex<Option<Execution>>,
}

struct Execution {
    begun: Instant,
    rests_until: Instant,
    outcome: Result<()>,
}

impl SharedWork {
    pub(crate) fn new(rest: fn(Duration) -> Duration) -> Self {
        Self { rest, last: Mutex::default() }
    }

    /// Gives the outcome of an execution that began after this call did.
    pub(crate) async fn run(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            Some(execution) if execution.begun > asked => return execution.outcome.clone(),
            Some(execution) => tokio::time::sleep_until(execution.rests_until.into()).await,
            None => {}
        }
        let begun = Instant::now();
        let outcome = work.await;
        let rests_until = Instant::now() + (self.rest)(begun.elapsed());
        last.insert(Execution { begun, rests_until, outcome }).outcome.clone()
    }
}
