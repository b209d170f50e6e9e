//! What a run's events say of one request. It holds no arguments, results or addresses.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Summary {
    /// Set for a tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_id: Option<String>,
    /// It was rejected, or its result's `isError` is true.
    pub failed: bool,
    pub took_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub negotiation: Option<Negotiation>,
}

/// What was agreed with a server.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Negotiation {
    /// SHA-256 of the server's origin.
    pub peer_digest: Arc<str>,
    pub floor: Cow<'static, str>,
    /// `None` if there was no revision in common.
    pub version: Option<Cow<'static, str>>,
}
