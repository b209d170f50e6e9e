//! [`Imported`]: what editors' files gave, and what they could not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::file::EditorFile;
use super::{entry, excluded_servers, syntax};
use crate::config::names::{is_plain, suits_server_id};
use crate::config::server_entry::ServerEntry;
use crate::error::{Result, error};
use crate::text::shorten;

/// The most servers that one file may list.
const MAX_SERVERS: usize = 10_000;

/// An entry of an editor's file that cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkippedServer {
    /// The entry's id.
    pub name: String,
    /// Why it was left out.
    pub reason: String,
    /// The config has rules for it, so it was not meant to be missing.
    pub(crate) is_relied_on: bool,
    /// See [`ServerEntry::alias`].
    pub(crate) alias: Option<String>,
}

impl SkippedServer {
    pub(in crate::config) fn new(name: String, reason: String) -> Self {
        Self { name, reason, is_relied_on: false, alias: None }
    }

    pub(in crate::config) fn is_called(&self, id: &str) -> bool {
        self.name == id || self.alias.as_deref() == Some(id)
    }
}

#[derive(Default)]
pub(in crate::config) struct Imported {
    /// By id.
    pub entries: BTreeMap<String, ServerEntry>,
    pub skipped: Vec<SkippedServer>,
    /// Each names its file.
    pub warnings: Vec<String>,
    pub has_read_a_file: bool,
}

impl Imported {
    /// `current` is the folder of the project that the host runs in.
    pub(in crate::config) fn read(path: &Path, current: &Path) -> Result<Self> {
        Self::from_document(syntax::read(path)?, path, current)
    }

    fn from_document(document: Value, path: &Path, current: &Path) -> Result<Self> {
        let file = EditorFile::new(document, path, current)?;
        if file.entries.len() > MAX_SERVERS {
            return Err(error!(
                Config,
                "{} has more than {MAX_SERVERS} servers; split it",
                path.display()
            ));
        }
        let mut imported = Self { has_read_a_file: true, ..Self::default() };
        let mut warnings = file.warnings.clone();
        let mut aliases = BTreeSet::new();
        for (name, fields) in &file.entries {
            let id = id_from(name, suits_server_id);
            let alias = Some(id_from(name, is_plain))
                .filter(|alias| !alias.is_empty() && *alias != id && aliases.insert(alias.clone()));
            match imported.read_entry(&file, &id, name, fields) {
                Ok((entry, own_warnings)) => {
                    warnings
                        .extend(own_warnings.iter().map(|text| format!("server `{id}`: {text}")));
                    imported.entries.insert(id, ServerEntry { alias, ..entry });
                }
                Err(reason) => {
                    let shown =
                        if id.is_empty() { format!("{:?}", shorten(name, 128)) } else { id };
                    imported
                        .skipped
                        .push(SkippedServer { alias, ..SkippedServer::new(shown, reason) });
                }
            }
        }
        imported.warnings =
            warnings.iter().map(|text| format!("{}: {text}", path.display())).collect();
        Ok(imported)
    }

    fn read_entry(
        &self,
        file: &EditorFile,
        id: &str,
        name: &str,
        fields: &Value,
    ) -> Result<(ServerEntry, Vec<String>), String> {
        if id.is_empty() {
            return Err("its name has no letter or digit; rename it".into());
        }
        if self.entries.contains_key(id) {
            return Err(format!("another entry already has the id `{id}`"));
        }
        excluded_servers::check_name(file, name, fields)?;
        let (entry, warnings) = entry::read(file, name, fields)?;
        excluded_servers::check_endpoint(file, name, &entry)?;
        Ok((entry, warnings))
    }

    /// Adds a later file's servers, but for those whose id is taken. Gives the ids of those added.
    pub(in crate::config) fn merge(
        &mut self,
        later: Self,
        is_taken: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        self.has_read_a_file |= later.has_read_a_file;
        self.warnings.extend(later.warnings);
        self.skipped.extend(later.skipped);
        let mut added = Vec::new();
        for (id, entry) in later.entries {
            if is_taken(&id) || self.entries.contains_key(&id) {
                let reason = "the config has a server with this id, which is used instead";
                self.skipped.push(SkippedServer::new(id, reason.into()));
            } else {
                added.push(id.clone());
                self.entries.insert(id, entry);
            }
        }
        added
    }

    /// Takes out the entry that a table of `packhost.toml` is about. Its other id becomes its alias.
    pub(in crate::config) fn take(&mut self, id: &str) -> Option<ServerEntry> {
        self.entries.remove(id).or_else(|| {
            let is_alias = |entry: &ServerEntry| entry.alias.as_deref() == Some(id);
            let (own_id, entry) = self.entries.extract_if(.., |_, entry| is_alias(entry)).next()?;
            Some(ServerEntry { alias: Some(own_id), ..entry })
        })
    }
}

/// Editors allow any name, such as `Brave Search` or `@acme/tools`.
fn id_from(name: &str, is_kept: fn(char) -> bool) -> String {
    name.split(|c| !is_kept(c)).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::server::Server;

    fn fuzz(path: &'static str, seeds: &[&str]) {
        let path = Path::new(path);
        crate::fuzz::run(seeds, move |input| {
            let document = syntax::parse(&String::from_utf8_lossy(input), path);
            let imported =
                document.and_then(|it| Imported::from_document(it, path, Path::new("/")));
            let Ok(imported) = imported else { return false };
            assert!(imported.skipped.iter().all(|it| !it.name.is_empty() && !it.reason.is_empty()));
            let is_usable =
                |(id, entry): (String, _)| Server::new(&id, entry, Path::new("/")).is_ok();
            imported.entries.into_iter().any(is_usable)
        });
    }

    #[test]
    fn fuzz_editors_json() {
        fuzz(
            "mcp.json",
            &[
                r#"{"mcpServers":{"é b":{"command":"npx","args":["--token","${NOT_SET:-x}","${workspaceFolder}"],"env":{"A":1},"cwd":".","timeout":1e3}}}"#,
                r#"{"servers":{"h":{"type":"http","url":"https://example.com/${/}${input:a}","headers":{"Authorization":"x"},"disabled":false},},"inputs":[{"id":"a","default":"é"}]} // note"#,
                r#"{"mcp":{"o":{"command":["a","{b}$é"],"excludeTools":["x(y)"]}},"tools":{"o_*":false},"permission":"deny","permissions":{"deny":["mcp__o"]}}"#,
            ],
        );
    }

    #[test]
    fn fuzz_editors_yaml() {
        fuzz(
            "config.yaml",
            &["extensions:\n  a: &a\n    cmd: npx\n    args: [x, $é]\n    timeout: 300\n  b: *a\n"],
        );
    }
}
