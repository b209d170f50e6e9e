//! [`LivePolicy`].

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::policy::Policy;
use crate::directory::Directory;
use crate::error::{Result, error};
use crate::sync::lock;
use crate::tenants::Principal;

/// An embedder's tenants may be in a database, so a run does not ask for its own more often.
const EMBEDDERS_INTERVAL: Duration = Duration::from_secs(1);

/// The policy of one run, which follows the changes to its tenant.
pub(super) struct LivePolicy {
    directory: Arc<Directory>,
    last: Mutex<Arc<Policy>>,
    asked_embedder: Mutex<Option<Instant>>,
}

impl LivePolicy {
    pub(super) fn new(directory: Arc<Directory>, policy: Arc<Policy>) -> Self {
        Self { directory, last: Mutex::new(policy), asked_embedder: Mutex::default() }
    }

    /// As it was last seen.
    pub(super) fn last(&self) -> Arc<Policy> {
        lock(&self.last).clone()
    }

    /// The same `Arc` for as long as the tenant is unchanged. Fails if the tenant is gone.
    pub(super) async fn latest(&self) -> Result<Arc<Policy>> {
        let last = self.last();
        let was_just_asked =
            || lock(&self.asked_embedder).is_some_and(|at| at.elapsed() < EMBEDDERS_INTERVAL);
        if self.directory.is_embedders() && was_just_asked() {
            return Ok(last);
        }
        let name = &last.principal.tenant.name;
        let tenant = self.directory.tenant(name).await?;
        let tenant = tenant.filter(|tenant| !tenant.is_successor_of(&last.principal.tenant));
        let tenant =
            tenant.ok_or_else(|| error!(NotFound, "there is no tenant `{name}` any more"))?;
        if self.directory.is_embedders() {
            *lock(&self.asked_embedder) = Some(Instant::now());
        }
        if Arc::ptr_eq(&tenant, &last.principal.tenant) {
            return Ok(last);
        }
        let principal = Principal { tenant, ..last.principal.clone() };
        let latest = Arc::new(Policy { principal, ..Policy::clone(&last) });
        *lock(&self.last) = latest.clone();
        Ok(latest)
    }
}
