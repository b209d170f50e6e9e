//! What a pack asks of a server and what comes back: the WIT `mcp` types, in Rust.

mod answer;
mod halt;
mod health;
mod log;
mod request;
mod run_error;

pub use answer::{Answer, CallError, Effect, Failure, Retry};
pub(crate) use answer::{answer_size, is_tool_error};
pub(crate) use halt::Halt;
pub(crate) use health::{Health, HealthState};
pub use log::{Level, LogLine};
pub use request::{Request, ToolCall, Writes};
pub use run_error::RunError;
