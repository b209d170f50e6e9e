//! The servers in `packhost.lock`: compiling their pins, and writing one for review.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::binding::survey;
use super::lock_file::LockFile;
use super::pin::{PinEntry, ServerPin, ToolEntry};
use crate::error::{Result, error};
use crate::mcp::{Client, Listing, ServerInfo};
use crate::text;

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
        LockFile::read(path)?.servers.into_iter().map(compile).collect::<Result<_>>().map(Self)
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
    let diff = LockFile::update(path, |file| {
        file.servers
            .insert(id.to_owned(), PinEntry { name: info.name, version: info.version, tools });
        Ok(())
    })?;
    Ok(PinReport { pinned, skipped, diff })
}
