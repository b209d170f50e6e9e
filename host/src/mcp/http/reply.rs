//! Reads the reply to a POST: one JSON body, or a stream of events.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::stream::{BoxStream, StreamExt};
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use sse_stream::{Sse, SseByteStream};

use super::Link;
use super::endpoint::Rejected;
use crate::config::Server;
use crate::error::with_causes;
use crate::json::Json;
use crate::mcp::fault::{Delivery, Fault, McpError};
use crate::mcp::wire::{Message, Request};

/// Statuses that, with no JSON-RPC answer, show that the request was not executed.
pub(in crate::mcp) const TURNED_AWAY: [u16; 9] = [400, 401, 403, 404, 405, 406, 413, 415, 429];
/// How long a finished stream is given to end, so that its connection can be used again.
const DRAIN_TIME: Duration = Duration::from_millis(500);

impl Link {
    pub(super) async fn read_reply(
        self: &Arc<Self>,
        request: &Request,
        response: Response,
    ) -> Result<Json, McpError> {
        let status = response.status();
        let rejected = response.extensions().get::<Rejected>().cloned();
        let retry_after_ms =
            retry_after(&response).map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX));
        let outcome = if !is_event_stream(&response) {
            self.read_json(request, response).await
        } else if self.endpoint.server.is_strict() {
            return Err(Fault::not_strict("sse-rejected", "answered with an event stream").into());
        } else {
            self.read_stream(request, response).await
        };
        let outcome = outcome.map_err(|error| match error {
            McpError::Rpc(error)
                if rejected.is_some_and(|sent| sent.is_quoted_in(error.json.as_str())) =>
            {
                Fault::malformed("quotes the credential").into()
            }
            other => other,
        });
        let http_status = Some(status.as_u16());
        match outcome {
            Err(McpError::Rpc(mut error)) => {
                error.http_status = http_status;
                Err(McpError::Rpc(error))
            }
            Err(McpError::Fault(_)) if !status.is_success() => {
                let delivery = if TURNED_AWAY.contains(&status.as_u16()) {
                    Delivery::TurnedAway
                } else {
                    Delivery::Unknown
                };
                let hint = match status.as_u16() {
                    300..=399 => "; only a 307 or 308 to the same origin is followed",
                    401 | 403 => "; check its credential",
                    404 | 405 => "; check that its URL is the MCP endpoint",
                    _ => "",
                };
                let fault = Fault::new("http-status", format!("it answered HTTP {status}{hint}"));
                Err(Fault { delivery, http_status, retry_after_ms, ..fault }.into())
            }
            other => other,
        }
    }

    async fn read_json(
        self: &Arc<Self>,
        request: &Request,
        response: Response,
    ) -> Result<Json, McpError> {
        let server = &self.endpoint.server;
        let body = read_body(response, server.max_reply_size).await?;
        let outcome = self.find_reply(request, Message::parse(body, server.max_json_depth));
        outcome.unwrap_or_else(|| {
            Err(Fault::malformed("is not a JSON-RPC answer to the request").into())
        })
    }

    async fn read_stream(
        self: &Arc<Self>,
        request: &Request,
        response: Response,
    ) -> Result<Json, McpError> {
        let mut events = Events::new(response, &self.endpoint.server);
        loop {
            let broken = match events.next().await {
                Ok(Some(messages)) => match self.find_reply(request, messages) {
                    Some(outcome) => {
                        events.drain();
                        return outcome;
                    }
                    None => continue,
                },
                Ok(None) => Fault::new("connection-lost", "its stream ended before the reply"),
                Err(fault) => fault,
            };
            if request.is_modern() || broken.reason != "connection-lost" || events.last_id.is_none()
            {
                return Err(broken.into());
            }
            // Resuming asks for the rest of the reply; the request is not sent again.
            if !self.resume(&mut events).await {
                return Err(broken.into());
            }
        }
    }

    fn find_reply(
        self: &Arc<Self>,
        request: &Request,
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
                other => self.receive(other, Some(request.id)),
            }
        }
        None
    }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let media_type = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("text/event-stream"))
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

fn lost(error: reqwest::Error) -> Fault {
    Fault::new("connection-lost", "the connection to it was lost")
        .because(with_causes(&error.without_url()))
}

pub(super) async fn read_body(mut response: Response, limit: usize) -> Result<String, Fault> {
    let announced = response.content_length().unwrap_or(0);
    if announced > limit as u64 {
        return Err(Fault::too_large());
    }
    let mut body = Vec::with_capacity(announced as usize);
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        if body.len() + chunk.len() > limit {
            return Err(Fault::too_large());
        }
        body.extend_from_slice(&chunk);
    }
    if body.starts_with("\u{feff}".as_bytes()) {
        body.drain(..3);
    }
    String::from_utf8(body).map_err(|_| Fault::malformed("is not UTF-8"))
}

/// The messages of an event stream, and where to resume it.
pub(super) struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes read since the last whole event, which bounds the parser's buffer.
    unfinished: Arc<AtomicUsize>,
    max_size: usize,
    max_depth: usize,
    pub last_id: Option<String>,
    /// How long the server wants us to wait before we resume.
    pub retry: Option<Duration>,
}

impl Events {
    pub(super) fn new(response: Response, server: &Server) -> Self {
        let mut events = Self {
            stream: futures_util::stream::empty().boxed(),
            unfinished: Arc::default(),
            max_size: server.max_reply_size,
            max_depth: server.max_json_depth,
            last_id: None,
            retry: None,
        };
        events.continue_with(response);
        events
    }

    pub(super) fn continue_with(&mut self, response: Response) {
        /// Room for field names and comments.
        const FRAMING: usize = 64 << 10;
        self.unfinished = Arc::default();
        let (unfinished, limit) = (self.unfinished.clone(), self.max_size + FRAMING);
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|why| Broken(lost(why)))?;
            let before = unfinished.fetch_add(chunk.len(), Ordering::Relaxed);
            if before > limit { Err(Broken(Fault::too_large())) } else { Ok(chunk) }
        });
        self.stream = SseByteStream::new(chunks).boxed();
    }

    /// The messages of the next event, or `None` at the end.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<Message>>, Fault> {
        // A server that floods us must not keep the deadline from being looked at.
        tokio::task::consume_budget().await;
        let event = match self.stream.next().await {
            None => return Ok(None),
            Some(Ok(event)) => event,
            Some(Err(sse_stream::Error::Body(cause))) => {
                return Err(cause
                    .downcast::<Broken>()
                    .map_or_else(|_| Fault::malformed("broke off"), |broken| broken.0));
            }
            Some(Err(_)) => return Err(Fault::malformed("is not UTF-8")),
        };
        self.unfinished.store(0, Ordering::Relaxed);
        if let Some(id) = event.id {
            self.last_id = Some(id).filter(|id| !id.is_empty());
        }
        self.retry = event.retry.map(Duration::from_millis).or(self.retry);
        match event.data {
            Some(data) if data.len() > self.max_size => Err(Fault::too_large()),
            Some(data) if matches!(event.event.as_deref(), None | Some("" | "message")) => {
                Ok(Some(Message::parse(data, self.max_depth)))
            }
            _ => Ok(Some(Vec::new())),
        }
    }

    fn drain(mut self) {
        tokio::spawn(tokio::time::timeout(DRAIN_TIME, async move {
            while let Ok(Some(_)) = self.next().await {}
        }));
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Broken(Fault);
