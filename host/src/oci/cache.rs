//! [`Cache`]: what was pulled, on disk. Nothing in it is trusted, so a failure only costs a pull.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tokio::task::spawn_blocking;

use super::signature::Signature;
use crate::hash::ContentDigest;
use crate::json::Json;

pub(super) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub(super) fn new(hosts_cache: &Path) -> Self {
        Self { folder: hosts_cache.join("pulled") }
    }

    /// A manifest or a blob, if it is there and whole.
    pub(super) async fn content(&self, digest: ContentDigest) -> Option<Bytes> {
        let path = self.folder.join(digest.hex());
        let read = move || std::fs::read(path).ok().filter(|it| ContentDigest::of(it) == digest);
        spawn_blocking(read).await.ok()?.map(Bytes::from)
    }

    pub(super) async fn keep_content(&self, digest: ContentDigest, bytes: Bytes) {
        self.write(digest.hex(), bytes).await;
    }

    /// The one that was last found for this manifest.
    pub(super) async fn signature(&self, manifest: ContentDigest) -> Option<Signature> {
        let bytes = tokio::fs::read(self.folder.join(signature_name(manifest))).await.ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    pub(super) async fn keep_signature(&self, manifest: ContentDigest, signature: &Signature) {
        self.write(signature_name(manifest), Json::of(signature).into_bytes()).await;
    }

    async fn write(&self, name: String, bytes: Bytes) {
        let folder = self.folder.clone();
        let write = move || {
            // Compiled packs are cached only where nobody else can write.
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&bytes)?;
            file.as_file().sync_all()?;
            file.persist(folder.join(name)).map_err(|failure| failure.error)
        };
        if let Ok(Err(why)) = spawn_blocking(write).await {
            tracing::warn!(
                "what is pulled cannot be kept in {}: {why}; set `cache` to another folder",
                self.folder.display()
            );
        }
    }
}

fn signature_name(manifest: ContentDigest) -> String {
    format!("{}.signature", manifest.hex())
}
