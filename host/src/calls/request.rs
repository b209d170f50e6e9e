//! What a pack asks for.

use serde::{Deserialize, Serialize};

use super::abridge::abridge;
use super::interrupt_request::InterruptRequest;
use super::state_request::StateRequest;
use crate::json::Json;
use crate::text::shorten;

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
    /// A wait of the pack's own. Its answer is `{accepted}`, `"declined"` or `"expired"`.
    Interrupt(InterruptRequest),
    /// A read or a change of the pack's state.
    State(StateRequest),
}

impl Request {
    /// The server that it is for.
    pub fn server_id(&self) -> Option<&str> {
        match self {
            Self::CallTool(ToolCall { server_id, .. })
            | Self::ListTools { server_id, .. }
            | Self::ReadResource { server_id, .. }
            | Self::ServerHealth { server_id } => Some(server_id),
            Self::Sleep { .. } | Self::Interrupt(_) | Self::State(_) => None,
        }
    }

    /// Whether 0.1.0 could read it in a journal.
    pub(crate) fn is_in_first_journal_version(&self) -> bool {
        !matches!(self, Self::Interrupt(_) | Self::State(_))
    }

    /// The bytes of its texts.
    pub(crate) fn size(&self) -> usize {
        let others = match self {
            Self::CallTool(call) => [Some(&*call.name), call.arguments_text(), call.key()],
            Self::ListTools { cursor, .. } => [cursor.as_deref(), None, None],
            Self::ReadResource { uri, .. } => [Some(uri.as_str()), None, None],
            Self::ServerHealth { .. } | Self::Sleep { .. } => [None; 3],
            Self::Interrupt(request) => return request.size(),
            Self::State(request) => return request.size(),
        };
        others.into_iter().chain([self.server_id()]).flatten().map(str::len).sum()
    }

    /// With the start and the hash of each long text in its place, as a refused one is journaled.
    pub(crate) fn abridged(&self) -> Self {
        let server_id = abridge(self.server_id().unwrap_or_default());
        match self {
            Self::CallTool(call) => Self::CallTool(ToolCall {
                server_id,
                name: abridge(&call.name),
                arguments: call.arguments_text().map(abridge),
                idempotency_key: call.key().map(abridge),
            }),
            Self::ListTools { cursor, .. } => {
                Self::ListTools { server_id, cursor: cursor.as_deref().map(abridge) }
            }
            Self::ReadResource { uri, .. } => Self::ReadResource { server_id, uri: abridge(uri) },
            Self::ServerHealth { .. } => Self::ServerHealth { server_id },
            Self::Sleep { .. } => self.clone(),
            Self::Interrupt(request) => Self::Interrupt(request.abridged()),
            Self::State(request) => Self::State(request.abridged()),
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
            Self::Interrupt(request) => request.fmt(f),
            Self::State(request) => request.fmt(f),
        }
    }
}

/// What becomes of a run's writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Writes {
    /// They are sent, unless their tool needs approval.
    #[default]
    Send,
    /// Each waits for approval.
    Ask,
    /// Each is rejected as `forbidden`. A key that was used before still gets its answer.
    Refuse,
}

impl Writes {
    /// The one of the two that lets less through.
    pub(crate) fn stricter(self, other: Self) -> Self {
        if self as u8 >= other as u8 { self } else { other }
    }
}
