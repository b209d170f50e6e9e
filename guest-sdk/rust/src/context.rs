//! What a node can ask of its run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host::Host;
use crate::{Mcp, Outcome, Raw, Result, State, schema};

/// The run that a node serves. A resumed run sees the same clock, bytes and answers again.
///
/// `S` is the type of the pack's settings, the same for all of its nodes.
#[non_exhaustive]
pub struct Context<S = NoSettings> {
    /// Calls to MCP servers.
    pub mcp: Mcp,
    /// What the pack keeps from one run to the next.
    pub state: State,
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
        Self { mcp: Mcp(host.clone()), state: State(host), settings }
    }

    /// The run's id.
    pub fn run_id(&self) -> String {
        self.mcp.0.run_id()
    }

    /// Milliseconds since the Unix epoch. Advances only across MCP calls and sleeps.
    pub fn now_ms(&self) -> u64 {
        self.mcp.0.now_ms()
    }

    /// Waits, without using the run's CPU time. A long sleep parks the run, and may last for days.
    pub fn sleep(&self, duration: Duration) {
        self.mcp.0.sleep_ms(milliseconds(duration));
    }

    /// Parks the run until a person says yes or no. They are shown the message and the `details`,
    /// which may be `()`, as the pack's own words. `timeout` is 7 days if it is `None`.
    pub fn approve(
        &self,
        message: &str,
        details: impl Serialize,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Outcome> {
        let details = Raw::encode(&details)?;
        Outcome::decode(self.mcp.0.approve(
            message,
            details.as_str(),
            timeout.into().map(milliseconds),
        )?)
    }

    /// Like [`Context::approve`], for a person's answer to a form. `T` is a struct, whose fields make the form.
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        message: &str,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Outcome<T>> {
        let schema = Raw::encode(&schema::accepted::<T>())?;
        Outcome::decode(self.mcp.0.ask(
            message,
            schema.as_str(),
            timeout.into().map(milliseconds),
        )?)
    }

    /// Like [`Context::approve`], for the payload of the run's next signal of this name, which may have come already.
    pub fn wait_for<T: DeserializeOwned>(
        &self,
        name: &str,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Outcome<T>> {
        Outcome::decode(self.mcp.0.wait_for(name, timeout.into().map(milliseconds))?)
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

fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
