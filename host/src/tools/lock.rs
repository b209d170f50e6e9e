//! `packhost.lock`: reading it, and writing a server's entry for review.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::binding::survey;
use super::pin::{PinEntry, ServerPin, ToolEntry};
use crate::error::{Result, error};
use crate::json::Json;
use crate::mcp::{Client, Listing, ServerInfo};
use crate::text;

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u64,
    servers: BTreeMap<String, PinEntry>,
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self { version: FORMAT_VERSION, servers: BTreeMap::new() });
        }
        let text = text::read_file(path).map_err(|why| error!(Config, "{why}"))?;
        let unreadable = |why| {
            error!(
                Config,
                "{}: {why}; restore it, or delete it and run `packhost pin` again",
                path.display()
            )
        };
        let json = Json::new(text).map_err(unreadable)?;
        if json.field::<u64>("version").is_some_and(|version| version > FORMAT_VERSION) {
            return Err(error!(
                Config,
                "{} was written by a newer release of packhost",
                path.display()
            ));
        }
        json.parse().map_err(unreadable)
    }

    /// Sorted and indented, so that a change shows as a few lines in a review.
    fn text(&self) -> String {
        serde_json::to_string_pretty(self).expect("our types encode as JSON") + "\n"
    }
}

/// The pins, compiled.
#[derive(Default)]
pub(crate) struct Pins(BTreeMap<String, Arc<ServerPin>>);

impl Pins {
    /// A missing file pins nothing.
    pub(crate) async fn read(path: PathBuf) -> Result<Self> {
        tokio::task::spawn_blocking(move || Self::read_blocking(&path)).await?
    }

    fn read_blocking(path: &Path) -> Result<Self> {
        let compile = |(id, entry)| match ServerPin::compile(entry) {
            Ok(pin) => Ok((id, Arc::new(pin))),
            Err(why) => Err(error!(Config, "{}: server `{id}`, {why}", path.display())),
        };
        File::read(path)?.servers.into_iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub(super) fn server(&self, id: &str) -> Option<Arc<ServerPin>> {
        self.0.get(id).cloned()
    }
}

/// What pinning a server did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PinReport {
    /// The tools that the server's entry now has.
    pub pinned: Vec<String>,
    /// The tools that cannot be pinned, each with the reason.
    pub skipped: BTreeMap<String, String>,
    /// How the lock file changed, as a unified diff. Empty if it did not.
    pub diff: String,
}

/// Makes the server's entry hold exactly the named tools, or with no names all that can be pinned.
pub(crate) async fn pin_server(
    client: &Client,
    names: Vec<String>,
    path: PathBuf,
) -> Result<PinReport> {
    let id = client.server.id.clone();
    let (info, listing) = survey(client)
        .await
        .map_err(|why| error!(Server, "server `{id}` cannot be pinned: {why}"))?;
    tokio::task::spawn_blocking(move || write_pin(&id, info, &listing, &names, &path)).await?
}

/// It compiles schemas and syncs a file, so it is for a thread that may block.
fn write_pin(
    id: &str,
    info: ServerInfo,
    listing: &Listing,
    names: &[String],
    path: &Path,
) -> Result<PinReport> {
    if let Some(name) =
        names.iter().find(|name| !listing.tools.iter().any(|tool| tool.name == **name))
    {
        let listed: Vec<_> = listing.tools.iter().map(|tool| tool.name.as_str()).collect();
        return Err(error!(
            NotFound,
            "server `{id}` has no tool `{name}`; it has {}",
            text::shorten(&listed.join(", "), 2000)
        ));
    }
    let mut tools = BTreeMap::new();
    let mut skipped = BTreeMap::new();
    for tool in listing.tools.iter().filter(|tool| names.is_empty() || names.contains(&tool.name)) {
        match ToolEntry::of(tool).and_then(|entry| entry.compile().map(|_| entry)) {
            Ok(entry) => drop(tools.insert(tool.name.clone(), entry)),
            Err(why) => drop(skipped.insert(tool.name.clone(), why)),
        }
    }
    if tools.is_empty() || !names.is_empty() && !skipped.is_empty() {
        let reasons: String = skipped
            .iter()
            .map(|(name, why)| format!("\n  `{name}` cannot be pinned: {why}"))
            .collect();
        return Err(error!(
            Server,
            "nothing was pinned for server `{id}`:{}",
            if skipped.is_empty() { " it has no tools" } else { &reasons }
        ));
    }

    let pinned = tools.keys().cloned().collect();
    let mut file = File::read(path)?;
    let before = if path.exists() { file.text() } else { String::new() };
    file.servers.insert(id.to_owned(), PinEntry { name: info.name, version: info.version, tools });
    let after = file.text();
    if after != before {
        replace(path, &after)
            .map_err(|why| error!(Config, "cannot write {}: {why}", path.display()))?;
    }
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&before, &after);
    let diff =
        diff.unified_diff().context_radius(5).header("packhost.lock", "packhost.lock").to_string();
    Ok(PinReport { pinned, skipped, diff })
}

/// A reader sees the old file or the new one, never a part.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(
        path.metadata().map_or(PermissionsExt::from_mode(0o644), |old| old.permissions()),
    )?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
