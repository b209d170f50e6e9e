//! [`RunHandle`].

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracing::Instrument;

use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Entry, JournalBuffer};
use crate::json::Json;
use crate::ledger::Attempt;
use crate::run_state::Lease;
use crate::shutdown::Shutdown;
use crate::store::{
    Claim, Inserted, LedgerStore, NewRun, Parked, RunCommit, RunEnd, RunRow, RunWriter, Store,
    WaitStore,
};
use crate::sync::lock;
use crate::time::Backoff;
use crate::waits::{InterruptState, Wait, WaitRow};

/// A run that has had nothing to commit for this long is stored anyway, so that it can be seen.
const UNSTORED_TIME: Duration = Duration::from_millis(100);

/// How long a stopping host tries each commit that hands a run back.
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// The only writer of a run's row, journal and waits while this process holds its lease.
///
/// Every write goes through [`RunHandle::commit`], which adds whatever is not durable yet: the
/// buffered journal, and the run's own row if this is its first commit. So a short run that only
/// reads costs one commit, and nothing else needs to know whether the run is stored.
pub(crate) struct RunHandle {
    writer: RunWriter,
    ledger: LedgerStore,
    waits: WaitStore,
    lease: Lease,
    pending: Mutex<Pending>,
}

/// What is not known to be durable.
struct Pending {
    new_run: Option<Arc<NewRun>>,
    journal: JournalBuffer,
    is_flushing: bool,
}

impl RunHandle {
    /// For a run that is starting. Nothing is stored until its first commit.
    pub(crate) fn starting(store: &Store, run: NewRun) -> Arc<Self> {
        let lease = Lease { tenant: run.tenant.clone(), run_id: run.id.clone(), epoch: 1 };
        Self::new(store, lease, Some(Arc::new(run)))
    }

    /// For a run whose lease this process has just taken.
    pub(crate) fn resuming(store: &Store, run: &RunRow) -> Arc<Self> {
        let lease = Lease {
            tenant: run.tenant.clone(),
            run_id: run.id.clone(),
            epoch: run.lifecycle.epoch,
        };
        Self::new(store, lease, None)
    }

    fn new(store: &Store, lease: Lease, new_run: Option<Arc<NewRun>>) -> Arc<Self> {
        Arc::new(Self {
            writer: store.run_writer.clone(),
            ledger: store.ledger.clone(),
            waits: store.waits.clone(),
            lease,
            pending: Mutex::new(Pending {
                new_run,
                journal: JournalBuffer::new(),
                is_flushing: false,
            }),
        })
    }

    pub(crate) fn run_id(&self) -> &str {
        &self.lease.run_id
    }

    /// Runs a store operation on all that is pending, and on one `extra` entry after it.
    async fn commit<T, F>(
        &self,
        extra: Option<Entry>,
        operation: impl FnOnce(RunCommit) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (commit, position) = {
            let pending = lock(&self.pending);
            let entries = pending.journal.entries().cloned().chain(extra).collect();
            let commit =
                RunCommit { lease: self.lease.clone(), new_run: pending.new_run.clone(), entries };
            (commit, pending.journal.position())
        };
        let output = operation(commit).await?;
        let mut pending = lock(&self.pending);
        pending.new_run = None;
        pending.journal.mark_durable(position);
        Ok(output)
    }

    /// Stores a starting run now, before its id is given out.
    pub(crate) async fn store_now(&self) -> Result<Inserted> {
        let insert = |commit: RunCommit| async move {
            match commit.new_run {
                Some(run) => self.writer.insert_run(run).await,
                None => Ok(Inserted::New),
            }
        };
        self.commit(None, insert).await
    }

    /// Adds a step's entries to the journal. They are durable with the next commit.
    pub(crate) fn record(&self, entries: Vec<Entry>) {
        lock(&self.pending).journal.extend(entries);
    }

    pub(crate) async fn flush(&self) -> Result<()> {
        if lock(&self.pending).journal.entries().len() == 0 {
            return Ok(());
        }
        self.commit(None, |commit| self.writer.append_journal(commit)).await
    }

    /// Whether the run must wait for a [`flush`](Self::flush) before its next step.
    pub(crate) fn needs_flush(&self) -> bool {
        lock(&self.pending).journal.is_overdue()
    }

    /// Commits a full buffer while the run goes on. A failure shows in the next commit.
    pub(crate) fn flush_in_background(self: &Arc<Self>, shutdown: &Shutdown) {
        let mut pending = lock(&self.pending);
        if pending.is_flushing || !pending.journal.is_full() {
            return;
        }
        pending.is_flushing = true;
        let handle = self.clone();
        let flush = async move {
            if handle.flush().await.is_ok() {
                lock(&handle.pending).is_flushing = false;
            }
        };
        shutdown.spawn(flush.in_current_span());
    }

    /// Commits the claim of a write together with its journal `entry`, and every answer before it.
    pub(crate) async fn claim_write(&self, attempt: Arc<Attempt>, entry: Entry) -> Result<Claim> {
        self.commit(Some(entry), |commit| self.ledger.claim_write(attempt, Some(commit))).await
    }

    /// Raises a wait that this process sits out, keeping its lease.
    pub(crate) async fn hold_wait(&self, wait: &Wait) -> Result<()> {
        self.commit(None, |commit| self.writer.hold_wait(commit, wait.clone())).await
    }

    /// A held wait, once it has ended.
    pub(crate) async fn until_decided(&self, wait: &Wait) -> Result<WaitRow> {
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(250));
        loop {
            backoff.wait().await;
            let row = self.waits.find(&self.lease.tenant, &wait.id).await?;
            if row.state != InterruptState::Pending {
                return Ok(row);
            }
        }
    }

    /// Ends a held wait that nobody has decided.
    pub(crate) async fn withdraw_wait(&self, wait: Wait) -> Result<()> {
        self.writer.withdraw_wait(self.lease.clone(), wait.id).await
    }

    pub(crate) async fn park(&self, waits: Vec<Wait>, log: Option<Json>) -> Result<Parked> {
        self.commit(None, |commit| self.writer.park_run(commit, waits.into(), log)).await
    }

    pub(crate) async fn finish(&self, end: RunEnd) -> Result<()> {
        self.commit(None, |commit| self.writer.finish_run(commit, end)).await
    }

    /// Renews the lease until it is lost. A store that is down loses no lease: the epoch decides,
    /// not the clock.
    pub(crate) async fn keep_lease(&self, period: Duration) -> Error {
        loop {
            let interval =
                if self.is_stored() { period / 3 } else { UNSTORED_TIME.min(period / 3) };
            tokio::time::sleep(interval).await;
            match self.commit(None, |commit| self.writer.renew_lease(commit, period)).await {
                Err(why) if why.kind() == ErrorKind::Busy => return why,
                _ => {}
            }
        }
    }

    /// Gives the run back because of `why`, so that it can be resumed at once. Returns the error
    /// for the run's caller.
    pub(crate) async fn release(&self, why: Error) -> Error {
        // The buffered reads may be what the store could not take, and can be made again.
        let _ = tokio::time::timeout(RELEASE_TIME, self.flush()).await;
        let release =
            |commit| self.writer.release_lease(RunCommit { entries: Arc::default(), ..commit });
        let _ = tokio::time::timeout(RELEASE_TIME, self.commit(None, release)).await;
        // Nobody will resume a run that was never stored.
        if self.is_stored() { why.leaving_unfinished(self.run_id()) } else { why }
    }

    fn is_stored(&self) -> bool {
        lock(&self.pending).new_run.is_none()
    }
}
