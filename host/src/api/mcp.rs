//! A tenant's nodes as MCP tools: at `/mcp`, and on stdio.

use std::collections::BTreeMap;

use axum::Extension;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, GetTaskParams,
    GetTaskResult, ListToolsResult, PaginatedRequestParams, ServerConfig, Tool, ToolAnnotations,
    UpdateTaskParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey};
use super::mcp_progress::Reporter;
use super::mcp_schema::{input_schema, is_wrapped, object_schema};
use super::mcp_tasks::{Offered, Tasks, offer, takes_tasks};
use super::mcp_transport;
use super::mcp_transport::{Arguments, Caller, Output, failure, protocol_error, server_config};
use super::reply::{Refusal, Reply};
use crate::error::{Error, Result};
use crate::host::TenantHost;
use crate::json::Json;
use crate::packs::Node;
use crate::runs::{Labels, RequestKey, Run, Started, Submission};
use crate::store::RunRow;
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
        let call = run_node(self.0.clone(), request, context);
        self.0.tenant.quota().share.cpu.run(call).await
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        Tasks(&self.0).get(&request.task_id, &context, async |row| self.result_of(row).await).await
    }

    async fn update_task(
        &self,
        request: UpdateTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Tasks(&self.0).update(&request.task_id, request.input_responses).await
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Tasks(&self.0).cancel(&request.task_id).await
    }
}

impl Nodes {
    async fn result_of(&self, row: &RunRow) -> Result<CallToolResult> {
        let tenant = &self.0.tenant;
        let found = tenant.find_node(&row.type_id()).await.ok();
        let node = found.as_ref().and_then(|(pack, node)| pack.node(Some(node)).ok());
        Ok(result_of(&self.0, &tenant.standing(&row.id).await?, node))
    }
}

async fn run_node(
    caller: Caller,
    request: CallToolRequestParams,
    context: RequestContext<RoleServer>,
) -> Result<CallToolResponse, ErrorData> {
    let tenant = &caller.tenant;
    let (pack, node) = tenant.find_node(&request.name).await.map_err(protocol_error)?;
    let node = pack.node(Some(&node)).map_err(protocol_error)?;
    let respond = async {
        let arguments = caller.take_arguments(&request);
        let labels = caller.labels(&context.meta);
        let started = start_node(&caller, &request.name, node, arguments, labels).await?;
        let run = if takes_tasks(&context) {
            match offer(tenant, started).await? {
                Offered::Ended(run) => run,
                Offered::Task(task) => return Ok(CallToolResponse::Task(task)),
            }
        } else {
            let run_id = started.run_id.clone();
            Reporter::new(&caller, &context).during(&run_id, tenant.outcome(started)).await?
        };
        Ok::<_, Error>(CallToolResponse::from(result_of(&caller, &run, Some(node))))
    };
    Ok(respond.await.unwrap_or_else(|why| failure(&Refusal::from(why)).into()))
}

fn result_of(caller: &Caller, run: &Run, node: Option<&Node>) -> CallToolResult {
    output_of(run, node).map_or_else(|| failure(run), |output| caller.result(output))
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

/// `None` unless the run has completed. Its `node` is `None` if that is no longer offered.
pub(super) fn output_of(run: &Run, node: Option<&Node>) -> Option<Output> {
    let text = run.output.clone().filter(|output| !output.is_deeper_than(Json::MAX_DEPTH))?;
    let is_bare = text.is_object() && !is_wrapped(node.and_then(Node::output_schema));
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
