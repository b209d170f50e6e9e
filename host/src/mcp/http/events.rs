//! Reads the messages of an event stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::{BoxStream, StreamExt};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_stream::{Sse, SseByteStream};

use super::network::connection_lost;
use crate::config::Server;
use crate::mcp::fault::Fault;
use crate::mcp::wire::Message;

/// How long a finished stream is given to end, so that its connection can be used again.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub(super) fn is_event_stream(response: &Response) -> bool {
    let media_type = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("text/event-stream"))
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
        let unfinished = self.unfinished.clone();
        let limit = self.max_size + FRAMING;
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|why| Broken(connection_lost(why)))?;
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

    pub(super) fn drain(mut self) {
        tokio::spawn(tokio::time::timeout(DRAIN_TIME, async move {
            while let Ok(Some(_)) = self.next().await {}
        }));
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Broken(Fault);
