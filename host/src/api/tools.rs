//! The catalog's routes, RFC 0204 §D.

use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use super::reply::{Refusal, Reply, ok};
use crate::tools::{CompactToolDescriptor, ToolDescriptor};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Catalog {
    Standard(Vec<ToolDescriptor>),
    Compact { tools: Vec<CompactToolDescriptor> },
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Entry {
    Standard(ToolDescriptor),
    Compact(CompactToolDescriptor),
}

fn is_compact(call: &Call) -> bool {
    call.query("view").is_some_and(|view| view == "compact")
}

pub(super) async fn list(call: Call) -> Reply {
    let (tenant, source) = (call.tenant()?, call.query("source"));
    // Asking for nodes alone must not wait for servers.
    let mut tools = match source.as_deref() {
        Some("node-pack") => tenant.nodes().await?,
        _ => tenant.tools().await?,
    };
    tools.retain(|tool| {
        source.as_ref().is_none_or(|source| serde_json::json!(tool.source) == *source)
    });
    ok(&if is_compact(&call) {
        Catalog::Compact { tools: tools.iter().map(ToolDescriptor::compact).collect() }
    } else {
        Catalog::Standard(tools)
    })
}

pub(super) async fn show(call: Call) -> Reply {
    let (tenant, id) = (call.tenant()?, call.name_in_path()?);
    let tool = tenant
        .tools()
        .await?
        .into_iter()
        .find(|tool| tool.tool_id == id)
        .ok_or_else(|| Refusal::not_found("there is no such tool"))?;
    ok(&if is_compact(&call) { Entry::Compact(tool.compact()) } else { Entry::Standard(tool) })
}
