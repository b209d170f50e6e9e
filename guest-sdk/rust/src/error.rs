//! Why a call has no result, and why a node failed.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Raw;
use crate::bindings::exports::packhost::pack::nodes::NodeError;
use crate::bindings::packhost::pack::mcp as wit;

/// What a node returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a node failed. Any error converts into this with `?`, and so does a string.
#[derive(Debug)]
pub struct Error {
    code: String,
    message: String,
    details: Option<Raw>,
}

impl Error {
    /// A failure with a code of your own.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), details: None }
    }

    /// Attaches data for programs.
    #[must_use]
    pub fn with_details(mut self, details: impl Serialize) -> Self {
        self.details = Raw::encode(&details).ok();
        self
    }

    /// The code, which is `node_failed` for an ordinary Rust error.
    pub fn code(&self) -> &str {
        &self.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = || std::iter::successors(Some(&*error), |cause| cause.source());
        let message = causes().map(ToString::to_string).collect::<Vec<_>>().join(": ");
        match causes().find_map(|cause| cause.downcast_ref::<CallError>()) {
            Some(call) => Self::new(call.code(), message).with_details(call.details()),
            None => Self::new("node_failed", message),
        }
    }
}

impl From<Error> for NodeError {
    fn from(error: Error) -> Self {
        let details = error.details.map(Raw::into_string);
        Self { code: error.code, message: error.message, details }
    }
}

/// Why a call has no result. A tool's own failure is not here: it is a result whose
/// `is_error` is true.
#[derive(Clone, Debug)]
pub enum CallError {
    /// The server with this id is not configured, or not granted.
    NotFound(String),
    /// The server's JSON-RPC error object, unaltered.
    Mcp(Raw),
    /// No usable answer came.
    Transport(Failure),
    /// The call was malformed, or broke a rule that the operator set.
    Refused(Failure),
}

/// A failure that the host decided on.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Such as `upstream_unavailable`.
    pub code: String,
    /// For a person to read.
    pub message: String,
    /// What the call did to the world outside.
    pub effect: Effect,
    /// Whether to make it again.
    pub retry: Retry,
    /// An object with `reason`, and `httpStatus`, `retryAfterMs`, `effectId` and `effectState`
    /// where known.
    pub details: Option<Raw>,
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

impl CallError {
    /// `not_found`, `mcp_error`, or the failure's own code.
    pub fn code(&self) -> &str {
        match self {
            Self::NotFound(_) => "not_found",
            Self::Mcp(_) => "mcp_error",
            Self::Transport(failure) | Self::Refused(failure) => &failure.code,
        }
    }

    /// Whether the call was refused because a write with its key was made and answered: with other
    /// arguments, or so long ago that the answer is gone. It is false if that write is unknown, is
    /// in flight or was never sent.
    pub fn key_was_used(&self) -> bool {
        let Self::Refused(failure) = self else { return false };
        match failure.code.as_str() {
            "idempotency_key_expired" => true,
            "idempotency_key_mismatch" => {
                let details = failure.details.as_ref();
                let state = details.and_then(|details| details.field::<String>("effectState"));
                state.as_deref() == Some("answered")
            }
            _ => false,
        }
    }

    /// A refusal with the code `validation_error`.
    pub(crate) fn invalid(message: impl Into<String>, details: Option<Raw>) -> Self {
        Self::Refused(Failure {
            code: "validation_error".into(),
            message: message.into(),
            effect: Effect::None,
            retry: Retry::Never,
            details,
        })
    }

    /// The `details` of a node that this error fails.
    fn details(&self) -> BTreeMap<String, Raw> {
        let mut details = BTreeMap::new();
        let added = match self {
            Self::NotFound(server_id) => vec![("serverId", Raw::encode(server_id))],
            Self::Mcp(error) => vec![("error", Ok(error.clone()))],
            Self::Transport(failure) | Self::Refused(failure) => {
                details = failure.details.as_ref().and_then(|d| d.parse().ok()).unwrap_or_default();
                vec![
                    ("effect", Raw::encode(&failure.effect)),
                    ("retry", Raw::encode(&failure.retry)),
                ]
            }
        };
        let added = added.into_iter().chain([("service", Raw::encode(&"mcp"))]);
        details.extend(added.filter_map(|(key, value)| Some((key.to_owned(), value.ok()?))));
        details
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound(id) => write!(f, "no MCP server `{id}` is configured and granted"),
            Self::Mcp(error) => match error.field::<String>("message") {
                Some(message) => write!(f, "the MCP server answered with an error: {message}"),
                None => f.write_str("the MCP server answered with an error"),
            },
            Self::Transport(failure) | Self::Refused(failure) => f.write_str(&failure.message),
        }
    }
}

impl std::error::Error for CallError {}

impl From<wit::CallError> for CallError {
    fn from(error: wit::CallError) -> Self {
        match error {
            wit::CallError::NotFound(server_id) => Self::NotFound(server_id),
            wit::CallError::Mcp(error) => Self::Mcp(Raw::from_host(error)),
            wit::CallError::Transport(failure) => Self::Transport(failure.into()),
            wit::CallError::Refused(failure) => Self::Refused(failure.into()),
        }
    }
}

impl From<wit::Failure> for Failure {
    fn from(failure: wit::Failure) -> Self {
        Self {
            code: failure.code,
            message: failure.message,
            effect: match failure.effect {
                wit::Effect::None => Effect::None,
                wit::Effect::NotApplied => Effect::NotApplied,
                wit::Effect::Applied => Effect::Applied,
                wit::Effect::Unknown => Effect::Unknown,
            },
            retry: match failure.retry {
                wit::Retry::Safe => Retry::Safe,
                wit::Retry::Never => Retry::Never,
                wit::Retry::ReconcileFirst => Retry::ReconcileFirst,
            },
            details: failure.details.map(Raw::from_host),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ordinary_error_keeps_its_message() {
        let error = Error::from("x".parse::<u8>().unwrap_err());
        assert_eq!(
            (error.code(), &*error.message),
            ("node_failed", "invalid digit found in string")
        );
    }

    #[test]
    fn a_boxed_call_error_keeps_its_code_and_the_servers_bytes() {
        let sent = r#"{"message": "no", "code":-1,"data":1.0}"#;
        let boxed: Box<dyn std::error::Error> =
            Box::new(CallError::Mcp(Raw::from_host(sent.into())));
        let error = NodeError::from(Error::from(boxed));
        assert_eq!(error.code, "mcp_error");
        assert_eq!(error.details.unwrap(), format!(r#"{{"error":{sent},"service":"mcp"}}"#));
    }
}
