//! [`Parking`]: how a run lets time pass. A short wait keeps its instance, and a long one parks it.

use std::time::Duration;

use humantime::format_duration;

use crate::calls::{Halt, RunError, Underway};
use crate::shutdown::Shutdown;
use crate::time::{Deadline, millis, now_ms};

#[derive(Clone, Copy)]
pub(crate) struct Parking {
    /// `None` for a direct call, which is no run and cannot be parked.
    pub park_after: Option<Duration>,
    pub lifetime: Duration,
    /// In milliseconds since the Unix epoch.
    pub started_at: u64,
}

impl Parking {
    pub(super) fn parks_for(&self, time: Duration) -> bool {
        self.park_after.is_some_and(|park_after| time >= park_after)
    }

    pub(super) fn is_within_lifetime(&self, time: u64) -> bool {
        time <= self.started_at.saturating_add(millis(self.lifetime))
    }

    pub(super) fn life_left(&self) -> Duration {
        self.lifetime
            .saturating_sub(Duration::from_millis(now_ms().saturating_sub(self.started_at)))
    }

    pub(super) fn check_lifetime(&self, time: u64) -> Result<(), RunError> {
        if self.is_within_lifetime(time) {
            return Ok(());
        }
        let what = format!(
            "would wait until more than {} after its start",
            format_duration(self.lifetime)
        );
        Err(RunError::over_limit("sandbox_timeout", "lifetime", what))
    }

    /// Ends when the request is due, or halts the run until then.
    pub(super) async fn wait_or_park(
        &self,
        underway: &Underway,
        shutdown: &Shutdown,
    ) -> Result<(), Halt> {
        let left = underway.time_left();
        if self.parks_for(left) {
            return Err(Halt::Sleeping(underway.clone().into()));
        }
        Ok(shutdown.interrupt(Deadline::after(left).passed()).await?)
    }
}
