//! Drains a server's stderr, and keeps its end for when the server dies.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::mcp::secrets::SHORTEST_SECRET;
use crate::sync::lock;

const SHOWN_BYTES: usize = 2 << 10;

#[derive(Clone)]
pub(super) struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    secrets: Arc<[String]>,
}

impl Tail {
    /// The secrets are masked wherever the server prints them.
    pub(super) fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        let secrets =
            secrets.filter(|secret| secret.len() >= SHORTEST_SECRET).map(str::to_owned).collect();
        Self { bytes: Arc::default(), secrets }
    }

    pub(super) async fn drain(self, mut stderr: impl AsyncRead + Unpin) {
        // With this much more kept, a secret that starts before the shown part is still whole.
        let kept = SHOWN_BYTES + self.secrets.iter().map(String::len).max().unwrap_or(0);
        let mut chunk = vec![0; 8 << 10];
        while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
            let mut bytes = lock(&self.bytes);
            bytes.extend_from_slice(&chunk[..read]);
            let excess = bytes.len().saturating_sub(kept);
            bytes.drain(..excess);
        }
    }

    pub(super) fn text(&self) -> String {
        let mut bytes = lock(&self.bytes).clone();
        let unmasked = bytes.clone();
        for secret in self.secrets.iter() {
            for start in memchr::memmem::find_iter(&unmasked, secret) {
                bytes[start..start + secret.len()].fill(b'*');
            }
        }
        String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(SHOWN_BYTES)..]).trim().to_owned()
    }
}
