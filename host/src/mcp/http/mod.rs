//! The Streamable HTTP transport, in both eras.

mod auth;
mod endpoint;
mod oauth;
mod reply;
mod session;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
pub(super) use endpoint::Endpoint;
pub(super) use reply::TURNED_AWAY;
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};

use self::endpoint::Dispatch;
use super::attempt::Attempt;
use super::fault::{Delivery, Fault, McpError};
use super::inbox::{Inbox, OnAbandon};
use super::param_headers;
use super::wire::{Message, Request};
use crate::config::Revision;
use crate::json::Json;

const SESSION_ID: &str = "mcp-session-id";
const PROTOCOL_VERSION: &str = "mcp-protocol-version";

/// One conversation with a server. In the modern era it has no state.
pub(super) struct Link {
    endpoint: Arc<Endpoint>,
    inbox: Arc<Inbox>,
    session_id: OnceLock<HeaderValue>,
    /// Set once a legacy handshake has agreed on it.
    legacy_revision: OnceLock<Revision>,
}

impl Link {
    pub(super) fn new(endpoint: Arc<Endpoint>) -> Arc<Self> {
        let inbox = Inbox::new(endpoint.server.clone());
        Arc::new(Self {
            endpoint,
            inbox,
            session_id: OnceLock::new(),
            legacy_revision: OnceLock::new(),
        })
    }

    pub(super) fn has_session(&self) -> bool {
        self.session_id.get().is_some()
    }

    pub(super) async fn exchange(
        self: &Arc<Self>,
        request: &Request,
        attempt: &Attempt,
    ) -> Result<Json, McpError> {
        let dispatch = Dispatch::default();
        let mut ticket = self.inbox.expect(request, attempt)?;
        // A modern request is cancelled by hanging up; a legacy one goes on unless it is told.
        let abandon = OnAbandon::new(|| {
            if dispatch.recall() == Delivery::Unknown && !request.is_modern() {
                self.tell_later(request.cancellation());
            }
        });
        let exchange = async {
            tokio::select! {
                biased;
                outcome = self.post(request, &dispatch) => outcome,
                outcome = ticket.reply() => outcome,
            }
        };
        let outcome =
            attempt.deadline.bound(exchange).await.unwrap_or_else(|| Err(Fault::timeout().into()));
        match outcome {
            Err(McpError::Fault(fault)) if fault.delivery == Delivery::Unknown => {
                Err(Fault { delivery: dispatch.recall(), ..fault }.into())
            }
            answered => {
                abandon.disarm();
                answered
            }
        }
    }

    async fn post(
        self: &Arc<Self>,
        request: &Request,
        dispatch: &Dispatch,
    ) -> Result<Json, McpError> {
        let mut headers = self.post_headers();
        if request.is_modern() {
            headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(Revision::MODERN.as_str()));
            headers.insert("mcp-method", HeaderValue::from_static(request.method));
            if let Some(name) = &request.name {
                headers.insert("mcp-name", param_headers::encode(name));
            }
            headers.extend(request.param_headers.clone());
        }
        let strict = self.endpoint.server.is_strict();
        let may_resend = !(strict && request.method == "tools/call");
        let response = self
            .endpoint
            .send(Method::POST, headers, Some((&request.body, dispatch)), may_resend)
            .await?;
        if let Some(id) = response.headers().get(SESSION_ID) {
            if strict {
                return Err(Fault::not_strict("session-rejected", "opened a session").into());
            } else if request.method == "initialize" && response.status().is_success() {
                let mut id = id.clone();
                id.set_sensitive(true);
                let _ = self.session_id.set(id);
            }
        }
        self.read_reply(request, response).await
    }

    /// The headers that every request of a legacy session carries.
    fn session_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(id) = self.session_id.get() {
            headers.insert(SESSION_ID, id.clone());
        }
        if let Some(revision) = self.legacy_revision.get() {
            headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
        }
        headers
    }

    fn post_headers(&self) -> HeaderMap {
        let mut headers = self.session_headers();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers
    }

    /// Posts a notification or a response. What the server makes of it changes nothing.
    async fn tell(&self, message: Bytes) -> Result<(), Fault> {
        let dispatch = Dispatch::default();
        self.endpoint
            .send(Method::POST, self.post_headers(), Some((&message, &dispatch)), true)
            .await
            .map(drop)
    }

    fn tell_later(self: &Arc<Self>, message: Option<Bytes>) {
        let (Some(message), Ok(runtime)) = (message, tokio::runtime::Handle::try_current()) else {
            return;
        };
        let link = self.clone();
        let told =
            async move { tokio::time::timeout(session::FAREWELL_TIME, link.tell(message)).await };
        self.endpoint.shared.keepers.spawn_on(told, &runtime);
    }

    /// Handles a message that is not the reply being read.
    fn receive(self: &Arc<Self>, message: Message, stream_of: Option<u64>) {
        let link = self.clone();
        self.inbox.receive(message, stream_of, |response| async move {
            let _ = tokio::time::timeout(link.endpoint.server.timeout, link.tell(response)).await;
        });
    }
}
