//! Why a run failed.

use serde::Serialize;
use serde_json::json;

use super::answer::CallError;
use crate::json::Json;

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error, schemars::JsonSchema)]
#[error("{code}: {message}")]
#[non_exhaustive]
pub struct RunError {
    /// The node's own code, or one of the host's, such as `sandbox_timeout`.
    pub code: String,
    /// For a person to read.
    pub message: String,
    /// Data for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Json>,
}

impl RunError {
    /// Reads what serializing wrote.
    pub(crate) fn read(stored: &Json) -> Option<Self> {
        Some(Self {
            code: stored.field("code")?,
            message: stored.field("message")?,
            details: stored.member("details"),
        })
    }

    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), details: None }
    }

    /// A run went past the limit with this config key.
    pub(crate) fn over_limit(code: &str, key: &str, what: impl std::fmt::Display) -> Self {
        let message = format!("the pack {what}; the limit is `limits.{key}`");
        Self { details: Some(json!({ "limit": key }).into()), ..Self::new(code, message) }
    }
}

/// As every SDK fails a node with a call error that it did not catch.
impl From<CallError> for RunError {
    fn from(error: CallError) -> Self {
        #[derive(Serialize)]
        struct Answered<'a> {
            error: &'a Json,
            service: &'static str,
        }
        let details = match &error {
            CallError::NotFound(id) => json!({ "serverId": id, "service": "mcp" }).into(),
            CallError::Mcp(error) => Json::of(&Answered { error, service: "mcp" }),
            CallError::Transport(failure) | CallError::Refused(failure) => {
                let failure = failure
                    .clone()
                    .with_detail("effect", json!(failure.effect))
                    .with_detail("retry", json!(failure.retry));
                failure.with_detail("service", "mcp").details
            }
        };
        Self { details: Some(details), ..Self::new(error.code(), error.to_string()) }
    }
}
