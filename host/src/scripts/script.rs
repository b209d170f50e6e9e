//! [`Script`].

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::text;

/// Stands for the pack's name in the runs of submitted scripts. No pack can have it.
pub(crate) const SUBMITTED_PACK: &str = "(script)";
/// The node of a submitted script, as of any snippet.
pub(crate) const SUBMITTED_NODE: &str = "main";
/// The code of a script that does not parse, or that imports what is not there.
pub(crate) const SCRIPT_INVALID: &str = "script_invalid";
/// The code of a module that throws while it loads.
pub(crate) const SCRIPT_THREW: &str = "node_failed";

const EXTENSIONS: [&str; 4] = ["js", "mjs", "ts", "mts"];

/// JavaScript or TypeScript source: a snippet, or a module of the JavaScript SDK.
///
/// Packs hold it as JSON, so a member that is added must be optional.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Script {
    /// The path of the file to run.
    pub(crate) main: String,
    /// Where `main` is a bundle, the author's own main file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) entry: Option<String>,
    pub(crate) about: About,
    /// The text of each file, by its path.
    pub(crate) files: BTreeMap<String, String>,
    /// For each file, the paths that its imports name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) imports: BTreeMap<String, BTreeMap<String, String>>,
}

/// What a script's pack is described with, where the source does not say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct About {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Script {
    /// The most source of a script that is not a built pack, in bytes.
    pub const MAX_SIZE: usize = 1 << 20;

    /// Source that may have TypeScript's types.
    pub fn new(source: impl Into<String>) -> Self {
        Self::of_file("script", source.into())
    }

    /// Reads a `.js`, `.mjs`, `.ts` or `.mts` file. A snippet is named after the file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let source = text::read_file(path).map_err(|why| error!(Pack, "{why}"))?;
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name_from(&path.file_stem().unwrap_or_default().to_string_lossy());
        Ok(Self::of_file(&file, source).named(name))
    }

    /// Gives a snippet the name that it has as a pack. A module names itself.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.about.name = Some(name.into());
        self
    }

    /// The text of its main file, as it was written.
    pub fn source(&self) -> &str {
        let path = self.entry.as_ref().unwrap_or(&self.main);
        self.files.get(path).map_or("", String::as_str)
    }

    pub(crate) fn is_script_file(path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    }

    /// The bytes of all its files.
    pub(crate) fn size(&self) -> usize {
        self.files.values().map(String::len).sum()
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        if self.size() > Self::MAX_SIZE {
            return Err(error!(Invalid, "the script is larger than 1 MiB; pass data as its input"));
        }
        Ok(())
    }

    fn of_file(path: &str, source: String) -> Self {
        Self { main: path.into(), files: [(path.into(), source)].into(), ..Self::default() }
    }
}

/// A pack's name is made of letters, digits, `-` and `_`, with dots between them.
fn name_from(stem: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    let name: String =
        stem.chars().take(100).map(|c| if is_allowed(c) { c } else { '-' }).collect();
    let words: Vec<_> = name.split('.').filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "script".into() } else { words.join(".") }
}
