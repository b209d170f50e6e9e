//! Pausing a run from outside.

use serde::{Deserialize, Serialize};

/// What a pause does to the node that is executing.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DrainPolicy {
    /// The node goes on to its end, and the run then stays paused. This is OpenWOP's default.
    #[default]
    DrainCurrentNode,
    /// The node stops where it is. A write that it has in flight is still seen through.
    Immediate,
}

/// How far a paused run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pause {
    /// Its node goes on as in any run.
    Draining,
    /// Its node was stopped, and is executed again once the run is resumed.
    Stopped,
    /// Its node has an output, with which the run ends once it is resumed.
    Completed,
    /// Likewise, with an error.
    Failed,
}

impl Pause {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Draining => "draining",
            Self::Stopped => "stopped",
            Self::Completed => "completed",
            Self::Failed => "failed",
        }
    }
}

/// One step in the pauses of a run, from which its events are derived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PauseStep {
    Paused {
        policy: DrainPolicy,
        reason: Option<String>,
    },
    /// The node ended while the run was draining.
    NodeEnded {
        has_failed: bool,
    },
    Resumed,
}
