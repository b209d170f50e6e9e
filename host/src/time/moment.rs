//! [`Moment`].

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Linux's monotonic clock stops while the machine is suspended. That of macOS goes on.
#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::Monotonic;

/// Like an `Instant`, but time that the machine spends suspended counts, as it does for the store
/// and for other hosts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment(Duration);

impl Moment {
    pub(crate) fn now() -> Self {
        Self(clock_gettime(CLOCK).try_into().unwrap_or_default())
    }

    pub(crate) fn elapsed(self) -> Duration {
        Self::now().0.saturating_sub(self.0)
    }
}
