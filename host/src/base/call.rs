//! What a pack asks of a server and what comes back: the WIT `mcp` types, in Rust.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::Json;
use super::text::shorten;

/// One `tools/call`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub(crate) server_id: String,
    pub(crate) name: String,
    /// Unchecked text, as a pack may pass anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) idempotency_key: Option<String>,
}

impl ToolCall {
    /// A call of the tool `name`, with no arguments.
    pub fn new(server_id: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            server_id: server_id.into(),
            name: name.into(),
            arguments: None,
            idempotency_key: None,
        }
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as they were given, which from a pack may be any text.
    pub fn arguments_text(&self) -> Option<&str> {
        self.arguments.as_deref()
    }

    /// The idempotency key, if it has one.
    pub fn key(&self) -> Option<&str> {
        self.idempotency_key.as_deref()
    }

    /// Sets the arguments, a JSON object.
    #[must_use]
    pub fn arguments(mut self, arguments: impl Into<Json>) -> Self {
        self.arguments = Some(arguments.into().as_str().to_owned());
        self
    }

    /// Names the operation: a write is sent at most once for each key.
    #[must_use]
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.idempotency_key = Some(key.into());
        self
    }
}

/// One thing that a pack asks of the world outside. The journal records it in this form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Request {
    /// `call-tool`, or one call of `call-tools`.
    CallTool(ToolCall),
    /// `list-tools`.
    #[non_exhaustive]
    ListTools {
        /// The server.
        server_id: String,
        /// The page.
        cursor: Option<String>,
    },
    /// `read-resource`.
    #[non_exhaustive]
    ReadResource {
        /// The server.
        server_id: String,
        /// The resource.
        uri: String,
    },
    /// `server-health`. Its answer is `{state, discover?}`.
    #[non_exhaustive]
    ServerHealth {
        /// The server.
        server_id: String,
    },
    /// A sleep. Its answer is `null`.
    #[non_exhaustive]
    Sleep {
        /// For how long.
        ms: u64,
    },
}

impl Request {
    /// The server that it is for.
    pub fn server_id(&self) -> Option<&str> {
        match self {
            Self::CallTool(ToolCall { server_id, .. })
            | Self::ListTools { server_id, .. }
            | Self::ReadResource { server_id, .. }
            | Self::ServerHealth { server_id } => Some(server_id),
            Self::Sleep { .. } => None,
        }
    }
}

/// A short label, such as `tracker search`. It holds the pack's own text.
impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let server = shorten(self.server_id().unwrap_or_default(), 128);
        match self {
            Self::CallTool(call) => write!(f, "{server} {}", shorten(&call.name, 128)),
            Self::ListTools { .. } => write!(f, "{server} (list tools)"),
            Self::ReadResource { uri, .. } => write!(f, "{server} (read {})", shorten(uri, 128)),
            Self::ServerHealth { .. } => write!(f, "{server} (health)"),
            Self::Sleep { ms } => write!(f, "(sleep {ms} ms)"),
        }
    }
}

/// Why a pack is not given an answer, and goes no further.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Halt {
    /// The run has failed, for good.
    #[error(transparent)]
    Failed(#[from] RunError),
    /// The host cannot go on with it. It stays unfinished, and can be resumed.
    #[error(transparent)]
    Interrupted(#[from] super::error::Error),
    /// It needs a person. It is parked, and goes on from its journal.
    #[error("the run is waiting")]
    Waiting(Vec<super::wait::Wait>),
}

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

/// What a probe of a server found.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Health {
    pub state: HealthState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discover: Option<Json>,
}

impl Health {
    /// Reads what serializing wrote.
    pub(crate) fn read(stored: &Json) -> Option<Self> {
        Some(Self { state: stored.field("state")?, discover: stored.member("discover") })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HealthState {
    Reachable,
    Unreachable,
    Incompatible,
}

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
