//! [`HeadWatch`]: tells a request whose head is slow from a connection that is only idle.
//!
//! hyper has one time limit for both, and an idle connection needs a much longer one.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::sync::lock;

pub(super) struct HeadWatch(Mutex<Phase>);

#[derive(Clone, Copy)]
enum Phase {
    ReadingHead { since: Instant },
    Handling,
    Responded,
}

impl HeadWatch {
    /// For a connection that has just been opened, and so owes a request.
    pub(super) fn new() -> Self {
        Self(Mutex::new(Phase::ReadingHead { since: Instant::now() }))
    }

    /// Some clients end a body with a line break that belongs to no request.
    pub(super) fn received(&self, bytes: &[u8]) {
        let mut phase = lock(&self.0);
        if matches!(*phase, Phase::Responded) && !bytes.trim_ascii().is_empty() {
            *phase = Phase::ReadingHead { since: Instant::now() };
        }
    }

    pub(super) fn began_handling(&self) {
        *lock(&self.0) = Phase::Handling;
    }

    pub(super) fn responded(&self) {
        *lock(&self.0) = Phase::Responded;
    }

    /// Ends when a head has taken longer than `limit`.
    pub(super) async fn overdue(&self, limit: Duration) {
        loop {
            let phase = *lock(&self.0);
            match phase {
                Phase::ReadingHead { since } if since.elapsed() >= limit => return,
                Phase::ReadingHead { since } => tokio::time::sleep_until(since + limit).await,
                Phase::Handling | Phase::Responded => tokio::time::sleep(limit).await,
            }
        }
    }
}
