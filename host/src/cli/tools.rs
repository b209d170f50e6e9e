//! `tools`, `pin` and `check`.

use std::collections::BTreeMap;

use serde_json::json;

use super::context::Context;
use super::status::Status;
use crate::error::Result;
use crate::host::Severity;
use crate::text::{counted, shorten};
use crate::tools::ToolDescriptor;

pub(super) async fn tools(context: &Context, compact: bool) -> Result<Status> {
    let tenant = context.tenant().await?;
    let spinner = context.terminal.spinner("Listing tools");
    let tools = tenant.tools().await?;
    drop(spinner);
    if compact {
        context.terminal.print_json(&BTreeMap::from([(
            "tools",
            tools.iter().map(ToolDescriptor::compact).collect::<Vec<_>>(),
        )]))?;
    } else if context.options.json {
        context.terminal.print_json(&tools)?;
    } else if tools.is_empty() && context.host.config().servers.by_id.is_empty() {
        context.terminal.note("There are no tools. Name servers or packs in packhost.toml, or pass --server or --mcp-config.");
    } else {
        let row = |tool: ToolDescriptor| {
            let summary = tool
                .description
                .as_deref()
                .and_then(|text| text.trim().lines().next())
                .unwrap_or_default();
            [
                tool.tool_id,
                format!("{:?}", tool.safety_tier).to_lowercase(),
                shorten(summary, 80).into(),
            ]
        };
        let header = ["TOOL", "TIER", "DESCRIPTION"].map(String::from);
        context.terminal.print_table([header].into_iter().chain(tools.into_iter().map(row)))?;
    }
    Ok(Status::Done)
}

pub(super) async fn pin(context: &Context, server: &str, tools: &[String]) -> Result<Status> {
    let report = context.tenant().await?.pin(server, tools).await?;
    for (tool, why) in &report.skipped {
        context.terminal.warning(&format!("`{tool}` cannot be pinned: {why}"));
    }
    if context.options.json {
        context.terminal.print_json(&report)?;
    } else if !report.diff.is_empty() {
        context.terminal.print(&report.diff)?;
    }
    let changed = if report.diff.is_empty() {
        "is unchanged"
    } else {
        "was written; review it before you commit it"
    };
    context.terminal.note(&format!(
        "{} of `{server}` pinned. packhost.lock {changed}.",
        counted(report.pinned.len(), "tool")
    ));
    if context
        .host
        .config()
        .servers
        .by_id
        .get(server)
        .is_some_and(|server| !server.profile.requires_pin)
    {
        context.terminal.warning(&format!(
            "the pin is not enforced until server `{server}` has `profile = \"strict\"`"
        ));
    }
    Ok(Status::Done)
}

pub(super) async fn check(context: &Context) -> Result<Status> {
    let tenants = context.tenants().await?;
    let spinner = context.terminal.spinner("Checking");
    let findings = context.host.check(&tenants).await;
    drop(spinner);
    let is_ok = findings.iter().all(|finding| finding.severity != Severity::Error);
    if context.options.json {
        context.terminal.print_json(&json!({ "ok": is_ok, "findings": findings }))?;
        return Ok(Status::done_if(is_ok));
    }
    for finding in findings {
        let severity = format!("{:?}", finding.severity).to_lowercase();
        context.terminal.print(
            &format!("{severity:8} {}: {}", finding.subject, finding.message)
                .replace('\n', "\n           "),
        )?;
    }
    Ok(Status::done_if(is_ok))
}
