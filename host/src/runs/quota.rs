//! What one tenant may have of this host at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Runner;
use crate::base::error::{Result, error};
use crate::base::lock;
use crate::config::Limits;
use crate::sandbox::Share;
use crate::tenants::Tenant;

pub(crate) type Quotas = Mutex<HashMap<String, Arc<Quota>>>;

pub(crate) struct Quota {
    sizes: [usize; 3],
    /// Runs that are executing or queued.
    admitted: Arc<Semaphore>,
    pub(super) executing: Semaphore,
    pub(super) share: Arc<Share>,
    /// Held during an upload, so that a tenant has one place in the compiler's queue.
    pub uploading: Semaphore,
    /// A token bucket that holds one second's requests.
    requests: Mutex<(f64, Instant)>,
}

fn sizes(limits: &Limits) -> [usize; 3] {
    [limits.concurrent_runs, limits.queued_runs, limits.requests_per_second]
}

impl Runner {
    /// A tenant whose limits have changed starts afresh.
    pub(crate) fn quota(&self, tenant: &Tenant) -> Arc<Quota> {
        let (mut quotas, sizes @ [concurrent, queued, rate]) =
            (lock(&self.quotas), sizes(&tenant.limits));
        if let Some(quota) = quotas.get(&tenant.name).filter(|quota| quota.sizes == sizes) {
            return quota.clone();
        }
        let quota = Arc::new(Quota {
            sizes,
            admitted: Arc::new(Semaphore::new(concurrent + queued)),
            executing: Semaphore::new(concurrent),
            share: self.loader.memory.share(),
            uploading: Semaphore::new(1),
            requests: Mutex::new((rate as f64, Instant::now())),
        });
        quotas.insert(tenant.name.clone(), quota.clone());
        quota
    }
}

impl Quota {
    pub(super) fn admit_run(&self) -> Result<OwnedSemaphorePermit> {
        let place = self.admitted.clone().try_acquire_owned();
        place.map_err(|_| {
            error!(
                Limited,
                "the tenant's queue of runs is full (`limits.queued_runs`); try again later"
            )
        })
    }

    pub(crate) fn admit_request(&self) -> Result<()> {
        let ([.., rate], (tokens, since)) = (self.sizes, &mut *lock(&self.requests));
        (*tokens, *since) = (
            (*tokens + since.elapsed().as_secs_f64() * rate as f64).min(rate as f64),
            Instant::now(),
        );
        if *tokens < 1.0 {
            return Err(error!(
                Limited,
                "the tenant is over {rate} requests a second (`limits.requests_per_second`)"
            ));
        }
        *tokens -= 1.0;
        Ok(())
    }
}
