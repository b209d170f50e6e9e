//! Who settled an unknown write, and on what evidence.

use serde::{Deserialize, Serialize};

/// One decision about a write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditEvent {
    /// A UUID, unique for the tenant.
    pub event_id: String,
    /// The write.
    pub effect_id: String,
    /// The attempt that it is about.
    pub attempt_id: String,
    /// What was decided.
    pub kind: AuditKind,
    /// When, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "crate::time::serialize_timestamp")]
    #[schemars(with = "String")]
    pub at: u64,
    /// Who decided.
    pub actor: String,
    /// How they knew. For a late reply that lost to a reconciliation, the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// Of the whole request, to tell a repeat from a conflict.
    #[serde(skip)]
    pub(crate) digest: Vec<u8>,
}

/// An [`AuditEvent`], with the write that it is about.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settlement {
    /// Who decided what, and on what evidence.
    #[serde(flatten)]
    pub event: AuditEvent,
    /// The write's server.
    pub server_id: String,
    /// Its tool.
    pub tool: String,
    /// The run that made it, unless it was a direct call.
    pub run_id: Option<String>,
}

/// What an [`AuditEvent`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuditKind {
    /// Someone gave the write's result.
    ReconciledResult,
    /// Someone confirmed that it failed after it took effect.
    ReconciledApplied,
    /// Someone confirmed that it took no effect.
    ReconciledNotApplied,
    /// Its own reply came after it had been given up for lost.
    LateReply,
}

impl AuditKind {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReconciledResult => "reconciled_result",
            Self::ReconciledApplied => "reconciled_applied",
            Self::ReconciledNotApplied => "reconciled_not_applied",
            Self::LateReply => "late_reply",
        }
    }
}
