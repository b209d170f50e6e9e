//! How long an access token is used.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A token is renewed when this share of its life has passed.
const RENEW_AT: f64 = 0.8;
/// It is not sent in the last of its life, as it might expire on the way.
const USE_UNTIL: f64 = 0.98;
/// A token that lasts longer than this, in seconds, is taken to last for good.
const LONGEST: f64 = 1e9;

/// Both times count from when the token was asked for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Lifetime {
    pub renew_after: Duration,
    pub usable_for: Duration,
}

impl Lifetime {
    /// How long calls wait for a renewal while the old token is still good.
    pub(crate) const EARLY_RENEWAL_TIME: Duration = Duration::from_secs(2);

    /// From `expires_in`.
    pub(super) fn of_seconds(seconds: f64) -> Option<Self> {
        (seconds > 0.0 && seconds < LONGEST).then(|| Self {
            renew_after: Duration::from_secs_f64(seconds * RENEW_AT),
            usable_for: Duration::from_secs_f64(seconds * USE_UNTIL),
        })
    }
}
