//! One tenant's share of the host's CPU and memory.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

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

    /// `None` if the tenant has had its half. If others have the rest, it waits for them.
    pub(super) async fn charge(&self, bytes: usize) -> Option<Charge> {
        let pages = u32::try_from(bytes.div_ceil(PAGE)).ok()?;
        let own = self.own_pages.clone().try_acquire_many_owned(pages).ok()?;
        Some(Charge([own, self.host_pages.clone().acquire_many_owned(pages).await.ok()?]))
    }
}
