//! The tools `search` and `describe`.

use serde::Deserialize;

use super::ranking::{Document, rank};
use crate::declarations;
use crate::declarations::ServerTool;
use crate::error::{Result, error};
use crate::host::TenantHost;
use crate::mcp::LoginNeed;
use crate::scripts::identifier_of;
use crate::text::{counted, nearest, one_line, shorten};

const DEFAULT_FOUND: usize = 10;
const MAX_FOUND: usize = 100;
const MAX_DESCRIBED: usize = 50;
const SUMMARY_SIZE: usize = 160;
/// Clients cut a result that is much longer, and do not say where.
const MAX_DESCRIPTION_SIZE: usize = 40_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    query: String,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Describe {
    tools: Vec<String>,
}

/// One line for each of the best matches.
pub(super) fn search(request: &Search, tools: &[ServerTool], tenant: &TenantHost) -> String {
    let documents: Vec<_> = tools.iter().map(document).collect();
    let limit = request.limit.unwrap_or(DEFAULT_FOUND).clamp(1, MAX_FOUND);
    let found = rank(&request.query, &documents).into_iter().take(limit);
    let mut lines: Vec<_> = found.map(|place| line(&tools[place])).collect();
    if lines.is_empty() {
        lines.push(format!(
            "Nothing matches among {}. Try other words, or an empty query.",
            counted(tools.len(), "tool")
        ));
    }
    lines.extend(silent_servers(tools, tenant));
    lines.join("\n")
}

/// A line for each server that lists no tools.
fn silent_servers(tools: &[ServerTool], tenant: &TenantHost) -> Vec<String> {
    let wanted = tenant.logins().wanted();
    let servers = tenant.principal().tenant.grants.keys();
    let silent = servers.filter(|id| tools.iter().all(|tool| tool.server.exact != **id));
    let explain = |id: &String| match wanted.iter().find(|server| server.id == *id) {
        Some(server) => {
            let has_owner = tenant.principal().login_on(server).is_some();
            let need = if has_owner { LoginNeed::NoLogin } else { LoginNeed::NoUser };
            format!("Server `{id}` lists no tools, so tell the user: {}.", need.explain(server))
        }
        None => {
            format!("Server `{id}` lists no tools just now; it may be down, or still starting.")
        }
    };
    silent.map(explain).collect()
}

fn document(tool: &ServerTool) -> Document {
    let descriptor = &tool.descriptor;
    let mut arguments = String::new();
    if let Some(properties) =
        descriptor.input_schema.as_ref().and_then(|schema| schema.member("properties"))
    {
        properties.for_each(|name, _| {
            arguments += &String::from_utf8_lossy(&name.unwrap_or_default());
            arguments.push(' ');
        });
    }
    let title = if descriptor.title == tool.tool.exact { "" } else { &descriptor.title };
    Document::new(
        &name_of(tool),
        &[title, descriptor.description.as_deref().unwrap_or_default(), &arguments],
    )
}

fn line(tool: &ServerTool) -> String {
    let words = tool.descriptor.description.as_deref().unwrap_or_default().split_whitespace();
    let summary = words.take(SUMMARY_SIZE).collect::<Vec<_>>().join(" ");
    let line = format!(
        "{} [{}] {}",
        shorten(&name_of(tool), 256),
        tool.effect(),
        shorten(&summary, SUMMARY_SIZE)
    );
    one_line(line.trim_end()).into()
}

fn name_of(tool: &ServerTool) -> String {
    format!("{}.{}", tool.server.exact, tool.tool.exact)
}

/// A name that is unknown gets a line of its own, so that the others are still described.
pub(super) fn describe(
    request: &Describe,
    tools: &[ServerTool],
    tenant: &TenantHost,
) -> Result<String> {
    if !(1..=MAX_DESCRIBED).contains(&request.tools.len()) {
        return Err(error!(
            Invalid,
            "`tools` lists 1 to {MAX_DESCRIBED} names, each as `server.tool`"
        ));
    }
    let names: Vec<_> = tools.iter().map(name_of).collect();
    let mut found = Vec::new();
    let mut notes = Vec::new();
    for asked in &request.tools {
        match find(asked, tools) {
            Some(tool) => found.push(tool),
            None => {
                let asked = shorten(asked, 256);
                let hint = nearest(&asked, names.iter().map(String::as_str));
                let hint = hint.map(|name| format!("; did you mean `{}`?", shorten(name, 256)));
                notes.push(format!(
                    "// {}",
                    one_line(&format!("There is no tool `{asked}`{}", hint.unwrap_or_default()))
                ));
            }
        }
    }
    if !notes.is_empty() {
        notes.extend(silent_servers(tools, tenant).iter().map(|line| format!("// {line}")));
    }
    if found.is_empty() {
        return Err(error!(NotFound, "{}", notes.join("\n")));
    }
    let mut parts = Vec::new();
    let mut room = MAX_DESCRIPTION_SIZE;
    for (tool, text) in found.iter().zip(declarations::describe(&found)) {
        if text.len() <= room {
            room -= text.len();
            parts.push(text);
        } else if parts.is_empty() {
            parts.push(format!(
                "{}\n// This signature is cut at {room} bytes.",
                shorten(&text, room)
            ));
            room = 0;
        } else {
            notes.push(format!(
                "// There is no room for {}; describe it alone.",
                one_line(&tool.path())
            ));
        }
    }
    parts.extend(notes);
    Ok(parts.join("\n"))
}

/// By its exact name, by its identifier form, or as a script writes it.
fn find<'a>(asked: &str, tools: &'a [ServerTool]) -> Option<&'a ServerTool> {
    let as_identifiers = |tool: &ServerTool| {
        format!("{}.{}", identifier_of(&tool.server.exact), identifier_of(&tool.tool.exact))
    };
    let forms: [&dyn Fn(&ServerTool) -> String; 3] = [&name_of, &ServerTool::path, &as_identifiers];
    forms.iter().find_map(|form| tools.iter().find(|tool| form(tool) == asked))
}
