//! One tenant's share of the host's CPU and memory.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::calls::{Halt, RunError};
use crate::error::error;

/// Memory is counted in WebAssembly pages.
const PAGE: usize = 64 << 10;

/// The memory of all instances together.
pub(crate) struct MemoryBudget {
    pages: Arc<Semaphore>,
    total: usize,
}

impl MemoryBudget {
    pub(crate) fn new(bytes: usize) -> Self {
        Self { pages: Arc::new(Semaphore::new(bytes / PAGE)), total: bytes / PAGE }
    }

    /// A tenant may hold half of it, so that one tenant can never leave the others none.
    pub(crate) fn share(&self) -> Arc<Share> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Share {
            turns: Arc::new(Semaphore::new(cores)),
            own_pages: Arc::new(Semaphore::new(self.total / 2)),
            host_pages: self.pages.clone(),
        })
    }
}

pub(crate) struct Share {
    /// However many of the tenant's packs compute, only this many stand before another tenant's.
    turns: Arc<Semaphore>,
    own_pages: Arc<Semaphore>,
    host_pages: Arc<Semaphore>,
}

/// Given back when it is dropped.
pub(super) struct Charge([OwnedSemaphorePermit; 2]);

impl Charge {
    pub(super) fn merge(&mut self, more: Self) {
        self.0.iter_mut().zip(more.0).for_each(|(held, more)| held.merge(more));
    }
}

impl Share {
    /// Leave to compute for one more tick.
    pub(super) async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        let turn = self.turns.clone().acquire_owned().await.ok();
        // Only an empty run queue makes tokio look at its sockets, and a turn handed on refills it.
        tokio::task::yield_now().await;
        turn
    }

    /// Never waits: runs that each hold some memory and wait for more would wait for ever.
    pub(super) fn charge(&self, bytes: usize) -> Result<Charge, Halt> {
        let pages = u32::try_from(bytes.div_ceil(PAGE)).unwrap_or(u32::MAX);
        let take = |from: &Arc<Semaphore>| from.clone().try_acquire_many_owned(pages);
        let own = take(&self.own_pages).map_err(|_| {
            RunError::new(
                "sandbox_memory_exceeded",
                "the tenant's runs together need more than half of the host's `max_memory`",
            )
        })?;
        // That is no fault of this run's, so it is handed back, to be resumed from its journal.
        let host = take(&self.host_pages).map_err(|_| {
            error!(Limited, "other tenants' runs have all of `max_memory` just now")
        })?;
        Ok(Charge([own, host]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_fails_past_its_half_and_is_only_put_off_by_others() {
        let budget = MemoryBudget::new(4 * PAGE);
        let [a, b, c] = [(); 3].map(|()| budget.share());
        let held = [a.charge(2 * PAGE).unwrap(), b.charge(2 * PAGE).unwrap()];
        assert!(matches!(a.charge(1), Err(Halt::Failed(_))));
        assert!(matches!(c.charge(1), Err(Halt::HostError(_))));
        drop(held);
        assert!(c.charge(2 * PAGE).is_ok());
    }
}
