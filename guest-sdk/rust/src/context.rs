//! What a node can ask of its run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Mcp;
use crate::host::Host;

/// The run that a node serves. A resumed run sees the same clock, bytes and answers again.
///
/// `S` is the type of the pack's settings, the same for all of its nodes.
#[non_exhaustive]
pub struct Context<S = NoSettings> {
    /// Calls to MCP servers.
    pub mcp: Mcp,
    /// What the operator wrote under `[settings."<pack name>"]`.
    pub settings: S,
}

/// The settings of a pack that has none.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct NoSettings {}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Shown only with `--verbose`.
    Debug,
    /// Ordinary progress.
    Info,
    /// Something is odd, and the node goes on.
    Warn,
    /// Something failed.
    Error,
}

impl<S> Context<S> {
    pub(crate) fn new(host: Host, settings: S) -> Self {
        Self { mcp: Mcp(host), settings }
    }

    /// The run's id.
    pub fn run_id(&self) -> String {
        self.mcp.0.run_id()
    }

    /// Milliseconds since the Unix epoch. Advances only across MCP calls and sleeps.
    pub fn now_ms(&self) -> u64 {
        self.mcp.0.now_ms()
    }

    /// Waits, without using the run's CPU time.
    pub fn sleep(&self, duration: Duration) {
        self.mcp.0.sleep_ms(duration.as_millis().try_into().unwrap_or(u64::MAX));
    }

    /// Unpredictable bytes, at most 16 MiB at a time.
    pub fn random_bytes(&self, count: u32) -> Vec<u8> {
        self.mcp.0.random_bytes(count)
    }

    /// Adds a line to the run's log.
    pub fn log(&self, level: Level, message: impl AsRef<str>) {
        self.mcp.0.log(level, message.as_ref());
    }

    /// Adds an [`Level::Info`] line to the run's log.
    pub fn info(&self, message: impl AsRef<str>) {
        self.log(Level::Info, message);
    }
}
