//! What a schedule is, and when it fires. No I/O.

mod definition;
mod timeline;
mod timing;

pub(crate) use definition::check_schedule_name;
pub use definition::{Overlap, ScheduleDefinition};
pub(crate) use timeline::Timeline;
pub use timeline::{Firing, FiringOutcome};
