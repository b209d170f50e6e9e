//! A run's log.

use serde::{Deserialize, Serialize};

/// How much a line of a run's log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Detail for the pack's author.
    Debug,
    /// Ordinary progress, and the pack's stdout.
    Info,
    /// Something odd, and the pack's stderr.
    Warn,
    /// A failure.
    Error,
}

/// One line of a run's log.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct LogLine {
    /// How much it matters.
    pub level: Level,
    /// The pack's own text.
    pub message: String,
}
