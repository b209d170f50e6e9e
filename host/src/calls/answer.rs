//! What a pack gets back.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::Json;

/// The server's own JSON, or why there is none.
pub type Answer = Result<Json, CallError>;

/// Why a call has no result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum CallError {
    /// The server with this id is not configured, or not granted.
    #[error("no MCP server `{0}` is configured and granted")]
    NotFound(String),
    /// The server's JSON-RPC error object, unaltered.
    #[error("the MCP server answered with an error: {}", .0.field::<String>("message").unwrap_or_default())]
    Mcp(Json),
    /// No usable answer came.
    #[error("{}", .0.message)]
    Transport(Failure),
    /// The call was malformed, or broke a rule that the operator set.
    #[error("{}", .0.message)]
    Refused(Failure),
}

impl CallError {
    /// Reads what serializing wrote. A derive would refuse some JSON that a server may send.
    pub(crate) fn read(stored: &Json) -> Option<Self> {
        match stored.pick(["mcp", "not-found", "transport", "refused"]) {
            [Some(error), ..] => Some(Self::Mcp(error)),
            [_, Some(id), ..] => id.parse().ok().map(Self::NotFound),
            [.., Some(failure), _] => failure.parse().ok().map(Self::Transport),
            [.., failure] => failure?.parse().ok().map(Self::Refused),
        }
    }

    pub(crate) fn refused(code: &str, reason: &str, message: impl Into<String>) -> Self {
        Self::Refused(Failure::new(code, reason, message))
    }

    /// `not_found`, `mcp_error`, or the failure's own code.
    pub fn code(&self) -> &str {
        match self {
            Self::NotFound(_) => "not_found",
            Self::Mcp(_) => "mcp_error",
            Self::Transport(failure) | Self::Refused(failure) => &failure.code,
        }
    }
}

/// A failure that the host decided on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Such as `upstream_unavailable`.
    pub code: String,
    /// For a person to read.
    pub message: String,
    /// What the call did to the world outside.
    pub effect: Effect,
    /// Whether to make it again.
    pub retry: Retry,
    /// An object with `reason`, and `httpStatus`, `retryAfterMs` and `effectId` where known.
    pub details: Json,
}

impl Failure {
    /// A failure that had no effect and is not worth repeating.
    pub(crate) fn new(code: &str, reason: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            message: message.into(),
            effect: Effect::None,
            retry: Retry::Never,
            details: json!({ "reason": reason }).into(),
        }
    }

    /// A failure that had no effect and may pass.
    pub(crate) fn unavailable(reason: &str, message: impl Into<String>) -> Self {
        Self { retry: Retry::Safe, ..Self::new("upstream_unavailable", reason, message) }
    }

    pub(crate) fn with_detail(mut self, key: &str, value: impl Into<Value>) -> Self {
        let mut details = self.details.to_value();
        if let Some(details) = details.as_object_mut() {
            details.insert(key.to_owned(), value.into());
        }
        self.details = details.into();
        self
    }
}

/// What a failed call did to the world outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// A read, or a request that never left the host.
    None,
    /// An operator confirmed that the write did not happen.
    NotApplied,
    /// An operator confirmed that the write happened, though it failed.
    Applied,
    /// The write may or may not have happened.
    Unknown,
}

/// Whether to make a failed call again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    /// It can be made again, and may then succeed.
    Safe,
    /// It would fail in the same way.
    Never,
    /// It fails in the same way until an operator settles the write.
    ReconcileFirst,
}

/// Whether a `CallToolResult` says that the tool failed.
pub(crate) fn is_tool_error(result: &Json) -> bool {
    result.field("isError") == Some(true)
}

/// The bytes of an answer that count against a run's limits.
pub(crate) fn answer_size(answer: &Answer) -> usize {
    match answer {
        Ok(json) | Err(CallError::Mcp(json)) => json.as_str().len(),
        Err(CallError::NotFound(text)) => text.len(),
        Err(CallError::Transport(failure) | CallError::Refused(failure)) => failure.message.len(),
    }
}
