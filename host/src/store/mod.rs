//! Runs, journal, effects and audit, on SQLite and PostgreSQL.
//!
//! Every statement is written once, against [`Tx`]. The two backends only connect, commit
//! and say which errors may pass.

mod activity;
mod audit;
mod effects;
mod group;
mod journal;
mod packs;
mod postgres;
mod retention;
mod runs;
mod schema;
mod sql;
mod sqlite;
mod waits;
mod work;

use std::time::{Duration, Instant};

pub(crate) use activity::Minute;
pub use audit::{AuditEvent, AuditKind};
pub use effects::EffectState;
pub(crate) use effects::{EffectFilter, EffectRow};
use futures_util::future::BoxFuture;
pub(crate) use journal::{Entry, Recorded};
pub use packs::StoredPack;
pub use runs::RunStatus;
pub(crate) use runs::{Lease, NewRun, RunFilter, RunRow};
pub(crate) use sql::Tx;
use tokio::sync::OnceCell;
pub use waits::InterruptState;
pub(crate) use waits::{Closing, WaitRow};

use self::work::{Mode, Output, Work, erase, restore};
use crate::config::{Config, StoreLocation};
use crate::error::{ErrorKind, Result};
use crate::time::Backoff;

/// Opened on first use, so that a command with nothing to store creates no file.
pub(crate) struct Store {
    location: StoreLocation,
    patience: Duration,
    retention: Option<Duration>,
    backend: OnceCell<Backend>,
}

pub(super) enum Backend {
    Sqlite(sqlite::Sqlite),
    Postgres(postgres::Postgres),
}

impl Backend {
    async fn run(&self, work: Work, mode: Mode) -> Result<Output> {
        match self {
            Self::Sqlite(sqlite) if mode == Mode::Read => sqlite.read(work).await,
            Self::Sqlite(sqlite) => sqlite.write(work).await,
            Self::Postgres(postgres) => postgres.run(work, mode).await,
        }
    }

    /// One try, with no patience.
    async fn once<T, F>(
        &self,
        mode: Mode,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        restore(self.run(erase(work), mode).await?)
    }
}

impl Store {
    pub(crate) fn new(config: &Config) -> Self {
        let (location, patience, retention) =
            (config.store.clone(), config.store_timeout, config.retention);
        Self { location, patience, retention, backend: OnceCell::new() }
    }

    /// Commits durably before it returns. An outage is waited out for `store_timeout`.
    pub(crate) async fn write<T, F>(
        &self,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        restore(self.run(erase(work), Mode::Write).await?)
    }

    /// Like [`Store::write`], but the transaction may be shared with other work, whose statements
    /// come between these. So each statement must decide for itself: none may act on an earlier read.
    pub(crate) async fn write_shared<T, F>(
        &self,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        restore(self.run(erase(work), Mode::Shared).await?)
    }

    /// Reads what is committed. Two statements may see different moments.
    pub(crate) async fn read<T, F>(
        &self,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        restore(self.run(erase(work), Mode::Read).await?)
    }

    fn run(&self, work: Work, mode: Mode) -> BoxFuture<'_, Result<Output>> {
        Box::pin(async move {
            let backend = self.backend().await?;
            self.patiently(|| backend.run(work.clone(), mode)).await
        })
    }

    /// Opens the store, and says what and where it is.
    pub(crate) async fn describe(&self) -> Result<String> {
        Ok(match self.backend().await? {
            Backend::Sqlite(sqlite) => sqlite.to_string(),
            Backend::Postgres(postgres) => postgres.to_string(),
        })
    }

    /// The database's own settings with which a power cut can lose a commit. A session cannot change these.
    pub(crate) async fn unsafe_settings(&self) -> Result<Vec<String>> {
        let Backend::Postgres(_) = self.backend().await? else { return Ok(Vec::new()) };
        let select = "SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off'";
        self.read(move |tx| async move {
            tx.query(select, &[]).await?.into_iter().map(|mut row| row.next()).collect()
        })
        .await
    }

    /// One try at a commit, with no patience.
    pub(crate) async fn probe(&self) -> Result<()> {
        self.backend()
            .await?
            .once(Mode::Write, |tx| async move {
                tx.execute("UPDATE packs SET name = name WHERE tenant = ''", &[]).await.map(drop)
            })
            .await
    }

    /// False for a SQLite file that is yet to be made.
    pub(crate) fn exists(&self) -> bool {
        !matches!(&self.location, StoreLocation::Sqlite(path) if !path.exists())
    }

    /// Purges what is past `retention`, if the store is in use.
    pub(crate) async fn purge(&self) -> Result<()> {
        if let Some(backend) = self.backend.get() {
            while retention::purge_some(backend, self.retention).await? {}
        }
        Ok(())
    }

    /// Lets go of the database, which for SQLite folds its log back into the file.
    pub(crate) async fn close(&self) {
        match self.backend.get() {
            Some(Backend::Sqlite(sqlite)) => sqlite.close().await,
            Some(Backend::Postgres(postgres)) => postgres.connections.close(),
            None => {}
        }
    }

    async fn backend(&self) -> Result<&Backend> {
        self.backend.get_or_try_init(|| Box::pin(self.open())).await
    }

    async fn open(&self) -> Result<Backend> {
        let backend = match &self.location {
            StoreLocation::Sqlite(path) => {
                Backend::Sqlite(self.patiently(|| sqlite::Sqlite::open(path.clone())).await?)
            }
            // A wrong address is reported at once, not waited out.
            StoreLocation::Postgres { url, ca_file } => {
                Backend::Postgres(postgres::Postgres::open(url, ca_file.as_deref()).await?)
            }
        };
        self.patiently(|| schema::migrate(&backend, schema::MIGRATIONS)).await?;
        // A command lives too briefly for a timer, so opening the store does a little of this.
        if let Err(why) = retention::purge_some(&backend, self.retention).await {
            tracing::info!("old records were not purged: {why}");
        }
        Ok(backend)
    }

    async fn patiently<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let (start, mut backoff) =
            (Instant::now(), Backoff::new(Duration::from_millis(10), Duration::from_secs(1)));
        let mut warned = false;
        loop {
            match attempt().await {
                Err(why)
                    if why.kind() == ErrorKind::StoreUnavailable
                        && start.elapsed() < self.patience =>
                {
                    if start.elapsed() > Duration::from_millis(500)
                        && !std::mem::replace(&mut warned, true)
                    {
                        tracing::warn!("{why}; trying again for up to `store_timeout`");
                    }
                    backoff.wait().await;
                }
                outcome => return outcome,
            }
        }
    }
}
