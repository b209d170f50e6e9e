//! Reads the reply to a POST: one JSON body, or a stream of events.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER, TRANSFER_ENCODING};
use reqwest::{Response, StatusCode, Version};

use super::client::Rejected;
use super::events::{Events, is_event_stream};
use super::network::read_body;
use super::session::HttpSession;
use crate::json::Json;
use crate::mcp::fault::{Delivery, Fault, McpError, RpcError};
use crate::mcp::wire::{Message, RpcRequest};
use crate::text;

/// Statuses that, with no JSON-RPC answer, show that the request was not executed.
pub(in crate::mcp) const TURNED_AWAY: [u16; 9] = [400, 401, 403, 404, 405, 406, 413, 415, 429];

/// What the body of a response came to.
enum Body {
    /// A result or a JSON-RPC error, for this request.
    Answer(Result<Json, McpError>),
    /// It is certain to hold no answer.
    NoAnswer(Fault),
    /// It may be the answer, but it is cut off, too large or unusable.
    Unreadable(Fault),
}

pub(super) async fn read_reply(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    response: Response,
) -> Result<Json, McpError> {
    let status = response.status();
    let rejected = response.extensions().get::<Rejected>().cloned();
    let retry_after_ms =
        retry_after(&response).map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX));
    let body = if !is_event_stream(&response) {
        read_json(session, request, response).await
    } else if session.client.server.profile.takes_event_streams {
        Body::Answer(read_stream(session, request, response).await)
    } else {
        return Err(Fault::not_strict("sse-rejected", "answered with an event stream").into());
    };
    let quotes_credential = |error: &RpcError| {
        rejected.as_ref().is_some_and(|sent| sent.is_quoted_in(error.json.as_str()))
    };
    let (fault, may_be_answer) = match body {
        Body::Answer(Err(McpError::Rpc(error))) if quotes_credential(&error) => {
            (Fault::malformed("quotes the credential"), error.addressed)
        }
        Body::Answer(Err(McpError::Rpc(error))) => {
            return Err(McpError::Rpc(RpcError { http_status: Some(status.as_u16()), ..error }));
        }
        Body::Answer(Err(McpError::Fault(fault))) | Body::Unreadable(fault) => (fault, true),
        Body::Answer(answer) => return answer,
        Body::NoAnswer(fault) => (fault, false),
    };
    if status.is_success() {
        return Err(fault.into());
    }
    Err(Fault { retry_after_ms, ..status_fault(status, may_be_answer) }.into())
}

fn status_fault(status: StatusCode, may_be_answer: bool) -> Fault {
    let code = status.as_u16();
    // A 401 is a refusal whatever its body says, so that body need not have been read.
    let is_turned_away = code == 401 || TURNED_AWAY.contains(&code) && !may_be_answer;
    let hint = match code {
        300..=399 => "; only a 307 or 308 to the same origin is followed",
        401 | 403 => "; check its credential",
        400..=499 if may_be_answer => ", with a body that could not be read",
        404 | 405 => "; check that its URL is the MCP endpoint",
        _ => "",
    };
    Fault {
        delivery: if is_turned_away { Delivery::TurnedAway } else { Delivery::Unknown },
        http_status: Some(code),
        ..Fault::new("http-status", format!("it answered HTTP {status}{hint}"))
    }
}

async fn read_json(session: &Arc<HttpSession>, request: &RpcRequest, response: Response) -> Body {
    let server = &session.client.server;
    let may_be_cut_at_start = promises_json_until_close(&response);
    let mut bytes = Vec::new();
    if let Err(fault) = read_body(response, server.max_reply_size, &mut bytes).await {
        return if may_begin_json_rpc(&bytes) {
            Body::Unreadable(fault)
        } else {
            Body::NoAnswer(fault)
        };
    }
    let fault = match text::utf8(&bytes) {
        None => Fault::malformed("is not UTF-8"),
        Some(text) => {
            let messages = Message::parse(text.into_owned(), server.max_json_depth);
            let is_addressed = messages
                .iter()
                .any(|message| matches!(message, Message::Response { id: Some(_), .. }));
            match find_reply(session, request, messages) {
                Some(Err(McpError::Fault(fault))) if !is_addressed => fault,
                Some(answer) => return Body::Answer(answer),
                None => Fault::malformed("is not a JSON-RPC answer to the request"),
            }
        }
    };
    // A body that ends where its connection does can be cut off with no error from HTTP.
    let is_whole_json = || text::utf8(&bytes).is_some_and(|text| Json::new(text).is_ok());
    let has_begun = may_be_cut_at_start || !bytes.trim_ascii().is_empty();
    if has_begun && may_begin_json_rpc(&bytes) && !is_whole_json() {
        return Body::Unreadable(fault);
    }
    Body::NoAnswer(fault)
}

/// Whether the response says that it is JSON, and has no length or chunks to show where that ends.
fn promises_json_until_close(response: &Response) -> bool {
    let headers = response.headers();
    let is_json = headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    is_json
        && response.version() < Version::HTTP_2
        && response.content_length().is_none()
        && !headers.contains_key(TRANSFER_ENCODING)
}

/// False for an HTML page or plain text, however it goes on.
fn may_begin_json_rpc(start: &[u8]) -> bool {
    let first_visible = start.iter().find(|byte| byte.is_ascii_graphic());
    matches!(first_visible, None | Some(b'{' | b'['))
}

async fn read_stream(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    response: Response,
) -> Result<Json, McpError> {
    let mut events = Events::new(response, &session.client.server);
    loop {
        let broken = match events.next().await {
            Ok(Some(messages)) => match find_reply(session, request, messages) {
                Some(outcome) => {
                    events.drain();
                    return outcome;
                }
                None => continue,
            },
            Ok(None) => Fault::new("connection-lost", "its stream ended before the reply"),
            Err(fault) => fault,
        };
        if request.is_modern() || broken.reason != "connection-lost" || events.last_id.is_none() {
            return Err(broken.into());
        }
        // Resuming asks for the rest of the reply; the request is not sent again.
        if !session.resume(&mut events).await {
            return Err(broken.into());
        }
    }
}

fn find_reply(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    messages: Vec<Message>,
) -> Option<Result<Json, McpError>> {
    for message in messages {
        match message {
            Message::Response { id, outcome } if id.is_none_or(|id| id == request.id) => {
                return Some(outcome);
            }
            Message::Response { .. } => {}
            // A modern client must not send responses.
            Message::Request { .. } if request.is_modern() => {}
            other => session.receive(other, Some(request.id)),
        }
    }
    None
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || {
        Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    value.parse().ok().map(Duration::from_secs).or_else(until)
}
