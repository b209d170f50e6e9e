//! [`StorageGauge`]: holds a tenant to `limits.stored_bytes`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::error::{Result, error};
use crate::store::TenantStore;
use crate::tenants::Tenant;

/// The code of the refusal.
pub(crate) const STORAGE_FULL: &str = "storage_limit_exceeded";

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// How many times as long as a measurement took it is trusted.
const REST_RATIO: u32 = 20;

/// What a tenant keeps in the store, as this host last measured it.
#[derive(Default)]
pub(crate) struct StorageGauge {
    last: Mutex<Option<Measurement>>,
    /// About how much this host has stored for the tenant since then.
    added: AtomicU64,
}

struct Measurement {
    bytes: u64,
    good_until: Instant,
}

impl StorageGauge {
    pub(crate) fn add(&self, bytes: usize) {
        self.added.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// Fails if the tenant has a limit and has reached it.
    pub(crate) async fn check(&self, tenant: &Tenant, store: &TenantStore) -> Result<()> {
        let Some(limit) = tenant.limits.stored_bytes else { return Ok(()) };
        let bytes = Box::pin(self.bytes(&tenant.name, limit as u64, store)).await?;
        if bytes < limit as u64 {
            return Ok(());
        }
        let full = error!(
            Limited,
            "the tenant keeps {bytes} bytes, and `limits.stored_bytes` is {limit}; delete packs or state, wait for old runs to be purged, or have the limit raised"
        );
        Err(full.with_code(STORAGE_FULL))
    }

    async fn bytes(&self, tenant: &str, limit: u64, store: &TenantStore) -> Result<u64> {
        let mut last = self.last.lock().await;
        let begun = Instant::now();
        if let Some(Measurement { bytes, good_until }) = *last {
            let may_have_filled =
                bytes < limit && bytes + self.added.load(Ordering::Relaxed) >= limit;
            if begun < good_until && !may_have_filled {
                return Ok(bytes);
            }
        }
        self.added.store(0, Ordering::Relaxed);
        let bytes = store.usage(tenant).await?.stored_bytes;
        let good_until = Instant::now() + SHORTEST_INTERVAL.max(begun.elapsed() * REST_RATIO);
        *last = Some(Measurement { bytes, good_until });
        Ok(bytes)
    }
}
