//! [`Suspects`]: keeps a run that kills its host from using up its neighbours' resumes.
//!
//! Every run on a host that dies is blamed, since nothing says which did it. So those that have been
//! blamed twice are resumed a tenant at a time, and later a run at a time. One that is waiting
//! for its turn has no lease, and is not blamed for the next death.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::store::DueRun;
use crate::sync::lock;

const BY_TENANT_FROM: u64 = 2;
const ALONE_FROM: u64 = 4;

/// Shared by the runs that may go on together, and over when the last drops it.
pub(super) type SuspectsTurn = Arc<OnceCell<Option<OwnedSemaphorePermit>>>;

pub(super) struct Suspects {
    stand: Arc<Semaphore>,
    /// By tenant or by run.
    turns: Mutex<HashMap<String, Weak<OnceCell<Option<OwnedSemaphorePermit>>>>>,
}

impl Suspects {
    pub(super) fn new() -> Self {
        Self { stand: Semaphore::new(1).into(), turns: Mutex::default() }
    }

    /// `None`, at once, for a run that is no suspect.
    pub(super) async fn turn(&self, run: &DueRun) -> Option<SuspectsTurn> {
        let turn = match run.crashes {
            ..BY_TENANT_FROM => return None,
            BY_TENANT_FROM..ALONE_FROM => self.turn_of(&run.tenant),
            ALONE_FROM.. => self.turn_of(&run.id),
        };
        turn.get_or_init(|| async { self.stand.clone().acquire_owned().await.ok() }).await;
        Some(turn)
    }

    fn turn_of(&self, name: &str) -> SuspectsTurn {
        let mut turns = lock(&self.turns);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(name).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(name.to_owned(), Arc::downgrade(&turn));
        turn
    }
}
