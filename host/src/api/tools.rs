//! The catalog's routes, RFC 0204 §D.

use axum::Extension;
use axum::http::HeaderValue;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{AsTenant, InPath, InQuery};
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

#[derive(Deserialize)]
pub(super) struct CatalogQuery {
    view: Option<String>,
    source: Option<String>,
}

impl CatalogQuery {
    fn is_compact(&self) -> bool {
        self.view.as_deref() == Some("compact")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolPath {
    tool_id: String,
}

pub(super) async fn list(
    Extension(tenant): AsTenant,
    InQuery(query): InQuery<CatalogQuery>,
) -> Reply {
    let source = &query.source;
    // Asking for nodes alone must not wait for servers.
    let (mut tools, left_out) = match source.as_deref() {
        Some("node-pack") => (tenant.nodes().await?, Vec::new()),
        _ => tenant.whole_catalog().await.map(|catalog| (catalog.tools, catalog.left_out))?,
    };
    tools.retain(|tool| {
        source.as_ref().is_none_or(|source| serde_json::json!(tool.source) == *source)
    });
    let mut response = ok(&if query.is_compact() {
        Catalog::Compact { tools: tools.iter().map(ToolDescriptor::compact).collect() }
    } else {
        Catalog::Standard(tools)
    })?;
    if let Some(ids) = left_out_header(&left_out) {
        response.headers_mut().insert("packhost-left-out", ids);
    }
    Ok(response)
}

/// It is a header, since OpenWOP's catalog is a bare array. Proxies take only a few KiB of those.
fn left_out_header(server_ids: &[String]) -> Option<HeaderValue> {
    const MOST_NAMED: usize = 20;
    const ESCAPED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let escape = |id: &String| utf8_percent_encode(id, ESCAPED).to_string();
    let named: Vec<_> = server_ids.iter().take(MOST_NAMED).map(escape).collect();
    named.join(", ").parse().ok().filter(|_| !named.is_empty())
}

pub(super) async fn show(
    Extension(tenant): AsTenant,
    InPath(path): InPath<ToolPath>,
    InQuery(query): InQuery<CatalogQuery>,
) -> Reply {
    let tool = tenant
        .tools()
        .await?
        .into_iter()
        .find(|tool| tool.tool_id == path.tool_id)
        .ok_or_else(|| Refusal::not_found("there is no such tool"))?;
    ok(&if query.is_compact() { Entry::Compact(tool.compact()) } else { Entry::Standard(tool) })
}
