//! [`WriterTime`]: shares the time of SQLite's one writer among tenants.
//!
//! The size of a statement does not say what it costs, since SQLite writes a whole row again to
//! change one column of it. So each job is timed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Once a tenant's jobs have taken this much of a transaction, its others wait for a later one.
const MOST_OF_TRANSACTION: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(super) struct WriterTime {
    /// In the transaction that is open.
    used: HashMap<String, Duration>,
    resting_until: HashMap<String, Instant>,
}

impl WriterTime {
    pub(super) fn may_write(&self, tenant: &str, now: Instant) -> bool {
        let has_had_enough = self.used.get(tenant).is_some_and(|used| *used >= MOST_OF_TRANSACTION);
        let is_resting = self.resting_until.get(tenant).is_some_and(|until| now < *until);
        !has_had_enough && !is_resting
    }

    pub(super) fn charge(&mut self, tenant: &str, time: Duration) {
        *self.used.entry(tenant.to_owned()).or_default() += time;
    }

    /// Whoever took too much of it rests for half as long as it lasted. In that gap, a small run of
    /// another tenant's can make several commits in a row.
    pub(super) fn end_transaction(&mut self, begun: Instant, now: Instant) {
        self.resting_until.retain(|_, until| now < *until);
        let until = now + (now - begun) / 2;
        let greedy = self.used.drain().filter(|(_, used)| *used >= MOST_OF_TRANSACTION);
        self.resting_until.extend(greedy.map(|(tenant, _)| (tenant, until)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_that_takes_too_long_rests_and_no_other_does() {
        let mut time = WriterTime::default();
        let now = Instant::now();
        time.charge("quiet", MOST_OF_TRANSACTION / 2);
        time.charge("noisy", MOST_OF_TRANSACTION / 2);
        assert!(time.may_write("noisy", now));
        time.charge("noisy", MOST_OF_TRANSACTION * 3 / 2);
        assert!(!time.may_write("noisy", now));

        let begun = now;
        let now = begun + MOST_OF_TRANSACTION * 2;
        time.end_transaction(begun, now);
        time.charge("quiet", MOST_OF_TRANSACTION / 2);
        assert!(time.may_write("quiet", now));
        assert!(!time.may_write("noisy", now + MOST_OF_TRANSACTION / 2));
        assert!(time.may_write("noisy", now + MOST_OF_TRANSACTION));
    }
}
