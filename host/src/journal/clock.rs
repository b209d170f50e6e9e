//! [`RunClock`].

/// The time that a pack sees. It moves only from step to step, and a replay sees the same times.
pub(crate) struct RunClock {
    now: u64,
    /// No step has been live since the run was resumed.
    is_catching_up: bool,
}

impl RunClock {
    pub(crate) fn new(started_at: u64, is_resumed: bool) -> Self {
        Self { now: started_at, is_catching_up: is_resumed }
    }

    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    /// The sleep that a crash interrupted lasts only for what was left of it.
    pub(crate) fn left_of_sleep(&self, ms: u64, wall_clock: u64) -> u64 {
        if !self.is_catching_up {
            return ms;
        }
        self.now.saturating_add(ms).saturating_sub(wall_clock).min(ms)
    }

    /// Ends a step that came wholly from the journal.
    pub(crate) fn end_replayed_step(&mut self, recorded: u64) {
        self.now = recorded;
    }

    /// Ends a step of a retry at the time at which the run that it follows ended it.
    pub(crate) fn end_inherited_step(&mut self, earlier: u64) {
        self.now = self.now.max(earlier);
    }

    /// Ends a step that had a live call. `recorded` is the time of any part that was replayed.
    pub(crate) fn end_live_step(&mut self, recorded: Option<u64>, slept: u64, wall_clock: u64) {
        // The rest of a batch that waited comes after its first part, in time and in its events.
        let earliest = recorded.map_or(self.now.saturating_add(slept), |recorded| recorded + 1);
        self.now = wall_clock.max(earliest);
        self.is_catching_up = false;
    }
}
