//! The tools that a tenant may call: its packs' nodes and its servers' tools.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt, Shared, join_all};
use tokio_util::task::AbortOnDropHandle;

use super::{ToolDescriptor, ToolSource, Upstream, Upstreams};
use crate::base::json::Json;
use crate::base::lock;
use crate::config::{Egress, Endpoint, Grant, ReplayPolicy, SafetyTier};
use crate::mcp::{Attempt, Client, HeaderPlan, ListedTool, Listing};
use crate::tenants::Tenant;

/// How long a catalog waits for a server. The listing goes on, for the next catalog to use.
const PATIENCE: Duration = Duration::from_secs(3);
/// A process must be started first, and perhaps downloaded.
const STDIO_PATIENCE: Duration = Duration::from_secs(15);

/// A node, as the catalog needs to know it.
pub(crate) struct NodeTool {
    pub type_id: String,
    pub description: Option<String>,
    pub input_schema: Option<Json>,
    pub output_schema: Option<Json>,
    pub reaches_mcp: bool,
}

/// Sorted by id. A server that is down, slow or not bound is left out.
pub(crate) async fn catalog(
    tenant: &Tenant,
    upstreams: &Upstreams,
    nodes: Vec<NodeTool>,
) -> Vec<ToolDescriptor> {
    let servers = tenant
        .grants
        .values()
        .map(|grant| server_tools(grant, upstreams.get(&tenant.name, &grant.server)));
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
    let rules = match node.reaches_mcp {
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

async fn server_tools(grant: &Grant, upstream: Arc<Upstream>) -> Vec<ToolDescriptor> {
    let listing = match &upstream.binding {
        Some(binding) => match tokio::time::timeout(PATIENCE, binding.verified()).await {
            Ok(verdict) => verdict.map_err(|why| why.to_string()),
            Err(_) => Err(too_slow()),
        },
        None => upstream.listing.get(&upstream.client).await,
    };
    match listing {
        Ok(listing) => {
            listing.tools.iter().filter_map(|tool| mcp_tool(grant, &upstream, tool)).collect()
        }
        Err(why) => {
            tracing::warn!(server = grant.server.id, "left out of the catalog: {why}");
            Vec::new()
        }
    }
}

/// A server id has no colons, so the first dot ends it, whatever the tool's name holds.
pub(crate) fn mcp_tool_id(server_id: &str, tool: &str) -> String {
    format!("mcp:{}.{tool}", server_id.replace('.', ":"))
}

fn too_slow() -> String {
    "it is slow to list its tools; `packhost check` waits for its whole `timeout`".into()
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
        (input_schema, output_schema) =
            (Some(pinned.input_schema.clone()), Some(pinned.output_schema.clone()));
    } else if upstream.client.mirrors_arguments()
        && let Err(why) = HeaderPlan::of(&tool.json)
    {
        tracing::warn!(server = server.id, tool = tool.name, "left out of the catalog: {why}");
        return None;
    }
    let text = |member: Option<Json>| member.and_then(|member| member.parse::<String>().ok());
    let rules = server.rules(&tool.name);
    let id = mcp_tool_id(&server.id, &tool.name);
    let title = text(title).unwrap_or_else(|| tool.name.clone());
    Some(ToolDescriptor {
        approval: rules.approval,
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

/// The latest listing of a server, finished or not. Whoever asks meanwhile shares it.
#[derive(Default)]
pub(super) struct ListingCache(Mutex<Option<Fetch>>);

#[derive(Clone)]
struct Fetch {
    started: Instant,
    outcome: Shared<BoxFuture<'static, Fetched>>,
}

/// A listing, and when it came.
type Fetched = Result<(Arc<Listing>, Instant), String>;

impl ListingCache {
    async fn get(&self, client: &Arc<Client>) -> Result<Arc<Listing>, String> {
        let patience = if matches!(client.server.endpoint, Endpoint::Stdio(_)) {
            STDIO_PATIENCE
        } else {
            PATIENCE
        };
        let fetch = {
            let mut latest = lock(&self.0);
            let mut slow_but_done = None;
            latest.take_if(|fetch| match fetch.outcome.clone().now_or_never() {
                None => false,
                Some(Ok((listing, received))) => {
                    let expired = received.elapsed() >= listing.ttl.unwrap_or_default();
                    // Otherwise a slow server with no `ttlMs` would never be in a catalog.
                    slow_but_done =
                        (expired && received - fetch.started > patience).then_some(listing);
                    expired
                }
                Some(Err(_)) => true,
            });
            let fetch = latest.get_or_insert_with(|| Fetch::start(client.clone())).clone();
            if let Some(listing) = slow_but_done {
                return Ok(listing);
            }
            fetch
        };
        // Counted from the start, so that a server that hangs delays only the first catalog.
        let outcome =
            tokio::time::timeout_at((fetch.started + patience).into(), fetch.outcome).await;
        outcome.unwrap_or_else(|_| Err(too_slow())).map(|(listing, _)| listing)
    }
}

impl Fetch {
    fn start(client: Arc<Client>) -> Self {
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let listing = client.list_all(&Attempt::within(client.server.timeout)).await;
            listing
                .map(|listing| (Arc::new(listing), Instant::now()))
                .map_err(|why| why.to_string())
        }));
        let outcome = task.map(|ended| ended.unwrap_or_else(|why| Err(why.to_string())));
        Self { started: Instant::now(), outcome: outcome.boxed().shared() }
    }
}
