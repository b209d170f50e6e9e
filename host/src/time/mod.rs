//! Clocks, deadlines and back-off.

mod backoff;
mod clock;
mod deadline;
mod moment;

pub(crate) use backoff::Backoff;
pub(crate) use clock::{
    millis, now_ms, serialize_optional_timestamp, serialize_timestamp, timestamp,
};
pub(crate) use deadline::{Deadline, Paused};
pub(crate) use moment::Moment;
