//! [`HeldRuns`].

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::record::Run;
use crate::error::{ErrorKind, Result, error};
use crate::run_handle::RunHandle;
use crate::run_state::HostKind;
use crate::sync::lock;
use crate::time::now_ms;

/// A parked run that wakes within this time is looked for at once.
const SOON_MS: u64 = 2500;

/// The runs whose lease this process holds.
pub(crate) struct HeldRuns {
    kind: HostKind,
    lease: Duration,
    /// Each with its lease's epoch, and what stops it.
    by_id: Mutex<HashMap<String, (u64, CancellationToken)>>,
    /// Says that a parked run may be due, so that it is not left until the next look.
    woken: Notify,
}

impl HeldRuns {
    pub(crate) fn new(kind: HostKind, lease: Duration) -> Self {
        Self { kind, lease, by_id: Mutex::default(), woken: Notify::new() }
    }

    /// Renews the lease while the work goes on. If the work is interrupted, the run is given back.
    pub(super) async fn hold(
        &self,
        handle: &RunHandle,
        work: impl Future<Output = Result<Run>>,
    ) -> Result<Run> {
        let run_id = handle.run_id();
        let cancelled = CancellationToken::new();
        lock(&self.by_id).insert(run_id.to_owned(), (handle.epoch(), cancelled.clone()));
        let outcome = tokio::select! {
            biased;
            outcome = Box::pin(work) => outcome,
            lost = handle.keep_lease(self.lease) => Err(lost),
            () = cancelled.cancelled() => Err(error!(Busy, "run {run_id} was cancelled or paused")),
        };
        self.forget(handle);
        let outcome = match outcome {
            // A longer sleep is seen by one of the next regular looks.
            Ok(run) if run.is_due() || run.wake_at.is_some_and(|at| at < now_ms() + SOON_MS) => {
                self.wake();
                Ok(run)
            }
            Err(why) if why.kind() != ErrorKind::Busy => {
                if self.kind == HostKind::Service {
                    tracing::info!(run = run_id, "handed back: {why}");
                }
                Err(handle.release(why).await)
            }
            outcome => outcome,
        };
        Box::pin(handle.record_cpu_time()).await;
        outcome
    }

    /// After a pause, the run's next execution may have begun already.
    fn forget(&self, handle: &RunHandle) {
        let mut by_id = lock(&self.by_id);
        if by_id.get(handle.run_id()).is_some_and(|(epoch, _)| *epoch == handle.epoch()) {
            by_id.remove(handle.run_id());
        }
    }

    /// Drops the run's execution, if it is here and from before this epoch.
    pub(super) fn stop(&self, run_id: &str, new_epoch: u64) {
        if let Some((epoch, execution)) = lock(&self.by_id).get(run_id)
            && *epoch < new_epoch
        {
            execution.cancel();
        }
    }

    pub(super) fn contains(&self, run_id: &str) -> bool {
        lock(&self.by_id).contains_key(run_id)
    }

    /// Those that are executing or queued.
    pub(crate) fn count(&self) -> usize {
        lock(&self.by_id).len()
    }

    /// Tells whoever resumes runs that one may be due.
    pub(crate) fn wake(&self) {
        self.woken.notify_one();
    }

    pub(super) async fn woken(&self) {
        self.woken.notified().await;
    }
}

/// The span of one execution of a run.
pub(super) fn run_span(run_id: &str, pack: &str, node: &str) -> tracing::Span {
    tracing::info_span!("run", run = run_id, pack, node)
}
