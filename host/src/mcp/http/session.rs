//! A session: its headers, its start and end, and the server's own stream.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response};
use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;

use super::client::{DeliveryTracker, HttpClient};
use super::events::{Events, is_event_stream};
use crate::config::Revision;
use crate::mcp::fault::Fault;
use crate::mcp::inbox::Inbox;
use crate::mcp::wire;
use crate::mcp::wire::Message;
use crate::time::Backoff;

/// How long a cancellation or the end of a session may take.
const FAREWELL_TIME: Duration = Duration::from_secs(2);
/// How long the first call waits for the server's own stream, whose headers may be held back.
const LISTEN_TIME: Duration = Duration::from_millis(250);
const DEFAULT_RETRY: Duration = Duration::from_millis(250);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How often in a row a server may be unreachable when a stream is resumed.
const MAX_RESUME_FAILURES: usize = 3;

pub(super) const SESSION_ID: &str = "mcp-session-id";

pub(super) const PROTOCOL_VERSION: &str = "mcp-protocol-version";

/// One conversation with a server. In the modern era it has no state.
pub(in crate::mcp) struct HttpSession {
    pub(super) client: Arc<HttpClient>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) id: OnceLock<HeaderValue>,
    /// Set once a legacy handshake has agreed on it.
    legacy_revision: OnceLock<Revision>,
}

impl HttpSession {
    pub(in crate::mcp) fn new(client: Arc<HttpClient>) -> Arc<Self> {
        let inbox = Inbox::new(client.server.clone());
        Arc::new(Self { client, inbox, id: OnceLock::new(), legacy_revision: OnceLock::new() })
    }

    pub(in crate::mcp) fn has_id(&self) -> bool {
        self.id.get().is_some()
    }

    /// The headers that every request of a legacy session carries.
    pub(super) fn session_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(id) = self.id.get() {
            headers.insert(SESSION_ID, id.clone());
        }
        if let Some(revision) = self.legacy_revision.get() {
            headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
        }
        headers
    }

    pub(super) fn post_headers(&self) -> HeaderMap {
        let mut headers = self.session_headers();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers
    }

    /// Posts a notification or a response. What the server makes of it changes nothing.
    pub(super) async fn tell(&self, message: Bytes) -> Result<(), Fault> {
        let delivery = DeliveryTracker::default();
        self.client
            .send(Method::POST, self.post_headers(), Some((&message, &delivery)), true)
            .await
            .map(drop)
    }

    pub(super) fn tell_later(self: &Arc<Self>, message: Option<Bytes>) {
        let (Some(message), Ok(runtime)) = (message, tokio::runtime::Handle::try_current()) else {
            return;
        };
        let session = self.clone();
        let told = async move { tokio::time::timeout(FAREWELL_TIME, session.tell(message)).await };
        self.client.resources.keepers.spawn_on(told, &runtime);
    }

    /// Handles a message that is not the reply being read.
    pub(super) fn receive(self: &Arc<Self>, message: Message, stream_of: Option<u64>) {
        let session = self.clone();
        self.inbox.receive(message, stream_of, |response| async move {
            let _ =
                tokio::time::timeout(session.client.server.timeout, session.tell(response)).await;
        });
    }

    /// Finishes the handshake. The session ends when the guard is dropped.
    pub(in crate::mcp) async fn begin(
        self: &Arc<Self>,
        revision: Revision,
    ) -> Result<DropGuard, Fault> {
        let _ = self.legacy_revision.set(revision);
        let stop = self.client.resources.stop.child_token();
        let guard = stop.clone().drop_guard();
        let (initialized, may_listen) = oneshot::channel::<oneshot::Sender<()>>();
        if self.has_id() {
            let session = self.clone();
            self.client.resources.keepers.spawn(async move {
                let listen = async { session.listen(may_listen.await.ok()).await };
                stop.run_until_cancelled(listen).await;
                stop.cancelled().await;
                let end =
                    session.client.send(Method::DELETE, session.session_headers(), None, false);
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
        let mut events = Events::new(response, &self.client.server);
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
        let response = self.client.send(Method::GET, headers, None, true).await?;
        Ok((response.status().is_success() && is_event_stream(&response)).then_some(response))
    }
}
