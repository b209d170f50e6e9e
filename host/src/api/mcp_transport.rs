//! Carries an MCP server of the host's over HTTP or stdio, and keeps the bytes of what passes through.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock};

use axum::body::Body;
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode};
use axum::response::IntoResponse;
use axum::response::Response;
use axum::response::sse::{Event, Sse};
use futures_util::{FutureExt, StreamExt, stream};
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, Implementation, ProgressNotificationParam,
    RequestMetaObject, ServerCapabilities, ServerConfig,
};
use rmcp::service::Peer;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, ServerHandler, ServiceExt};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::body::JsonBody;
use super::extract::{header, labels};
use super::reply::{Refusal, Reply};
use crate::error::{Error, ErrorKind, Result, error};
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::Labels;
use crate::sync::lock;

const EVENT_STREAM: &str = "text/event-stream";
const MAX_ENVELOPE_SIZE: usize = 1 << 20;

/// Who calls a server's tools, and how.
#[derive(Clone)]
pub(super) struct Caller {
    pub tenant: TenantHost,
    pub idempotency_key: Option<String>,
    labels: Labels,
    /// Over HTTP, until the call takes it.
    sent: Arc<Mutex<Option<Arguments>>>,
    /// Over HTTP, where a call leaves its output.
    output: Option<Arc<OnceLock<Output>>>,
    /// Over HTTP, where its progress goes if the client takes an event stream.
    progress: Option<mpsc::Sender<ProgressNotificationParam>>,
}

/// A call's arguments, which are charged to the tenant until this is dropped.
pub(super) struct Arguments {
    pub json: Json,
    _body: Option<JsonBody>,
}

/// What a tool gives, as its result has it twice.
pub(super) struct Output {
    pub text: Json,
    pub structured: Json,
}

impl Caller {
    /// Whether it is a desktop client, at which a person sits who could also run commands.
    pub(super) fn is_on_stdio(&self) -> bool {
        self.output.is_none()
    }

    pub(super) fn take_arguments(&self, request: &CallToolRequestParams) -> Arguments {
        let decoded = || Arguments {
            json: request.arguments.as_ref().map_or_else(Json::empty_object, Json::of),
            _body: None,
        };
        lock(&self.sent).take().unwrap_or_else(decoded)
    }

    /// For a run that a call starts.
    pub(super) fn labels(&self, meta: &RequestMetaObject) -> Labels {
        let mut labels = self.labels.clone();
        let in_meta = |key: &str| meta.get(key).and_then(Value::as_str);
        labels.join_trace(in_meta("traceparent"), in_meta("tracestate"));
        labels
    }

    /// It is dropped if the client has yet to read the last.
    pub(super) async fn send_progress(
        &self,
        client: &Peer<RoleServer>,
        progress: ProgressNotificationParam,
    ) {
        match &self.progress {
            Some(stream) => drop(stream.try_send(progress)),
            None if self.is_on_stdio() => drop(client.notify_progress(progress).await),
            None => {}
        }
    }

    pub(super) fn result(&self, output: Output) -> CallToolResult {
        let mut result = CallToolResult::success(Vec::new());
        match &self.output {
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

/// Answers one request. It has no sessions in either era, so that any host can take any request.
pub(super) async fn serve_http<S: ServerHandler>(
    server: fn(Caller) -> S,
    tenant: TenantHost,
    idempotency_key: Option<String>,
    mut parts: Parts,
    body: JsonBody,
) -> Reply {
    // rmcp would round big numbers, so a tool's arguments are taken from the request's own text.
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
    let takes_streams =
        header(&parts.headers, ACCEPT).is_some_and(|kinds| kinds.contains(EVENT_STREAM));
    let (progress, mut reports) = mpsc::channel(1);
    let caller = Caller {
        tenant,
        idempotency_key,
        labels: labels(&parts.headers, "mcp"),
        sent: Arc::new(Mutex::new(arguments.map(|json| Arguments { json, _body: Some(body) }))),
        output: Some(result.clone()),
        progress: takes_streams.then_some(progress),
    };
    // rmcp's own answer is always JSON, but it refuses a client that does not take event streams too.
    parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // `Host`, `Origin` and size were checked on the way here.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(usize::MAX)
        .disable_allowed_hosts()
        .disable_allowed_origins();
    let service = StreamableHttpService::new(
        move || Ok(server(caller.clone())),
        NeverSessionManager::default().into(),
        config,
    );
    let mut reply = Box::pin(async move {
        let response = service.handle(Request::from_parts(parts, Body::from(envelope))).await;
        reply_of(response.map(Body::new), &result).await
    });
    tokio::select! {
        biased;
        reply = &mut reply => reply,
        Some(first) = reports.recv() => Ok(event_stream(first, reports, reply)),
    }
}

/// A call's progress, and then its reply.
fn event_stream(
    first: ProgressNotificationParam,
    mut later: mpsc::Receiver<ProgressNotificationParam>,
    reply: impl Future<Output = Reply> + Send + 'static,
) -> Response {
    let message = async move {
        let body = reply.await.into_response().into_body();
        let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let message = message.shared();
    let reports =
        stream::iter([first]).chain(stream::poll_fn(move |context| later.poll_recv(context)));
    let notifications = reports.take_until(message.clone()).map(|params| {
        json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
            .to_string()
    });
    // A line break can only be white space, which an event must not have as a carriage return.
    let event = |data: String| Ok::<_, Infallible>(Event::default().data(data.replace('\r', " ")));
    Sse::new(notifications.chain(stream::once(message)).map(event)).into_response()
}

async fn reply_of(response: Response, result: &OnceLock<Output>) -> Reply {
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

/// Puts a tool's output in the place of the stand-ins that rmcp was given.
async fn with_result(response: Response, output: &Output) -> Reply {
    let (mut parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 2 * MAX_ENVELOPE_SIZE).await.unwrap_or_default();
    let mut message = Json::new(String::from_utf8_lossy(&text))?;
    let content = Json::of(&[TextBlock { kind: "text", text: output.text.as_str() }]);
    for (name, value) in [("structuredContent", &output.structured), ("content", &content)] {
        // That of a task is one level down.
        let result =
            message.member("result").map(|result| result.member("result").unwrap_or(result));
        if let Some(stand_in) = result.and_then(|result| result.member(name)) {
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

/// Serves one desktop client until it closes stdin.
pub(super) async fn serve_stdio<S: ServerHandler>(
    server: fn(Caller) -> S,
    tenant: TenantHost,
) -> Result<()> {
    let caller = Caller {
        tenant,
        idempotency_key: None,
        labels: Labels { transport: Some("mcp".into()), ..Labels::default() },
        sent: Arc::default(),
        output: None,
        progress: None,
    };
    let session = server(caller)
        .serve(rmcp::transport::stdio())
        .await
        .map_err(|why| error!(Invalid, "the client on stdin does not speak MCP: {why}"))?;
    Ok(session.waiting().await.map(drop)?)
}

/// Of a server that has only tools, whose calls may become tasks.
pub(super) fn server_config() -> ServerConfig {
    let capabilities = ServerCapabilities::builder().enable_tools().enable_tasks().build();
    ServerConfig::new(capabilities)
        .with_server_info(Implementation::new("packhost", env!("CARGO_PKG_VERSION")))
}

/// A failure is a result, so that a model sees it and can act on it.
pub(super) fn failure(why: &impl Serialize) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(Json::of(why).as_str())])
}

pub(super) fn protocol_error(error: Error) -> ErrorData {
    let is_callers =
        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid | ErrorKind::Forbidden);
    let message = Refusal::from(error).message;
    if is_callers {
        ErrorData::invalid_params(message, None)
    } else {
        ErrorData::internal_error(message, None)
    }
}
