//! `tools`, `pin` and `check`.

use serde_json::json;

use super::context::Context;
use super::status::Status;
use crate::config::ReplayPolicy;
use crate::error::Result;
use crate::host::Severity;
use crate::text::{counted, shorten};
use crate::tools::ToolDescriptor;

pub(super) async fn tools(context: &Context, compact: bool) -> Result<Status> {
    let tenant = context.tenant().await?;
    let spinner = context.terminal.spinner("Listing tools");
    let tools = tenant.tools().await?;
    drop(spinner);
    if context.options.json {
        print_descriptors(context, &tools, compact)?;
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
        let header = ["TOOL", "TIER", "DESCRIPTION"];
        context.terminal.print_table(header, tools.into_iter().map(row))?;
        if context.terminal.is_live {
            context.terminal.note("`packhost tools SERVER` shows how to call a server's tools.");
        }
    }
    Ok(Status::Done)
}

pub(super) fn print_descriptors(
    context: &Context,
    tools: &[ToolDescriptor],
    compact: bool,
) -> Result<()> {
    if !compact {
        return context.terminal.print_json(&tools);
    }
    let tools: Vec<_> = tools.iter().map(ToolDescriptor::compact).collect();
    context.terminal.print_json_under("tools", &tools)
}

/// Prints tables that can be added to the config as they are.
pub(super) async fn suggest(context: &Context) -> Result<Status> {
    let tenant = context.tenant().await?;
    let spinner = context.terminal.spinner("Listing tools");
    let suggestions = tenant.suggest_tiers().await;
    drop(spinner);
    if context.options.json {
        context.terminal.print_json_under("suggestions", &suggestions)?;
        return Ok(Status::Done);
    }
    if suggestions.is_empty() {
        context.terminal.note("No tool that could be listed is unclassified.");
        return Ok(Status::Done);
    }
    let mut text = String::from(
        "# These are the servers' own claims. Check each: a write that is classified as a read can be sent twice.\n",
    );
    for it in suggestions {
        text += &format!("\n[servers.{}.tools.{}]\n", toml_key(&it.server_id), toml_key(&it.tool));
        let remark = if it.has_hint { "" } else { " # the server gives no hint" };
        text += &format!("safety_tier = {}{remark}\n", json!(it.safety_tier));
        if it.replay_policy == ReplayPolicy::Idempotent {
            text += "replay_policy = \"idempotent\"\n";
        }
    }
    context.terminal.print(text.trim_end()).map(|()| Status::Done)
}

/// For text with no control character, TOML quotes as JSON does.
fn toml_key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !name.is_empty() && name.chars().all(is_bare) {
        name.to_owned()
    } else {
        json!(name).to_string()
    }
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
    let config = context.host.config();
    if config.servers.by_id.get(server).is_some_and(|server| !server.profile.requires_pin) {
        context.terminal.warning(&format!(
            "the pin is not enforced until server `{server}` has `profile = \"strict\"`"
        ));
    }
    Ok(Status::Done)
}

pub(super) async fn check(context: &Context) -> Result<Status> {
    let tenants = context.configured_tenants().await?;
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
