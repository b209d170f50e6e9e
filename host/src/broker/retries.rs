//! How long to wait before a call that failed safely is made again. No I/O.

use std::time::Duration;

use super::context::Dispatched;
use super::observer::AnswerSource;
use crate::calls::{CallError, Effect, Failure, Retry};
use crate::config::Server;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// `None` if the pack gets the answer. `failures` counts those before this one.
pub(super) fn retry_delay(server: &Server, last: &Dispatched, failures: usize) -> Option<Duration> {
    let Err(CallError::Transport(Failure {
        retry: Retry::Safe,
        effect: Effect::None,
        details,
        ..
    })) = &last.answer
    else {
        return None;
    };
    if failures >= server.retries || last.source != AnswerSource::Live {
        return None;
    }
    let asked = details.field("retryAfterMs").map(Duration::from_millis);
    Some(backoff(failures).max(asked.unwrap_or_default()))
}

/// It varies a little, so that calls which failed together do not come back together.
pub(super) fn backoff(failures: usize) -> Duration {
    let doubled = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(failures as u32));
    doubled.min(LONGEST_DELAY).mul_f64(rand::random_range(0.75..1.25))
}
