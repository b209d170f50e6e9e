//! What a host refuses, however it is configured. Each check gives the host's `validation_error`.

use serde_json::json;

use super::json::{MAX_DEPTH, depth_of};
use crate::bindings::packhost::pack::mcp as wit;
use crate::{CallError, Raw};

const MAX_NAME_SIZE: usize = 16 << 10;
const MAX_MESSAGE_SIZE: usize = 16 << 10;
const MAX_STATE_KEY_SIZE: usize = 1 << 10;
const MAX_PAYLOAD_SIZE: usize = 1 << 20;
const MAX_PAYLOAD_DEPTH: usize = 128;
const MAX_SIGNAL_NAME_SIZE: usize = 128;

type Checked = Result<(), CallError>;

/// A tool call's name, key and arguments.
pub(super) fn check_call(call: &wit::ToolCall) -> Checked {
    check_length("tool's name", &call.name)?;
    match call.idempotency_key.as_deref() {
        Some("") => refuse("empty-key", "the idempotency key is empty; give one, or leave it out")?,
        key => check_length("idempotency key", key.unwrap_or_default())?,
    }
    let Some(arguments) = &call.arguments else { return Ok(()) };
    if depth_of(arguments) > MAX_DEPTH {
        let message = format!("the arguments nest more than {MAX_DEPTH} deep");
        return refuse("arguments-too-deep", &message);
    }
    if !arguments.trim_start().starts_with('{') {
        return refuse("arguments-not-object", "the arguments must be a JSON object");
    }
    Ok(())
}

/// A key of the state, or a prefix of one.
pub(super) fn check_state_key(key: &str) -> Checked {
    if key.len() > MAX_STATE_KEY_SIZE {
        return malformed("a key of the state is at most 1 KiB");
    }
    Ok(())
}

/// JSON that the host keeps. `what` names it in the error.
pub(super) fn check_payload(what: &str, text: &str) -> Checked {
    if text.len() > MAX_PAYLOAD_SIZE {
        return malformed(&format!("{what} is larger than 1 MiB"));
    }
    if depth_of(text) > MAX_PAYLOAD_DEPTH {
        return malformed(&format!("{what} nests more than {MAX_PAYLOAD_DEPTH} deep"));
    }
    Ok(())
}

/// What a person is asked.
pub(super) fn check_message(message: &str) -> Checked {
    if message.is_empty() || message.len() > MAX_MESSAGE_SIZE {
        return malformed("the message is from 1 byte to 16 KiB");
    }
    Ok(())
}

/// It stands in a URL's path, so it cannot be only dots.
pub(super) fn check_signal_name(name: &str) -> Checked {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:".contains(&byte);
    let is_only_dots = name.bytes().all(|byte| byte == b'.');
    if name.len() > MAX_SIGNAL_NAME_SIZE || is_only_dots || !name.bytes().all(is_allowed) {
        return malformed("a signal's name is 1 to 128 ASCII letters, digits and `._-:`");
    }
    Ok(())
}

fn check_length(what: &str, text: &str) -> Checked {
    if text.len() > MAX_NAME_SIZE {
        return refuse("too-long", &format!("the {what} is longer than 16 KiB"));
    }
    Ok(())
}

fn malformed(message: &str) -> Checked {
    refuse("malformed-request", message)
}

fn refuse(reason: &str, message: &str) -> Checked {
    let details = Raw::encode(&json!({ "reason": reason }));
    Err(CallError::invalid(message, details.ok()))
}
