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

/// The turn of the runs that may go on together. It is over when the last of them drops it, or
/// after [`PROBATION`].
#[derive(Default)]
pub(super) struct Probation(OnceCell<AbortOnDropHandle<()>>);

impl Probation {
    fn is_over(&self) -> bool {
        self.0.get().is_some_and(AbortOnDropHandle::is_finished)
    }
}

/// Leave for a suspect to take its lease.
pub(super) struct SuspectsTurn {
    /// Keeps the other suspects waiting.
    pub probation: Arc<Probation>,
    /// Its place among its tenant's executing runs, so that it is not blamed while it is only queued.
    pub slot: Option<OwnedSemaphorePermit>,
}

pub(super) struct Suspects {
    /// Its one permit is held for each [`Probation`] in turn.
    one_at_a_time: Arc<Semaphore>,
    /// By tenant or by run.
    probations: Mutex<HashMap<String, Weak<Probation>>>,
}

impl Suspects {
    pub(super) fn new() -> Self {
        Self { one_at_a_time: Semaphore::new(1).into(), probations: Mutex::default() }
    }

    /// `None`, at once, for a run that is no suspect.
    pub(super) async fn turn(&self, run: &DueRun, quota: &Quota) -> Option<SuspectsTurn> {
        let name = match run.crashes {
            ..BY_TENANT_FROM => return None,
            BY_TENANT_FROM..ALONE_FROM => &run.tenant,
            ALONE_FROM.. => &run.id,
        };
        loop {
            let probation = self.probation_of(name);
            probation.0.get_or_init(|| self.begin_probation(quota)).await;
            let slot = quota.turn_to_execute(1).await;
            if !probation.is_over() {
                return Some(SuspectsTurn { probation, slot });
            }
        }
    }

    fn probation_of(&self, name: &str) -> Arc<Probation> {
        let mut probations = lock(&self.probations);
        probations.retain(|_, probation| probation.upgrade().is_some_and(|it| !it.is_over()));
        let probation = probations.get(name).and_then(Weak::upgrade).unwrap_or_default();
        probations.insert(name.to_owned(), Arc::downgrade(&probation));
        probation
    }

    /// Waits until no other probation is under way, and gives the task that times this one.
    async fn begin_probation(&self, quota: &Quota) -> AbortOnDropHandle<()> {
        let _only_place = quota.suspects_place.acquire().await;
        let permit = self.one_at_a_time.clone().acquire_owned().await;
        AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(PROBATION).await;
            drop(permit);
        }))
    }
}
