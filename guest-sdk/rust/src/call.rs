//! The description of one tool call.

use serde::Serialize;

use crate::CallError;
use crate::bindings::packhost::pack::mcp as wit;

/// One `tools/call`. Where no key is needed, a tuple will do: `(server, tool, arguments)`.
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolCall {
    call: wit::ToolCall,
    unencodable: Option<String>,
}

impl ToolCall {
    /// A call of the tool `name`, with no arguments.
    pub fn new(server_id: impl Into<String>, name: impl Into<String>) -> Self {
        let call = wit::ToolCall {
            server_id: server_id.into(),
            name: name.into(),
            arguments: None,
            idempotency_key: None,
        };
        Self { call, unencodable: None }
    }

    /// Sets the arguments, which must serialize to a JSON object.
    pub fn arguments(mut self, arguments: impl Serialize) -> Self {
        let encoded = serde_json::to_string(&arguments);
        self.unencodable = encoded.as_ref().err().map(ToString::to_string);
        self.call.arguments = encoded.ok();
        self
    }

    /// Names the operation. A write is sent at most once for each key, across runs; a
    /// later call with the same key gets the first one's answer.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.call.idempotency_key = Some(key.into());
        self
    }

    pub(crate) fn has_key(&self) -> bool {
        self.call.idempotency_key.is_some()
    }

    pub(crate) fn into_wit(self) -> Result<wit::ToolCall, CallError> {
        match self.unencodable {
            None => Ok(self.call),
            Some(why) => {
                let message = format!("the arguments cannot be written as JSON: {why}");
                Err(CallError::invalid(message, None))
            }
        }
    }
}

impl<S: Into<String>, N: Into<String>, A: Serialize> From<(S, N, A)> for ToolCall {
    fn from((server_id, name, arguments): (S, N, A)) -> Self {
        Self::new(server_id, name).arguments(arguments)
    }
}
