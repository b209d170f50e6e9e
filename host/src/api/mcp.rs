//! A tenant's nodes as MCP tools, for agents: at `/mcp`, and on stdio.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use axum::Extension;
use axum::body::Body;
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode};
use axum::response::Response;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, RequestMetaObject, ServerCapabilities, ServerConfig,
    Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey, labels};
use super::mcp_schema::{input_schema, is_wrapped, object_schema};
use super::reply::{Refusal, Reply};
use crate::error::{Error, ErrorKind, Result, error};
use crate::host::TenantHost;
use crate::json::Json;
use crate::packs::Node;
use crate::runs::{Labels, RequestKey, Run, Submission};
use crate::sync::lock;
use crate::tools::ToolDescriptor;

const MAX_ENVELOPE_SIZE: usize = 1 << 20;

/// Has no sessions in either era, so that any host can take any request.
pub(super) async fn handle(
    Extension(tenant): AsTenant,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    mut parts: Parts,
    body: JsonBody,
) -> Reply {
    // rmcp would round big numbers, so a node's input is taken from the request's own text.
    let params = body.json.member("params");
    let arguments = params.and_then(|params| params.member("arguments")).filter(Json::is_object);
    // It would also decode them and the result, in tasks of its own, so it is given neither.
    let envelope = match &arguments {
        Some(arguments) => body.json.replacing(arguments, "{}"),
        None => body.json.to_string(),
    };
    if envelope.len() > MAX_ENVELOPE_SIZE {
        let message = "the request is larger than 1 MiB, even without its `arguments`";
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "payload_too_large", message));
    }
    let result = Arc::new(OnceLock::new());
    let labels = labels(&parts.headers, "mcp");
    let sent = Arc::new(Mutex::new(Some(Sent { arguments, _body: body })));
    let nodes = Nodes { tenant, labels, sent, idempotency_key, result: Some(result.clone()) };
    // The answer is always JSON, but rmcp refuses a client that does not take event streams too.
    parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // `Host`, `Origin` and size were checked on the way here.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(usize::MAX)
        .disable_allowed_hosts()
        .disable_allowed_origins();
    let service = StreamableHttpService::new(
        move || Ok(nodes.clone()),
        NeverSessionManager::default().into(),
        config,
    );
    let response =
        service.handle(Request::from_parts(parts, Body::from(envelope))).await.map(Body::new);
    let is_json = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    if let Some(result) = result.get().filter(|_| is_json) {
        return with_result(response, result).await;
    } else if is_json || response.status().is_success() {
        return Ok(response);
    }
    // rmcp refuses in plain text what is not JSON-RPC.
    let status = response.status();
    let text = axum::body::to_bytes(response.into_body(), 64 << 10).await.unwrap_or_default();
    Err(Refusal::new(status, "validation_error", String::from_utf8_lossy(&text)))
}

/// Puts a run's output in the place of the stand-ins that rmcp was given.
async fn with_result(response: Response, output: &Output) -> Reply {
    let (mut parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 2 * MAX_ENVELOPE_SIZE).await.unwrap_or_default();
    let mut message = Json::new(String::from_utf8_lossy(&text))?;
    let content = Json::of(&[TextBlock { kind: "text", text: output.text.as_str() }]);
    for (name, value) in [("structuredContent", &output.structured), ("content", &content)] {
        if let Some(stand_in) = message.member("result").and_then(|result| result.member(name)) {
            message = Json::new(message.replacing(&stand_in, value.as_str()))?;
        }
    }
    parts.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(parts, message.into_bytes().into()))
}

#[derive(Serialize)]
struct TextBlock<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    text: &'a str,
}

/// A run's output, as a tool's result has it twice.
struct Output {
    text: Json,
    structured: Json,
}

impl Output {
    fn of(run: &Run, node: &Node) -> Option<Self> {
        let text = run.output.clone().filter(|output| !output.is_deeper_than(Json::MAX_DEPTH))?;
        let is_bare = text.is_object() && !is_wrapped(node.output_schema());
        let structured =
            if is_bare { text.clone() } else { Json::of(&BTreeMap::from([("value", &text)])) };
        Some(Self { text, structured })
    }
}

/// Serves one desktop client until it closes stdin.
pub(crate) async fn serve_stdio(tenant: TenantHost) -> Result<()> {
    let nodes = Nodes {
        tenant,
        labels: Labels { transport: Some("mcp".into()), ..Labels::default() },
        sent: Arc::default(),
        idempotency_key: None,
        result: None,
    };
    let session = nodes
        .serve(rmcp::transport::stdio())
        .await
        .map_err(|why| error!(Invalid, "the client on stdin does not speak MCP: {why}"))?;
    Ok(session.waiting().await.map(drop)?)
}

#[derive(Clone)]
struct Nodes {
    tenant: TenantHost,
    labels: Labels,
    /// Over HTTP, until the run has started and has its own charge for the input.
    sent: Arc<Mutex<Option<Sent>>>,
    idempotency_key: Option<String>,
    /// Over HTTP, where a call leaves its output.
    result: Option<Arc<OnceLock<Output>>>,
}

struct Sent {
    arguments: Option<Json>,
    _body: JsonBody,
}

impl ServerHandler for Nodes {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("packhost", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let nodes = self.tenant.nodes().await.map_err(protocol_error)?;
        Ok(ListToolsResult::with_all_items(nodes.into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.clone().run_node(request, context.meta);
        self.tenant.quota().share.cpu.run(call).await
    }
}

impl Nodes {
    async fn run_node(
        self,
        request: CallToolRequestParams,
        meta: RequestMetaObject,
    ) -> Result<CallToolResponse, ErrorData> {
        let (pack, node) = self.tenant.find_node(&request.name).await.map_err(protocol_error)?;
        let node = pack.node(Some(&node)).map_err(protocol_error)?;
        let sent = lock(&self.sent).take();
        let mut input = sent
            .as_ref()
            .and_then(|sent| sent.arguments.clone())
            .unwrap_or_else(|| Json::of(&request.arguments.unwrap_or_default()));
        if is_wrapped(node.input_schema()) {
            input = input.member("value").unwrap_or_else(|| Value::Null.into());
        }
        let mut labels = self.labels.clone();
        let in_meta = |key: &str| meta.get(key).and_then(Value::as_str);
        labels.join_trace(in_meta("traceparent"), in_meta("tracestate"));
        let endpoint = format!("/mcp/{}", request.name);
        let key = self
            .idempotency_key
            .as_ref()
            .map(|key| RequestKey::new(self.tenant.name(), &endpoint, key, &input));
        let submission = Submission { input, labels, key, is_awaited: true };
        let run = async {
            let started = self.tenant.start_workflow(&request.name, submission).await?;
            drop(sent);
            self.tenant.outcome(started).await
        };
        let result = match run.await {
            Ok(run) => Output::of(&run, node).map_or_else(|| failure(&run), |it| self.success(it)),
            Err(why) => failure(&Refusal::from(why)),
        };
        Ok(result.into())
    }

    fn success(&self, output: Output) -> CallToolResult {
        let mut result = CallToolResult::success(Vec::new());
        match &self.result {
            Some(kept) => {
                result.structured_content = Some(json!({}));
                let _ = kept.set(output);
            }
            None => {
                result.content.push(ContentBlock::text(output.text.as_str()));
                result.structured_content = Some(output.structured.to_value());
            }
        }
        result
    }
}

/// A failure is a result, so that a model sees it and can act on it.
fn failure(why: &impl Serialize) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(Json::of(why).as_str())])
}

fn protocol_error(error: Error) -> ErrorData {
    let is_callers = error.kind() == ErrorKind::NotFound;
    let message = Refusal::from(error).message;
    if is_callers {
        ErrorData::invalid_params(message, None)
    } else {
        ErrorData::internal_error(message, None)
    }
}

fn tool(descriptor: ToolDescriptor) -> Tool {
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
