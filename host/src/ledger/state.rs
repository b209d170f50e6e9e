//! [`EffectState`].

use serde::{Deserialize, Serialize};

/// Where a write stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EffectState {
    /// It is claimed, and may be on its way.
    Sending,
    /// It is between input rounds.
    AwaitingInput,
    /// Its server goes on with it as a task, which the host follows.
    Working,
    /// It has a result or a JSON-RPC error, which the same key gets again.
    Answered,
    /// It provably never ran, and the key may be claimed again.
    NotSent,
    /// It may or may not have run. Only reconciliation or its own late reply settles it.
    Unknown,
    /// It was reconciled as a failure.
    Failed,
}

impl EffectState {
    /// Every state.
    pub const ALL: &[Self] = &[
        Self::Sending,
        Self::AwaitingInput,
        Self::Working,
        Self::Answered,
        Self::NotSent,
        Self::Unknown,
        Self::Failed,
    ];

    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sending => "sending",
            Self::AwaitingInput => "awaiting_input",
            Self::Working => "working",
            Self::Answered => "answered",
            Self::NotSent => "not_sent",
            Self::Unknown => "unknown",
            Self::Failed => "failed",
        }
    }

    pub(crate) fn is_in_flight(self) -> bool {
        matches!(self, Self::Sending | Self::AwaitingInput)
    }
}
