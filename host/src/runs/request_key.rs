//! [`RequestKey`].

use super::labels::Labels;
use crate::error::{Result, error};
use crate::hash::hash_parts;
use crate::json::Json;
use crate::store::RunRow;

/// A caller's name for one request to start a run.
#[derive(Clone)]
pub(crate) struct RequestKey {
    /// It is derived from the key, so two hosts cannot both start the run.
    pub(super) run_id: String,
    /// Of the request's body.
    pub(super) digest: String,
}

impl RequestKey {
    pub(crate) fn new(tenant: &str, endpoint: &str, key: &str, body: &Json) -> Self {
        let id = hash_parts(&[b"request", endpoint.as_bytes(), key.as_bytes()]);
        Self {
            run_id: format!("{tenant}/{}", hex::encode(&id[..16])),
            digest: hex::encode(body.digest()),
        }
    }

    /// Fails unless the run that the key started before had the same body.
    pub(super) fn check(&self, earlier: &RunRow) -> Result<()> {
        if Labels::of(earlier).request_digest.as_ref() != Some(&self.digest) {
            return Err(error!(
                KeyMismatch,
                "this Idempotency-Key was used before with another body"
            ));
        }
        Ok(())
    }
}
