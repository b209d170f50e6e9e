//! What the official conformance suite runs as "the client": it makes each scenario's calls
//! through a real [`Host`]. The suite gives the server's URL as the last argument.

use anyhow::Context;
use packhost::{Config, Host, Json, TenantHost, ToolCall};
use serde_json::{Value, json};

/// The suite expects this id of a client that has a metadata document.
const METADATA_URL: &str = "https://conformance-test.local/client-metadata.json";
/// Nothing listens here: the suite's redirect is read, not followed.
const REDIRECT_URI: &str = "http://localhost:3000/callback";
/// More than the suite allows, so that it is the host that stops asking.
const MOST_LOGINS: usize = 5;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::args().next_back().unwrap_or_default();
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context: Value =
        std::env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |text| text.parse())?;

    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("key"), "5a".repeat(32))?;
    std::fs::write(folder.path().join("secret"), context["client_secret"].as_str().unwrap_or(""))?;
    let config = format!(
        "encryption_key.file = 'key'\n[servers.s]\nurl = {url:?}\nelicitation = 'defaults'\n{}",
        credential(&scenario, &context)
    );
    let host = Host::new(Config::from_toml(&config, &folder)?).await?;
    let outcome = play_with_logins(&host.tenant("local").await?, &scenario, &context).await;
    host.shutdown().await;
    outcome
}

/// What an operator would write for the scenario's server.
fn credential(scenario: &str, context: &Value) -> String {
    let client = format!("client_id = {}, client_secret.file = 'secret'", context["client_id"]);
    match scenario {
        "auth/client-credentials-basic" => format!("oauth = {{ {client} }}"),
        "auth/pre-registration" => format!("login = {{ {client} }}"),
        _ if scenario.starts_with("auth/") => {
            format!("login.client_metadata_url = '{METADATA_URL}'")
        }
        _ => String::new(),
    }
}

/// Logs in whenever the host says to, as a person would.
async fn play_with_logins(
    tenant: &TenantHost,
    scenario: &str,
    context: &Value,
) -> anyhow::Result<()> {
    if !scenario.starts_with("auth/") {
        return play(tenant, scenario, context).await;
    }
    for _ in 0..MOST_LOGINS {
        tenant.tools().await?;
        match tenant.call(ToolCall::new("s", "test-tool")).await? {
            Err(rejection) if rejection.code() == "login_required" => log_in(tenant).await?,
            outcome => return Ok(outcome.map(drop)?),
        }
    }
    anyhow::bail!("the host keeps asking for a login")
}

async fn log_in(tenant: &TenantHost) -> anyhow::Result<()> {
    let link = tenant.logins().begin("s", REDIRECT_URI).await?;
    let redirect = packhost_tests::visit(&link.url);
    tenant.logins().finish(redirect.headers.get("location").context("no redirect")?).await?;
    Ok(())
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
