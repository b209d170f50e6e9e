//! Turns one entry of an editor's file into a `[servers.<id>]` table.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::Value;

use super::editor::Editor;
use super::file::{EditorFile, not_understood};
use super::spellings::{ARGS, COMMAND, CWD, ENV, HEADERS, TYPE, URL};
use super::values::{at, dotted, list, members, names};
use super::variables::Variables;
use super::{env_file, excluded_tools, oauth};
use crate::config::endpoint::HttpTransport;
use crate::config::paths::with_home;
use crate::config::secret::{Origin, Secret, Source};
use crate::config::server::DEFAULT_TIMEOUT;
use crate::config::server_entry::ServerEntry;
use crate::config::units::TimeSpan;
use crate::text::{self, shorten};

/// Keys that only one editor has, or that all spell alike.
const OTHER_KEYS: &[&str] = &[
    "bearer_token_env_var",
    "disabled",
    "enabled",
    "envFile",
    "env_http_headers",
    "env_keys",
    "env_vars",
    "headersHelper",
    "startup_timeout_ms",
    "startup_timeout_sec",
    "timeout",
    "tool_timeout_sec",
];

/// Labels, and choices about the editor's own window and prompts.
const HARMLESS_KEYS: &[&str] = &[
    "alwaysAllow",
    "autoApprove",
    "bundled",
    "description",
    "dev",
    "display_name",
    "gallery",
    "name",
    "required",
    "source",
    "start_on_launch",
    "trust",
    "version",
    "watchPaths",
];

/// A shorter one was meant in another unit.
const PLAUSIBLE_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(365 * 86_400);

/// How long the headers of a `headersHelper` are used, unless the server refuses them first.
const HELPER_TTL: Duration = Duration::from_secs(300);

/// The table and any warnings, or why the entry cannot be used.
pub(super) fn read(
    file: &EditorFile,
    name: &str,
    fields: &Value,
) -> Result<(ServerEntry, Vec<String>), String> {
    if !fields.is_object() {
        return Err("it is not an object".into());
    }
    let mut reader = Reader {
        file,
        name,
        fields,
        variables: Variables::new(file),
        warnings: unknown_keys(fields),
    };
    let mut entry = reader.endpoint()?;
    entry.timeout = reader.timeout().map(TimeSpan);
    entry.tool_filter = excluded_tools::filter(file, name, fields)?;
    let (substituted, more_warnings) = reader.variables.finish();
    entry.substituted = substituted;
    reader.warnings.extend(more_warnings);
    Ok((entry, reader.warnings))
}

fn unknown_keys(fields: &Value) -> Vec<String> {
    let known = [
        TYPE,
        URL,
        HEADERS,
        COMMAND,
        ARGS,
        ENV,
        CWD,
        OTHER_KEYS,
        HARMLESS_KEYS,
        excluded_tools::ENTRY_KEYS,
        &oauth::keys(),
    ]
    .concat();
    let mut keys = Vec::new();
    for (key, value) in fields.as_object().into_iter().flatten() {
        match value.as_object().filter(|_| matches!(&**key, "requestOptions" | "oauth" | "auth")) {
            Some(options) => keys.extend(options.keys().map(|option| format!("{key}/{option}"))),
            None => keys.push(key.clone()),
        }
    }
    keys.retain(|key| !known.contains(&key.as_str()));
    keys.iter().map(|key| not_understood(&dotted(key))).collect()
}

struct Reader<'a> {
    file: &'a EditorFile,
    name: &'a str,
    fields: &'a Value,
    variables: Variables<'a>,
    warnings: Vec<String>,
}

impl<'a> Reader<'a> {
    fn endpoint(&mut self) -> Result<ServerEntry, String> {
        let kind = self.first(TYPE).and_then(|(_, kind)| kind.as_str()).unwrap_or_default();
        // Editors fall back from Streamable HTTP to HTTP+SSE, and so does leaving it unsaid.
        let transport = match kind.to_lowercase().replace(['-', '_'], "").as_str() {
            "" | "stdio" | "local" | "http" | "streamablehttp" | "remote" => None,
            "sse" => Some(HttpTransport::Sse),
            "builtin" | "platform" | "frontend" | "sdk" => {
                return Err("it is a part of the editor".into());
            }
            _ => {
                return Err(format!(
                    "its type `{}` is not `stdio`, `http` or `sse`",
                    shorten(kind, 100)
                ));
            }
        };
        match self.text(URL)? {
            Some(url) => self.http(url, transport),
            None => self.stdio(),
        }
    }

    fn http(
        &mut self,
        url: String,
        transport: Option<HttpTransport>,
    ) -> Result<ServerEntry, String> {
        let mut headers = self.table(HEADERS)?;
        // Codex names the variables that hold the values, and leaves out a header whose is not set.
        for (header, variable) in self.table(&["env_http_headers"])? {
            headers.extend(self.variables.optional(&variable).map(|value| (header, value)));
        }
        if let Some(variable) = self.text(&["bearer_token_env_var"])? {
            let token = self.variables.required(&variable)?;
            headers.insert("Authorization".into(), format!("Bearer {token}"));
        }
        // The host sends these by itself.
        headers
            .retain(|name, _| !matches!(name.to_lowercase().as_str(), "accept" | "content-type"));
        // The server may well work without a login.
        let imported_login = oauth::read(self.fields, &mut self.variables).inspect_err(|why| {
            self.warnings.push(format!("its OAuth settings are ignored: {why}"))
        });
        Ok(ServerEntry {
            imported_login: imported_login.ok(),
            headers_helper: self.headers_helper(&url)?,
            url: Some(Secret::new(url)),
            transport,
            headers: as_sources(headers),
            ..ServerEntry::default()
        })
    }

    /// The shell replaces the script's variables, so that no value of theirs is run as a command.
    fn headers_helper(&self, url: &str) -> Result<Option<Source>, String> {
        let Some(script) = at(self.fields, "headersHelper") else { return Ok(None) };
        let script = script.as_str().ok_or("`headersHelper` is not text")?;
        let env = [
            ("CLAUDE_CODE_MCP_SERVER_NAME", self.name),
            ("CLAUDE_CODE_MCP_SERVER_URL", url),
            ("CLAUDE_PLUGIN_ROOT", &self.file.folder.to_string_lossy()),
            ("CLAUDE_PROJECT_DIR", &self.file.workspace.to_string_lossy()),
        ]
        .map(|(name, value)| (name.to_owned(), Secret::new(value)));
        let origin = Origin::HeadersHelper {
            script: Secret::new(script),
            env: env.into(),
            folder: self.file.workspace.clone(),
        };
        Ok(Some(Source { origin, ttl: Some(HELPER_TTL) }))
    }

    fn stdio(&mut self) -> Result<ServerEntry, String> {
        let (key, command) = self.first(COMMAND).ok_or("it has no `command` or `url`")?;
        // OpenCode has the program and its arguments in one list.
        let words = command.as_array().map_or(std::slice::from_ref(command), Vec::as_slice);
        let (program, first_args) = words.split_first().ok_or("`command` is empty")?;
        let program = self.expand(key, program, |_| false)?;
        let env = self.env()?;
        let more_args = self.first(ARGS).map(|(key, _)| list(self.fields, key)).transpose()?;
        let mut args = Vec::new();
        for arg in first_args.iter().chain(more_args.flatten().unwrap_or_default()) {
            let arg = self.expand("args", arg, |name| env.contains_key(name))?;
            let is_expanded = self.file.editor == Editor::VsCode && arg.starts_with("~/");
            args.push(Secret::new(if is_expanded {
                with_home(&arg).display().to_string()
            } else {
                arg
            }));
        }
        let cwd = self.text(CWD)?.unwrap_or_default();
        Ok(ServerEntry {
            command: Some(with_home(&program).display().to_string()),
            args,
            env: as_sources(env),
            cwd: Some(self.file.workspace.join(with_home(&cwd))),
            ..ServerEntry::default()
        })
    }

    /// From `envFile`, from the variables that are passed on, and from `env`. The later wins.
    fn env(&mut self) -> Result<BTreeMap<String, String>, String> {
        let mut env = BTreeMap::new();
        if let Some(path) = self.text(&["envFile"])? {
            let path = self.file.workspace.join(with_home(&path));
            let text = text::read_file(&path).map_err(|why| format!("`envFile`: {why}"))?;
            env = env_file::parse(&text).map_err(|why| format!("{}: {why}", path.display()))?;
            env.values().for_each(|value| self.variables.remember(value));
        }
        for passed in list(self.fields, "env_vars")?.unwrap_or_default() {
            let name = passed
                .as_str()
                .or(passed["name"].as_str())
                .ok_or("`env_vars` is not a list of names")?;
            env.extend(self.variables.optional(name).map(|value| (name.to_owned(), value)));
        }
        // Goose keeps these in its keyring, which only it can open.
        for name in names(self.fields, "env_keys")?.unwrap_or_default() {
            env.insert(name.to_owned(), self.variables.required(name)?);
        }
        env.extend(self.table(ENV)?);
        // VS Code joins an entry's PATH with its own.
        if let (Editor::VsCode, Some(own), Ok(inherited)) =
            (self.file.editor, env.get_mut("PATH"), std::env::var("PATH"))
        {
            *own = format!("{own}:{inherited}");
        }
        Ok(env)
    }

    /// The host has one limit for calls and for a server's start, so a limit on the start can only raise it.
    fn timeout(&mut self) -> Option<Duration> {
        let editor = self.file.editor;
        let general = self.duration("timeout", |number| editor.timeout_unit(number));
        let for_calls = self.duration("tool_timeout_sec", |_| Some(Duration::from_secs(1)));
        let for_start = self
            .duration("startup_timeout_sec", |_| Some(Duration::from_secs(1)))
            .or(self.duration("startup_timeout_ms", |_| Some(Duration::from_millis(1))));
        let (for_calls, for_start) = match editor {
            Editor::OpenCode => (None, general),
            _ => (for_calls.or(general), for_start),
        };
        for_start.filter(|start| *start > for_calls.unwrap_or(DEFAULT_TIMEOUT)).or(for_calls)
    }

    fn duration(
        &mut self,
        key: &str,
        unit_of: impl Fn(f64) -> Option<Duration>,
    ) -> Option<Duration> {
        let number = at(self.fields, key)?.as_f64().filter(|number| *number > 0.0);
        let seconds = number.and_then(|number| Some(unit_of(number)?.as_secs_f64() * number));
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        if !duration.is_some_and(|duration| PLAUSIBLE_TIMEOUTS.contains(&duration)) {
            self.warnings.push(format!(
                "`{key}` is ignored, since its length or its unit is unclear; set the server's `timeout` in packhost.toml"
            ));
            return None;
        }
        duration
    }

    /// The first of the spellings that the entry has, and its value.
    fn first(&self, keys: &[&'static str]) -> Option<(&'static str, &'a Value)> {
        keys.iter().find_map(|key| Some((*key, at(self.fields, key)?)))
    }

    fn text(&mut self, keys: &[&'static str]) -> Result<Option<String>, String> {
        self.first(keys).map(|(key, value)| self.expand(key, value, |_| false)).transpose()
    }

    fn table(&mut self, keys: &[&'static str]) -> Result<BTreeMap<String, String>, String> {
        let mut table = BTreeMap::new();
        for key in keys {
            for (name, value) in members(self.fields, key)? {
                table.insert(name.clone(), self.expand(key, value, |_| false)?);
            }
        }
        Ok(table)
    }

    fn expand(
        &mut self,
        key: &str,
        value: &Value,
        is_servers_own: impl Fn(&str) -> bool,
    ) -> Result<String, String> {
        match value {
            Value::String(text) => self.variables.expand(text, is_servers_own),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("`{}` holds something that is not text", dotted(key))),
        }
    }
}

fn as_sources(table: BTreeMap<String, String>) -> BTreeMap<String, Source> {
    table.into_iter().map(|(name, value)| (name, Source::literal(value))).collect()
}
