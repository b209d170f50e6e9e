//! [`RequestKey`].

use super::labels::Labels;
use super::lineage::retry_id;
use crate::error::{Result, error};
use crate::hash::hash_parts;
use crate::json::Json;
use crate::store::RunRow;
use crate::tenants::{Principal, hashed_id};

/// A caller's name for one request to start a run.
#[derive(Clone)]
pub(crate) struct RequestKey {
    /// It is derived from the key, so two hosts cannot both start the run.
    pub(super) run_id: String,
    /// Of the request's body.
    pub(super) digest: String,
    /// The run that it retries, if that is what it names.
    retried: Option<String>,
}

impl RequestKey {
    /// Each end user has keys of their own.
    pub(crate) fn new(caller: &Principal, endpoint: &str, key: &str, body: &Json) -> Self {
        let parts = ["request", endpoint, key].into_iter().chain(caller.user.as_deref());
        let parts: Vec<_> = parts.map(str::as_bytes).collect();
        Self {
            run_id: hashed_id(&caller.tenant.name, &parts),
            digest: hex::encode(body.digest()),
            retried: None,
        }
    }

    /// A run has one retry, so a request with no key of its own is never the same as another.
    pub(super) fn of_retry(run_id: &str, key_and_body: Option<&(String, Json)>) -> Self {
        let digest = match key_and_body {
            Some((key, body)) => hash_parts(&[key.as_bytes(), &body.digest()]),
            None => rand::random(),
        };
        Self {
            run_id: retry_id(run_id),
            digest: hex::encode(digest),
            retried: Some(run_id.to_owned()),
        }
    }

    /// Fails unless the run that the key started before had the same body.
    pub(super) fn check(&self, earlier: &RunRow) -> Result<()> {
        match &self.retried {
            _ if Labels::of(earlier).request_digest.as_ref() == Some(&self.digest) => Ok(()),
            Some(retried) => Err(error!(
                Conflict,
                "run {retried} was already retried as run {}; if that has failed too, retry it",
                earlier.id
            )),
            None => {
                Err(error!(KeyMismatch, "this Idempotency-Key was used before with another body"))
            }
        }
    }
}
