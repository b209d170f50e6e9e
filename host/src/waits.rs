//! What a run can wait for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::json::Json;

/// What a person is needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InterruptKind {
    /// To approve a call before it is sent.
    Approval,
    /// To answer a server's question.
    Input,
    /// To find out what became of an unknown write.
    External,
}

impl InterruptKind {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approval => "approval",
            Self::Input => "input",
            Self::External => "external",
        }
    }
}

/// One thing that a call needs before it can go on.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    /// The same whenever the run comes to this point.
    pub id: String,
    pub kind: InterruptKind,
    pub step: u64,
    pub slot: u64,
    /// Which input round of the call, from 1.
    pub round: u64,
    pub effect_id: Option<String>,
    pub timeout: Duration,
    /// What the person is shown: `{serverId, tool?, uri?, arguments?, idempotencyKey?, message?, schema?}`.
    pub subject: Json,
    /// The `input_required` result that a read goes on from. A write's is in the ledger.
    pub interim: Option<Json>,
}
