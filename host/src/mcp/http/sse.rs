//! The HTTP+SSE transport of 2024-11-05: one stream brings every reply, and names the URL that
//! requests are posted to. The session lasts as long as the stream.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::DropGuard;
use url::Url;

use super::body::{Framing, ResponseBody};
use super::events::Events;
use super::network::is_same_origin;
use super::session::HttpSession;
use crate::mcp::fault::Fault;

/// The reason of the fault that a handshake gets if its POST opens such a stream.
pub(in crate::mcp) const USES_SSE: &str = "uses-sse";

/// The event that names where to post.
pub(super) const ENDPOINT_EVENT: &str = "endpoint";

/// The stream is closed when this is dropped.
pub(in crate::mcp) struct SseStream {
    pub session: Arc<HttpSession>,
    _reading: DropGuard,
}

impl SseStream {
    /// Opens the stream of a session that has not been used yet.
    pub(in crate::mcp) async fn open(
        session: Arc<HttpSession>,
        patience: Duration,
    ) -> Result<Self, Fault> {
        let silent = |_| Fault::new("timeout", "its stream named no endpoint within its `timeout`");
        let mut events =
            tokio::time::timeout(patience, connect(&session)).await.map_err(silent)??;
        let resources = &session.client.resources;
        let stop = resources.stop.child_token();
        let guard = stop.clone().drop_guard();
        let reader = session.clone();
        resources.keepers.spawn(session.client.share.cpu.run_write(async move {
            let ended = stop.run_until_cancelled(reader.read_own_stream(&mut events)).await;
            reader
                .inbox
                .close(ended.unwrap_or_else(|| Fault::new("stopped", "its stream was closed")));
        }));
        Ok(Self { session, _reading: guard })
    }

    pub(in crate::mcp) fn is_open(&self) -> bool {
        !self.session.inbox.is_closed()
    }
}

/// Reads the stream up to its endpoint.
async fn connect(session: &HttpSession) -> Result<Events, Fault> {
    let response = session.get(None).await?;
    let status = response.status();
    if !status.is_success() || Framing::declared(&response) != Framing::Events {
        let message = format!(
            "it answered HTTP {status} with no event stream; check its URL and credential, and that it speaks HTTP+SSE"
        );
        return Err(Fault {
            http_status: Some(status.as_u16()),
            ..Fault::new("http-status", message)
        });
    }
    let base = response.url().clone();
    let mut events =
        Events::new(ResponseBody::new(response), &session.client.server, session.intake(None));
    while let Some(event) = events.next().await? {
        if event.name.as_deref() == Some(ENDPOINT_EVENT) {
            let _ = session.sse_endpoint.set(endpoint_at(&base, &event.data)?);
            return Ok(events);
        }
    }
    Err(Fault::new("connection-lost", "its stream ended before it named an endpoint"))
}

/// Credentials go there, so it must be on the configured origin.
fn endpoint_at(base: &Url, named: &str) -> Result<Url, Fault> {
    let url = base
        .join(named.trim())
        .map_err(|_| Fault::malformed("names an endpoint that is no URL"))?;
    if !is_same_origin(&url, base) {
        return Err(Fault::malformed("names an endpoint on another origin"));
    }
    Ok(url)
}
