//! Takes a server's messages apart, without re-encoding what they carry.
//!
//! An envelope may be sloppy as long as it can mean only one thing.

use std::string::FromUtf8Error;

use super::fault::{Fault, McpError, RpcError};
use crate::json::{Json, Picked, repair};
use crate::text::shorten;

/// The most messages read from one JSON-RPC batch, which only 2025-03-26 allows.
pub(super) const MAX_BATCH: usize = 100;

const MEMBERS: [&str; 7] = ["jsonrpc", "id", "method", "params", "result", "error", "_meta"];

pub(super) const ERROR_IS_NO_OBJECT: &str = "has an `error` that is not an object";

/// Stands for a byte of a stream that is not UTF-8. JSON allows it nowhere, so no such text is passed on.
pub(super) const BAD_BYTE: char = '\u{1a}';

/// A result, or why there is none.
pub(super) type Outcome = Result<Json, McpError>;

/// One message from a server.
pub(super) enum Message {
    Response {
        id: ReplyId,
        outcome: Outcome,
    },
    Request {
        id: Json,
        method: String,
        params: Option<Json>,
    },
    Notification {
        method: String,
        params: Option<Json>,
    },
    /// Something that is not JSON-RPC, and what is wrong with it.
    Noise(Fault),
}

/// Which request a response says that it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplyId {
    /// The host's ids are all whole numbers.
    Number(u64),
    /// The server could not tie it to a request.
    Missing,
    /// An id that the host never uses, such as the Python SDK's `"server-error"`.
    Foreign,
}

impl ReplyId {
    /// Takes `"7"` and `7.0` for `7`, as some servers keep an id in a string or a double.
    fn of(id: Option<&Json>) -> Self {
        let Some(id) = id else { return Self::Missing };
        let text = id.as_str().trim_matches('"');
        let digits = text.strip_suffix(".0").unwrap_or(text);
        digits.parse().map_or(Self::Foreign, Self::Number)
    }
}

impl Message {
    /// The messages in one line, event or body.
    pub(super) fn parse(text: String, max_depth: usize) -> Vec<Self> {
        if !text.trim_ascii_start().starts_with('[') {
            return vec![Self::parse_one(text, max_depth)];
        }
        let batch = match Json::new(text) {
            Ok(batch) => batch,
            Err(why) => return vec![Self::noise(&format!("is {why}"))],
        };
        let mut messages = Vec::new();
        batch.for_each(|_, element| {
            if messages.len() < MAX_BATCH {
                messages.push(Self::parse_one(element.to_string(), max_depth));
            }
        });
        messages
    }

    /// Like [`Message::parse`], for bytes that should be UTF-8.
    pub(super) fn parse_bytes(bytes: &[u8], max_depth: usize) -> Vec<Self> {
        let (text, is_damaged) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
        if is_damaged {
            return vec![Self::damaged(&text, "is not UTF-8")];
        }
        Self::parse(text.into_owned(), max_depth)
    }

    /// The usual message, a proper result for a request that `is_wanted`, which is made of the
    /// bytes without a copy. The bytes of any other are left for [`Message::parse_bytes`].
    pub(super) fn take_result(
        bytes: &mut Vec<u8>,
        is_wanted: impl Fn(u64) -> bool,
        max_depth: usize,
    ) -> Option<Self> {
        let text = String::from_utf8(std::mem::take(bytes)).map_err(FromUtf8Error::into_bytes);
        let picked =
            text.and_then(|text| Json::pick_from(text, MEMBERS).map_err(String::into_bytes));
        *bytes = match picked {
            Ok(envelope) if id_of_result(&envelope).is_some_and(is_wanted) => {
                return Some(Self::of(envelope, max_depth));
            }
            Ok(other) => other.into_text().into_bytes(),
            Err(unparsed) => unparsed,
        };
        None
    }

    fn parse_one(text: String, max_depth: usize) -> Self {
        match Json::pick_from(text, MEMBERS) {
            Ok(envelope) => Self::of(envelope, max_depth),
            Err(text) => match Json::new(text.as_str()) {
                Ok(_) => Self::noise("is JSON, but not an object"),
                Err(_) if text.contains(BAD_BYTE) => Self::damaged(&text, "is not UTF-8"),
                Err(why) => Self::damaged(&text, &format!("is {why}")),
            },
        }
    }

    /// A message that cannot be passed on. If mending it shows whose reply it is, that request
    /// fails at once.
    fn damaged(text: &str, problem: &str) -> Self {
        let mended = Json::pick_from(repair(text), MEMBERS);
        match mended.map(|envelope| Self::of(envelope, usize::MAX)) {
            Ok(Self::Response { id: id @ ReplyId::Number(_), outcome }) => {
                let fault = Fault { salvage: outcome.ok(), ..Fault::malformed(problem) };
                Self::Response { id, outcome: Err(fault.into()) }
            }
            _ => Self::noise(problem),
        }
    }

    fn noise(problem: &str) -> Self {
        Self::Noise(Fault::malformed(problem))
    }

    fn of(envelope: Picked<7>, max_depth: usize) -> Self {
        let [version, id, method, params, result, error, meta] =
            envelope.members.map(|found| found.filter(|json| json.as_str() != "null"));
        let error = error.filter(|error| error.as_str() != "false");
        let is_response = result.is_some() || error.is_some();
        let reply_id = ReplyId::of(id.as_ref());
        // A line of a JSON log may have an `id` and an `error` too, but never only those.
        let is_bare_response =
            is_response && matches!(reply_id, ReplyId::Number(_)) && !envelope.has_others;
        if version.is_none() && !is_bare_response {
            return Self::noise("is JSON, but not JSON-RPC");
        }
        if let Some(method) = method.filter(|_| !is_response) {
            let method = method.parse().unwrap_or_default();
            let params = params.filter(|params| !params.is_deeper_than(max_depth));
            return match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            };
        }
        // Their hold on the buffer would make compacting copy the result.
        drop((envelope.whole, version, id, params, meta));
        let outcome = outcome_of(result, error, reply_id, max_depth);
        Self::Response { id: reply_id, outcome }
    }
}

/// `None` unless the envelope is JSON-RPC's, with a result for one of the host's ids.
fn id_of_result(envelope: &Picked<7>) -> Option<u64> {
    let [Some(version), id, _, _, Some(result), ..] = &envelope.members else { return None };
    let ReplyId::Number(id) = ReplyId::of(id.as_ref()) else { return None };
    (version.as_str() != "null" && result.is_object()).then_some(id)
}

fn outcome_of(result: Option<Json>, error: Option<Json>, id: ReplyId, max_depth: usize) -> Outcome {
    let fault = match (result.map(Json::compacted), error.map(Json::compacted)) {
        (Some(_), Some(_)) => Fault::malformed("has both a `result` and an `error`"),
        (None, None) => Fault::malformed("has neither a `result` nor an `error`"),
        (Some(result), None) if !result.is_object() => {
            Fault::malformed("has a `result` that is not an object")
        }
        (Some(result), None) if result.is_deeper_than(max_depth) => {
            Fault { salvage: Some(result), ..Fault::too_deep() }
        }
        (Some(result), None) => return Ok(result),
        (None, Some(error)) if !error.is_object() => {
            Fault::malformed(ERROR_IS_NO_OBJECT).because(shorten(error.as_str(), 500))
        }
        (None, Some(error)) if error.is_deeper_than(max_depth) => Fault::too_deep(),
        (None, Some(error)) => {
            let addressed = matches!(id, ReplyId::Number(_));
            return Err(McpError::Rpc(RpcError::new(error, addressed)));
        }
    };
    Err(fault.into())
}
