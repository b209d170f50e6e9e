//! The stdio transport: a supervised child process that speaks one message a line.

mod crashes;
pub(super) mod launcher;
pub(super) mod lines;
pub(super) mod pool;
pub(super) mod process;
mod stderr;
