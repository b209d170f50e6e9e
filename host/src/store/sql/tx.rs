//! [`Tx`].

use super::param::{Param, params};
use super::row::{FromCell, Row, damaged};
use super::sqlite::SqliteConnection;
use crate::error::Result;

#[cfg(feature = "postgres")]
use super::postgres::PostgresConnection;

/// A connection to either database, inside a transaction unless it only reads.
#[derive(Clone)]
pub(crate) enum Tx {
    Sqlite(SqliteConnection),
    #[cfg(feature = "postgres")]
    Postgres(PostgresConnection),
}

impl Tx {
    /// Returns how many rows changed.
    pub(crate) async fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        match self {
            Self::Sqlite(connection) => connection.execute(sql, params),
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.execute(sql, params).await,
        }
    }

    pub(crate) async fn query(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let rows = match self {
            Self::Sqlite(connection) => connection.query(sql, params)?,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.query(sql, params).await?,
        };
        Ok(rows.into_iter().map(Row::new).collect())
    }

    pub(crate) async fn query_one(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    /// Reads every row with `read`.
    pub(crate) async fn query_as<T>(
        &self,
        sql: &str,
        params: &[Param<'_>],
        read: fn(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(sql, params).await?.into_iter().map(read).collect()
    }

    /// The first column of every row.
    pub(crate) async fn column<T: FromCell>(
        &self,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<Vec<T>> {
        self.query_as(sql, params, |mut row| row.next()).await
    }

    /// The first column of a row that must exist.
    pub(crate) async fn value<T: FromCell>(&self, sql: &str, params: &[Param<'_>]) -> Result<T> {
        self.query_one(sql, params).await?.ok_or_else(damaged)?.next()
    }

    /// Several statements with no parameters.
    pub(crate) async fn script(&self, sql: &str) -> Result<()> {
        match self {
            Self::Sqlite(connection) => connection.script(sql),
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.script(sql).await,
        }
    }

    /// The database's clock, which all hosts share.
    pub(crate) async fn now(&self) -> Result<u64> {
        self.value("SELECT {now}", &[]).await
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Whether the statements of other work come between this one's.
    pub(crate) fn is_interleaved(&self) -> bool {
        match self {
            Self::Sqlite(_) => false,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.is_shared,
        }
    }

    /// The row of a query whose parameters are an id from outside and its tenant.
    pub(crate) async fn find_by_id(
        &self,
        sql: &str,
        id: &str,
        tenant: &str,
    ) -> Result<Option<Row>> {
        // PostgreSQL would refuse the NUL rather than find nothing.
        if id.contains('\0') {
            return Ok(None);
        }
        self.query_one(sql, params![id, tenant]).await
    }
}
