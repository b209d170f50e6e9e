//! [`RetryPlan`].

use serde::Serialize;

use crate::ledger::{ChainWrite, ChainWrites, WriteOutcome};

/// What a retry of a run would reuse.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RetryPlan {
    /// The run's retry, if it has one already. It cannot have a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried_as: Option<String>,
    /// The writes of the run and of the runs that it retries, in the order in which they were made.
    pub writes: Vec<PlannedWrite>,
}

/// An earlier write, and what becomes of it if the retry asks for it again.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlannedWrite {
    /// Names the write.
    pub effect_id: String,
    /// The server.
    pub server_id: String,
    /// The tool.
    pub tool: String,
    /// The start of its arguments, which is not always whole JSON.
    pub arguments: String,
    /// What the retry does with it.
    pub reuse: Reuse,
}

/// What a retry does with an earlier write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reuse {
    /// It took effect, and the retry gets its stored answer.
    StoredAnswer,
    /// It failed, and the retry gets the same error.
    StoredError,
    /// Nobody knows yet whether it took effect, and it is not sent again.
    Unknown,
    /// It failed or was never sent, and the retry sends it.
    Send,
}

impl Reuse {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::StoredAnswer => "stored_answer",
            Self::StoredError => "stored_error",
            Self::Unknown => "unknown",
            Self::Send => "send",
        }
    }
}

impl RetryPlan {
    pub(super) fn new(chain: &ChainWrites, retried_as: Option<String>) -> Self {
        let plan = |(place, write): (usize, &ChainWrite)| PlannedWrite {
            effect_id: write.effect_id.clone(),
            server_id: write.operation.server_id.clone(),
            tool: write.operation.tool.clone(),
            arguments: write.arguments.clone(),
            reuse: match write.outcome {
                _ if !chain.keeps_its_answer(place) => Reuse::Send,
                WriteOutcome::Succeeded => Reuse::StoredAnswer,
                WriteOutcome::Failed | WriteOutcome::NotSent => Reuse::StoredError,
                WriteOutcome::InFlight | WriteOutcome::Unknown => Reuse::Unknown,
            },
        };
        Self { retried_as, writes: chain.all().iter().enumerate().map(plan).collect() }
    }
}
