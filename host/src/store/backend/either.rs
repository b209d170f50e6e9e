//! [`Backend`].

use std::fmt;

use super::job::Job;
use super::sqlite::Sqlite;
use super::sqlite_space::Writer;
use super::work::Output;
use crate::config::PostgresLocation;
use crate::error::Result;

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
    pub(super) async fn postgres(location: &PostgresLocation) -> Result<Self> {
        Postgres::open(location).await.map(Self::Postgres)
    }

    #[cfg(not(feature = "postgres"))]
    pub(super) async fn postgres(_: &PostgresLocation) -> Result<Self> {
        Err(crate::error::error!(
            Config,
            "`store` names PostgreSQL, which this build leaves out; turn on packhost's cargo feature `postgres`"
        ))
    }

    pub(super) async fn run(&self, job: Job) -> Result<Output> {
        match self {
            Self::Sqlite(sqlite) => sqlite.run(job).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => postgres.run(job).await,
        }
    }

    /// PostgreSQL's own vacuum frees its space.
    pub(super) async fn compact(&self, how: fn(&Writer) -> Result<()>) -> Result<()> {
        match self {
            Self::Sqlite(sqlite) => sqlite.compact(how).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Ok(()),
        }
    }

    /// What the database's own settings put at risk, as it was found when it was opened.
    pub(super) fn warnings(&self) -> &[String] {
        match self {
            Self::Sqlite(_) => &[],
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => &postgres.warnings,
        }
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
