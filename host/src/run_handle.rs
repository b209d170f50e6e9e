//! [`RunHandle`].

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracing::Instrument;

use crate::calls::Answer;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Entry, JournalBuffer};
use crate::json::Json;
use crate::ledger::Attempt;
use crate::run_state::{Lease, RunStatus};
use crate::share::{Account, Charge, CpuMeter, Use};
use crate::shutdown::Shutdown;
use crate::store::{
    Claim, Inserted, LedgerStore, NewRun, Parked, ParkedFor, RunCommit, RunEnd, RunRow, RunWriter,
    StateCommit, Store, WaitStore,
};
use crate::sync::lock;
use crate::time::{Backoff, Deadline};
use crate::waits::{InterruptState, Wait, WaitRow};

/// A run that has had nothing to commit for this long is stored anyway, so that it can be seen.
const UNSTORED_TIME: Duration = Duration::from_millis(100);

/// How long a stopping host tries each commit that hands a run back.
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// Usage is not worth holding a caller up for longer.
const CPU_RECORD_TIME: Duration = Duration::from_millis(500);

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
    /// So that two flushes do not send the same entries.
    flushing: tokio::sync::Mutex<()>,
    /// Set before the commit that parks or finishes the run.
    is_ending: AtomicBool,
    pub cpu_meter: CpuMeter,
}

/// What is not known to be durable.
struct Pending {
    new_run: Option<Arc<NewRun>>,
    journal: JournalBuffer,
    /// For the journal.
    charge: Charge,
    is_flushing: bool,
}

impl Pending {
    fn update_charge(&mut self) {
        self.charge.set(self.journal.size() + self.journal.entries().len() * Entry::OVERHEAD);
    }
}

impl RunHandle {
    /// For a run that is starting. Nothing is stored until its first commit.
    pub(crate) fn starting(store: &Store, run: NewRun, account: &Arc<Account>) -> Arc<Self> {
        let lease = Lease { tenant: run.tenant.clone(), run_id: run.id.clone(), epoch: 1 };
        Self::new(store, lease, Some(Arc::new(run)), account)
    }

    /// For a run whose lease this process has just taken.
    pub(crate) fn resuming(store: &Store, run: &RunRow, account: &Arc<Account>) -> Arc<Self> {
        let lease = Lease {
            tenant: run.tenant.clone(),
            run_id: run.id.clone(),
            epoch: run.lifecycle.epoch,
        };
        Self::new(store, lease, None, account)
    }

    fn new(
        store: &Store,
        lease: Lease,
        new_run: Option<Arc<NewRun>>,
        account: &Arc<Account>,
    ) -> Arc<Self> {
        Arc::new(Self {
            writer: store.run_writer.clone(),
            ledger: store.ledger.clone(),
            waits: store.waits.clone(),
            lease,
            pending: Mutex::new(Pending {
                new_run,
                journal: JournalBuffer::new(),
                charge: account.charge(Use::Calls),
                is_flushing: false,
            }),
            flushing: tokio::sync::Mutex::default(),
            is_ending: AtomicBool::new(false),
            cpu_meter: CpuMeter::default(),
        })
    }

    pub(crate) fn run_id(&self) -> &str {
        &self.lease.run_id
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.lease.epoch
    }

    /// Runs a store operation on all that is pending, and on one `extra` entry after it. What is
    /// too much for one transaction goes before it.
    async fn commit<T, F>(
        &self,
        extra: Option<Entry>,
        operation: impl FnOnce(RunCommit) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            if let Some((commit, position)) = self.whole_commit(extra.clone()) {
                let output = operation(commit).await?;
                self.mark_durable(position);
                return Ok(output);
            }
            self.flush().await?;
        }
    }

    /// `None` if the journal needs commits of its own.
    fn whole_commit(&self, extra: Option<Entry>) -> Option<(RunCommit, usize)> {
        let pending = lock(&self.pending);
        pending.journal.is_small().then(|| self.chunk(&pending, extra))
    }

    /// The oldest chunk of what is pending, and the journal's position after it.
    fn chunk(&self, pending: &Pending, extra: Option<Entry>) -> (RunCommit, usize) {
        let count = pending.journal.chunk_length();
        let entries = pending.journal.entries().take(count).cloned().chain(extra).collect();
        let commit = RunCommit {
            lease: self.lease.clone(),
            new_run: pending.new_run.clone(),
            entries,
            cpu_us: self.cpu_meter.micros(),
        };
        (commit, pending.journal.position(count))
    }

    fn mark_durable(&self, position: usize) {
        let mut pending = lock(&self.pending);
        pending.new_run = None;
        pending.journal.mark_durable(position);
        pending.update_charge();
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
        let mut pending = lock(&self.pending);
        pending.journal.extend(entries);
        pending.update_charge();
    }

    /// Commits the journal so far, a chunk at a time and in order.
    pub(crate) async fn flush(&self) -> Result<()> {
        let _alone = self.flushing.lock().await;
        let end = {
            let journal = &lock(&self.pending).journal;
            journal.position(journal.entries().len())
        };
        while lock(&self.pending).journal.position(0) < end {
            let (commit, position) = self.chunk(&lock(&self.pending), None);
            self.writer.append_journal(commit).await?;
            self.mark_durable(position);
        }
        Ok(())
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

    /// Commits a change of the pack's state together with its journal entry, and every answer before it.
    pub(crate) async fn change_state(&self, state: StateCommit) -> Result<Answer> {
        self.commit(None, |commit| self.writer.change_state(commit, state)).await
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

    pub(crate) async fn park(&self, reason: ParkedFor, log: Option<Json>) -> Result<Parked> {
        self.is_ending.store(true, Ordering::SeqCst);
        let parked = self.commit(None, |commit| self.writer.park_run(commit, reason, log)).await;
        parked.inspect(|_| self.cpu_meter.reset())
    }

    pub(crate) async fn finish(&self, end: RunEnd) -> Result<RunStatus> {
        self.is_ending.store(true, Ordering::SeqCst);
        let finished = self.commit(None, |commit| self.writer.finish_run(commit, end)).await;
        finished.inspect(|_| self.cpu_meter.reset())
    }

    /// Has the tenant pay for an execution that was cancelled, paused or handed back.
    pub(crate) async fn record_cpu_time(&self) {
        let micros = self.cpu_meter.micros();
        if micros > 0 && self.is_stored() {
            let add = self.writer.add_cpu_time(&self.lease, micros);
            let _ = tokio::time::timeout(CPU_RECORD_TIME, add).await;
        }
    }

    /// Renews the lease, and commits what is pending, until the lease is lost. A store that is down
    /// loses no lease: the epoch decides, not the clock.
    pub(crate) async fn keep_lease(&self, period: Duration) -> Error {
        let interval = period / 3;
        let renew = || async {
            if !self.is_stored() {
                return Ok(());
            }
            self.writer.renew_lease(&self.lease, period).await
        };
        let store = || async {
            if self.is_stored() {
                return self.flush().await;
            }
            self.commit(None, |commit| self.writer.append_journal(commit)).await
        };
        let store_interval =
            || if self.is_stored() { interval } else { UNSTORED_TIME.min(interval) };
        // Apart, since a long journal can keep a flush waiting for longer than the lease.
        let lost = tokio::select! {
            lost = repeat_until_lost(|| interval, renew) => lost,
            lost = repeat_until_lost(store_interval, store) => lost,
        };
        // The run's own last commit may have ended the lease, and its reply may still be on its
        // way. If the lease was lost before, that commit fails and says so.
        if self.is_ending.load(Ordering::SeqCst) {
            return std::future::pending().await;
        }
        lost
    }

    /// Gives the run back because of `why`, so that it can be resumed at once. Returns the error
    /// for the run's caller.
    pub(crate) async fn release(&self, why: Error) -> Error {
        // The buffered reads may be what the store could not take, and can be made again.
        let _ = tokio::time::timeout(RELEASE_TIME, self.flush()).await;
        let release = async {
            let new_run = lock(&self.pending).new_run.clone();
            if let Some(run) = new_run {
                self.writer.insert_run(run).await?;
                self.mark_durable(0);
            }
            self.writer.release_lease(&self.lease).await
        };
        // A run that lacks memory must be stored, however long its tenant's queue for the store is.
        let time = if why.kind() == ErrorKind::Limited { Duration::MAX } else { RELEASE_TIME };
        let _ = tokio::time::timeout(time, release).await;
        // Nobody will resume a run that was never stored.
        if self.is_stored() { why.leaving_unfinished(self.run_id()) } else { why }
    }

    fn is_stored(&self) -> bool {
        lock(&self.pending).new_run.is_none()
    }
}

async fn repeat_until_lost<F: Future<Output = Result<()>>>(
    interval: impl Fn() -> Duration,
    commit: impl Fn() -> F,
) -> Error {
    loop {
        Deadline::after(interval()).passed().await;
        match commit().await {
            Err(why) if why.kind() == ErrorKind::Busy => return why,
            _ => {}
        }
    }
}
