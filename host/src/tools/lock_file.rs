//! [`LockFile`]: `packhost.lock`, as it is read and written.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pin::PinEntry;
use crate::error::{Result, error};
use crate::hash::ContentDigest;
use crate::json::Json;
use crate::text;

/// A file with no packs keeps this version, which release 0.1.0 reads.
const VERSION_OF_SERVERS: u64 = 1;
const VERSION_WITH_PACKS: u64 = 2;

/// Its methods block.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockFile {
    version: u64,
    pub(super) servers: BTreeMap<String, PinEntry>,
    /// By reference.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packs: BTreeMap<String, LockedPack>,
}

/// What a tag named when it was pinned.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LockedPack {
    /// Of its manifest.
    pub digest: ContentDigest,
    pub name: String,
    pub version: String,
    /// Another repository that it may be signed as, since this one mirrors it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed_as: Option<String>,
}

impl LockFile {
    /// A missing file pins nothing.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            let version = VERSION_OF_SERVERS;
            return Ok(Self { version, servers: BTreeMap::new(), packs: BTreeMap::new() });
        }
        let text = text::read_file(path).map_err(|why| error!(Config, "{why}"))?;
        let unreadable = |why| {
            error!(
                Config,
                "{}: {why}; restore it, or delete it and run `packhost pin` and `packhost pull` again",
                path.display()
            )
        };
        let json = Json::new(text).map_err(unreadable)?;
        if json.field::<u64>("version").is_some_and(|version| version > VERSION_WITH_PACKS) {
            return Err(error!(
                Config,
                "{} was written by a newer release of packhost",
                path.display()
            ));
        }
        json.parse().map_err(unreadable)
    }

    /// Makes a change, and gives it as a unified diff, which is empty if nothing changed.
    pub(crate) fn update(
        path: &Path,
        change: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<String> {
        let unwritable = |why| {
            error!(
                Config,
                "cannot write {}: {why}; pin where it can be written, and copy it here",
                path.display()
            )
        };
        let folder = path.parent().unwrap_or(path);
        // Processes take turns, so that neither loses the other's entry. Not every file system can.
        let turn = std::fs::File::open(folder).map_err(unwritable)?;
        let _ = turn.lock();

        let mut file = Self::read(path)?;
        let before = if path.exists() { file.text() } else { String::new() };
        change(&mut file)?;
        file.version = if file.packs.is_empty() { VERSION_OF_SERVERS } else { VERSION_WITH_PACKS };
        let after = file.text();
        if after != before {
            replace(path, &after).map_err(unwritable)?;
        }
        let diff = similar::TextDiff::configure()
            .timeout(Duration::from_secs(2))
            .diff_lines(&before, &after);
        Ok(diff
            .unified_diff()
            .context_radius(5)
            .header("packhost.lock", "packhost.lock")
            .to_string())
    }

    /// Sorted and indented, so that a change shows as a few lines in a review.
    fn text(&self) -> String {
        serde_json::to_string_pretty(self).expect("our types encode as JSON") + "\n"
    }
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
