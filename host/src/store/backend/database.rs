//! [`Database`].

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;
use tracing::Instrument;

use super::either::Backend;
use super::sqlite::Sqlite;
use super::work::{Mode, Output, Work, erase, restore};
use crate::config::{Config, StoreLocation};
use crate::error::{ErrorKind, Result};
use crate::store::sql::Tx;
use crate::store::tables::schema;
use crate::time::Backoff;

/// How long an outage lasts before it is logged.
const QUIET_TIME: Duration = Duration::from_millis(500);

/// Runs transactions, and waits out an outage for `store_timeout`. It is opened on first use, so
/// that a command with nothing to store creates no file.
pub(crate) struct Database {
    location: StoreLocation,
    patience: Duration,
    retention: Option<Duration>,
    backend: OnceCell<Backend>,
}

impl Database {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            location: config.store.clone(),
            patience: config.store_timeout,
            retention: config.retention,
            backend: OnceCell::new(),
        }
    }

    /// Commits durably before it returns. `operation` names the commit's span.
    pub(crate) async fn write<T, F>(
        &self,
        operation: &'static str,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        restore(self.commit(operation, erase(work), Mode::Write).await?)
    }

    /// Like [`Database::write`], but the transaction may be shared with other work, whose statements
    /// come between these. So each statement must decide for itself: none may act on an earlier read.
    pub(crate) async fn write_shared<T, F>(
        &self,
        operation: &'static str,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        restore(self.commit(operation, erase(work), Mode::Shared).await?)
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

    async fn commit(&self, operation: &'static str, work: Work, mode: Mode) -> Result<Output> {
        self.run(work, mode).instrument(tracing::info_span!("commit", operation)).await
    }

    /// False for a SQLite file that is yet to be made.
    pub(crate) fn exists(&self) -> bool {
        !matches!(&self.location, StoreLocation::Sqlite(path) if !path.exists())
    }

    fn run(&self, work: Work, mode: Mode) -> BoxFuture<'_, Result<Output>> {
        Box::pin(async move {
            let backend = self.backend().await?;
            self.patiently(|| backend.run(work.clone(), mode)).await
        })
    }

    /// Opens the database, and says what and where it is.
    pub(crate) async fn describe(&self) -> Result<String> {
        Ok(self.backend().await?.to_string())
    }

    /// The database's own settings with which a power cut can lose a commit.
    pub(crate) async fn unsafe_settings(&self) -> Result<Vec<String>> {
        self.read(|tx| async move { schema::unsafe_settings(&tx).await }).await
    }

    /// One try at a commit, with no patience.
    pub(crate) async fn probe(&self) -> Result<()> {
        let backend = self.backend().await?;
        backend.once(Mode::Write, |tx| async move { schema::write_nothing(&tx).await }).await
    }

    /// Purges what is past `retention`, if the database is in use.
    pub(crate) async fn purge(&self) -> Result<()> {
        if let Some(backend) = self.backend.get() {
            while backend.purge_some(self.retention).await? {}
        }
        Ok(())
    }

    /// Lets go of the database, which for SQLite folds its log back into the file.
    pub(crate) async fn close(&self) {
        if let Some(backend) = self.backend.get() {
            backend.close().await;
        }
    }

    async fn backend(&self) -> Result<&Backend> {
        self.backend.get_or_try_init(|| Box::pin(self.open())).await
    }

    async fn open(&self) -> Result<Backend> {
        let backend = match &self.location {
            StoreLocation::Sqlite(path) => {
                Backend::Sqlite(self.patiently(|| Sqlite::open(path.clone())).await?)
            }
            // A wrong address is reported at once, not waited out.
            StoreLocation::Postgres { url, ca_file } => {
                Backend::postgres(url, ca_file.as_deref()).await?
            }
        };
        self.patiently(|| backend.migrate(schema::MIGRATIONS)).await?;
        // A command lives too briefly for a timer, so opening the store does a little of this.
        if let Err(why) = backend.purge_some(self.retention).await {
            tracing::info!("old records were not purged: {why}");
        }
        Ok(backend)
    }

    async fn patiently<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let start = Instant::now();
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
        let mut has_warned = false;
        loop {
            let why = match attempt().await {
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
