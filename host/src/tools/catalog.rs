//! The tools that a tenant may call: its packs' nodes and its servers' tools.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;

use super::descriptor::{ToolDescriptor, ToolSource};
use super::listing_cache::{BRIEF_WAIT, Patience, too_slow};
use super::node::NodeTool;
use super::upstream::{Upstream, Upstreams};
use crate::config::{Grant, SafetyTier, ToolRules};
use crate::json::Json;
use crate::mcp::{HeaderPlan, ListedTool, Listing, McpError};
use crate::tenants::{Principal, Tenant};

/// The tools that a tenant may call, as far as its servers have listed them.
pub(crate) struct Catalog {
    /// Sorted by id.
    pub tools: Vec<ToolDescriptor>,
    /// The ids of the servers that are down, slow, not bound or not logged in to.
    pub left_out: Vec<String>,
}

pub(crate) async fn catalog(
    principal: &Principal,
    upstreams: &Upstreams,
    nodes: Vec<NodeTool>,
    patience: Patience,
) -> Catalog {
    let listed =
        list_servers(principal.tenant.grants.values(), principal, upstreams, patience).await;
    let mut tools = describe_nodes(nodes, &principal.tenant, &listed);
    let listed_ids: HashSet<_> = listed.iter().map(|(grant, _)| &grant.server.id).collect();
    let all_ids = principal.tenant.grants.keys();
    let left_out = all_ids.filter(|id| !listed_ids.contains(id)).cloned().collect();
    tools.extend(listed.into_iter().flat_map(|(_, tools)| tools));
    tools.sort_by(|a, b| a.tool_id.cmp(&b.tool_id));
    Catalog { tools, left_out }
}

/// The nodes of the catalog. It asks only the servers that could make one of them a read.
pub(crate) async fn node_catalog(
    principal: &Principal,
    upstreams: &Upstreams,
    nodes: Vec<NodeTool>,
    patience: Patience,
) -> Vec<ToolDescriptor> {
    let tenant = &principal.tenant;
    let reached = nodes.iter().map(|node| node.grants(tenant));
    let hopeful =
        reached.filter(|grants| grants.iter().all(|grant| grant.server.tools.has_reads()));
    let grants: BTreeMap<_, _> = hopeful.flatten().map(|grant| (&grant.server.id, grant)).collect();
    let listed = list_servers(grants.into_values(), principal, upstreams, patience).await;
    let mut tools = describe_nodes(nodes, tenant, &listed);
    tools.sort_by(|a, b| a.tool_id.cmp(&b.tool_id));
    tools
}

/// A server that could be listed, with its granted tools.
type ListedServer<'a> = (&'a Grant, Vec<ToolDescriptor>);

async fn list_servers<'a>(
    grants: impl Iterator<Item = &'a Grant>,
    principal: &Principal,
    upstreams: &Upstreams,
    patience: Patience,
) -> Vec<ListedServer<'a>> {
    let mut listings = Vec::new();
    for grant in grants {
        listings.push(async move {
            let tools =
                granted_tools(grant, &upstreams.get(principal, &grant.server), patience).await;
            let warn =
                |why| tracing::warn!(server = grant.server.id, "left out of the catalog: {why}");
            Some((grant, tools.map_err(warn).ok()?))
        });
    }
    join_all(listings).await.into_iter().flatten().collect()
}

fn describe_nodes(
    nodes: Vec<NodeTool>,
    tenant: &Tenant,
    listed: &[ListedServer<'_>],
) -> Vec<ToolDescriptor> {
    // An empty listing alone would be only the server's word.
    let only_reads = |(grant, tools): &&ListedServer<'_>| {
        grant.server.tools.has_reads() && tools.iter().all(|tool| tool.annotations.read_only_hint)
    };
    let readers: HashSet<_> =
        listed.iter().filter(only_reads).map(|(grant, _)| &grant.server.id).collect();
    let describe = |node: NodeTool| {
        let grants = node.grants(tenant);
        let is_reader = |grant: &&Grant| readers.contains(&grant.server.id);
        let tier = if !node.has_effects {
            SafetyTier::Pure
        } else if !grants.is_empty() && grants.iter().all(is_reader) {
            SafetyTier::Read
        } else {
            SafetyTier::Write
        };
        node.into_descriptor(tier)
    };
    nodes.into_iter().map(describe).collect()
}

pub(crate) async fn granted_tools(
    grant: &Grant,
    upstream: &Upstream,
    patience: Patience,
) -> Result<Vec<ToolDescriptor>, String> {
    let listing = listing_of(upstream, patience).await?;
    Ok(listing.tools.iter().filter_map(|tool| mcp_tool(grant, upstream, tool)).collect())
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
    let rules =
        ToolRules { approval: grant.approval_of(&tool.name), ..server.tools.of(&tool.name) };
    let id = mcp_tool_id(&server.id, &tool.name);
    let title = text(title).unwrap_or_else(|| tool.name.clone());
    Some(ToolDescriptor {
        description: text(description),
        input_schema: input_schema.filter(Json::is_object),
        output_schema: output_schema.filter(Json::is_object),
        ..ToolDescriptor::new(id, ToolSource::Mcp, title, rules)
    })
}
