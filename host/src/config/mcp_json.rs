//! The `mcp.json` files of Claude Desktop, Claude Code, Cursor and VS Code.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::names::folder_of;
use super::secret::{Secret, Source};
use super::server_entry::ServerEntry;
use crate::error::{Result, error};
use crate::text;

/// An entry of an `mcp.json` file that cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkippedServer {
    /// The entry's id.
    pub name: String,
    /// Why it was left out.
    pub reason: String,
    /// The config has rules for it, so it was not meant to be missing.
    pub(crate) is_relied_on: bool,
}

impl SkippedServer {
    pub(super) fn new(name: String, reason: String) -> Self {
        Self { name, reason, is_relied_on: false }
    }
}

#[derive(Default)]
pub(super) struct Imported {
    pub entries: BTreeMap<String, ServerEntry>,
    pub skipped: Vec<SkippedServer>,
}

pub(super) fn read(path: &Path) -> Result<Imported> {
    let text = text::read_file(path).map_err(|why| error!(Config, "{why}"))?;
    parse(&text, path)
}

fn parse(text: &str, path: &Path) -> Result<Imported> {
    let document: Value =
        jsonc_parser::parse_to_serde_value(text, &jsonc_parser::ParseOptions::default())
            .map_err(|why| error!(Config, "{}: {why}", path.display()))?;
    let lists = ["/mcpServers", "/servers", "/mcp/servers"];
    let lists: Vec<_> =
        lists.iter().filter_map(|place| document.pointer(place)?.as_object()).collect();
    if lists.is_empty() {
        return Err(error!(Config, "{} has no `mcpServers` or `servers` object", path.display()));
    }
    let reader =
        Reader { workspace: workspace_of(folder_of(path)?), substituted: RefCell::default() };
    let mut imported = Imported::default();
    for (name, value) in lists.into_iter().flatten() {
        let id = id_for(name);
        let entry = match imported.entries.contains_key(&id) {
            true => Err(format!("another entry already has the id `{id}`")),
            false => reader.entry(value),
        };
        let substituted = reader.substituted.take();
        match entry {
            Ok(entry) => drop(imported.entries.insert(id, ServerEntry { substituted, ..entry })),
            Err(reason) => imported.skipped.push(SkippedServer::new(id, reason)),
        }
    }
    Ok(imported)
}

/// Gives a table of `packhost.toml` the endpoint of the imported server with its id.
pub(super) fn fill_endpoint(entry: &mut ServerEntry, mut imported: ServerEntry) {
    entry.url = imported.url;
    entry.command = imported.command;
    entry.substituted = imported.substituted;
    entry.cwd = entry.cwd.take().or(imported.cwd);
    if entry.args.is_empty() {
        entry.args = imported.args;
    }
    imported.headers.append(&mut entry.headers);
    imported.env.append(&mut entry.env);
    entry.headers = imported.headers;
    entry.env = imported.env;
}

/// Editors allow any name, such as `Brave Search` or `@acme/tools`.
fn id_for(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    name.split(|c| !is_safe(c)).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

/// An editor keeps the file in a hidden folder of the project that it speaks of.
fn workspace_of(mut folder: PathBuf) -> PathBuf {
    if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
        folder.pop();
    }
    folder
}

struct Reader {
    workspace: PathBuf,
    /// The values of the variables that the entry being read has used.
    substituted: RefCell<Vec<Secret>>,
}

impl Reader {
    fn entry(&self, value: &Value) -> Result<ServerEntry, String> {
        let fields = value.as_object().ok_or("it is not an object")?;
        if value["disabled"] == true || value["enabled"] == false {
            return Err("it is disabled".into());
        }
        match value["type"].as_str() {
            None
            | Some("stdio" | "http" | "streamable-http" | "streamableHttp" | "streamable_http") => {
            }
            Some("sse") => {
                return Err(
                    "it uses the retired HTTP+SSE transport; use the server's Streamable HTTP URL"
                        .into(),
                );
            }
            Some(other) => return Err(format!("its type `{other}` is not `stdio` or `http`")),
        }
        if fields.contains_key("envFile") {
            return Err("`envFile` is not read; name the variables under `env`".into());
        }
        let text = |key: &str| {
            fields.get(key).filter(|v| !v.is_null()).map(|v| self.text(key, v)).transpose()
        };
        if let Some(url) = text("url")?.or(text("serverUrl")?) {
            let url = Some(Secret::new(url));
            let mut headers = self.table("headers", fields)?;
            // The host sends these by itself.
            headers.retain(|name, _| {
                !matches!(name.to_lowercase().as_str(), "accept" | "content-type")
            });
            return Ok(ServerEntry { url, headers, ..ServerEntry::default() });
        }
        let args = match &value["args"] {
            Value::Null => &[][..],
            args => args.as_array().ok_or("`args` is not a list")?,
        };
        Ok(ServerEntry {
            command: Some(text("command")?.ok_or("it has no `command` or `url`")?),
            args: args
                .iter()
                .map(|arg| self.text("args", arg).map(Secret::new))
                .collect::<Result<_, _>>()?,
            env: self.table("env", fields)?,
            cwd: Some(self.workspace.join(text("cwd")?.unwrap_or_default())),
            ..ServerEntry::default()
        })
    }

    fn table(
        &self,
        key: &str,
        fields: &Map<String, Value>,
    ) -> Result<BTreeMap<String, Source>, String> {
        let Some(table) = fields.get(key).filter(|table| !table.is_null()) else {
            return Ok(BTreeMap::new());
        };
        let table = table.as_object().ok_or_else(|| format!("`{key}` is not an object"))?;
        let set = table.iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| Ok((name.clone(), Source::literal(self.text(key, value)?))))
            .collect()
    }

    fn text(&self, key: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self.expand(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("`{key}` holds something that is not text")),
        }
    }

    fn expand(&self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((variable, after)) = rest.split_once('}')
        {
            expanded.push_str(before);
            expanded.push_str(&self.value_of(variable)?);
            text = after;
        }
        Ok(expanded + text)
    }

    fn value_of(&self, variable: &str) -> Result<String, String> {
        let name = match variable {
            "workspaceFolder" => return Ok(self.workspace.display().to_string()),
            "workspaceFolderBasename" => {
                return Ok(self.workspace.file_name().unwrap_or_default().display().to_string());
            }
            "pathSeparator" | "/" => return Ok("/".into()),
            "userHome" => "HOME",
            _ if variable.starts_with("input:") => {
                return Err(format!(
                    "only an editor can ask for ${{{variable}}}; use ${{env:NAME}}"
                ));
            }
            _ => variable.strip_prefix("env:").unwrap_or(variable),
        };
        let bare = name.split(":-").next().unwrap_or(name);
        let set = std::env::var(bare).ok().filter(|value| !value.is_empty() && bare != "HOME");
        self.substituted.borrow_mut().extend(set.map(Secret::new));
        match name.split_once(":-") {
            Some((name, default)) => Ok(std::env::var(name)
                .ok()
                .filter(|set| !set.is_empty())
                .unwrap_or_else(|| default.into())),
            None => std::env::var(name).map_err(|_| format!("the variable {name} is not set")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::server::Server;

    #[test]
    fn fuzz_mcp_json() {
        let seeds = [
            r#"{"mcpServers":{"a b":{"command":"npx","args":["--token","${NOT_SET:-x}","${workspaceFolder}"],"env":{"A":1},"cwd":"."}}}"#,
            r#"{"servers":{"h":{"type":"http","url":"https://example.com/${/}","headers":{"Authorization":"x"},"disabled":false},}} // note"#,
        ];
        crate::fuzz::run(&seeds, |input| {
            let Ok(imported) = parse(&String::from_utf8_lossy(input), Path::new("mcp.json")) else {
                return false;
            };
            assert!(imported.skipped.iter().all(|skipped| !skipped.reason.is_empty()));
            imported
                .entries
                .into_iter()
                .filter_map(|(id, entry)| Server::new(&id, entry, Path::new("/")).ok())
                .count()
                > 0
        });
    }
}
