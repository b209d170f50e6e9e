//! An access token, and how long it lasts.

use std::time::{Duration, Instant};

use crate::config::Secret;

/// A token is renewed when this share of its life has passed.
const RENEW_AT: f64 = 0.8;
/// It is not sent in the last of its life, as it might expire on the way.
const USE_UNTIL: f64 = 0.98;

pub(super) struct Token {
    pub secret: Secret,
    /// Both are `None` if it does not say when it expires.
    renew_at: Option<Instant>,
    use_until: Option<Instant>,
}

impl Token {
    pub(super) fn new(secret: Secret, asked_at: Instant, life_seconds: Option<f64>) -> Self {
        let at = |share: f64| {
            asked_at.checked_add(Duration::try_from_secs_f64(life_seconds? * share).ok()?)
        };
        Self { secret, renew_at: at(RENEW_AT), use_until: at(USE_UNTIL) }
    }

    pub(super) fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= Instant::now())
    }

    /// How much longer it can be sent.
    pub(super) fn time_left(&self) -> Duration {
        self.use_until.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// After a failed renewal: tries again halfway to its end.
    pub(super) fn postpone_renewal(&mut self) {
        self.renew_at = Instant::now().checked_add(self.time_left() / 2);
    }
}
