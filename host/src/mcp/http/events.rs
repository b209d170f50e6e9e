//! Reads the events of a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use encoding_rs::DecoderResult;
use futures_util::stream::{self, BoxStream, StreamExt};
use sse_stream::{Sse, SseByteStream};

use super::body::ResponseBody;
use crate::config::Server;
use crate::mcp::fault::Fault;
use crate::mcp::intake::Intake;
use crate::mcp::message::{BAD_BYTE, Message};

/// How long a finished stream is given to end, so that its connection can be used again.
const DRAIN_TIME: Duration = Duration::from_millis(500);
/// Room for field names and comments.
const FRAMING_SIZE: usize = 64 << 10;

/// An event that has data.
pub(super) struct Event {
    /// `None` for the usual `message`.
    pub name: Option<String>,
    pub data: String,
    /// The stream ended without the blank line that ends an event, so this may be cut short.
    pub is_unfinished: bool,
}

/// The events of a stream, and where to resume it.
pub(super) struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    reading: Arc<Reading>,
    intake: Arc<Intake>,
    max_size: usize,
    max_depth: usize,
    pub last_id: Option<String>,
    /// How long the server wants us to wait before we resume.
    pub retry: Option<Duration>,
}

/// How far the parser has read the body.
#[derive(Default)]
struct Reading {
    /// Bytes since the last whole event, which bounds the parser's buffer.
    pending_size: AtomicUsize,
    has_ended: AtomicBool,
}

impl Events {
    pub(super) fn new(body: ResponseBody, server: &Server, intake: Arc<Intake>) -> Self {
        let mut events = Self {
            stream: stream::empty().boxed(),
            reading: Arc::default(),
            intake,
            max_size: server.max_reply_size,
            max_depth: server.max_json_depth,
            last_id: None,
            retry: None,
        };
        events.continue_with(body);
        events
    }

    pub(super) fn continue_with(&mut self, body: ResponseBody) {
        self.reading = Arc::default();
        let reading = self.reading.clone();
        let limit = self.max_size + FRAMING_SIZE;
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let chunks = body.into_chunks().map(move |chunk| {
            let chunk = mark_bad_bytes(&mut decoder, &chunk.map_err(Broken)?);
            let before = reading.pending_size.fetch_add(chunk.len(), Ordering::Relaxed);
            if before > limit { Err(Broken(Fault::too_large())) } else { Ok(chunk) }
        });
        let reading = self.reading.clone();
        let intake = self.intake.clone();
        let chunks = chunks.then(move |chunk| {
            let intake = intake.clone();
            let pending_size = reading.pending_size.load(Ordering::Relaxed);
            async move {
                intake.admit(pending_size, limit).await;
                chunk
            }
        });
        let reading = self.reading.clone();
        let blank_line = stream::once(async move {
            reading.has_ended.store(true, Ordering::Relaxed);
            Ok(Bytes::from_static(b"\n\n"))
        });
        self.stream = SseByteStream::new(chunks.chain(blank_line)).boxed();
    }

    /// The next event, or `None` at the end.
    pub(super) async fn next(&mut self) -> Result<Option<Event>, Fault> {
        while let Some(event) = self.next_parsed().await? {
            self.reading.pending_size.store(0, Ordering::Relaxed);
            let is_unfinished = self.reading.has_ended.load(Ordering::Relaxed);
            if let Some(id) = event.id.filter(|_| !is_unfinished) {
                self.last_id = Some(id).filter(|id| !id.is_empty());
            }
            self.retry = event.retry.map(Duration::from_millis).or(self.retry);
            let Some(data) = event.data.filter(|data| !data.is_empty()) else { continue };
            if data.len() > self.max_size {
                return Err(Fault::too_large());
            }
            let name = event.event.filter(|name| !matches!(name.as_str(), "" | "message"));
            return Ok(Some(Event { name, data, is_unfinished }));
        }
        Ok(None)
    }

    /// The messages in the data of the last event.
    pub(super) async fn parse(&mut self, data: String) -> Vec<Message> {
        self.intake.expect_parsing(data.len()).await;
        let messages = Message::parse(data, self.max_depth);
        self.intake.hand_over(&messages);
        messages
    }

    async fn next_parsed(&mut self) -> Result<Option<Sse>, Fault> {
        // The last event may have been a large one that was not parsed.
        self.intake.hand_over(&[]);
        // A server that floods us must not keep the deadline from being looked at.
        tokio::task::consume_budget().await;
        self.stream.next().await.transpose().map_err(|error| match error {
            sse_stream::Error::Body(cause) => cause
                .downcast::<Broken>()
                .map_or_else(|_| Fault::malformed("broke off"), |broken| broken.0),
            _ => Fault::malformed("is not UTF-8"),
        })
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

/// The parser would give the whole stream up for one bad byte, which should cost only its own event.
fn mark_bad_bytes(decoder: &mut encoding_rs::Decoder, mut chunk: &[u8]) -> Bytes {
    const LONGEST_CHARACTER: usize = 4;
    let mut text = String::new();
    loop {
        text.reserve(chunk.len() + LONGEST_CHARACTER);
        let (stop, read) = decoder.decode_to_string_without_replacement(chunk, &mut text, false);
        chunk = &chunk[read..];
        match stop {
            DecoderResult::InputEmpty => return text.into(),
            DecoderResult::Malformed(..) => text.push(BAD_BYTE),
            DecoderResult::OutputFull => text.reserve(chunk.len() + 2 * LONGEST_CHARACTER),
        }
    }
}
