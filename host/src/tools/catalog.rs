//! The tools that a tenant may call: its packs' nodes and its servers' tools.

use std::sync::Arc;

use futures_util::future::join_all;

use super::descriptor::{ToolDescriptor, ToolSource};
use super::listing_cache::{BRIEF_WAIT, Patience, too_slow};
use super::upstream::{Upstream, Upstreams};
use crate::config::{Egress, Grant, ReplayPolicy, SafetyTier};
use crate::json::Json;
use crate::mcp::{HeaderPlan, ListedTool, Listing, McpError};
use crate::tenants::Principal;

/// A node, as the catalog needs to know it.
pub(crate) struct NodeTool {
    pub type_id: String,
    pub description: Option<String>,
    pub input_schema: Option<Json>,
    pub output_schema: Option<Json>,
    pub has_effects: bool,
}

/// Sorted by id. A server that is down, slow, not bound or not logged in to is left out.
pub(crate) async fn catalog(
    principal: &Principal,
    upstreams: &Upstreams,
    nodes: Vec<NodeTool>,
    patience: Patience,
) -> Vec<ToolDescriptor> {
    let servers = principal
        .tenant
        .grants
        .values()
        .map(|grant| server_tools(grant, upstreams.get(principal, &grant.server), patience));
    let mut tools: Vec<_> = join_all(servers)
        .await
        .into_iter()
        .flatten()
        .chain(nodes.into_iter().map(node_tool))
        .collect();
    tools.sort_by(|a, b| a.tool_id.cmp(&b.tool_id));
    tools
}

pub(crate) fn node_tool(node: NodeTool) -> ToolDescriptor {
    let rules = match node.has_effects {
        true => (SafetyTier::Write, ReplayPolicy::NonDeterministic, Egress::HostMediated),
        false => (SafetyTier::Pure, ReplayPolicy::Idempotent, Egress::None),
    };
    ToolDescriptor {
        description: node.description,
        input_schema: node.input_schema.filter(Json::is_object),
        output_schema: node.output_schema.filter(Json::is_object),
        ..ToolDescriptor::new(
            format!("openwop:{}", node.type_id),
            ToolSource::NodePack,
            node.type_id,
            rules,
        )
    }
}

async fn server_tools(
    grant: &Grant,
    upstream: Arc<Upstream>,
    patience: Patience,
) -> Vec<ToolDescriptor> {
    match listing_of(&upstream, patience).await {
        Ok(listing) => {
            listing.tools.iter().filter_map(|tool| mcp_tool(grant, &upstream, tool)).collect()
        }
        Err(why) => {
            tracing::warn!(server = grant.server.id, "left out of the catalog: {why}");
            Vec::new()
        }
    }
}

pub(super) async fn listing_of(
    upstream: &Upstream,
    patience: Patience,
) -> Result<Arc<Listing>, String> {
    let logged_in = within(patience, upstream.check_login()).await?;
    logged_in.map_err(|why| McpError::from(why).to_string())?;
    match &upstream.binding {
        Some(binding) => within(patience, binding.verified()).await?.map_err(|why| why.to_string()),
        None => upstream.listing.get(&upstream.client, patience).await,
    }
}

async fn within<T>(patience: Patience, work: impl Future<Output = T>) -> Result<T, String> {
    match patience {
        Patience::Whole => Ok(work.await),
        Patience::Brief => tokio::time::timeout(BRIEF_WAIT, work).await.map_err(|_| too_slow()),
    }
}

/// A server id has no colons, so the first dot ends it, whatever the tool's name holds.
pub(crate) fn mcp_tool_id(server_id: &str, tool: &str) -> String {
    format!("mcp:{}.{tool}", server_id.replace('.', ":"))
}

fn mcp_tool(grant: &Grant, upstream: &Upstream, tool: &ListedTool) -> Option<ToolDescriptor> {
    let server = &grant.server;
    if !grant.allows(&tool.name) {
        return None;
    }
    let [title, description, mut input_schema, mut output_schema] =
        tool.json.pick(["title", "description", "inputSchema", "outputSchema"]);
    if let Some(binding) = &upstream.binding {
        let pinned = binding.tool(&tool.name)?;
        input_schema = Some(pinned.input_schema.clone());
        output_schema = Some(pinned.output_schema.clone());
    } else if upstream.client.mirrors_arguments()
        && let Err(why) = HeaderPlan::of(&tool.json)
    {
        tracing::warn!(server = server.id, tool = tool.name, "left out of the catalog: {why}");
        return None;
    }
    let text = |member: Option<Json>| member.and_then(|member| member.parse_lossy::<String>());
    let rules = server.tools.of(&tool.name);
    let id = mcp_tool_id(&server.id, &tool.name);
    let title = text(title).unwrap_or_else(|| tool.name.clone());
    Some(ToolDescriptor {
        approval: grant.approval_of(&tool.name),
        description: text(description),
        input_schema: input_schema.filter(Json::is_object),
        output_schema: output_schema.filter(Json::is_object),
        ..ToolDescriptor::new(
            id,
            ToolSource::Mcp,
            title,
            (rules.safety_tier, rules.replay_policy, rules.egress),
        )
    })
}
