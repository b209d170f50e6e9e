//! Reads the reply to a POST: one JSON body, or a stream of events.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, TRANSFER_ENCODING};
use reqwest::{Response, StatusCode, Version};

use super::body::{Framing, ResponseBody};
use super::client::Rejected;
use super::events::Events;
use super::session::HttpSession;
use super::sifter::Sifter;
use super::sse::{ENDPOINT_EVENT, USES_SSE};
use crate::json::Json;
use crate::mcp::fault::{Delivery, Fault, McpError, RpcError};
use crate::mcp::message::{ERROR_IS_NO_OBJECT, MAX_BATCH, Message, Outcome};
use crate::mcp::wire::RpcRequest;
use crate::text;

/// Statuses that, with no JSON-RPC answer, show that the request was not executed.
pub(in crate::mcp) const TURNED_AWAY: [u16; 9] = [400, 401, 403, 404, 405, 406, 413, 415, 429];

/// What the body of a response came to.
enum Body {
    /// A result or a JSON-RPC error, for this request.
    Answer(Outcome),
    /// It is certain to hold no answer.
    NoAnswer(Fault),
    /// It may be the answer, but it is cut off, too large or unusable.
    Unreadable(Fault),
}

pub(super) async fn read_reply(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    response: Response,
) -> Outcome {
    let status = response.status();
    let rejected = response.extensions().get::<Rejected>().cloned();
    let retry_after_ms =
        retry_after(&response).map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX));
    if Framing::declared(&response) == Framing::Events
        && !session.client.server.profile.takes_event_streams
    {
        return Err(Fault::not_strict("sse-rejected", "answered with an event stream").into());
    }
    let body = read_body(session, request, response).await;
    let quotes_credential = |error: &RpcError| {
        rejected.as_ref().is_some_and(|sent| sent.is_quoted_in(error.json.as_str()))
    };
    let (fault, may_be_answer) = match body {
        Body::Answer(Err(McpError::Rpc(error))) if quotes_credential(&error) => {
            (Fault::malformed("quotes the credential"), error.addressed)
        }
        Body::Answer(Err(McpError::Rpc(error))) => {
            let http_status = Some(status.as_u16());
            return Err(McpError::Rpc(RpcError { http_status, retry_after_ms, ..error }));
        }
        // However its error is written, such a refusal comes before the work.
        Body::Answer(Err(McpError::Fault(fault)))
            if matches!(status.as_u16(), 403 | 429)
                && fault.message.ends_with(ERROR_IS_NO_OBJECT) =>
        {
            (fault, false)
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

/// Over HTTP+SSE, a POST is only acknowledged. Some servers give their reply there all the same.
pub(super) async fn read_receipt(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    response: Response,
) -> Option<Outcome> {
    let server = &session.client.server;
    let mut bytes = Vec::new();
    let intake = session.intake(Some(request.id));
    ResponseBody::new(response)
        .read(server.max_reply_size, Some(&intake), &mut bytes)
        .await
        .ok()?;
    let reply =
        Sifter::new(session, request).sift(Message::parse_bytes(&bytes, server.max_json_depth))?;
    // Others give a result that only acknowledges, such as `{"ack":"Received"}`.
    let is_real = |result: &Json| {
        let telling =
            result.pick(["protocolVersion", "tools", "content", "structuredContent", "contents"]);
        telling.iter().any(Option::is_some)
    };
    reply.as_ref().map_or(true, is_real).then_some(reply)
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

async fn read_body(session: &Arc<HttpSession>, request: &RpcRequest, response: Response) -> Body {
    let is_success = response.status().is_success();
    let declared = Framing::declared(&response);
    let is_still_encoded = has_unknown_encoding(&response);
    let may_be_cut_at_start = promises_json_until_close(&response);
    let mut body = ResponseBody::new(response);
    let framing = if is_success && session.client.server.profile.forgives_sloppiness {
        body.framing().await
    } else {
        Ok(declared)
    };
    let read = match framing {
        Ok(Framing::Json) => read_json(session, request, body, may_be_cut_at_start).await,
        Ok(Framing::Events) => Body::Answer(Box::pin(read_stream(session, request, body)).await),
        Err(fault) => Body::Unreadable(fault),
    };
    match read {
        Body::NoAnswer(_) | Body::Unreadable(_) if is_still_encoded => Body::Unreadable(
            Fault::malformed("has a `Content-Encoding` other than gzip, deflate, br and zstd"),
        ),
        read => read,
    }
}

/// The header is taken off a response that is decompressed.
fn has_unknown_encoding(response: &Response) -> bool {
    let encoding = response.headers().get(CONTENT_ENCODING);
    encoding.is_some_and(|name| !name.is_empty() && name != "identity")
}

async fn read_json(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    body: ResponseBody,
    may_be_cut_at_start: bool,
) -> Body {
    let server = &session.client.server;
    let mut bytes = Vec::new();
    let intake = session.intake(Some(request.id));
    if let Err(fault) = body.read(server.max_reply_size, Some(&intake), &mut bytes).await {
        return if may_begin_json_rpc(&bytes) {
            Body::Unreadable(fault)
        } else {
            Body::NoAnswer(fault)
        };
    }
    let mut sifter = Sifter::new(session, request);
    intake.expect_parsing(bytes.len()).await;
    let is_own = |id| id == request.id;
    let messages = match Message::take_result(&mut bytes, is_own, server.max_json_depth) {
        Some(result) => vec![result],
        None => messages_in(&bytes, server.max_json_depth),
    };
    intake.hand_over(&messages);
    let reply = sifter.sift(messages);
    if let Some(answer) = reply.or_else(|| sifter.take_stand_in()) {
        return Body::Answer(answer);
    }
    let is_empty = bytes.trim_ascii().is_empty();
    let fault = match sifter.into_problem() {
        _ if is_empty => Fault::malformed("is empty"),
        Some(problem) => problem,
        None => Fault::malformed("has no answer to the request"),
    };
    // A body that ends where its connection does can be cut off with no error from HTTP.
    let may_be_answer = match text::utf8(&bytes).and_then(|text| Json::new(text).ok()) {
        Some(whole) => resembles_answer(&whole),
        None => (may_be_cut_at_start || !is_empty) && may_begin_json_rpc(&bytes),
    };
    if may_be_answer { Body::Unreadable(fault) } else { Body::NoAnswer(fault) }
}

/// Whether a body that is of no use may still have come from the tool.
fn resembles_answer(body: &Json) -> bool {
    let has_marks = |message: &Json| {
        message.field::<u64>("id").is_some()
            || message.member("result").is_some_and(|it| it.is_object())
    };
    let mut resembles = has_marks(body);
    if body.is_array() {
        body.for_each(|_, message| resembles |= has_marks(&message));
    }
    resembles
}

/// One message or batch, or else one on each line, as some servers put notifications first.
fn messages_in(body: &[u8], max_depth: usize) -> Vec<Message> {
    let is_noise = |message: &Message| matches!(message, Message::Noise(_));
    let whole = Message::parse_bytes(body, max_depth);
    if !whole.iter().all(is_noise) {
        return whole;
    }
    let lines = body.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let mut by_line = Vec::new();
    for message in lines.flat_map(|line| Message::parse_bytes(line, max_depth)) {
        if is_noise(&message) || by_line.len() == MAX_BATCH {
            return whole;
        }
        by_line.push(message);
    }
    by_line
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
    body: ResponseBody,
) -> Outcome {
    let server = &session.client.server;
    let mut events = Events::new(body, server, session.intake(Some(request.id)));
    let mut sifter = Sifter::new(session, request);
    loop {
        let broken = match events.next().await {
            Ok(Some(event))
                if event.name.as_deref() == Some(ENDPOINT_EVENT) && request.is_handshake() =>
            {
                let message = "it speaks the HTTP+SSE transport; set `transport = \"sse\"`";
                return Err(Fault::new(USES_SSE, message).into());
            }
            Ok(Some(event)) => {
                let messages = events.parse(event.data).await;
                if event.name.is_some() || event.is_unfinished {
                    sifter.sift_odd(messages);
                } else if let Some(outcome) = sifter.sift(messages) {
                    events.drain();
                    return outcome;
                }
                continue;
            }
            Ok(None) => match sifter.take_stand_in() {
                Some(outcome) => return outcome,
                None => Fault::new("connection-lost", "its stream ended before the reply"),
            },
            Err(fault) => fault,
        };
        if broken.reason != "connection-lost" {
            return Err(broken.into());
        }
        // Resuming asks for the rest of the reply; the request is not sent again.
        let may_resume = !request.is_modern() && events.last_id.is_some();
        if !may_resume || !session.resume(&mut events).await {
            return Err(sifter.into_problem().unwrap_or(broken).into());
        }
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let until = httpdate::parse_http_date(value).ok()?;
    Some(until.duration_since(SystemTime::now()).unwrap_or_default())
}
