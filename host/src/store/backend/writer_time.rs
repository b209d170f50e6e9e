//! [`WriterTime`]: shares the time of SQLite's one writer among tenants.
//!
//! The size of a statement does not say what it costs, since SQLite writes a whole row again to
//! change one column of it. So each job is timed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Once a tenant's jobs have taken this much of a transaction, its others wait for a later one.
const MOST_OF_TRANSACTION: Duration = Duration::from_millis(15);
/// A tenant that has had the writer to itself for this long makes way for nobody.
const ALONE_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct WriterTime {
    /// In the transaction that is open.
    used: HashMap<String, Duration>,
    resting_until: HashMap<String, Instant>,
    last_tenant: Option<String>,
    /// When one tenant's job last followed another's.
    last_shared: Option<Instant>,
}

impl WriterTime {
    pub(super) fn may_write(&self, tenant: &str, now: Instant) -> bool {
        let has_had_enough = self.used.get(tenant).is_some_and(|used| *used >= MOST_OF_TRANSACTION);
        let is_resting = self.resting_until.get(tenant).is_some_and(|until| now < *until);
        !has_had_enough && !is_resting
    }

    pub(super) fn charge_job(&mut self, tenant: &str, begun: Instant, now: Instant) {
        *self.used.entry(tenant.to_owned()).or_default() += now - begun;
        if self.last_tenant.replace(tenant.to_owned()).is_some_and(|last| last != tenant) {
            self.last_shared = Some(now);
        }
    }

    /// Forgets what the open transaction was charged, as it is about to be run again.
    pub(super) fn undo_transaction(&mut self) {
        self.used.clear();
    }

    /// Whoever took too much of it rests for as long as it lasted. In that gap, a small run of
    /// another tenant's can make several commits in a row.
    pub(super) fn end_transaction(&mut self, begun: Instant, now: Instant) {
        self.resting_until.retain(|_, until| now < *until);
        let is_shared = self.last_shared.is_some_and(|when| now - when < ALONE_TIME);
        for (tenant, used) in self.used.drain() {
            if is_shared && used >= MOST_OF_TRANSACTION {
                self.resting_until.insert(tenant, now + (now - begun));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_millis(100);

    #[test]
    fn a_tenant_that_takes_too_long_rests_and_no_other_does() {
        let mut time = WriterTime::default();
        let begun = Instant::now();
        let now = begun + LONG;
        time.charge_job("quiet", begun, begun + MOST_OF_TRANSACTION / 2);
        time.charge_job("noisy", begun, begun + MOST_OF_TRANSACTION / 2);
        assert!(time.may_write("noisy", now));
        time.charge_job("noisy", begun, begun + MOST_OF_TRANSACTION / 2);
        assert!(!time.may_write("noisy", now));

        time.end_transaction(begun, now);
        time.charge_job("quiet", now, now + MOST_OF_TRANSACTION / 2);
        assert!(time.may_write("quiet", now));
        assert!(!time.may_write("noisy", now + LONG / 2));
        assert!(time.may_write("noisy", now + LONG));
    }

    #[test]
    fn a_tenant_that_is_alone_does_not_rest() {
        let mut time = WriterTime::default();
        let start = Instant::now();
        time.charge_job("gone", start, start);
        time.charge_job("alone", start, start);
        let begun = start + ALONE_TIME;
        time.charge_job("alone", begun, begun + LONG);
        time.end_transaction(begun, begun + LONG);
        assert!(time.may_write("alone", begun + LONG));
    }
}
