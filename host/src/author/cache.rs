//! What builds keep outside a pack's folder. All of it can be made again.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::files::at;
use crate::error::Result;
use crate::hash::hash_parts;

const KEPT_UNUSED: Duration = Duration::from_secs(30 * 86_400);
const LOCK: &str = "lock";

/// A folder in the cache, which this process alone uses until it is dropped.
pub(super) struct CacheEntry {
    pub path: PathBuf,
    _lock: File,
}

impl CacheEntry {
    /// The entry of this name that depends on `inputs`. Waits while another build has it.
    pub(super) async fn take(cache: &Path, name: &str, inputs: &[&[u8]]) -> Result<Self> {
        let builds = cache.join("builds");
        let path = builds.join(format!("{name}-{}", hex::encode(&hash_parts(inputs)[..8])));
        let take = move || {
            // Compiled packs are cached only where nobody else can write.
            DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(at(&path))?;
            let lock = File::create(path.join(LOCK)).map_err(at(&path))?;
            lock.set_modified(SystemTime::now()).and_then(|()| lock.lock()).map_err(at(&path))?;
            remove_unused(&builds);
            Ok(Self { path, _lock: lock })
        };
        tokio::task::spawn_blocking(take).await?
    }

    /// Lets other builds have it, once it is complete and will not change.
    pub(super) fn release(self) -> PathBuf {
        self.path
    }
}

fn remove_unused(builds: &Path) {
    for entry in std::fs::read_dir(builds).into_iter().flatten().flatten() {
        let last_used = entry.path().join(LOCK).metadata().and_then(|lock| lock.modified());
        if last_used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_UNUSED)) {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
