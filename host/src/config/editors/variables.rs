//! [`Variables`]: replaces the variables in one entry's values.

use std::path::Path;

use serde_json::Value;

use super::editor::Editor;
use super::file::EditorFile;
use super::values::at;
use crate::config::paths::with_home;
use crate::config::secret::Secret;
use crate::text::{self, shorten};

/// The most that one value may grow to.
const MAX_VALUE_SIZE: usize = 1 << 20;

/// Where VS Code's files declare what `${input:…}` asks for.
const INPUT_LISTS: [&str; 4] =
    ["inputs", "mcp/inputs", "settings/mcp/inputs", "customizations/vscode/mcp/inputs"];

pub(super) struct Variables<'a> {
    file: &'a EditorFile,
    /// The values that came from outside the file, which may be secrets.
    substituted: Vec<Secret>,
    /// Some `$NAME` was kept as it is written.
    has_kept_one: bool,
}

/// A variable's value, and the text after the variable.
type Replacement<'t> = (String, &'t str);

impl<'a> Variables<'a> {
    pub(super) fn new(file: &'a EditorFile) -> Self {
        Self { file, substituted: Vec::new(), has_kept_one: false }
    }

    /// The values that may be secrets, and any warning.
    pub(super) fn finish(self) -> (Vec<Secret>, Option<String>) {
        let advice = match self.file.editor.has_bare_variables() {
            true => "it is not set",
            false => "this file's variables are written ${NAME}",
        };
        // It is not named, since it may be a password after all.
        let warning =
            || format!("a `$NAME` in its values is kept as it is written, since {advice}");
        (self.substituted, self.has_kept_one.then(warning))
    }

    /// `is_servers_own` tells the variables that the server's process will replace by itself.
    pub(super) fn expand(
        &mut self,
        mut text: &str,
        is_servers_own: impl Fn(&str) -> bool,
    ) -> Result<String, String> {
        if !self.file.editor.has_variables() {
            return Ok(text.to_owned());
        }
        if text.strip_prefix('$').is_some_and(looks_like_variable)
            && !self.file.editor.has_bare_variables()
        {
            self.has_kept_one = true;
        }
        let mut expanded = String::new();
        while let Some(start) = text.find(['$', '{']) {
            let (before, from) = text.split_at(start);
            let (value, after) = match self.replace(from, &is_servers_own)? {
                Some(replacement) => replacement,
                None => (from[..1].to_owned(), &from[1..]),
            };
            expanded.extend([before, &value]);
            if expanded.len() > MAX_VALUE_SIZE {
                return Err("one of its values is larger than 1 MiB".into());
            }
            text = after;
        }
        Ok(expanded + text)
    }

    /// `None` if the text does not start with a variable that is ours to replace.
    fn replace<'t>(
        &mut self,
        text: &'t str,
        is_servers_own: impl Fn(&str) -> bool,
    ) -> Result<Option<Replacement<'t>>, String> {
        let editor = self.file.editor;
        if let Some((name, after)) = between(text, "${{", "}}") {
            // Continue's `${{ secrets.NAME }}`.
            let name = name.trim().rsplit('.').next().unwrap_or_default();
            return Ok(Some((self.required(name)?, after)));
        }
        if let Some((variable, after)) = between(text, "${", "}") {
            let is_left = is_servers_own(variable)
                && (editor == Editor::ClaudeDesktop || std::env::var_os(variable).is_none());
            return Ok(if is_left { None } else { Some((self.value_of(variable)?, after)) });
        }
        if let Some((variable, after)) = between(text, "{", "}")
            && editor == Editor::OpenCode
            && (variable.starts_with("env:") || variable.starts_with("file:"))
        {
            return Ok(Some((self.value_of(variable)?, after)));
        }
        if text.starts_with("$(") && editor == Editor::Crush {
            return Err("it takes a value from a shell command; use a variable, or `{ command = […] }` in packhost.toml".into());
        }
        Ok(text
            .strip_prefix('$')
            .filter(|_| editor.has_bare_variables())
            .and_then(|rest| self.bare(rest)))
    }

    /// One that is not set is kept, as editors do: it may be a part of a password.
    fn bare<'t>(&mut self, text: &'t str) -> Option<Replacement<'t>> {
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, after) = text.split_at(end.unwrap_or(text.len()));
        let value = self.optional(name);
        if value.is_none() && looks_like_variable(name) {
            self.has_kept_one = true;
        }
        Some((value?, after))
    }

    fn value_of(&mut self, variable: &str) -> Result<String, String> {
        let show = |path: &Path| Ok(path.display().to_string());
        let workspace = &self.file.workspace;
        if let Some((name, default)) = variable.split_once(":-") {
            let set = self.optional(name.strip_prefix("env:").unwrap_or(name));
            return Ok(set.filter(|set| !set.is_empty()).unwrap_or_else(|| default.into()));
        }
        match variable.split_once(':') {
            Some(("env" | "localEnv", name)) => self.required(name),
            Some(("input", id)) => self.input(id),
            Some(("file", path)) => self.file_content(path),
            Some(_) => Err(format!(
                "only the editor knows ${{{}}}; use ${{env:NAME}}",
                shorten(variable, 100)
            )),
            None => match variable {
                "workspaceFolder" | "workspaceRoot" | "workspacePath" | "cwd" => show(workspace),
                "workspaceFolderBasename" => {
                    show(workspace.file_name().unwrap_or_default().as_ref())
                }
                "extensionPath" => show(&self.file.folder),
                "CLAUDE_PLUGIN_ROOT" => {
                    self.required(variable).or_else(|_| show(&self.file.folder))
                }
                "CLAUDE_PROJECT_DIR" => self.required(variable).or_else(|_| show(workspace)),
                "pathSeparator" | "/" => Ok("/".into()),
                "userHome" => self.required("HOME"),
                name => self.required(name),
            },
        }
    }

    /// The editor would ask a person. A variable stands in for them, or else the input's default.
    fn input(&mut self, id: &str) -> Result<String, String> {
        let spelled = id.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_");
        let name = format!("PACKHOST_INPUT_{spelled}");
        if let Some(value) = self.optional(&name) {
            return Ok(value);
        }
        let lists = self.file.settings.iter().flat_map(|settings| {
            INPUT_LISTS.into_iter().filter_map(|place| at(settings, place)?.as_array())
        });
        let declared = lists.flatten().find(|input| input["id"] == id);
        let Some(default) = declared.and_then(|input| input["default"].as_str()) else {
            return Err(format!(
                "the editor would ask for ${{input:{id}}}; set the variable {name}"
            ));
        };
        if declared.is_some_and(|input| input["password"] == Value::Bool(true)) {
            self.remember(default);
        }
        Ok(default.to_owned())
    }

    fn file_content(&mut self, path: &str) -> Result<String, String> {
        let content = text::read_file(&self.file.folder.join(with_home(path)))?;
        self.remember(content.trim());
        Ok(content.trim().to_owned())
    }

    pub(super) fn required(&mut self, name: &str) -> Result<String, String> {
        self.optional(name).ok_or_else(|| format!("the variable {} is not set", shorten(name, 100)))
    }

    pub(super) fn optional(&mut self, name: &str) -> Option<String> {
        let value = std::env::var(name).ok()?;
        if name != "HOME" {
            self.remember(&value);
        }
        Some(value)
    }

    /// Notes a value that came from outside the file.
    pub(super) fn remember(&mut self, value: &str) {
        if !value.is_empty() {
            self.substituted.push(Secret::new(value));
        }
    }
}

/// What stands between the marks at the start of the text, and what follows.
fn between<'t>(text: &'t str, opening: &str, closing: &str) -> Option<(&'t str, &'t str)> {
    const LONGEST_VARIABLE: usize = 4096;
    let inside = text.strip_prefix(opening)?;
    let end = inside[..inside.floor_char_boundary(LONGEST_VARIABLE)].find(closing)?;
    Some((&inside[..end], &inside[end + closing.len()..]))
}

/// In capitals, as a variable is and a piece of a password seldom is.
fn looks_like_variable(name: &str) -> bool {
    name.len() > 2
        && name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}
