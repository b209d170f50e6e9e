//! Tiers from servers' own hints, for the operator to review.

use futures_util::future::join_all;
use serde::Serialize;

use super::catalog::listing_of;
use super::listing_cache::Patience;
use super::upstream::Upstreams;
use crate::config::{Grant, ReplayPolicy, SafetyTier};
use crate::mcp::ListedTool;
use crate::rules::ToolPattern;
use crate::tenants::Principal;
use crate::text::{is_control, shorten};

/// What a server says of a tool that is not classified. The host acts on none of it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TierSuggestion {
    /// The server.
    pub server_id: String,
    /// The tool's name.
    pub tool: String,
    /// `read` if it says that it only reads, and otherwise `write`.
    pub safety_tier: SafetyTier,
    /// `idempotent` if it says so.
    pub replay_policy: ReplayPolicy,
    /// Whether the server says anything of what it does.
    pub has_hint: bool,
}

/// A server that is down is left out, with a warning.
pub(crate) async fn suggest_tiers(
    principal: &Principal,
    upstreams: &Upstreams,
) -> Vec<TierSuggestion> {
    let of_server = |grant| suggest_for_server(principal, upstreams, grant);
    let mut all = join_all(principal.tenant.grants.values().map(of_server)).await.concat();
    all.sort_by(|a, b| (&a.server_id, &a.tool).cmp(&(&b.server_id, &b.tool)));
    all.dedup_by(|a, b| (&a.server_id, &a.tool) == (&b.server_id, &b.tool));
    all
}

async fn suggest_for_server(
    principal: &Principal,
    upstreams: &Upstreams,
    grant: &Grant,
) -> Vec<TierSuggestion> {
    let upstream = upstreams.get(principal, &grant.server);
    match listing_of(&upstream, Patience::Whole).await {
        Ok(listing) => listing.tools.iter().filter_map(|tool| suggest(grant, tool)).collect(),
        Err(why) => {
            tracing::warn!(server = grant.server.id, "left out: {why}");
            Vec::new()
        }
    }
}

fn suggest(grant: &Grant, tool: &ListedTool) -> Option<TierSuggestion> {
    let server = &grant.server;
    if !grant.allows(&tool.name) || server.tools.classifies(&tool.name) {
        return None;
    }
    // As a table's name, a tool called `*` would give its tier to every other.
    if !ToolPattern::from(tool.name.clone()).is_exact() || tool.name.contains(is_control) {
        let name = shorten(&tool.name, 100);
        tracing::warn!(server = server.id, "`{name}` is left out, since a table cannot name it");
        return None;
    }
    let annotations = tool.json.member("annotations");
    let hint = |name| annotations.as_ref().and_then(|hints| hints.field::<bool>(name));
    let only_reads = hint("readOnlyHint") == Some(true) && hint("destructiveHint") != Some(true);
    Some(TierSuggestion {
        server_id: server.id.clone(),
        tool: tool.name.clone(),
        safety_tier: if only_reads { SafetyTier::Read } else { SafetyTier::Write },
        replay_policy: match hint("idempotentHint") {
            Some(true) => ReplayPolicy::Idempotent,
            _ => ReplayPolicy::NonDeterministic,
        },
        has_hint: hint("readOnlyHint").or(hint("destructiveHint")).is_some(),
    })
}
