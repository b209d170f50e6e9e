//! The ways in which editors turn a server off. Each check fails with the reason.

use serde_json::Value;
use wildmatch::WildMatch;

use super::file::{ENABLEMENT_FILE, EditorFile};
use super::values::{at, dotted, flag, list, names};
use crate::config::secret::Secret;
use crate::config::server_entry::ServerEntry;

const DENY_LISTS: [&str; 4] =
    ["mcp/excluded", "excludeMCPServers", "disabledMcpServers", "disabledMcpjsonServers"];

/// To Gemini CLI, an empty one allows all.
const ALLOW_LISTS: [&str; 2] = ["mcp/allowed", "allowMCPServers"];

/// What can be told before the entry's variables are looked up.
pub(super) fn check_name(file: &EditorFile, name: &str, fields: &Value) -> Result<(), String> {
    if flag(fields, "disabled")? == Some(true) || flag(fields, "enabled")? == Some(false) {
        return Err("it is disabled".into());
    }
    for settings in &file.settings {
        for place in DENY_LISTS {
            let denied = names(settings, place)?.unwrap_or_default();
            if denied.iter().any(|denied| denied.trim().eq_ignore_ascii_case(name)) {
                return Err(format!("it is in `{}`", dotted(place)));
            }
        }
        for place in ALLOW_LISTS {
            let allowed = names(settings, place)?.unwrap_or_default();
            if !allowed.is_empty() && !allowed.contains(&name) {
                return Err(format!("it is not in `{}`", dotted(place)));
            }
        }
        if settings[ENABLEMENT_FILE][name.to_lowercase()]["enabled"] == false {
            return Err(format!("it is disabled in {ENABLEMENT_FILE}"));
        }
    }
    Ok(())
}

/// The rules that go by a server's URL or command.
pub(super) fn check_endpoint(
    file: &EditorFile,
    name: &str,
    entry: &ServerEntry,
) -> Result<(), String> {
    let args = entry.args.iter().map(Secret::expose);
    let server = Identity {
        name,
        url: entry.url.as_ref().map(Secret::expose),
        command: entry.command.as_deref().into_iter().chain(args).collect(),
    };
    for settings in &file.settings {
        let denied = list(settings, "deniedMcpServers")?.unwrap_or_default();
        if denied.iter().any(|rule| server.matches_claude_rule(rule)) {
            return Err("it is in `deniedMcpServers`".into());
        }
        if list(settings, "allowedMcpServers")?
            .is_some_and(|rules| !server.is_allowed_by_claude(rules))
        {
            return Err("it is not in `allowedMcpServers`".into());
        }
        let amp_rules = list(settings, "amp.mcpPermissions")?.unwrap_or_default();
        let first_match = amp_rules.iter().find(|rule| server.matches_amp_rule(&rule["matches"]));
        if first_match.is_some_and(|rule| rule["action"] != "allow") {
            return Err("`amp.mcpPermissions` rejects it".into());
        }
    }
    Ok(())
}

struct Identity<'a> {
    name: &'a str,
    url: Option<&'a str>,
    /// The program and its arguments. Empty for a server with a URL.
    command: Vec<&'a str>,
}

impl Identity<'_> {
    fn matches_claude_rule(&self, rule: &Value) -> bool {
        *rule == self.name
            || rule["serverName"] == self.name
            || rule["serverCommand"].as_array().is_some_and(|command| *command == self.command)
            || matches_glob(&rule["serverUrl"], self.url)
    }

    /// A name counts only where no rule goes by the server's kind of endpoint.
    fn is_allowed_by_claude(&self, rules: &[Value]) -> bool {
        let kind = if self.url.is_some() { "serverUrl" } else { "serverCommand" };
        let is_of_kind = |rule: &Value| at(rule, kind).is_some();
        let names_count = !rules.iter().any(is_of_kind);
        rules.iter().any(|rule| (names_count || is_of_kind(rule)) && self.matches_claude_rule(rule))
    }

    fn matches_amp_rule(&self, matches: &Value) -> bool {
        let args = self.command.split_first().map(|(_, args)| args.join(" "));
        let parts = [
            ("url", self.url),
            ("command", self.command.first().copied()),
            ("args", args.as_deref()),
        ];
        parts
            .into_iter()
            .all(|(key, part)| at(matches, key).is_none_or(|glob| matches_glob(glob, part)))
    }
}

fn matches_glob(glob: &Value, text: Option<&str>) -> bool {
    glob.as_str().zip(text).is_some_and(|(glob, text)| WildMatch::new(glob).matches(text))
}
