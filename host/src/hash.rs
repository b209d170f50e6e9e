//! Hashing for ids and digests.

use sha2::{Digest, Sha256};

/// SHA-256 of several parts, each after its length, so that no two lists collide.
pub(crate) fn hash_parts(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// `sha256:` and the hash in hex, as a component's digest is written.
pub(crate) fn digest_text(hasher: Sha256) -> String {
    format!("sha256:{}", hex::encode(hasher.finalize()))
}
