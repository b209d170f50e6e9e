//! The body of a response, decompressed and bounded.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio_util::task::AbortOnDropHandle;

use super::network::connection_lost;
use crate::mcp::fault::Fault;
use crate::mcp::intake::Intake;

/// A body of this size arrives in many chunks.
const MANY_CHUNKS: usize = 512 << 10;

/// How a body holds its messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    Json,
    Events,
}

impl Framing {
    /// What the response says of itself.
    pub(super) fn declared(response: &Response) -> Self {
        let content_type = response.headers().get(CONTENT_TYPE);
        let media_type = content_type.and_then(|value| value.to_str().ok()?.split(';').next());
        match media_type {
            Some(name) if name.trim().eq_ignore_ascii_case("text/event-stream") => Self::Events,
            _ => Self::Json,
        }
    }

    /// What a body that starts so must be, if that can be told.
    fn evident(start: &[u8]) -> Option<Self> {
        const FIELDS: [&str; 5] = [":", "data:", "event:", "id:", "retry:"];
        let start = start.trim_ascii_start();
        if start.starts_with(b"{") {
            return Some(Self::Json);
        }
        FIELDS.iter().any(|field| start.starts_with(field.as_bytes())).then_some(Self::Events)
    }
}

/// A body, of which the start may have been looked at.
pub(super) struct ResponseBody {
    response: Response,
    start: Option<Bytes>,
    announced_size: u64,
}

impl ResponseBody {
    pub(super) fn new(response: Response) -> Self {
        Self { announced_size: response.content_length().unwrap_or(0), start: None, response }
    }

    /// Trusts the first bytes over the `Content-Type`, which servers and gateways get wrong.
    pub(super) async fn framing(&mut self) -> Result<Framing, Fault> {
        const ENOUGH: usize = 64;
        let mut start = Bytes::new();
        while Framing::evident(&start).is_none()
            && start.len() < ENOUGH
            && let Some(chunk) = self.next_chunk().await?
        {
            start = if start.is_empty() { chunk } else { [start, chunk].concat().into() };
        }
        let framing = Framing::evident(&start).unwrap_or_else(|| Framing::declared(&self.response));
        self.start = Some(start);
        Ok(framing)
    }

    /// Reads it all into `bytes`, which after a fault hold what came before it.
    pub(super) async fn read(
        self,
        limit: usize,
        intake: Option<&Intake>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        if self.announced_size > limit as u64 {
            return Err(Fault::too_large());
        }
        let announced = self.announced_size as usize;
        if announced < MANY_CHUNKS {
            return self.read_chunks(limit, intake, bytes).await;
        }
        if let Some(intake) = intake {
            intake.admit(announced, announced).await;
        }
        // In a task, or each chunk would wake the whole run, which may be on another thread. A body
        // that announces its size is not compressed, so this is only copying.
        let collect = tokio::spawn(async move {
            let mut bytes = Vec::new();
            let outcome = self.read_chunks(limit, None, &mut bytes).await;
            (bytes, outcome)
        });
        let stopped = |_| Fault::new("connection-lost", "the host stopped reading its reply");
        let outcome;
        (*bytes, outcome) = AbortOnDropHandle::new(collect).await.map_err(stopped)?;
        outcome
    }

    async fn read_chunks(
        mut self,
        limit: usize,
        intake: Option<&Intake>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let announced = self.announced_size as usize;
        let most = if announced == 0 { limit } else { announced };
        loop {
            if let Some(intake) = intake {
                intake.admit(announced.max(bytes.len()), most).await;
            }
            let Some(chunk) = self.next_chunk().await? else { return Ok(()) };
            if bytes.len() + chunk.len() > limit {
                return Err(Fault::too_large());
            }
            bytes.reserve(announced.saturating_sub(bytes.len()));
            bytes.extend_from_slice(&chunk);
        }
    }

    pub(super) fn into_chunks(self) -> impl Stream<Item = Result<Bytes, Fault>> {
        let chunks = stream::try_unfold(self, async |mut body| {
            Ok(body.next_chunk().await?.map(|chunk| (chunk, body)))
        });
        chunks.into_stream().fuse()
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        if let Some(start) = self.start.take() {
            return Ok(Some(start));
        }
        // A few bytes can decompress to very many chunks, none of which waits for the network.
        tokio::task::consume_budget().await;
        self.response.chunk().await.map_err(connection_lost)
    }
}
