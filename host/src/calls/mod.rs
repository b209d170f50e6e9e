//! What a pack asks for and what comes back: the WIT types, in Rust.

mod abridge;
mod answer;
mod bounds;
mod halt;
mod health;
mod interrupt_request;
mod log;
mod payload;
mod request;
mod run_error;
mod state_request;
mod underway;

pub use answer::{Answer, CallError, Effect, Failure, Retry};
pub(crate) use answer::{answer_size, is_tool_error};
pub(crate) use bounds::Bounds;
pub(crate) use halt::Halt;
pub(crate) use health::{Health, HealthState};
pub use interrupt_request::{Awaited, InterruptRequest};
pub(crate) use interrupt_request::{InterruptOutcome, check_signal_name};
pub use log::{Level, LogLine};
pub(crate) use payload::read_payload;
pub use request::{Request, ToolCall, Writes};
pub use run_error::RunError;
pub(crate) use state_request::{StateChange, StatePage};
pub use state_request::{StateEntry, StateRequest};
pub(crate) use underway::Underway;
