//! [`Transit`]: room for the replies that are arriving.
//!
//! A reply waits in its socket until there is room for the whole of it. So whoever has room can
//! finish without more, and no two wait for each other.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Room is counted in these.
const UNIT: usize = 64 << 10;

/// The host's, of which half is for the replies to writes, so that those never wait for reads.
pub(super) struct TransitBudget {
    halves: [Arc<Semaphore>; 2],
    units_in_half: usize,
}

impl TransitBudget {
    pub(super) fn new(bytes: usize) -> Self {
        let units_in_half = (bytes / 2 / UNIT).clamp(2, u32::MAX as usize);
        Self { halves: [(); 2].map(|()| Semaphore::new(units_in_half).into()), units_in_half }
    }

    /// A tenant may have half of each half.
    pub(super) fn share(&self) -> Transit {
        let most_units = self.units_in_half / 2;
        let own = [(); 2].map(|()| Semaphore::new(most_units).into());
        Transit { own, host: self.halves.clone(), most_units }
    }
}

/// One tenant's.
pub(crate) struct Transit {
    own: [Arc<Semaphore>; 2],
    host: [Arc<Semaphore>; 2],
    most_units: usize,
}

/// Given back when it is dropped.
pub(crate) struct Room {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Transit {
    /// A reply that is larger than all the tenant's room gets all of it.
    pub(crate) async fn reserve(&self, bytes: usize, is_write: bool) -> Room {
        let units = bytes.div_ceil(UNIT).min(self.most_units) as u32;
        let half = usize::from(is_write);
        let own = self.own[half].clone().acquire_many_owned(units).await.ok();
        let host = self.host[half].clone().acquire_many_owned(units).await.ok();
        Room { _permits: [own, host] }
    }
}
