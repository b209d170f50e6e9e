//! Statements on a PostgreSQL connection.

use std::sync::Arc;

use deadpool_postgres::Object;
use tokio_postgres::Statement;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use super::dialect::Dialect;
use super::param::Param;
use super::row::Cell;
use crate::error::{Error, ErrorKind, Result, error, with_causes};

#[derive(Clone)]
pub(crate) struct PostgresConnection {
    pub client: Arc<Object>,
    /// Its transaction is that of a group commit.
    pub is_shared: bool,
    /// Host and database, with no credentials.
    pub name: Arc<str>,
}

impl PostgresConnection {
    pub(crate) async fn script(&self, sql: &str) -> Result<()> {
        self.client.batch_execute(DIALECT.of(sql)).await.map_err(|why| classify(&why, &self.name))
    }

    pub(crate) async fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        let execute =
            async { self.client.execute(&self.prepare(sql, params).await?, &values(params)).await };
        execute.await.map_err(|why| classify(&why, &self.name))
    }

    pub(crate) async fn query(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Vec<Cell>>> {
        let query = async {
            let rows =
                self.client.query(&self.prepare(sql, params).await?, &values(params)).await?;
            rows.iter()
                .map(|row| (0..row.len()).map(|column| cell(row, column)).collect())
                .collect::<Result<_, _>>()
        };
        query.await.map_err(|why| classify(&why, &self.name))
    }

    async fn prepare(
        &self,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<Statement, tokio_postgres::Error> {
        let type_of = |param: &Param<'_>| match param {
            Param::Int(_) => Type::INT8,
            Param::Text(_) => Type::TEXT,
            Param::Bytes(_) => Type::BYTEA,
        };
        self.client
            .prepare_typed_cached(DIALECT.of(sql), &params.iter().map(type_of).collect::<Vec<_>>())
            .await
    }
}

/// `now()` would be frozen at the start of the transaction.
static DIALECT: Dialect = Dialect::new(&[
    ("{now}", "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"),
    ("{bytes}", "BYTEA"),
    ("{for_update}", "FOR UPDATE"),
    ("{for_share}", "FOR SHARE"),
]);

fn values<'a>(params: &'a [Param<'_>]) -> Vec<&'a (dyn ToSql + Sync)> {
    let value = |param: &'a Param<'_>| match param {
        Param::Int(number) => number as &(dyn ToSql + Sync),
        Param::Text(text) => text,
        Param::Bytes(bytes) => bytes,
    };
    params.iter().map(value).collect()
}

fn cell(row: &tokio_postgres::Row, column: usize) -> Result<Cell, tokio_postgres::Error> {
    let cell = match *row.columns()[column].type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(column)?.map(Cell::Int),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(column)?.map(Cell::Bytes),
        _ => row.try_get::<_, Option<String>>(column)?.map(|text| Cell::Bytes(text.into())),
    };
    Ok(cell.unwrap_or(Cell::Null))
}

pub(crate) fn classify(error: &tokio_postgres::Error, name: &str) -> Error {
    const PASSING: [SqlState; 6] = [
        SqlState::LOCK_NOT_AVAILABLE,
        SqlState::T_R_DEADLOCK_DETECTED,
        SqlState::T_R_SERIALIZATION_FAILURE,
        SqlState::TOO_MANY_CONNECTIONS,
        SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
        // A component that was purged just as a run of it was started.
        SqlState::FOREIGN_KEY_VIOLATION,
    ];
    let Some(refusal) = error.as_db_error() else {
        return error!(
            StoreUnavailable,
            "the store (PostgreSQL at {name}) cannot be reached: {}",
            with_causes(error)
        );
    };
    let code = refusal.code();
    // Class 08 is the connection, and class 57 a shutdown or a cancellation.
    let (kind, problem) =
        if PASSING.contains(code) || code.code().starts_with("08") || code.code().starts_with("57")
        {
            (ErrorKind::StoreUnavailable, "is not available")
        } else if *code == SqlState::READ_ONLY_SQL_TRANSACTION {
            (ErrorKind::Store, "is read-only")
        } else if *code == SqlState::DISK_FULL {
            (ErrorKind::Store, "is full")
        } else {
            (ErrorKind::Store, "refused")
        };
    Error::new(kind, format!("the store (PostgreSQL at {name}) {problem}: {}", refusal.message()))
}
