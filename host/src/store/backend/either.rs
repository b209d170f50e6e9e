//! [`Backend`].

use std::fmt;
use std::path::Path;
use std::time::Duration;

use super::sqlite::Sqlite;
use super::work::{Mode, Output, Work, erase, restore};
use crate::config::Secret;
use crate::error::Result;
use crate::store::sql::Tx;
use crate::store::tables::schema::Migration;
use crate::store::tables::{retention, schema};

#[cfg(feature = "postgres")]
use super::postgres::Postgres;

/// An open database of either kind. Nothing here is tried twice.
pub(super) enum Backend {
    Sqlite(Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Backend {
    #[cfg(feature = "postgres")]
    pub(super) async fn postgres(url: &Secret, ca_file: Option<&Path>) -> Result<Self> {
        Postgres::open(url, ca_file).await.map(Self::Postgres)
    }

    #[cfg(not(feature = "postgres"))]
    pub(super) async fn postgres(_: &Secret, _: Option<&Path>) -> Result<Self> {
        Err(crate::error::error!(
            Config,
            "`store` names PostgreSQL, which this build leaves out; turn on packhost's cargo feature `postgres`"
        ))
    }

    pub(super) async fn run(&self, work: Work, mode: Mode) -> Result<Output> {
        match self {
            Self::Sqlite(sqlite) if mode == Mode::Read => sqlite.read(work).await,
            Self::Sqlite(sqlite) => sqlite.write(work).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => postgres.run(work, mode).await,
        }
    }

    pub(super) async fn once<T, F>(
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

    pub(super) async fn migrate(&self, known: &'static [Migration]) -> Result<()> {
        let version =
            self.once(Mode::Read, move |tx| async move { schema::version(&tx, known).await });
        if version.await? >= known.len() {
            return Ok(());
        }
        self.once(Mode::Write, move |tx| async move { schema::migrate(&tx, known).await }).await
    }

    /// If a purge is due, does one short transaction of it. Returns whether there is more to do.
    pub(super) async fn purge_some(&self, keep_for: Option<Duration>) -> Result<bool> {
        let Some(keep_for) = keep_for else { return Ok(false) };
        let is_due =
            self.once(Mode::Read, move |tx| async move { retention::is_due(&tx, keep_for).await });
        if !is_due.await? {
            return Ok(false);
        }
        self.once(Mode::Write, move |tx| async move { retention::purge(&tx, keep_for).await }).await
    }

    pub(super) async fn close(&self) {
        match self {
            Self::Sqlite(sqlite) => sqlite.close().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => postgres.close(),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(sqlite) => sqlite.fmt(f),
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => postgres.fmt(f),
        }
    }
}
