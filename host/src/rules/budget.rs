//! [`Budget`].

use std::sync::Mutex;
use std::time::Duration;

use crate::sync::lock;
use crate::time::thread_cpu_time;

const FOR_ONE_CALL: Duration = Duration::from_secs(1);

/// The CPU time that a run's rules may still take.
pub(crate) struct Budget(Mutex<Duration>);

impl Budget {
    pub(crate) fn new(time: Duration) -> Self {
        Self(Mutex::new(time))
    }

    /// Charges the work on one call, which is given a way to ask whether its time is up.
    pub(super) fn spend<T>(&self, work: impl FnOnce(&(dyn Fn() -> bool + Send + Sync)) -> T) -> T {
        let start = thread_cpu_time();
        let end = start + FOR_ONE_CALL.min(*lock(&self.0));
        let output = work(&|| thread_cpu_time() >= end);
        let mut left = lock(&self.0);
        *left = left.saturating_sub(thread_cpu_time().saturating_sub(start));
        output
    }
}
