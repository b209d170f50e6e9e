//! Values and helpers that every other module uses, and that know nothing of them.

pub(crate) mod call;
pub(crate) mod deadline;
pub(crate) mod error;
#[cfg(test)]
pub(crate) mod fuzz;
pub(crate) mod json;
pub(crate) mod schema;
pub(crate) mod text;
pub(crate) mod tls;
pub(crate) mod wait;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

/// Locks a mutex whose data is valid at every step, so that poisoning means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Milliseconds since the Unix epoch.
pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// SHA-256 of several parts, each after its length, so that no two lists collide.
pub(crate) fn hash_parts(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}
