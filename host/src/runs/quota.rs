//! What one tenant may have of this host at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::progress::Bookmarks;
use super::storage::StorageGauge;
use crate::config::Limits;
use crate::error::{Error, Result, error};
use crate::share::{Charge, Share, Shares, Use};
use crate::sync::lock;
use crate::tenants::Tenant;

/// Every tenant's [`Quota`].
pub(crate) struct Quotas {
    shares: Arc<Shares>,
    by_tenant: Mutex<HashMap<String, Arc<Quota>>>,
}

impl Quotas {
    pub(crate) fn new(shares: Arc<Shares>) -> Self {
        Self { shares, by_tenant: Mutex::default() }
    }

    pub(crate) fn forget(&self, tenant: &str) {
        lock(&self.by_tenant).remove(tenant);
        self.shares.forget(tenant);
    }

    /// A tenant whose limits have changed starts afresh.
    pub(crate) fn of(&self, tenant: &Tenant) -> Arc<Quota> {
        let sizes = Sizes::of(&tenant.limits);
        let mut by_tenant = lock(&self.by_tenant);
        if let Some(quota) = by_tenant.get(&tenant.name).filter(|quota| quota.sizes == sizes) {
            return quota.clone();
        }
        let quota = Arc::new(Quota::new(sizes, self.shares.of(&tenant.name)));
        by_tenant.insert(tenant.name.clone(), quota.clone());
        quota
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Sizes {
    concurrent_runs: usize,
    queued_runs: usize,
    open_requests: usize,
    requests_per_second: usize,
}

impl Sizes {
    fn of(limits: &Limits) -> Self {
        let Limits { concurrent_runs, queued_runs, open_requests, requests_per_second, .. } =
            *limits;
        Self { concurrent_runs, queued_runs, open_requests, requests_per_second }
    }
}

/// A token bucket that holds one second's requests.
struct Bucket {
    tokens: f64,
    filled_at: Instant,
}

/// Each permit that it gives counts against the tenant until it is dropped.
pub(crate) struct Quota {
    sizes: Sizes,
    /// Runs that are executing or queued.
    runs: Arc<Semaphore>,
    executing: Arc<Semaphore>,
    adopted: Arc<Semaphore>,
    open_requests: Arc<Semaphore>,
    uploading: Semaphore,
    requests: Mutex<Bucket>,
    /// A tenant has one place in the queue of suspects, however many it has.
    pub(super) suspects_place: Semaphore,
    pub share: Arc<Share>,
    pub(super) bookmarks: Bookmarks,
    pub storage: StorageGauge,
}

impl Quota {
    fn new(sizes: Sizes, share: Arc<Share>) -> Self {
        Self {
            sizes,
            runs: Arc::new(Semaphore::new(sizes.concurrent_runs + sizes.queued_runs)),
            executing: Arc::new(Semaphore::new(sizes.concurrent_runs)),
            adopted: Arc::new(Semaphore::new(sizes.concurrent_runs + sizes.queued_runs / 4)),
            open_requests: Arc::new(Semaphore::new(sizes.open_requests)),
            uploading: Semaphore::new(1),
            suspects_place: Semaphore::new(1),
            requests: Mutex::new(Bucket {
                tokens: sizes.requests_per_second as f64,
                filled_at: Instant::now(),
            }),
            share,
            bookmarks: Bookmarks::default(),
            storage: StorageGauge::default(),
        }
    }

    pub(super) fn queue_run(&self) -> Result<OwnedSemaphorePermit> {
        let place = self.runs.clone().try_acquire_owned();
        place.map_err(|_| {
            error!(
                Limited,
                "the tenant's queue of runs is full (`limits.queued_runs`); try again later"
            )
        })
    }

    /// Runs that come due together leave most of the queue to new ones.
    pub(super) fn begin_adoption(&self) -> Option<OwnedSemaphorePermit> {
        self.adopted.clone().try_acquire_owned().ok()
    }

    /// A pack that takes several places in the pool counts as that many runs.
    pub(super) async fn turn_to_execute(&self, places: u32) -> Option<OwnedSemaphorePermit> {
        let places = places.min(self.sizes.concurrent_runs as u32);
        let turn = self.executing.clone().acquire_many_owned(places).await.ok();
        self.share.memory.until_calm().await;
        turn
    }

    /// Of no bytes yet, for a request, a response or a run's input.
    pub(crate) fn request_charge(&self) -> Charge {
        self.share.memory.account().charge(Use::Requests)
    }

    /// The refusal of what [`Quota::request_charge`] has no room for.
    pub(crate) fn too_much_held() -> Error {
        error!(
            Limited,
            "the tenant's requests, unread responses and waiting inputs have all of their share of `max_memory`; try again later"
        )
    }

    /// One at a time, so that a tenant has one place in the compiler's queue.
    pub(crate) fn begin_upload(&self) -> Result<SemaphorePermit<'_>> {
        let alone = self.uploading.try_acquire();
        alone.map_err(|_| error!(Limited, "another upload of this tenant's is being compiled"))
    }

    /// Counts one towards `requests_per_second`.
    pub(crate) fn count_request(&self) -> Result<()> {
        let rate = self.sizes.requests_per_second as f64;
        let mut bucket = lock(&self.requests);
        bucket.tokens = rate.min(bucket.tokens + bucket.filled_at.elapsed().as_secs_f64() * rate);
        bucket.filled_at = Instant::now();
        if bucket.tokens < 1.0 {
            return Err(error!(
                Limited,
                "the tenant is over {rate} requests a second (`limits.requests_per_second`)"
            ));
        }
        bucket.tokens -= 1.0;
        Ok(())
    }

    pub(crate) fn open_request(&self) -> Result<OwnedSemaphorePermit> {
        self.count_request()?;
        let open = self.open_requests.clone().try_acquire_owned();
        open.map_err(|_| {
            error!(
                Limited,
                "the tenant has too many requests and streams open (`limits.open_requests`)"
            )
        })
    }
}
