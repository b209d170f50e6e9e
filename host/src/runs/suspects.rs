//! [`Suspects`]: keeps a run that kills its host from using up its neighbours' resumes.
//!
//! Every run on a host that dies is blamed, since nothing says which did it. So those that have been
//! blamed twice are resumed a tenant at a time, and later a run at a time. One that is waiting
//! for its turn has no lease, and is not blamed for the next death.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::quota::Quota;
use crate::store::DueRun;
use crate::sync::lock;

const BY_TENANT_FROM: u64 = 2;
const ALONE_FROM: u64 = 4;

/// A suspect that has not killed its host in this time lets the next one go on beside it.
const PROBATION: Duration = Duration::from_secs(60);

/// Shared by the runs that may go on together, and over when the last drops it.
type Stand = OnceCell<Option<OwnedSemaphorePermit>>;

/// Leave for a suspect to take its lease.
pub(super) struct SuspectsTurn {
    /// Keeps the other suspects waiting, until it is dropped or its time is up.
    pub probation: AbortOnDropHandle<()>,
    /// Its place among its tenant's executing runs, so that it is not blamed while it is only queued.
    pub slot: Option<OwnedSemaphorePermit>,
}

pub(super) struct Suspects {
    stand: Arc<Semaphore>,
    /// By tenant or by run.
    turns: Mutex<HashMap<String, Weak<Stand>>>,
}

impl Suspects {
    pub(super) fn new() -> Self {
        Self { stand: Semaphore::new(1).into(), turns: Mutex::default() }
    }

    /// `None`, at once, for a run that is no suspect.
    pub(super) async fn turn(&self, run: &DueRun, quota: &Quota) -> Option<SuspectsTurn> {
        let turn = match run.crashes {
            ..BY_TENANT_FROM => return None,
            BY_TENANT_FROM..ALONE_FROM => self.turn_of(&run.tenant),
            ALONE_FROM.. => self.turn_of(&run.id),
        };
        turn.get_or_init(|| async { self.stand.clone().acquire_owned().await.ok() }).await;
        let slot = quota.turn_to_execute(1).await;
        let probation = tokio::spawn(async move {
            tokio::time::sleep(PROBATION).await;
            drop(turn);
        });
        Some(SuspectsTurn { probation: AbortOnDropHandle::new(probation), slot })
    }

    fn turn_of(&self, name: &str) -> Arc<Stand> {
        let mut turns = lock(&self.turns);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(name).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(name.to_owned(), Arc::downgrade(&turn));
        turn
    }
}
