//! `core.conformance.mcp-client`, the fixture of RFC 0204: its output is whatever one
//! `ctx.mcp` call resolved to.

use packhost_sdk::{Context, Error, Raw, Result, ToolCall, data, node, pack};

pack! { name: "core.conformance", nodes: [mcp_client] }

#[data]
#[serde(rename_all = "camelCase")]
#[derive(Default)]
enum Method {
    CallTool,
    ListTools,
    ReadResource,
    #[default]
    ServerHealth,
}

#[data]
#[serde(rename_all = "camelCase")]
struct Input {
    #[serde(default)]
    method: Method,
    /// `conformance` if absent.
    server_id: Option<String>,
    name: Option<String>,
    arguments: Option<Raw>,
    idempotency_key: Option<String>,
    cursor: Option<String>,
    uri: Option<String>,
}

#[data]
struct Output {
    result: Raw,
}

/// Makes one MCP call and returns what it resolved to, verbatim.
#[node]
fn mcp_client(ctx: &Context, input: Input) -> Result<Output> {
    let server = input.server_id.as_deref().unwrap_or("conformance");
    let result = match input.method {
        Method::CallTool => {
            let mut call = ToolCall::new(server, required(input.name, "name")?);
            if let Some(arguments) = input.arguments {
                call = call.arguments(arguments);
            }
            if let Some(key) = input.idempotency_key {
                call = call.idempotency_key(key);
            }
            ctx.mcp.call_tool(call)?.into_raw()
        }
        Method::ListTools => ctx.mcp.list_tools(server, input.cursor.as_deref())?.into_raw(),
        Method::ReadResource => {
            ctx.mcp.read_resource(server, &required(input.uri, "uri")?)?.into_raw()
        }
        Method::ServerHealth => Raw::encode(&ctx.mcp.server_health(server)?)?,
    };
    Ok(Output { result })
}

fn required(value: Option<String>, field: &str) -> Result<String> {
    value.ok_or_else(|| Error::new("validation_error", format!("this method needs `{field}`")))
}
