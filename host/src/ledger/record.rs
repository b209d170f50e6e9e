//! A write, as an operator sees it.

use serde::Serialize;

use super::audit::AuditEvent;
use super::row::EffectRow;
use super::state::EffectState;
use crate::json::Json;
use crate::time::serialize_timestamp;

/// One write, with what is needed to look it up at its provider.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EffectRecord {
    /// Names the write.
    pub effect_id: String,
    /// Names its latest attempt.
    pub attempt_id: String,
    /// The run that made it, unless it was a direct call.
    pub run_id: Option<String>,
    /// Whose it is.
    pub tenant: String,
    /// The end user for whom it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The server.
    pub server_id: String,
    /// The tool.
    pub tool: String,
    /// Where it stands.
    pub state: EffectState,
    /// The caller's key, unless it was derived or is past `retention`.
    pub idempotency_key: Option<String>,
    /// The arguments, unless they are past `retention`.
    pub arguments: Option<Json>,
    /// When the attempt began, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it last changed, likewise.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub updated_at: u64,
    /// Its result. Filled in only when one effect is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// Why it is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// A reply that could not be used, or the `taskId` of a write that became a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Json>,
    /// The decisions about it. Filled in only when one effect is asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audit: Vec<AuditEvent>,
}

impl From<EffectRow> for EffectRecord {
    fn from(row: EffectRow) -> Self {
        let (result, reason) = match (row.state, row.answer) {
            (EffectState::Answered, Some(Ok(result))) => (Some(result), None),
            (EffectState::Unknown, Some(Err(why))) => (None, Some(why.to_string())),
            _ => (None, None),
        };
        Self {
            effect_id: row.id,
            attempt_id: row.attempt_id,
            run_id: row.run_id,
            tenant: row.tenant,
            user: row.user,
            server_id: row.server_id,
            tool: row.tool,
            state: row.state,
            idempotency_key: row.key,
            arguments: row.arguments,
            created_at: row.created_at,
            updated_at: row.updated_at,
            result,
            reason,
            evidence: row.evidence,
            audit: Vec::new(),
        }
    }
}
