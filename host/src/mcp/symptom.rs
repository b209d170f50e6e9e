//! What the outcome of a request says about the connection that it came on.

use super::connection::Connection;
use super::fault::{Delivery, Fault, HEADER_MISMATCH, McpError, RpcError, VERSION_UNSUPPORTED};
use super::wire::Operation;
use crate::calls::is_tool_error;
use crate::config::Revision;
use crate::json::Json;

/// A longer text is a tool's own report, whatever it mentions.
const LONGEST_NOTICE: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symptom {
    None,
    /// The connection is spent, and the request provably did not run.
    Expired,
    /// The server seems to have been replaced or to have lost its session. The request may have run.
    Suspect,
    /// It may be an ordinary failure, or the server's way to say that the session is gone.
    Doubtful,
    /// The request did not run, for its headers were not what the tool now wants.
    StaleHeaders,
}

impl Symptom {
    pub(super) fn of_error(
        connection: &Connection,
        operation: &Operation,
        error: &McpError,
    ) -> Self {
        let link = &connection.link;
        match (error, error.http_status()) {
            // What could not be read may have been the answer.
            (McpError::Fault(Fault { delivery: Delivery::Unknown, .. }), Some(404))
                if link.has_session() =>
            {
                Self::Suspect
            }
            (McpError::Rpc(RpcError { refusal: true, .. }) | McpError::Fault(_), Some(404))
                if link.has_session() =>
            {
                Self::Expired
            }
            (McpError::Rpc(RpcError { refusal: true, code: Some(VERSION_UNSUPPORTED), .. }), _) => {
                Self::Expired
            }
            (McpError::Rpc(RpcError { refusal: true, code: Some(HEADER_MISMATCH), .. }), _) => {
                Self::StaleHeaders
            }
            (McpError::Fault(Fault { delivery: Delivery::NotSent, .. }), _) if link.is_closed() => {
                Self::Expired
            }
            (McpError::Rpc(RpcError { addressed: false, .. }) | McpError::Fault(_), Some(400)) => {
                Self::Suspect
            }
            _ if connection.revision == Revision::MODERN => Self::None,
            _ => Self::of_legacy_error(connection, operation, error),
        }
    }

    /// Servers have many ways to say that a session is gone, and none proves that nothing ran.
    fn of_legacy_error(connection: &Connection, operation: &Operation, error: &McpError) -> Self {
        let is_notice = |error: &RpcError| {
            let text: String = error.json.field("message").unwrap_or_default();
            is_session_notice(&text, operation)
        };
        match (error, error.http_status()) {
            (McpError::Rpc(error), _) if is_notice(error) => Self::Suspect,
            _ if !connection.link.is_http() || error.is_unrelated_to_session() => Self::None,
            (_, Some(404 | 410)) => Self::Suspect,
            (McpError::Rpc(RpcError { addressed: false, .. }), Some(..500)) => Self::Suspect,
            (McpError::Fault(_), Some(400..500)) => Self::Suspect,
            _ if error.has_reason("malformed-reply") => Self::Suspect,
            _ => Self::Doubtful,
        }
    }

    /// Some servers give the notice as a tool's error.
    pub(super) fn of_result(connection: &Connection, operation: &Operation, result: &Json) -> Self {
        let may_be_notice = connection.link.has_session()
            && result.as_str().len() < 2 * LONGEST_NOTICE
            && is_tool_error(result);
        let content = may_be_notice.then(|| result.member("content")).flatten();
        match content.as_ref().map(Json::as_str) {
            Some(text) if is_session_notice(text, operation) => Self::Suspect,
            Some(text) if text.to_lowercase().contains("session") => Self::Doubtful,
            _ => Self::None,
        }
    }
}

/// Whether the text says that the MCP session is gone. Ending a live one would lose what the
/// server keeps in it, so a call that names a session of the tool's own is left alone.
fn is_session_notice(text: &str, operation: &Operation) -> bool {
    const GONE: [&str; 12] = [
        "closed",
        "timed out",
        "no active",
        "reconnect",
        "not found",
        "invalid",
        "no valid",
        "unknown",
        "expired",
        "terminated",
        "not exist",
        "not initialized",
    ];
    if text.len() > LONGEST_NOTICE {
        return false;
    }
    let text = text.to_lowercase().replace('_', " ");
    let says_gone = text.contains("session") && GONE.iter().any(|words| text.contains(words));
    let names_own_session = || {
        let Operation::CallTool { arguments, .. } = operation else { return false };
        let mut names = String::new();
        arguments.for_each(|name, _| names += &String::from_utf8_lossy(&name.unwrap_or_default()));
        names.to_lowercase().contains("session")
    };
    says_gone && !names_own_session() || text.contains("server not initialized")
}
