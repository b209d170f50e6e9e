//! The ways in which editors take tools away from a server.

use serde_json::Value;
use wildmatch::WildMatch;

use super::editor::Editor;
use super::file::EditorFile;
use super::values::{at, flag, list, members, names};
use crate::config::tool_filter::{Pattern, ToolFilter, Verdict};

/// The keys of an entry that are read here.
pub(super) const ENTRY_KEYS: &[&str] = &[
    "available_tools",
    "disabledTools",
    "disabled_tools",
    "enabled_tools",
    "excludeTools",
    "includeTools",
    "tools",
];

/// A file's lists of the tools that are off, and what each may put before a tool's name.
/// `{}` stands for the server's name.
const DENY_LISTS: [(&str, &[&str]); 5] = [
    ("tools/exclude", &["", "{}__", "mcp_{}_", "mcp__{}__"]),
    ("excludeTools", &["", "{}__", "mcp_{}_", "mcp__{}__"]),
    ("permissions/deny", &["mcp__{}__"]),
    ("options/disabled_tools", &["mcp_{}_"]),
    ("amp.tools.disable", &["", "mcp__{}__"]),
];

/// Fails if a list cannot be read, since the server would then have more tools than were meant.
pub(super) fn filter(
    file: &EditorFile,
    server: &str,
    fields: &Value,
) -> Result<ToolFilter, String> {
    let mut filter = ToolFilter::default();
    add_entry_lists(&mut filter, file.editor, fields)?;
    for settings in &file.settings {
        add_deny_lists(&mut filter, server, settings)?;
        match file.editor {
            Editor::OpenCode => add_opencode_rules(&mut filter, server, settings)?,
            Editor::Zed => add_zed_profile(&mut filter, server, settings)?,
            _ => add_agent_tools(&mut filter, file.editor, server, settings),
        }
        add_amp_rules(&mut filter, server, settings)?;
    }
    Ok(filter)
}

fn add_entry_lists(filter: &mut ToolFilter, editor: Editor, fields: &Value) -> Result<(), String> {
    for key in ["includeTools", "enabled_tools", "available_tools"] {
        let Some(kept) = names(fields, key)? else { continue };
        let empty_keeps_all = key == "available_tools" || editor == Editor::Crush;
        if !(kept.is_empty() && empty_keeps_all) {
            filter.keep_only(kept.into_iter().map(without_arguments).map(Pattern::exact));
        }
    }
    // Copilot has a list, or only `"*"`. Codex has a table of what to ask about.
    if fields["tools"] != "*"
        && editor != Editor::Codex
        && let Some(kept) = names(fields, "tools")?
    {
        filter.keep_only(kept.into_iter().map(Pattern::glob));
    }
    for key in ["excludeTools", "disabledTools", "disabled_tools"] {
        let removed = names(fields, key)?.unwrap_or_default();
        filter.remove(removed.into_iter().map(without_arguments).map(Pattern::glob));
    }
    Ok(())
}

/// A rule may be written `tool(arguments)`. Editors then take or drop the whole MCP tool.
fn without_arguments(rule: &str) -> &str {
    rule.split('(').next().unwrap_or(rule).trim()
}

fn add_deny_lists(filter: &mut ToolFilter, server: &str, settings: &Value) -> Result<(), String> {
    for (place, prefixes) in DENY_LISTS {
        let rules = names(settings, place)?.unwrap_or_default();
        for prefix in prefixes {
            let prefix = prefix.replace("{}", server);
            for rule in rules.iter().copied().map(without_arguments) {
                filter.remove([Pattern::qualified(&prefix, rule)]);
                // `mcp__server` stands for all of that server's tools.
                if let Some(named) = rule.strip_prefix("mcp__")
                    && Pattern::qualified("", named).matches(server)
                {
                    filter.keep_only([]);
                }
            }
        }
    }
    Ok(())
}

/// `tools` and then `permission` have globs over `server_tool`, of which the last match counts.
fn add_opencode_rules(
    filter: &mut ToolFilter,
    server: &str,
    settings: &Value,
) -> Result<(), String> {
    let is_denial = |value: &Value| *value == false || *value == "deny" || value["*"] == "deny";
    let prefix = format!("{server}_");
    let everything = "*".to_owned();
    let default_agent = &settings["agent"][settings["default_agent"].as_str().unwrap_or("build")];
    let mut rules = Vec::new();
    for scope in [settings, default_agent] {
        rules.extend(members(scope, "tools")?);
        match at(scope, "permission") {
            Some(for_all @ Value::String(_)) => rules.push((&everything, for_all)),
            _ => rules.extend(members(scope, "permission")?),
        }
    }
    let as_rule = |(glob, value): (&String, &Value)| {
        (Pattern::qualified(&prefix, glob), Verdict::allow_if(!is_denial(value)))
    };
    filter.apply(rules.into_iter().map(as_rule), Verdict::Allow);
    Ok(())
}

/// Permissions and the default profile turn single tools on and off.
fn add_zed_profile(filter: &mut ToolFilter, server: &str, settings: &Value) -> Result<(), String> {
    let prefix = format!("mcp:{server}:");
    let permissions = members(settings, "agent/tool_permissions/tools")?;
    let denied = permissions.iter().filter(|(_, rules)| rules["default"] == "deny");
    filter.remove(denied.filter_map(|(tool, _)| tool.strip_prefix(&prefix)).map(Pattern::exact));

    let name = settings["agent"]["default_profile"].as_str().unwrap_or("write");
    let profile = &settings["agent"]["profiles"][name];
    let enables_all = flag(profile, "enable_all_context_servers")?.unwrap_or(name == "write");
    let tools = members(&profile["context_servers"][server], "tools")?;
    let rules = tools
        .into_iter()
        .map(|(tool, is_on)| (Pattern::exact(tool), Verdict::allow_if(*is_on == true)));
    filter.apply(rules, Verdict::allow_if(enables_all));
    Ok(())
}

/// An agent of Amazon Q or Kiro lists all that it may use: `*`, `@server` or `@server/tool`.
fn add_agent_tools(filter: &mut ToolFilter, editor: Editor, server: &str, settings: &Value) {
    let Some(listed) = settings["tools"].as_array() else { return };
    let names_a_server = listed.iter().filter_map(Value::as_str).any(|rule| rule.starts_with('@'));
    if editor != Editor::AmazonQ && !names_a_server {
        return;
    }
    let for_this_server = |rule: &str| {
        let rule = if rule == "*" { rule } else { rule.strip_prefix('@')? };
        let (servers, tools) = rule.split_once('/').unwrap_or((rule, "*"));
        WildMatch::new(servers).matches(server).then(|| Pattern::glob(tools))
    };
    filter.keep_only(listed.iter().filter_map(Value::as_str).filter_map(for_this_server));
}

/// Of `amp.permissions` the first match counts. A rule that rejects only some arguments takes the whole tool.
fn add_amp_rules(filter: &mut ToolFilter, server: &str, settings: &Value) -> Result<(), String> {
    let prefix = format!("mcp__{server}__");
    let as_rule = |rule: &Value| {
        let is_allowed = rule["action"] != "reject";
        let pattern = Pattern::qualified(&prefix, rule["tool"].as_str()?);
        (!is_allowed || rule["matches"].is_null())
            .then_some((pattern, Verdict::allow_if(is_allowed)))
    };
    let rules = list(settings, "amp.permissions")?.unwrap_or_default();
    filter.apply(rules.iter().rev().filter_map(as_rule), Verdict::Allow);
    Ok(())
}
