//! What a pack itself waits for, and how that ends.

use serde::{Deserialize, Serialize};

use super::abridge::abridge;
use crate::json::Json;
use crate::text::shorten;

/// A call of the `interrupts` interface. Its texts are the pack's, and are unchecked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InterruptRequest {
    /// What it waits for.
    pub awaited: Awaited,
    /// For how long, if the pack says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
}

/// What an [`InterruptRequest`] waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Awaited {
    /// A person's yes or no.
    #[non_exhaustive]
    Approval {
        /// What they are asked.
        message: String,
        /// JSON text that they are shown too.
        details: Option<String>,
    },
    /// A person's answer to a form.
    #[non_exhaustive]
    Answer {
        /// What they are asked.
        message: String,
        /// The text of the answer's JSON Schema.
        schema: String,
    },
    /// An event from outside.
    #[non_exhaustive]
    Signal {
        /// Its name.
        name: String,
    },
}

/// The answer to an [`InterruptRequest`], as the journal has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum InterruptOutcome {
    Accepted(Json),
    Declined,
    Expired,
}

impl InterruptRequest {
    pub(super) fn size(&self) -> usize {
        match &self.awaited {
            Awaited::Approval { message, details } => {
                message.len() + details.as_ref().map_or(0, String::len)
            }
            Awaited::Answer { message, schema } => message.len() + schema.len(),
            Awaited::Signal { name } => name.len(),
        }
    }

    pub(super) fn abridged(&self) -> Self {
        let awaited = match &self.awaited {
            Awaited::Approval { message, details } => Awaited::Approval {
                message: abridge(message),
                details: details.as_deref().map(abridge),
            },
            Awaited::Answer { message, schema } => {
                Awaited::Answer { message: abridge(message), schema: abridge(schema) }
            }
            Awaited::Signal { name } => Awaited::Signal { name: abridge(name) },
        };
        Self { awaited, timeout_ms: self.timeout_ms }
    }
}

impl std::fmt::Display for InterruptRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (verb, text) = match &self.awaited {
            Awaited::Approval { message, .. } => ("approve", message),
            Awaited::Answer { message, .. } => ("ask", message),
            Awaited::Signal { name } => ("wait for", name),
        };
        write!(f, "({verb} {})", shorten(text, 128))
    }
}

/// It stands in a URL's path as it is.
pub(crate) fn check_signal_name(name: &str) -> Result<(), String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:".contains(&byte);
    let is_dots = name.bytes().all(|byte| byte == b'.');
    if name.len() > 128 || is_dots || !name.bytes().all(is_allowed) {
        return Err("a signal's name is 1 to 128 ASCII letters, digits and `._-:`".into());
    }
    Ok(())
}
