//! Clocks, deadlines and back-off.

mod backoff;
mod clock;
mod deadline;
mod moment;

pub(crate) use backoff::Backoff;
pub(crate) use clock::{
    deserialize_optional_timestamp, millis, now_ms, parse_timestamp, serialize_optional_timestamp,
    serialize_timestamp, thread_cpu_time, timestamp,
};
pub(crate) use deadline::{Deadline, Paused};
pub(crate) use moment::Moment;
