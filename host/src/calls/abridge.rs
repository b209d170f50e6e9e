//! Cuts the long texts of a request that was refused.

use sha2::{Digest, Sha256};

/// Journals hold what this gives, so it can never change.
pub(super) fn abridge(text: &str) -> String {
    const LONGEST: usize = 4 << 10;
    if text.len() <= LONGEST {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(LONGEST / 4)];
    format!("{start}… ({} bytes, sha256:{})", text.len(), hex::encode(Sha256::digest(text)))
}
