//! The life of a legacy session: its start, the server's own stream, resumption, and its end.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, Response};
use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;

use super::Link;
use super::reply::{Events, is_event_stream};
use crate::config::Revision;
use crate::mcp::fault::Fault;
use crate::mcp::wire;
use crate::time::Backoff;

/// How long a cancellation or the end of a session may take.
pub(super) const FAREWELL_TIME: Duration = Duration::from_secs(2);
/// How long the first call waits for the server's own stream, whose headers may be held back.
const LISTEN_TIME: Duration = Duration::from_millis(250);
const DEFAULT_RETRY: Duration = Duration::from_millis(250);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How often in a row a server may be unreachable when a stream is resumed.
const MAX_RESUME_FAILURES: usize = 3;

impl Link {
    /// Finishes the handshake. The session ends when the guard is dropped.
    pub(in crate::mcp) async fn begin_session(
        self: &Arc<Self>,
        revision: Revision,
    ) -> Result<DropGuard, Fault> {
        let _ = self.legacy_revision.set(revision);
        let stop = self.endpoint.shared.stop.child_token();
        let guard = stop.clone().drop_guard();
        let (initialized, may_listen) = oneshot::channel::<oneshot::Sender<()>>();
        if self.has_session() {
            let link = self.clone();
            self.endpoint.shared.keepers.spawn(async move {
                let listen = async { link.listen(may_listen.await.ok()).await };
                stop.run_until_cancelled(listen).await;
                stop.cancelled().await;
                let end = link.endpoint.send(Method::DELETE, link.session_headers(), None, false);
                let _ = tokio::time::timeout(FAREWELL_TIME, end).await;
            });
        } else {
            drop(may_listen);
        }
        self.tell(wire::INITIALIZED).await?;
        let (opened, is_open) = oneshot::channel();
        if initialized.send(opened).is_ok() {
            let _ = tokio::time::timeout(LISTEN_TIME, is_open).await;
        }
        Ok(guard)
    }

    /// Reads the stream on which a server sends requests that belong to no call of ours.
    async fn listen(self: &Arc<Self>, opened: Option<oneshot::Sender<()>>) {
        let Ok(Some(response)) = self.get_stream(None).await else { return };
        drop(opened);
        let mut events = Events::new(response, &self.endpoint.server);
        let mut backoff = Backoff::new(SHORTEST_RETRY, Duration::from_secs(5));
        loop {
            while let Ok(Some(messages)) = events.next().await {
                messages.into_iter().for_each(|message| self.receive(message, None));
            }
            backoff.wait().await;
            if !self.resume(&mut events).await {
                return;
            }
        }
    }

    /// Opens a stream again where it ended. False if the server will not.
    pub(super) async fn resume(&self, events: &mut Events) -> bool {
        for _ in 0..MAX_RESUME_FAILURES {
            tokio::time::sleep(
                events.retry.unwrap_or(DEFAULT_RETRY).clamp(SHORTEST_RETRY, LONGEST_RETRY),
            )
            .await;
            match self.get_stream(events.last_id.as_deref()).await {
                Ok(Some(response)) => {
                    events.continue_with(response);
                    return true;
                }
                Ok(None) => return false,
                Err(_) => {}
            }
        }
        false
    }

    async fn get_stream(&self, after: Option<&str>) -> Result<Option<Response>, Fault> {
        let mut headers = self.session_headers();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(id) = after.and_then(|id| HeaderValue::from_str(id).ok()) {
            headers.insert("last-event-id", id);
        }
        let response = self.endpoint.send(Method::GET, headers, None, true).await?;
        Ok((response.status().is_success() && is_event_stream(&response)).then_some(response))
    }
}
