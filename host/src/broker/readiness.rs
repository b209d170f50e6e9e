//! What must hold of a call and its server before the call is sent.

use tokio::sync::OwnedSemaphorePermit;

use super::planner::{LiveCall, PlannedCall};
use super::policy::tool_is_not;
use super::rejection;
use crate::calls::{CallError, Request};
use crate::tools::{PinnedTool, Upstream};

/// Where the server requires a pin, checks a tool call against it and gives the tool's.
pub(super) async fn check_pin(
    upstream: &Upstream,
    planned: &PlannedCall,
    call: &LiveCall,
) -> Result<Option<PinnedTool>, CallError> {
    let (Some(binding), Request::CallTool(tool), Some(arguments)) =
        (&upstream.binding, &planned.request, &call.ruling.arguments)
    else {
        return Ok(None);
    };
    let not_pinned = || tool_is_not("pinned", "not-pinned", &upstream.client.server, &tool.name);
    let pinned = binding.tool(&tool.name).ok_or_else(not_pinned)?;
    let checked = pinned.check_arguments(arguments).await;
    checked.map_err(|why| CallError::refused("validation_error", "input-schema", why))?;
    Ok(Some(pinned.clone()))
}

/// Waits until the server is known to match its pin, has a good token, and has room for a call.
pub(super) async fn wait_until_ready(
    upstream: &Upstream,
) -> Result<OwnedSemaphorePermit, CallError> {
    let server = &upstream.client.server;
    if let Some(binding) = &upstream.binding {
        binding.verified().await.map_err(|why| rejection::unbound(server, why))?;
    }
    // First, so that one user's slow refresh takes none of the room that the tenant's users share.
    upstream.check_login().await.map_err(|fault| rejection::harmless(server, fault.into()))?;
    upstream.client.room_for_call().await.map_err(|fault| rejection::harmless(server, fault.into()))
}
