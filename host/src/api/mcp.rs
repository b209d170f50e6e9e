//! A tenant's nodes as MCP tools: at `/mcp`, and on stdio.

use std::collections::BTreeMap;

use axum::Extension;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
    PaginatedRequestParams, RequestMetaObject, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey};
use super::mcp_schema::{input_schema, is_wrapped, object_schema};
use super::mcp_transport;
use super::mcp_transport::{Arguments, Caller, Output, failure, protocol_error, server_config};
use super::reply::{Refusal, Reply};
use crate::error::Result;
use crate::host::TenantHost;
use crate::json::Json;
use crate::packs::Node;
use crate::runs::{Labels, RequestKey, Run, Started, Submission};
use crate::tools::ToolDescriptor;

pub(super) async fn handle(
    Extension(tenant): AsTenant,
    IdempotencyKey(key): IdempotencyKey,
    parts: Parts,
    body: JsonBody,
) -> Reply {
    mcp_transport::serve_http(Nodes, tenant, key, parts, body).await
}

/// Serves one desktop client until it closes stdin.
pub(crate) async fn serve_stdio(tenant: TenantHost) -> Result<()> {
    mcp_transport::serve_stdio(Nodes, tenant).await
}

struct Nodes(Caller);

impl ServerHandler for Nodes {
    fn get_info(&self) -> ServerConfig {
        server_config()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let nodes = self.0.tenant.nodes().await.map_err(protocol_error)?;
        Ok(ListToolsResult::with_all_items(nodes.into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = run_node(self.0.clone(), request, context.meta);
        self.0.tenant.quota().share.cpu.run(call).await.map(Into::into)
    }
}

async fn run_node(
    caller: Caller,
    request: CallToolRequestParams,
    meta: RequestMetaObject,
) -> Result<CallToolResult, ErrorData> {
    let (pack, node) = caller.tenant.find_node(&request.name).await.map_err(protocol_error)?;
    let node = pack.node(Some(&node)).map_err(protocol_error)?;
    let run = async {
        let arguments = caller.take_arguments(&request);
        let started =
            start_node(&caller, &request.name, node, arguments, caller.labels(&meta)).await?;
        caller.tenant.outcome(started).await
    };
    Ok(match run.await {
        Ok(run) => {
            output_of(&run, node).map_or_else(|| failure(&run), |output| caller.result(output))
        }
        Err(why) => failure(&Refusal::from(why)),
    })
}

/// `workflow` is the name by which the node was found.
pub(super) async fn start_node(
    caller: &Caller,
    workflow: &str,
    node: &Node,
    arguments: Arguments,
    labels: Labels,
) -> Result<Started> {
    let mut input = arguments.json.clone();
    if is_wrapped(node.input_schema()) {
        input = input.member("value").unwrap_or_else(|| Value::Null.into());
    }
    let endpoint = format!("/mcp/{workflow}");
    let key = caller
        .idempotency_key
        .as_ref()
        .map(|key| RequestKey::new(caller.tenant.principal(), &endpoint, key, &input));
    caller.tenant.start_workflow(workflow, Submission::awaited(input, labels, key)).await
}

/// `None` unless the run has completed.
pub(super) fn output_of(run: &Run, node: &Node) -> Option<Output> {
    let text = run.output.clone().filter(|output| !output.is_deeper_than(Json::MAX_DEPTH))?;
    let is_bare = text.is_object() && !is_wrapped(node.output_schema());
    let structured =
        if is_bare { text.clone() } else { Json::of(&BTreeMap::from([("value", &text)])) };
    Some(Output { text, structured })
}

pub(super) fn tool(descriptor: ToolDescriptor) -> Tool {
    let hints = descriptor.annotations;
    let annotations = ToolAnnotations::new()
        .read_only(hints.read_only_hint)
        .destructive(hints.destructive_hint)
        .idempotent(hints.idempotent_hint)
        .open_world(hints.open_world_hint);
    let input = input_schema(descriptor.input_schema.as_ref());
    let output = descriptor.output_schema.as_ref();
    let tool = Tool::new_with_raw(descriptor.title, descriptor.description.map(Into::into), input)
        .with_annotations(annotations);
    if output.is_some() { tool.with_raw_output_schema(object_schema(output).into()) } else { tool }
}
