//! Statements on a PostgreSQL connection.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures_util::future::{FutureExt, join, join3, ready};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use super::dialect::Dialect;
use super::param::Param;
use super::row::Cell;
use super::statement::Statement;
use crate::error::{Error, ErrorKind, Result, error, with_causes};
use crate::sync::lock;

/// The server counts a transaction as idle until a message has arrived whole, however long that
/// takes. A statement that is not prepared begins with a short one, so a large one is sent so.
const MAX_PREPARED_SIZE: usize = 256 << 10;

/// In the idle limit's place, these end the transaction of a host that vanishes in mid-statement.
const KEEP_ALIVE: &str = "SELECT set_config('tcp_keepalives_idle', '5', true), \
    set_config('tcp_keepalives_interval', '2', true), set_config('tcp_keepalives_count', '3', true)";

type PostgresError = tokio_postgres::Error;

pub(crate) struct PostgresConnection {
    client: Client,
    dialect: Arc<Dialect>,
    /// Host and database, with no credentials.
    name: Arc<str>,
    /// `None` behind a pooler.
    prepared: Option<Mutex<HashMap<Arc<str>, tokio_postgres::Statement>>>,
}

/// A statement in the form in which it is sent.
enum Form {
    Prepared(tokio_postgres::Statement),
    Text(Arc<str>),
}

impl PostgresConnection {
    pub(crate) fn new(
        client: Client,
        dialect: Arc<Dialect>,
        name: Arc<str>,
        is_pooled: bool,
    ) -> Self {
        Self { client, dialect, name, prepared: (!is_pooled).then(Mutex::default) }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub(crate) fn schema(&self) -> Option<&str> {
        self.dialect.schema()
    }

    pub(crate) async fn script(&self, sql: &str) -> Result<()> {
        self.client.batch_execute(&self.dialect.fill(sql)).await.map_err(|why| self.fault(&why))
    }

    /// Sends the text as it is.
    pub(crate) async fn command(&self, sql: &str) -> Result<()> {
        self.client.batch_execute(sql).await.map_err(|why| self.fault(&why))
    }

    pub(crate) async fn execute(&self, sql: &str, params: &[Param]) -> Result<u64> {
        let execute = async { self.send(&self.form(sql, params).await?, params).await };
        execute.await.map_err(|why| self.fault(&why))
    }

    pub(crate) async fn query(&self, sql: &str, params: &[Param]) -> Result<Vec<Vec<Cell>>> {
        let query = async {
            let values = Values::of(params);
            let rows = match self.form(sql, params).await? {
                Form::Prepared(statement) => self.client.query(&statement, &values.bare()).await?,
                Form::Text(sql) => self.client.query_typed(&sql, &values.typed()).await?,
            };
            let cells = |row: tokio_postgres::Row| {
                (0..row.len()).map(|column| cell(&row, column)).collect()
            };
            rows.into_iter().map(cells).collect::<Result<_, _>>()
        };
        query.await.map_err(|why| self.fault(&why))
    }

    /// Sends them all before it waits for any, inside the transaction that is open.
    pub(crate) async fn apply(&self, statements: &[Statement]) -> Result<Vec<u64>> {
        let forms = self.forms(statements).await?;
        self.send_all(statements, &forms).await
    }

    /// A whole transaction in one round trip. After a statement fails, COMMIT rolls back.
    pub(crate) async fn commit(&self, begin: &str, statements: &[Statement]) -> Result<Vec<u64>> {
        let forms = self.forms(statements).await?;
        // tokio-postgres queues a request when it is first polled, and these are polled in order.
        let (begun, counts, committed) =
            join3(self.command(begin), self.send_all(statements, &forms), self.command("COMMIT"))
                .await;
        let counts = begun.and(counts)?;
        committed.map(|()| counts)
    }

    async fn forms(&self, statements: &[Statement]) -> Result<Vec<Form>> {
        let mut forms = Vec::with_capacity(statements.len());
        for Statement { sql, params } in statements {
            forms.push(self.form(sql, params).await.map_err(|why| self.fault(&why))?);
        }
        Ok(forms)
    }

    async fn send_all(&self, statements: &[Statement], forms: &[Form]) -> Result<Vec<u64>> {
        // `join_all` promises neither to poll them in order, nor all at once.
        let mut sends = Vec::with_capacity(statements.len());
        std::future::poll_fn(|context| {
            for (statement, form) in statements.iter().zip(forms) {
                let mut send = self.send(form, &statement.params).boxed();
                if let Poll::Ready(count) = send.poll_unpin(context) {
                    send = ready(count).boxed();
                }
                sends.push(send);
            }
            Poll::Ready(())
        })
        .await;
        let mut counts = Vec::with_capacity(sends.len());
        for send in sends {
            counts.push(send.await.map_err(|why| self.fault(&why))?);
        }
        Ok(counts)
    }

    async fn send(&self, form: &Form, params: &[Param]) -> Result<u64, PostgresError> {
        let values = Values::of(params);
        match form {
            Form::Prepared(statement) => self.client.execute(statement, &values.bare()).await,
            Form::Text(sql) if is_large(params) => {
                let typed = values.typed();
                let execute = self.client.execute_typed(sql, &typed);
                let (kept_alive, count) =
                    join(self.client.batch_execute(KEEP_ALIVE), execute).await;
                kept_alive.and(count)
            }
            Form::Text(sql) => self.client.execute_typed(sql, &values.typed()).await,
        }
    }

    async fn form(&self, sql: &str, params: &[Param]) -> Result<Form, PostgresError> {
        let sql = self.dialect.of(sql);
        let Some(prepared) = self.prepared.as_ref().filter(|_| !is_large(params)) else {
            return Ok(Form::Text(sql));
        };
        if let Some(statement) = lock(prepared).get(&sql) {
            return Ok(Form::Prepared(statement.clone()));
        }
        let types: Vec<_> = params.iter().map(type_of).collect();
        let statement = self.client.prepare_typed(&sql, &types).await?;
        lock(prepared).insert(sql, statement.clone());
        Ok(Form::Prepared(statement))
    }

    fn fault(&self, error: &PostgresError) -> Error {
        classify(error, &self.name)
    }
}

fn is_large(params: &[Param]) -> bool {
    params.iter().map(Param::size).sum::<usize>() > MAX_PREPARED_SIZE
}

fn type_of(param: &Param) -> Type {
    match param {
        Param::Int(_) => Type::INT8,
        Param::Text(_) => Type::TEXT,
        Param::Bytes(_) => Type::BYTEA,
    }
}

/// Parameters as tokio-postgres takes them.
struct Values<'a>(Vec<(&'a Param, Option<&'a [u8]>)>);

impl<'a> Values<'a> {
    fn of(params: &'a [Param]) -> Self {
        let bytes = |param: &'a Param| match param {
            Param::Bytes(bytes) => bytes.as_deref(),
            _ => None,
        };
        Self(params.iter().map(|param| (param, bytes(param))).collect())
    }

    fn bare(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.typed().into_iter().map(|(value, _)| value).collect()
    }

    fn typed(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        let mut typed = Vec::with_capacity(self.0.len());
        for (param, bytes) in &self.0 {
            let value: &(dyn ToSql + Sync) = match param {
                Param::Int(number) => number,
                Param::Text(text) => text,
                Param::Bytes(_) => bytes,
            };
            typed.push((value, type_of(param)));
        }
        typed
    }
}

fn cell(row: &tokio_postgres::Row, column: usize) -> Result<Cell, PostgresError> {
    let cell = match *row.columns()[column].type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(column)?.map(Cell::Int),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(column)?.map(Cell::Bytes),
        _ => row.try_get::<_, Option<String>>(column)?.map(|text| Cell::Bytes(text.into())),
    };
    Ok(cell.unwrap_or(Cell::Null))
}

pub(crate) fn unreachable_store(name: &str, why: &str) -> Error {
    error!(StoreUnavailable, "the store (PostgreSQL at {name}) cannot be reached: {why}")
}

/// The error is `StoreUnavailable` if it may pass.
pub(crate) fn classify(error: &PostgresError, name: &str) -> Error {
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
        let why = with_causes(error);
        // tokio-postgres does not tell the kinds of its own errors apart.
        return match why.starts_with("invalid configuration") {
            true => error!(Store, "the store (PostgreSQL at {name}) cannot be logged in to: {why}"),
            false => unreachable_store(name, &why),
        };
    };
    let code = refusal.code();
    // Class 08 is the connection, and class 57 a shutdown or a cancellation.
    let may_pass =
        PASSING.contains(code) || code.code().starts_with("08") || code.code().starts_with("57");
    let (kind, problem) = match *code {
        _ if may_pass => (ErrorKind::StoreUnavailable, "is not available"),
        // So is a primary that has been demoted, until its name leads to the new one.
        SqlState::READ_ONLY_SQL_TRANSACTION => (ErrorKind::StoreUnavailable, "is read-only"),
        SqlState::DISK_FULL => (ErrorKind::Store, "is full"),
        _ => (ErrorKind::Store, "refused"),
    };
    let fix = match *code {
        SqlState::INSUFFICIENT_PRIVILEGE => {
            "; the role must own the store's tables, so make it a schema of its own and name that with `schema=NAME`"
        }
        SqlState::DUPLICATE_PSTATEMENT | SqlState::UNDEFINED_PSTATEMENT => {
            "; behind a pooler, add `pgbouncer=true`"
        }
        _ => "",
    };
    let said = refusal.message();
    Error::new(kind, format!("the store (PostgreSQL at {name}) {problem}: {said}{fix}"))
}
