//! [`Engine`].

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::hash::ContentDigest;

/// `make engine` builds it from `engine/`.
static BUILT_IN: LazyLock<Arc<Engine>> =
    LazyLock::new(|| Engine::new(Bytes::from_static(include_bytes!("../../engine.wasm"))).into());

/// The component that runs scripts: this release's, or one that an earlier release stored.
pub(crate) struct Engine {
    pub bytes: Bytes,
    pub digest: String,
    /// Has taken in the bytes, so that a script's digest costs only the script.
    hasher: Sha256,
}

impl Engine {
    /// The first call hashes some megabytes.
    pub(crate) fn built_in() -> Arc<Self> {
        BUILT_IN.clone()
    }

    pub(crate) fn new(bytes: Bytes) -> Self {
        let hasher = Sha256::new_with_prefix(&bytes);
        Self { bytes, digest: ContentDigest::finish(hasher.clone()).to_string(), hasher }
    }

    /// The digest of the engine with these bytes after it.
    pub(super) fn digest_with(&self, section: &[u8]) -> String {
        ContentDigest::finish(self.hasher.clone().chain_update(section)).to_string()
    }
}
