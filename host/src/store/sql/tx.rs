//! [`Tx`].

use super::page::{Listing, Page};
use super::param::{Param, params};
use super::row::{FromCell, Row, damaged};
use super::sqlite::SqliteConnection;
use super::statement::Statement;
use crate::error::Result;

#[cfg(feature = "postgres")]
use super::postgres::PostgresConnection;

/// The most that a page holds, unless one row is larger.
const PAGE_ROWS: u64 = 1000;
const PAGE_BYTES: u64 = 1 << 20;

/// A connection to either database, inside a transaction unless it only reads.
#[derive(Clone)]
pub(crate) enum Tx {
    Sqlite(SqliteConnection),
    #[cfg(feature = "postgres")]
    Postgres(std::sync::Arc<PostgresConnection>),
}

impl Tx {
    /// Returns how many rows it changed or found.
    pub(crate) async fn execute(&self, sql: &str, params: &[Param]) -> Result<u64> {
        match self {
            Self::Sqlite(connection) => connection.execute(sql, params),
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.execute(sql, params).await,
        }
    }

    /// Like [`Tx::execute`] for each, in one round trip.
    pub(crate) async fn apply(&self, statements: &[Statement]) -> Result<Vec<u64>> {
        match self {
            Self::Sqlite(connection) => {
                statements.iter().map(|it| connection.execute(it.sql, &it.params)).collect()
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.apply(statements).await,
        }
    }

    /// The first rows of a listing, up to `limit`. It asks for their sizes first, so that no more
    /// is read than a page holds.
    pub(crate) async fn page<T>(
        &self,
        listing: Listing<'_>,
        params: &[Param],
        limit: u64,
        read: fn(Row) -> Result<T>,
    ) -> Result<Page<T>> {
        let Listing { columns, size, from } = listing;
        let select = |what: &str| format!("SELECT {what} FROM {from} LIMIT ${}", params.len() + 1);
        let with_limit = |limit: u64| [params, &[limit.into()]].concat();
        let limit = limit.min(PAGE_ROWS);
        let size = format!("CAST({size} AS BIGINT)");
        let sizes: Vec<u64> = self.column(&select(&size), &with_limit(limit + 1)).await?;
        let mut count = 0;
        let mut bytes = 0;
        for size in sizes.iter().take(limit as usize) {
            bytes += size;
            if count > 0 && bytes > PAGE_BYTES {
                break;
            }
            count += 1;
        }
        let rows = match count {
            0 => Vec::new(),
            _ => self.query_as(&select(columns), &with_limit(count), read).await?,
        };
        Ok(Page { has_more: !rows.is_empty() && sizes.len() as u64 > count, rows })
    }

    pub(crate) async fn query(&self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        let rows = match self {
            Self::Sqlite(connection) => connection.query(sql, params)?,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.query(sql, params).await?,
        };
        Ok(rows.into_iter().map(Row::new).collect())
    }

    pub(crate) async fn query_one(&self, sql: &str, params: &[Param]) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    /// Reads every row with `read`.
    pub(crate) async fn query_as<T>(
        &self,
        sql: &str,
        params: &[Param],
        read: fn(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(sql, params).await?.into_iter().map(read).collect()
    }

    /// Like [`Tx::query_as`], for a query that gives one row or none.
    pub(crate) async fn query_one_as<T>(
        &self,
        sql: &str,
        params: &[Param],
        read: fn(Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.query_one(sql, params).await?.map(read).transpose()
    }

    /// Whether the query finds any row.
    pub(crate) async fn exists(&self, sql: &str, params: &[Param]) -> Result<bool> {
        Ok(self.execute(sql, params).await? > 0)
    }

    /// The first column of every row.
    pub(crate) async fn column<T: FromCell>(&self, sql: &str, params: &[Param]) -> Result<Vec<T>> {
        self.query_as(sql, params, |mut row| row.next()).await
    }

    /// The first column of a row that must exist.
    pub(crate) async fn value<T: FromCell>(&self, sql: &str, params: &[Param]) -> Result<T> {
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

    /// The schema of the store's tables, if the database has schemas.
    pub(crate) fn schema(&self) -> Option<&str> {
        match self {
            Self::Sqlite(_) => None,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => connection.schema(),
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
