//! What the official conformance suite runs as "the client": it makes each scenario's calls
//! through a real [`Host`]. The suite gives the server's URL as the last argument.

use packhost::{Config, Host, Json, TenantHost, ToolCall};
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::args().next_back().unwrap_or_default();
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context: Value =
        std::env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |text| text.parse())?;

    let folder = tempfile::tempdir()?;
    let mut config = format!("[servers.s]\nurl = {url:?}\nelicitation = 'defaults'\n");
    if let Some(secret) = context["client_secret"].as_str() {
        std::fs::write(folder.path().join("secret"), secret)?;
        config += &format!(
            "oauth = {{ client_id = {}, client_secret.file = 'secret' }}",
            context["client_id"]
        );
    }
    let host = Host::new(Config::from_toml(&config, &folder)?).await?;
    let outcome = play(&host.tenant("local").await?, &scenario, &context).await;
    host.shutdown().await;
    outcome
}

async fn play(tenant: &TenantHost, scenario: &str, context: &Value) -> anyhow::Result<()> {
    let tools = tenant.tools().await?;
    let listed = || tools.iter().map(|tool| tool.tool_id.trim_start_matches("mcp:s."));
    let call = async |name: &str, arguments: Json| {
        anyhow::Ok(tenant.call(ToolCall::new("s", name).arguments(arguments)).await??)
    };
    match scenario {
        "initialize" | "request-metadata" | "json-schema-ref-no-deref" => {}
        "tools_call" => drop(call("add_numbers", json!({ "a": 2, "b": 3 }).into()).await?),
        "http-custom-headers" => {
            for wanted in context["toolCalls"].as_array().into_iter().flatten() {
                call(
                    wanted["name"].as_str().unwrap_or_default(),
                    wanted["arguments"].clone().into(),
                )
                .await?;
            }
        }
        "http-invalid-tool-headers" => {
            for name in listed() {
                call(name, json!({ "region": "eu" }).into()).await?;
            }
        }
        "json-schema-2020-12-preservation" => {
            let tool = tools.iter().find(|tool| tool.tool_id.ends_with("json_schema_2020_12_tool"));
            let schema = tool
                .and_then(|tool| tool.input_schema.as_ref())
                .ok_or_else(|| anyhow::anyhow!("not listed"))?;
            call("json_schema_echo", Json::new(format!(r#"{{"schema":{schema}}}"#))?).await?;
        }
        _ => {
            anyhow::ensure!(!tools.is_empty(), "the server listed no tools");
            for name in listed() {
                call(name, json!({}).into()).await?;
            }
        }
    }
    Ok(())
}
