//! [`EditorFile`]: where in a file its servers are, and the settings that bear on them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::editor::Editor;
use super::values::at;
use super::{places, syntax};
use crate::config::paths::folder_of;
use crate::error::{Result, error};
use crate::text::{counted, shorten};

/// Where any editor lists servers. Crush's, OpenCode's and Goose's keys mean other things to others.
const LISTS: [&str; 8] = [
    "mcpServers",
    "servers",
    "mcp/servers",
    "settings/mcp/servers",
    "customizations/vscode/mcp/servers",
    "context_servers",
    "mcp_servers",
    "amp.mcpServers",
];

/// Top-level keys, besides the lists, that are read or that change nothing for the host.
const KNOWN_KEYS: [&str; 22] = [
    "$schema",
    "allowMCPServers",
    "allowedMcpServers",
    "amp.mcpPermissions",
    "deniedMcpServers",
    "description",
    "disabledMcpServers",
    "disabledMcpjsonServers",
    "enableAllProjectMcpServers",
    "enabledMcpjsonServers",
    "excludeMCPServers",
    "excludeTools",
    "extensions",
    "inputs",
    "mcp",
    "mcpContextUris",
    "name",
    "permissions",
    "projects",
    "schema",
    "tools",
    "version",
];

/// Where Gemini CLI keeps which servers were turned off in it.
pub(super) const ENABLEMENT_FILE: &str = "mcp-server-enablement.json";

pub(super) struct EditorFile {
    pub editor: Editor,
    pub folder: PathBuf,
    /// The project that the file is for.
    pub workspace: PathBuf,
    /// The file itself, and whatever else may exclude a server or a tool.
    pub settings: Vec<Value>,
    /// Each server's name and entry.
    pub entries: Vec<(String, Value)>,
    pub warnings: Vec<String>,
}

impl EditorFile {
    /// `current` is the folder of the project that the host runs in.
    pub(super) fn new(document: Value, path: &Path, current: &Path) -> Result<Self> {
        let folder = folder_of(path)?;
        let editor = Editor::of(&folder.join(path.file_name().unwrap_or_default()), &document);
        let listed = listed_servers(&document, editor);
        if listed.is_none() && editor != Editor::ClaudeCode || !document.is_object() {
            return Err(error!(
                Config,
                "{} has no `mcpServers` or `servers` object, nor any other editor's list of servers",
                path.display()
            ));
        }
        let mut file = Self {
            editor,
            workspace: places::workspace(&folder, editor, current),
            folder,
            settings: Vec::new(),
            entries: listed.unwrap_or_default(),
            warnings: unknown_keys(&document, path),
        };
        file.add_claude_project(&document, current);
        file.settings.push(document);
        file.add_neighbours()?;
        Ok(file)
    }

    /// Claude Code keeps each project's own servers in the user's file, and they win over the user's.
    fn add_claude_project(&mut self, document: &Value, current: &Path) {
        let Some(projects) = document["projects"].as_object() else { return };
        if self.editor != Editor::ClaudeCode {
            return;
        }
        let is_copy = Some(&self.folder) != std::env::home_dir().as_ref();
        let beside_file = || places::claude_project(projects, &self.folder).filter(|_| is_copy);
        let Some((root, project)) = places::claude_project(projects, current).or_else(beside_file)
        else {
            self.workspace = current.to_owned();
            let has_servers = |project: &&Value| !entries_of(&project["mcpServers"]).is_empty();
            let others = projects.values().filter(has_servers).count();
            if others > 0 {
                self.warnings.push(format!(
                    "the servers of {} are not used, since this is another folder; run packhost in a project's folder to use its own",
                    counted(others, "project")
                ));
            }
            return;
        };
        let own = entries_of(&project["mcpServers"]);
        let own_names: HashSet<_> = own.iter().map(|(name, _)| name).collect();
        self.entries.retain(|(name, _)| !own_names.contains(name));
        self.entries.extend(own);
        self.workspace = root;
        self.settings.push(project.clone());
    }

    /// Some editors keep exclusions in other files, the project's and the user's.
    fn add_neighbours(&mut self) -> Result<()> {
        let scopes: Vec<_> =
            [self.workspace.clone()].into_iter().chain(std::env::home_dir()).collect();
        let own_folder = self.folder.file_name().filter(|name| *name == ".qwen");
        let (folder, names) = match self.editor {
            Editor::ClaudeCode => (".claude".as_ref(), ["settings.json", "settings.local.json"]),
            Editor::Gemini => {
                (own_folder.unwrap_or(".gemini".as_ref()), ["settings.json", ENABLEMENT_FILE])
            }
            _ => return Ok(()),
        };
        for scope in &scopes {
            for name in names {
                let Some(neighbour) = read_if_there(&scope.join(folder).join(name))? else {
                    continue;
                };
                self.settings.push(match name {
                    ENABLEMENT_FILE => serde_json::json!({ ENABLEMENT_FILE: neighbour }),
                    _ => neighbour,
                });
            }
        }
        // What was turned off in Claude Code itself is in the user's file, under the project.
        if let (Editor::ClaudeCode, Some(home)) = (self.editor, std::env::home_dir())
            && let Some(users) = read_if_there(&home.join(".claude.json"))?
            && let Some(projects) = users["projects"].as_object()
            && let Some((_, project)) = places::claude_project(projects, &self.workspace)
        {
            self.settings.push(project.clone());
        }
        Ok(())
    }
}

fn read_if_there(path: &Path) -> Result<Option<Value>> {
    path.exists().then(|| syntax::read(path)).transpose()
}

/// `None` if the document has no list of servers.
fn listed_servers(document: &Value, editor: Editor) -> Option<Vec<(String, Value)>> {
    let own_key = match editor {
        Editor::Crush | Editor::OpenCode => Some("mcp"),
        Editor::Goose => Some("extensions"),
        _ => None,
    };
    let lists: Vec<_> = LISTS
        .into_iter()
        .chain(own_key)
        .filter_map(|place| at(document, place))
        .filter(|list| list.is_object() || list.is_array())
        .collect();
    if !lists.is_empty() {
        return Some(lists.into_iter().flat_map(entries_of).collect());
    }
    // Warp, and Claude Code's plugins, have the servers at the top.
    document.as_object()?.values().any(is_server).then(|| entries_of(document))
}

fn is_server(value: &Value) -> bool {
    value["command"].is_string() || value["url"].is_string()
}

/// An object by name or, as Continue has it, a list whose entries have a `name`.
fn entries_of(list: &Value) -> Vec<(String, Value)> {
    let named = |(index, entry): (usize, &Value)| {
        let name = entry["name"].as_str().or(entry["uses"].as_str());
        (name.map_or_else(|| format!("server-{}", index + 1), str::to_owned), entry.clone())
    };
    match list {
        Value::Object(by_name) => by_name.clone().into_iter().collect(),
        Value::Array(entries) => entries.iter().enumerate().map(named).collect(),
        _ => Vec::new(),
    }
}

/// In a file of general settings, only the keys that are about MCP matter.
fn unknown_keys(document: &Value, path: &Path) -> Vec<String> {
    let is_about_mcp = |name: &str| name.to_lowercase().contains("mcp");
    let is_all_about_mcp = is_about_mcp(&path.file_name().unwrap_or_default().to_string_lossy());
    let members = |path: &str| at(document, path).and_then(Value::as_object).into_iter().flatten();
    let mut unknown = Vec::new();
    for (key, value) in document.as_object().into_iter().flatten() {
        let is_known = LISTS.contains(&key.as_str()) || KNOWN_KEYS.contains(&key.as_str());
        if !is_known && !is_server(value) && (is_all_about_mcp || is_about_mcp(key)) {
            unknown.push(key.clone());
        }
    }
    // Beside `mcpServers`, `mcp` holds settings and not servers.
    for (key, _) in members("mcp").filter(|_| at(document, "mcpServers").is_some()) {
        if !["allowed", "excluded", "inputs", "servers"].contains(&key.as_str()) {
            unknown.push(format!("mcp.{key}"));
        }
    }
    unknown.iter().map(|key| not_understood(key)).collect()
}

pub(super) fn not_understood(key: &str) -> String {
    format!("the key `{}` is not understood, and is ignored", shorten(key, 100))
}
