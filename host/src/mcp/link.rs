//! A way to a server, over any transport.

use std::sync::Arc;

use tokio_util::sync::DropGuard;

use super::context::CallContext;
use super::fault::{
    CAPABILITY_MISSING, Fault, HEADER_MISMATCH, McpError, RpcError, URL_VISIT_REQUIRED,
    VERSION_UNSUPPORTED,
};
use super::http::reply::TURNED_AWAY;
use super::http::session::HttpSession;
use super::http::sse::SseStream;
use super::provider::ProviderLink;
use super::stdio::process::Process;
use super::wire::RpcRequest;
use super::{http, wire};
use crate::config::Revision;
use crate::json::Json;

pub(super) enum Link {
    Http(Arc<HttpSession>),
    Sse(SseStream),
    Stdio(Process),
    Provider(ProviderLink),
}

impl Link {
    /// Sends a request once, and waits for its reply until the context's deadline.
    pub(super) async fn exchange(
        &self,
        request: &RpcRequest,
        context: &CallContext,
    ) -> Result<Json, McpError> {
        // A call that kept the room of its last reply could wait for itself.
        if let Some(listener) = &context.listener {
            listener.keep_room(None);
        }
        let mut outcome = match self {
            Self::Http(session) => http::exchange(session, request, context).await,
            Self::Sse(stream) => http::exchange(&stream.session, request, context).await,
            Self::Stdio(process) => Box::pin(process.exchange(request, context)).await,
            Self::Provider(provider) => Box::pin(provider.exchange(request, context)).await,
        };
        if let Err(McpError::Rpc(error)) = &mut outcome {
            error.refusal = self.is_refusal(request, error);
        }
        outcome
    }

    /// Whether the error proves that the request was not executed.
    fn is_refusal(&self, request: &RpcRequest, error: &RpcError) -> bool {
        // The SDKs' own words. Any others may be a tool's, about a session of its own.
        let is_session_unknown = || {
            let text: String = error.json.field("message").unwrap_or_default();
            text.trim_end_matches('.').eq_ignore_ascii_case("session not found")
        };
        match (error.code, error.http_status) {
            // A rate limit and a demand for authorization both come before the work.
            (_, Some(401 | 403 | 429)) | (Some(URL_VISIT_REQUIRED), None | Some(..500)) => true,
            // With no id, it is the transport that answered, and its status means what it would alone.
            (_, Some(status)) if !error.addressed && TURNED_AWAY.contains(&status) => true,
            (_, Some(404)) => self.has_session() && is_session_unknown(),
            // These codes prove nothing where a tool or a gateway may have passed them on.
            (Some(HEADER_MISMATCH | CAPABILITY_MISSING | VERSION_UNSUPPORTED), Some(400)) => true,
            (Some(CAPABILITY_MISSING), None | Some(200)) | (Some(VERSION_UNSUPPORTED), None) => {
                request.is_modern()
            }
            _ => false,
        }
    }

    pub(super) fn is_http(&self) -> bool {
        matches!(self, Self::Http(_) | Self::Sse(_))
    }

    pub(super) fn has_session(&self) -> bool {
        match self {
            Self::Http(session) => session.has_id(),
            Self::Sse(_) => true,
            Self::Stdio(_) | Self::Provider(_) => false,
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        match self {
            Self::Sse(stream) => !stream.is_open(),
            Self::Stdio(process) => !process.is_running(),
            Self::Http(_) | Self::Provider(_) => false,
        }
    }

    /// Finishes a legacy handshake. An HTTP session lasts as long as the guard.
    pub(super) async fn begin_session(
        &self,
        revision: Revision,
    ) -> Result<Option<DropGuard>, Fault> {
        match self {
            Self::Http(session) => session.begin(revision).await.map(Some),
            Self::Sse(stream) => stream.session.begin(revision).await.map(Some),
            Self::Provider(_) => Ok(None),
            Self::Stdio(process) => {
                process.tell(wire::INITIALIZED);
                Ok(None)
            }
        }
    }
}
