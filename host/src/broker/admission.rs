//! Decides whether a request is well formed and allowed, before anything is sent.

use std::sync::Arc;

use super::rejection;
use super::session::Session;
use crate::calls::{CallError, ToolCall};
use crate::config::Grant;
use crate::json::Json;
use crate::text::shorten;
use crate::tools::{PinnedTool, Upstream};

/// The longest tool name, idempotency key, cursor or resource URI.
const MAX_NAME_SIZE: usize = 16 << 10;

pub(super) fn invalid(reason: &str, message: impl Into<String>) -> CallError {
    CallError::refused("validation_error", reason, message)
}

pub(super) fn check_length(what: &str, text: &str) -> Result<(), CallError> {
    if text.len() > MAX_NAME_SIZE {
        Err(invalid("too-long", format!("the {what} is longer than 16 KiB")))
    } else {
        Ok(())
    }
}

/// The call's arguments, if it is well formed. Depends on nothing that a resume may change.
pub(super) fn arguments_of(call: &ToolCall, max_size: usize) -> Result<Json, CallError> {
    check_length("tool's name", &call.name)?;
    match call.idempotency_key.as_deref() {
        Some("") => {
            return Err(invalid(
                "empty-key",
                "the idempotency key is empty; give one, or leave it out",
            ));
        }
        key => check_length("idempotency key", key.unwrap_or_default())?,
    }
    let Some(text) = &call.arguments else { return Ok(Json::empty_object()) };
    if text.len() > max_size {
        return Err(invalid(
            "arguments-too-large",
            "the arguments are larger than `limits.arguments_size`",
        ));
    }
    match Json::new(text.as_str()) {
        Ok(arguments) if arguments.is_deeper_than(Json::MAX_DEPTH) => Err(invalid(
            "arguments-too-deep",
            format!("the arguments nest more than {} deep", Json::MAX_DEPTH),
        )),
        Ok(arguments) if arguments.is_object() => Ok(arguments),
        Ok(_) => Err(invalid("arguments-not-object", "the arguments must be a JSON object")),
        Err(why) => Err(invalid("arguments-not-object", format!("the arguments are {why}"))),
    }
}

impl Session {
    /// A server that the tenant has and the pack lists. Any other does not exist for the pack.
    pub(super) fn grant(&self, server_id: &str) -> Result<&Grant, CallError> {
        let is_listed = self
            .scope
            .servers
            .as_ref()
            .is_none_or(|listed| listed.iter().any(|id| id == server_id));
        let grant = self.scope.tenant.grants.get(server_id).filter(|_| is_listed);
        grant.ok_or_else(|| CallError::NotFound(server_id.to_owned()))
    }

    pub(super) fn upstream(&self, grant: &Grant) -> Arc<Upstream> {
        self.broker.upstreams.get(&self.scope.tenant.name, &grant.server)
    }
}

/// Checks the tool against the grant and, for a strict server, the arguments against its pin.
pub(super) async fn admit_tool(
    grant: &Grant,
    upstream: &Upstream,
    name: &str,
    arguments: &Json,
) -> Result<Option<PinnedTool>, CallError> {
    let forbidden = |reason, what| {
        let message = format!(
            "the tool `{}` of server `{}` is not {what}",
            shorten(name, 128),
            grant.server.id
        );
        CallError::refused("forbidden", reason, message)
    };
    if !grant.allows(name) {
        return Err(forbidden("tool-not-granted", "granted"));
    }
    let Some(binding) = &upstream.binding else { return Ok(None) };
    let pinned = binding.tool(name).ok_or_else(|| forbidden("not-pinned", "pinned"))?;
    pinned.check_arguments(arguments).await.map_err(|why| invalid("input-schema", why))?;
    Ok(Some(pinned.clone()))
}

pub(super) fn admit_resource(grant: &Grant, uri: &str) -> Result<(), CallError> {
    let id = &grant.server.id;
    if grant.server.is_strict() {
        Err(CallError::refused(
            "forbidden",
            "resources-rejected",
            format!("server `{id}` is strict, and so has no resources"),
        ))
    } else if !grant.resources {
        Err(CallError::refused(
            "forbidden",
            "resources-not-granted",
            format!("the resources of server `{id}` are not granted"),
        ))
    } else {
        check_length("URI", uri)
    }
}

/// A strict server is used only once it has been found to match its pin.
pub(super) async fn require_binding(upstream: &Upstream) -> Result<(), CallError> {
    match &upstream.binding {
        Some(binding) => binding
            .verified()
            .await
            .map(drop)
            .map_err(|why| rejection::unbound(&upstream.client.server, why)),
        None => Ok(()),
    }
}
