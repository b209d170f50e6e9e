//! Back-off for a process that keeps dying.

use std::time::{Duration, Instant};

use crate::mcp::fault::Fault;

/// Spaces out the restarts of a process that keeps dying.
#[derive(Default)]
pub(super) struct Crashes {
    in_a_row: u32,
    last: Option<(Instant, Fault)>,
}

impl Crashes {
    pub(super) fn record(&mut self, lifetime: Duration, fault: Fault) {
        const HEALTHY_LIFETIME: Duration = Duration::from_secs(10);
        self.in_a_row =
            if lifetime < HEALTHY_LIFETIME { self.in_a_row.saturating_add(1) } else { 1 };
        self.last = Some((Instant::now(), fault));
    }

    /// The first restart is immediate; then the wait doubles from 100 ms to 30 s.
    pub(super) fn wait(&self) -> Option<(Duration, Fault)> {
        let (when, fault) = self.last.as_ref()?;
        let doublings = self.in_a_row.checked_sub(2)?.min(10);
        let pause = Duration::from_millis(100 << doublings).min(Duration::from_secs(30));
        Some((pause.checked_sub(when.elapsed())?, fault.clone()))
    }
}
