//! What one tenant may have of this host at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::Runner;
use crate::config::Limits;
use crate::error::{Result, error};
use crate::sandbox::Share;
use crate::sync::lock;
use crate::tenants::Tenant;

/// Of request bodies and the inputs of unfinished runs, which no sandbox accounts for.
const MAX_HELD_BYTES: usize = 256 << 20;

pub(crate) type Quotas = Mutex<HashMap<String, Arc<Quota>>>;

pub(crate) struct Quota {
    sizes: [usize; 4],
    /// Runs that are executing or queued.
    admitted: Arc<Semaphore>,
    executing: Semaphore,
    open_requests: Arc<Semaphore>,
    held_bytes: Arc<Semaphore>,
    pub(super) share: Arc<Share>,
    /// Held during an upload, so that a tenant has one place in the compiler's queue.
    pub uploading: Semaphore,
    /// A token bucket that holds one second's requests.
    requests: Mutex<(f64, Instant)>,
}

fn sizes(limits: &Limits) -> [usize; 4] {
    [limits.concurrent_runs, limits.queued_runs, limits.open_requests, limits.requests_per_second]
}

impl Runner {
    /// A tenant whose limits have changed starts afresh.
    pub(crate) fn quota(&self, tenant: &Tenant) -> Arc<Quota> {
        let (mut quotas, sizes @ [concurrent, queued, open, rate]) =
            (lock(&self.quotas), sizes(&tenant.limits));
        if let Some(quota) = quotas.get(&tenant.name).filter(|quota| quota.sizes == sizes) {
            return quota.clone();
        }
        let quota = Arc::new(Quota {
            sizes,
            admitted: Arc::new(Semaphore::new(concurrent + queued)),
            executing: Semaphore::new(concurrent),
            open_requests: Arc::new(Semaphore::new(open)),
            held_bytes: Arc::new(Semaphore::new(MAX_HELD_BYTES)),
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

    /// A pack that takes several places in the pool counts as that many runs.
    pub(super) async fn turn_to_execute(&self, places: u32) -> Option<SemaphorePermit<'_>> {
        self.executing.acquire_many(places.min(self.sizes[0] as u32)).await.ok()
    }

    pub(crate) fn hold_bytes(&self, count: usize) -> Result<OwnedSemaphorePermit> {
        let held = self.held_bytes.clone().try_acquire_many_owned(count.min(MAX_HELD_BYTES) as u32);
        held.map_err(|_| {
            error!(
                Limited,
                "the tenant has 256 MiB of requests and inputs waiting; try again later"
            )
        })
    }

    /// The request counts as open until the permit is dropped.
    pub(crate) fn admit_request(&self) -> Result<OwnedSemaphorePermit> {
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
        let open = self.open_requests.clone().try_acquire_owned();
        open.map_err(|_| {
            error!(
                Limited,
                "the tenant has too many requests and streams open (`limits.open_requests`)"
            )
        })
    }
}
