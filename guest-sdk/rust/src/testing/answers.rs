//! What a test scripts its host with.

use serde::Serialize;
use serde_json::json;

use crate::{CallError, Effect, Failure, Raw, Retry};

/// What a scripted request gets.
pub type Answer = Result<Raw, CallError>;

/// Any result, such as a page of tools or a resource.
///
/// # Panics
///
/// If the value has no JSON form.
pub fn result(value: impl Serialize) -> Answer {
    Ok(Raw::encode(&value).expect("a scripted answer is JSON"))
}

/// A tool's result of one text block.
pub fn text(content: &str) -> Answer {
    result(json!({ "content": [{ "type": "text", "text": content }] }))
}

/// A tool's result with `structuredContent`.
pub fn structured(value: impl Serialize) -> Answer {
    let value = result(value)?;
    let content = json!([{ "type": "text", "text": value.as_str() }]);
    Ok(Raw::from_host(format!(r#"{{"content":{content},"structuredContent":{value}}}"#)))
}

/// A tool's result whose `isError` is true.
pub fn tool_error(message: &str) -> Answer {
    result(json!({ "content": [{ "type": "text", "text": message }], "isError": true }))
}

/// A JSON-RPC error.
pub fn rpc_error(code: i64, message: &str) -> Answer {
    Err(CallError::Mcp(result(json!({ "code": code, "message": message }))?))
}

/// The server could not be reached, and nothing happened.
pub fn unavailable() -> Answer {
    let failure = failure("upstream_unavailable", "the server is down", Effect::None, Retry::Safe);
    Err(CallError::Transport(failure))
}

/// The server needs a login that nobody has made, and nothing happened.
pub fn login_required() -> Answer {
    let failure = failure("login_required", "the server needs a login", Effect::None, Retry::Safe);
    Err(CallError::Refused(failure))
}

/// A write's reply was lost.
pub fn unknown_outcome() -> Answer {
    let code = "ambiguous_external_outcome";
    let failure = failure(code, "the reply was lost", Effect::Unknown, Retry::ReconcileFirst);
    Err(CallError::Transport(failure))
}

fn failure(code: &str, message: &str, effect: Effect, retry: Retry) -> Failure {
    Failure { code: code.into(), message: message.into(), effect, retry, details: None }
}
