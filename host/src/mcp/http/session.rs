//! A session: its headers, its start and end, and the server's own stream.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response};
use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;
use url::Url;

use super::body::{Framing, ResponseBody};
use super::client::{HttpClient, HttpRequest};
use super::cookies::Cookies;
use super::delivery::DeliveryTracker;
use super::events::Events;
use crate::config::Revision;
use crate::mcp::fault::Fault;
use crate::mcp::inbox::Inbox;
use crate::mcp::intake::Intake;
use crate::mcp::login::Refresh;
use crate::mcp::message::Message;
use crate::mcp::wire;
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
/// With those that reqwest and hyper add, so that the map is not grown on the way.
const USUAL_HEADERS: usize = 12;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

pub(super) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

/// One conversation with a server. In the modern era its only state is its cookies.
pub(in crate::mcp) struct HttpSession {
    pub(super) client: Arc<HttpClient>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) id: OnceLock<HeaderValue>,
    /// Set once a legacy handshake has agreed on it.
    legacy_revision: OnceLock<Revision>,
    /// Over HTTP+SSE, where the stream has said to post.
    pub(super) sse_endpoint: OnceLock<Url>,
    cookies: Cookies,
}

impl HttpSession {
    pub(in crate::mcp) fn new(client: Arc<HttpClient>) -> Arc<Self> {
        let inbox = Inbox::new(client.server.clone());
        Arc::new(Self {
            client,
            inbox,
            id: OnceLock::new(),
            legacy_revision: OnceLock::new(),
            sse_endpoint: OnceLock::new(),
            cookies: Cookies::default(),
        })
    }

    pub(in crate::mcp) fn has_id(&self) -> bool {
        self.id.get().is_some()
    }

    /// A request with what every one of the session carries.
    fn request(&self, method: Method) -> HttpRequest<'_> {
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        if let Some(id) = self.id.get() {
            headers.insert(SESSION_ID, id.clone());
        }
        if let Some(revision) = self.legacy_revision.get() {
            headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
        }
        HttpRequest {
            method,
            url: self.sse_endpoint.get().unwrap_or(&self.client.url),
            headers,
            body: None,
            cookies: self.client.server.profile.takes_sessions.then_some(&self.cookies),
            has_one_try: false,
            refresh: Refresh::Allowed,
        }
    }

    pub(super) fn post<'a>(
        &'a self,
        body: &'a Bytes,
        delivery: &'a DeliveryTracker,
    ) -> HttpRequest<'a> {
        let mut request = self.request(Method::POST);
        request
            .headers
            .insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        request.body = Some((body, delivery));
        request
    }

    /// Posts a notification or a response. What the server makes of it changes nothing.
    pub(super) async fn tell(&self, message: Bytes) -> Result<(), Fault> {
        let delivery = DeliveryTracker::default();
        self.client.send(self.post(&message, &delivery)).await.map(drop)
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
                let listener = session.clone();
                let listen = async move { listener.listen(may_listen.await.ok()).await };
                stop.run_until_cancelled(session.client.share.cpu.run_write(listen)).await;
                stop.cancelled().await;
                let end = session.client.send(session.request(Method::DELETE));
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

    /// For the response to one request, or with none for the session's own stream.
    pub(super) fn intake(&self, request: Option<u64>) -> Arc<Intake> {
        Intake::new(self.client.share.clone(), self.inbox.clone(), request)
    }

    /// Reads the stream on which a server sends requests that belong to no call of ours.
    async fn listen(self: &Arc<Self>, opened: Option<oneshot::Sender<()>>) {
        let Ok(Some(body)) = self.get_stream(None).await else { return };
        drop(opened);
        let mut events = Events::new(body, &self.client.server, self.intake(None));
        let mut backoff = Backoff::new(SHORTEST_RETRY, Duration::from_secs(5));
        loop {
            self.read_own_stream(&mut events).await;
            backoff.wait().await;
            if !self.resume(&mut events).await {
                return;
            }
        }
    }

    /// Handles the messages of a stream that belongs to no one request, and says why it ended.
    pub(super) async fn read_own_stream(self: &Arc<Self>, events: &mut Events) -> Fault {
        loop {
            let event = match events.next().await {
                Ok(Some(event)) => event,
                Ok(None) => return Fault::new("connection-lost", "its stream ended"),
                Err(fault) => return fault,
            };
            for message in events.parse(event.data).await {
                if event.name.is_none() || matches!(message, Message::Response { .. }) {
                    self.receive(message, None);
                }
            }
        }
    }

    /// Opens a stream again where it ended. False if the server will not.
    pub(super) async fn resume(&self, events: &mut Events) -> bool {
        for _ in 0..MAX_RESUME_FAILURES {
            let pause = events.retry.unwrap_or(DEFAULT_RETRY);
            tokio::time::sleep(pause.clamp(SHORTEST_RETRY, LONGEST_RETRY)).await;
            match self.get_stream(events.last_id.as_deref()).await {
                Ok(Some(body)) => {
                    events.continue_with(body);
                    return true;
                }
                Ok(None) => return false,
                Err(_) => {}
            }
        }
        false
    }

    async fn get_stream(&self, after: Option<&str>) -> Result<Option<ResponseBody>, Fault> {
        let response = self.get(after).await?;
        let is_stream =
            response.status().is_success() && Framing::declared(&response) == Framing::Events;
        Ok(is_stream.then(|| ResponseBody::new(response)))
    }

    /// Asks for the server's own stream, from after the event with this id.
    pub(super) async fn get(&self, after: Option<&str>) -> Result<Response, Fault> {
        let mut request = self.request(Method::GET);
        request.headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        // A compressor may hold an event back until it has more to compress.
        request.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if let Some(id) = after.and_then(|id| HeaderValue::from_str(id).ok()) {
            request.headers.insert("last-event-id", id);
        }
        self.client.send(request).await
    }
}
