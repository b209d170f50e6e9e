//! The host's own JSON-RPC messages, built without re-encoding what they carry.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use reqwest::header::HeaderMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::context::TraceContext;
use crate::config::{Endpoint, Revision, Server};
use crate::json::Json;

/// What a server is asked for a pack.
#[derive(Clone, Debug)]
pub(crate) enum Operation {
    CallTool { name: String, arguments: Json },
    ListTools { cursor: Option<String> },
    ListResources { cursor: Option<String> },
    ListTemplates { cursor: Option<String> },
    ReadResource { uri: String },
    Task { method: TaskMethod, id: String },
}

impl Operation {
    pub(super) fn is_listing(&self) -> bool {
        matches!(
            self,
            Self::ListTools { .. } | Self::ListResources { .. } | Self::ListTemplates { .. }
        )
    }
}

/// What the host can ask about a call's task.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TaskMethod {
    Get,
    Update,
    Cancel,
}

/// What a request gains in its next input round.
#[derive(Default)]
pub(crate) struct Continuation {
    pub(super) input_responses: Option<BTreeMap<String, Json>>,
    pub(super) request_state: Option<Json>,
}

/// One request, ready for either transport.
pub(super) struct RpcRequest {
    pub id: u64,
    pub method: &'static str,
    /// `None` for `initialize`, which has yet to agree on one.
    pub revision: Option<Revision>,
    /// The tool, resource or task, for `Mcp-Name`.
    pub name: Option<String>,
    pub param_headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Serialize)]
struct Envelope<P> {
    jsonrpc: &'static str,
    id: u64,
    method: &'static str,
    params: P,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_responses: Option<&'a BTreeMap<String, Json>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<&'a Json>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Meta<'a>>,
}

#[derive(Serialize)]
struct Meta<'a> {
    #[serde(flatten)]
    modern: Option<&'a ModernMeta>,
    #[serde(rename = "progressToken", skip_serializing_if = "Option::is_none")]
    progress_token: Option<u64>,
    #[serde(flatten)]
    trace: Option<&'a TraceContext>,
}

/// What every modern request says of its client, with the objects encoded once.
#[derive(Serialize)]
struct ModernMeta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: &'static str,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Json,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    client: Json,
}

/// Writes the requests for one server. Ids start at 1 and never repeat.
pub(super) struct RequestWriter {
    last_id: AtomicU64,
    takes_input_rounds: bool,
    modern_meta: ModernMeta,
}

impl RequestWriter {
    pub(super) fn new(server: &Server) -> Self {
        let mut capabilities = if server.profile.takes_input_rounds {
            json!({ "elicitation": { "form": {} } })
        } else {
            json!({})
        };
        if server.profile.takes_tasks {
            capabilities["extensions"]["io.modelcontextprotocol/tasks"] = json!({});
        }
        if matches!(&server.endpoint, Endpoint::Http(http) if http.oauth.is_some()) {
            capabilities["extensions"]["io.modelcontextprotocol/oauth-client-credentials"] =
                json!({});
        }
        let modern_meta = ModernMeta {
            version: Revision::MODERN.as_str(),
            capabilities: capabilities.into(),
            client: client_info().into(),
        };
        let takes_input_rounds = server.profile.takes_input_rounds;
        Self { last_id: 0.into(), takes_input_rounds, modern_meta }
    }

    pub(super) fn operation(
        &self,
        revision: Revision,
        operation: &Operation,
        round: &Continuation,
        wants_progress: bool,
        trace: Option<&TraceContext>,
    ) -> RpcRequest {
        let mut params = Params {
            input_responses: round.input_responses.as_ref(),
            request_state: round.request_state.as_ref(),
            ..Params::default()
        };
        let method = match operation {
            Operation::CallTool { name, arguments } => {
                params.name = Some(name.as_str());
                params.arguments = Some(arguments);
                "tools/call"
            }
            Operation::ListTools { cursor } => {
                params.cursor = cursor.as_deref();
                "tools/list"
            }
            Operation::ListResources { cursor } => {
                params.cursor = cursor.as_deref();
                "resources/list"
            }
            Operation::ListTemplates { cursor } => {
                params.cursor = cursor.as_deref();
                "resources/templates/list"
            }
            Operation::ReadResource { uri } => {
                params.uri = Some(uri);
                "resources/read"
            }
            Operation::Task { method, id } => {
                params.task_id = Some(id);
                match method {
                    TaskMethod::Get => "tasks/get",
                    TaskMethod::Update => "tasks/update",
                    TaskMethod::Cancel => "tasks/cancel",
                }
            }
        };
        let has_progress = matches!(method, "tools/call" | "resources/read");
        self.with_meta(method, revision, params, wants_progress && has_progress, trace)
    }

    pub(super) fn list_tools(&self, revision: Revision, cursor: Option<&str>) -> RpcRequest {
        self.with_meta("tools/list", revision, Params { cursor, ..Params::default() }, false, None)
    }

    /// The cheapest request that shows a server of this revision to be alive.
    pub(super) fn probe(&self, revision: Revision) -> RpcRequest {
        let method = if revision == Revision::MODERN { "server/discover" } else { "ping" };
        self.with_meta(method, revision, Params::default(), false, None)
    }

    pub(super) fn initialize(&self, offer: Revision) -> RpcRequest {
        // The server may be older than the offer, and some refuse a member that they do not know.
        // An empty `elicitation` means forms in every revision that has it.
        let capabilities = if self.takes_input_rounds && offer >= Revision::V20250618 {
            json!({ "elicitation": {} })
        } else {
            json!({})
        };
        let params = json!({
            "protocolVersion": offer.as_str(),
            "capabilities": capabilities,
            "clientInfo": client_info(),
        });
        RpcRequest::new(self.next_id(), "initialize", &params)
    }

    fn with_meta<'a>(
        &'a self,
        method: &'static str,
        revision: Revision,
        mut params: Params<'a>,
        progress: bool,
        trace: Option<&'a TraceContext>,
    ) -> RpcRequest {
        let id = self.next_id();
        let modern = (revision == Revision::MODERN).then_some(&self.modern_meta);
        params.meta = (modern.is_some() || progress || trace.is_some()).then_some(Meta {
            modern,
            trace,
            progress_token: progress.then_some(id),
        });
        let name = params.name.or(params.uri).or(params.task_id).map(str::to_owned);
        RpcRequest { revision: Some(revision), name, ..RpcRequest::new(id, method, &params) }
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}

fn client_info() -> Value {
    json!({ "name": "packhost", "version": env!("CARGO_PKG_VERSION") })
}

impl RpcRequest {
    fn new(id: u64, method: &'static str, params: &impl Serialize) -> Self {
        let body = Json::of(&Envelope { jsonrpc: "2.0", id, method, params });
        Self {
            id,
            method,
            revision: None,
            name: None,
            param_headers: HeaderMap::new(),
            body: body.into_bytes(),
        }
    }

    /// Its `params`, read back from the body.
    pub(super) fn params(&self) -> Json {
        let text = String::from_utf8_lossy(&self.body).into_owned();
        let params = Json::new(text).ok().and_then(|body| body.member("params"));
        params.unwrap_or_else(Json::empty_object)
    }

    pub(super) fn is_modern(&self) -> bool {
        self.revision == Some(Revision::MODERN)
    }

    pub(super) fn is_handshake(&self) -> bool {
        matches!(self.method, "server/discover" | "initialize")
    }

    /// The notification that cancels this request. A handshake is never cancelled.
    pub(super) fn cancellation(&self) -> Option<Bytes> {
        let params = json!({ "requestId": self.id, "reason": "the caller stopped waiting" });
        let message =
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
        (!self.is_handshake()).then(|| message.to_string().into())
    }
}

pub(super) const INITIALIZED: Bytes =
    Bytes::from_static(br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);

/// Our answer to a server's own request. `None` means that we have no such method.
pub(super) fn response(id: &Json, result: Option<Json>) -> Bytes {
    match result {
        Some(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        None => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32601,"message":"Method not found"}}}}"#),
    }
    .into()
}
