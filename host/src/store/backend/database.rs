//! [`Database`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;
use tracing::Instrument;

use super::either::Backend;
use super::job::{Access, Applied, Job, Lane, Pace, Task};
use super::sqlite::Sqlite;
use super::sqlite_space;
use super::turns::Turns;
use super::work::{Output, erase, restore};
use crate::config::{Config, DEFAULT_STORE, StoreLocation};
use crate::error::{ErrorKind, Result};
use crate::shared_work::SharedWork;
use crate::store::sql::{Statement, Tx};
use crate::store::tables::schema::Migration;
use crate::store::tables::{packs, retention, schema, usage};
use crate::time::Backoff;

/// How long an outage lasts before it is logged.
const QUIET_TIME: Duration = Duration::from_millis(500);
/// A job that has been tried for this long may be slow, rather than the server dead.
const QUICK_TIME: Duration = Duration::from_secs(16);

/// Runs transactions, and waits out an outage for `store_timeout`. It is opened on first use, so
/// that a command with nothing to store creates no file.
pub(crate) struct Database {
    location: StoreLocation,
    patience: Duration,
    retention: Option<Duration>,
    pub(super) migrations: &'static [Migration],
    backend: OnceCell<Backend>,
    turns: Turns,
    scrubbing: SharedWork,
    /// A commit has failed for good, and no probe has passed since.
    is_in_doubt: AtomicBool,
}

impl Database {
    /// Stands for the tenant in the host's own work. No tenant has this name.
    pub(crate) const HOST: &str = "";

    /// Likewise for following and changing stored tenants, which no other work may hold up.
    pub(crate) const TENANTS: &str = "(tenants)";
    /// Likewise for erasing them.
    pub(crate) const ERASURES: &str = "(erasures)";

    pub(crate) fn new(config: &Config) -> Self {
        Self {
            location: config.store.clone(),
            patience: config.store_timeout,
            retention: config.retention,
            migrations: schema::MIGRATIONS,
            backend: OnceCell::new(),
            turns: Turns::default(),
            // Commits wait for it, so it takes a quarter of the time at most.
            scrubbing: SharedWork::new(|took| took * 3),
            is_in_doubt: AtomicBool::new(false),
        }
    }

    /// Commits durably before it returns.
    pub(crate) async fn write<T, F>(
        &self,
        access: Access,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        restore(self.commit(access, Task::Work(erase(work))).await?)
    }

    /// Like [`Database::write`], in one round trip and in a transaction that others may share.
    pub(crate) async fn apply(&self, access: Access, batch: Arc<[Statement]>) -> Result<Applied> {
        restore(self.commit(access, Task::Batch(batch)).await?)
    }

    /// Reads what is committed. Two statements may see different moments.
    pub(crate) async fn read<T, F>(
        &self,
        tenant: &str,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let access = Access { lane: Lane::Read, ..Access::new(tenant, "read") };
        restore(self.run(access, Task::Work(erase(work))).await?)
    }

    async fn commit(&self, access: Access, task: Task) -> Result<Output> {
        let span = tracing::info_span!("commit", operation = access.operation);
        let outcome = self.run(access, task).instrument(span).await;
        if outcome.as_ref().is_err_and(|why| why.kind() == ErrorKind::Store) {
            self.is_in_doubt.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// False for a SQLite file that is yet to be made.
    pub(crate) fn exists(&self) -> bool {
        !matches!(&self.location, StoreLocation::Sqlite(path) if !path.exists())
    }

    /// Opens the database, and says what and where it is.
    pub(crate) async fn describe(&self) -> Result<String> {
        Ok(self.backend().await?.to_string())
    }

    /// What the database's own settings put at risk.
    pub(crate) async fn warnings(&self) -> Result<Vec<String>> {
        Ok(self.backend().await?.warnings().to_vec())
    }

    /// One try at a real commit. A full disk may still have room for a small one, so after a
    /// failure it is as large as a run's.
    pub(crate) async fn probe(&self) -> Result<()> {
        let size = if self.is_in_doubt.load(Ordering::Relaxed) { 256 << 10 } else { 16 };
        let task = Task::Batch([schema::write_probe(size)].into());
        let access = Access::new(Self::HOST, "probe");
        let probed = self.try_once(self.backend().await?, &access, &task, Pace::Quick).await;
        self.is_in_doubt.store(probed.is_err(), Ordering::Relaxed);
        probed.map(drop)
    }

    /// Probes until the database takes a commit, for up to `store_timeout`.
    pub(crate) async fn wait_until_writable(&self) -> Result<()> {
        self.backend().await?;
        self.patiently(|_| self.probe()).await
    }

    /// Tallies usage and purges what is past `retention`, if the database is in use.
    pub(crate) async fn purge(&self) -> Result<()> {
        let Some(backend) = self.backend.get() else { return Ok(()) };
        let mut begun = Instant::now();
        while self.tally_some(backend).await? {
            // After an upgrade there is the whole history to tally, and no hurry.
            tokio::time::sleep(begun.elapsed() * 3).await;
            begun = Instant::now();
        }
        while self.purge_some(backend).await? {}
        Ok(())
    }

    /// Leaves no byte of a deleted row in a SQLite file.
    pub(crate) async fn scrub(&self) -> Result<()> {
        let backend = self.backend().await?;
        self.scrubbing.run(self.patiently(|_| backend.compact(sqlite_space::rewrite))).await
    }

    pub(crate) fn is_open(&self) -> bool {
        self.backend.get().is_some()
    }

    /// Lets go of the database, which for SQLite folds its log back into the file.
    pub(crate) async fn close(&self) {
        if let Some(backend) = self.backend.get() {
            backend.close().await;
        }
    }

    fn run(&self, access: Access, task: Task) -> BoxFuture<'_, Result<Output>> {
        Box::pin(async move {
            let backend = self.backend().await?;
            self.patiently(|pace| self.try_once(backend, &access, &task, pace)).await
        })
    }

    async fn try_once(
        &self,
        backend: &Backend,
        access: &Access,
        task: &Task,
        pace: Pace,
    ) -> Result<Output> {
        let turn = self.turns.wait(access, task).await?;
        let tenant = access.tenant.clone();
        backend.run(Job { tenant, task: task.clone(), lane: access.lane, pace, turn }).await
    }

    async fn backend(&self) -> Result<&Backend> {
        self.backend.get_or_try_init(|| Box::pin(self.open())).await
    }

    async fn open(&self) -> Result<Backend> {
        let backend = match &self.location {
            StoreLocation::Sqlite(path) => Backend::Sqlite(
                self.patiently(|_| Sqlite::open(path.clone(), self.migrations)).await?,
            ),
            // A wrong address is reported at once, not waited out.
            StoreLocation::Postgres(location) => Backend::postgres(location).await?,
        };
        self.patiently(|_| self.migrate(&backend)).await?;
        // A command lives too briefly for a timer, so opening the store does a little of this.
        if let Err(why) = self.purge_some(&backend).await {
            tracing::info!("old records were not purged: {why}");
        }
        Ok(backend)
    }

    async fn migrate(&self, backend: &Backend) -> Result<()> {
        let known = self.migrations;
        let version = move |tx| async move { schema::version(&tx, known).await };
        if self.maintain(backend, Lane::Read, Pace::Quick, version).await? >= known.len() {
            return Ok(());
        }
        let migrate = move |tx| async move { schema::migrate(&tx, known).await };
        if self.maintain(backend, Lane::Ordinary, Pace::Migration, migrate).await? == 0 {
            self.announce_new_ledger(backend);
        }
        Ok(())
    }

    /// A ledger that was lost looks just like a first one, and only a person can tell which it is.
    fn announce_new_ledger(&self, backend: &Backend) {
        let advice = match &self.location {
            StoreLocation::Sqlite(path) if path.ends_with(DEFAULT_STORE) => {
                "; if that folder is deleted, keyed writes go out again, unless packhost.toml has `store = \"state:NAME\"`"
            }
            _ => "",
        };
        tracing::warn!(
            is_note = true,
            "started a new ledger, in which no idempotency key is used yet: {backend}{advice}"
        );
    }

    /// If a purge is due, does one short transaction of it. Returns whether there is more to do.
    async fn purge_some(&self, backend: &Backend) -> Result<bool> {
        let Some(keep_for) = self.retention else { return Ok(false) };
        let is_due = move |tx| async move { retention::is_due(&tx, keep_for).await };
        if !self.maintain(backend, Lane::Read, Pace::Quick, is_due).await? {
            return Ok(false);
        }
        let purge = move |tx| async move { retention::purge(&tx, keep_for).await };
        let has_more = self.maintain(backend, Lane::Ordinary, Pace::Slow, purge).await?;
        if !has_more {
            backend.compact(sqlite_space::shrink).await?;
        }
        Ok(has_more)
    }

    /// Like [`Database::purge_some`], for the tally of usage.
    async fn tally_some(&self, backend: &Backend) -> Result<bool> {
        let is_due = |tx| async move { usage::is_tally_due(&tx).await };
        if !self.maintain(backend, Lane::Read, Pace::Quick, is_due).await? {
            return Ok(false);
        }
        let tally = |tx| async move {
            packs::lock_all(&tx).await?;
            usage::tally(&tx, 0).await
        };
        self.maintain(backend, Lane::Ordinary, Pace::Slow, tally).await
    }

    /// One try at the host's own work.
    async fn maintain<T, F>(
        &self,
        backend: &Backend,
        lane: Lane,
        pace: Pace,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let access = Access { lane, ..Access::new(Self::HOST, "maintain") };
        restore(self.try_once(backend, &access, &Task::Work(erase(work)), pace).await?)
    }

    async fn patiently<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn(Pace) -> F,
    ) -> Result<T> {
        let start = Instant::now();
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
        let mut has_warned = false;
        loop {
            let pace = if start.elapsed() < QUICK_TIME { Pace::Quick } else { Pace::Slow };
            let why = match attempt(pace).await {
                Err(why)
                    if why.kind() == ErrorKind::StoreUnavailable
                        && start.elapsed() < self.patience =>
                {
                    why
                }
                outcome => return outcome,
            };
            if !has_warned && start.elapsed() > QUIET_TIME {
                tracing::warn!("{why}; trying again for up to `store_timeout`");
                has_warned = true;
            }
            backoff.wait().await;
        }
    }
}
