//! Posts one request, and says how far it got if no reply comes.

use std::pin::pin;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};

use super::delivery::DeliveryTracker;
use super::reply::{read_receipt, read_reply};
use super::session::{HttpSession, PROTOCOL_VERSION, SESSION_ID};
use crate::config::Revision;
use crate::json::Json;
use crate::mcp::context::CallContext;
use crate::mcp::fault::{Delivery, Fault, McpError};
use crate::mcp::login::Refresh;
use crate::mcp::on_abandon::OnAbandon;
use crate::mcp::param_headers;
use crate::mcp::wire::RpcRequest;

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

pub(in crate::mcp) async fn exchange(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    context: &CallContext,
) -> Result<Json, McpError> {
    let delivery = DeliveryTracker::default();
    let mut pending = session.inbox.expect(request, context)?;
    // A modern request is cancelled by hanging up; a legacy one goes on unless it is told.
    let abandon = OnAbandon::new(|| {
        if delivery.withdraw() == Delivery::Unknown && !request.is_modern() {
            session.tell_later(request.cancellation());
        }
    });
    let exchange = async {
        tokio::select! {
            biased;
            outcome = post(session, request, &delivery, context.refresh) => outcome,
            outcome = pending.reply() => outcome,
        }
    };
    let outcome = context.deadline.bound(pin!(exchange)).await;
    match outcome.unwrap_or_else(|| Err(pending.timeout().into())) {
        Err(McpError::Fault(fault)) if fault.delivery == Delivery::Unknown => {
            Err(Fault { delivery: delivery.withdraw(), ..fault }.into())
        }
        answered => {
            pending.answered();
            abandon.disarm();
            answered
        }
    }
}

async fn post(
    session: &Arc<HttpSession>,
    request: &RpcRequest,
    delivery: &DeliveryTracker,
    refresh: Refresh,
) -> Result<Json, McpError> {
    let mut post = session.post(&request.body, delivery);
    if request.is_modern() {
        let headers = &mut post.headers;
        headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(Revision::MODERN.as_str()));
        headers.insert(METHOD, HeaderValue::from_static(request.method));
        if let Some(name) = &request.name {
            headers.insert(NAME, param_headers::encode(name));
        }
        headers.extend(request.param_headers.clone());
    }
    let profile = session.client.server.profile;
    if request.method == "tools/call" {
        post.has_one_try = !profile.trusts_refusals;
        post.refresh = refresh;
    }
    let response = session.client.send(post).await?;
    if session.sse_endpoint.get().is_some() && response.status().is_success() {
        return match Box::pin(read_receipt(session, request, response)).await {
            Some(outcome) => outcome,
            // The reply comes on the session's stream.
            None => std::future::pending().await,
        };
    }
    if let Some(id) = response.headers().get(SESSION_ID) {
        if !profile.takes_sessions {
            return Err(Fault::not_strict("session-rejected", "opened a session").into());
        } else if request.method == "initialize" && response.status().is_success() {
            let mut id = id.clone();
            id.set_sensitive(true);
            let _ = session.id.set(id);
        }
    }
    read_reply(session, request, response).await
}
