//! Statements on a PostgreSQL connection.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures_util::future::{FutureExt, join, join3, maybe_done};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use super::dialect::Dialect;
use super::merge::{Merged, for_many_rows, merge};
use super::param::Param;
use super::postgres_values::Values;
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
    /// By a statement's own text, that for many rows.
    merged_texts: Mutex<HashMap<&'static str, Arc<str>>>,
}

/// A statement as it is sent.
struct Request<'a> {
    form: Form,
    values: Values<'a>,
}

enum Form {
    Prepared(tokio_postgres::Statement),
    Text(Arc<str>),
    /// Its parameters are past [`MAX_PREPARED_SIZE`].
    Large(Arc<str>),
}

impl PostgresConnection {
    pub(crate) fn new(
        client: Client,
        dialect: Arc<Dialect>,
        name: Arc<str>,
        is_pooled: bool,
    ) -> Self {
        let prepared = (!is_pooled).then(Mutex::default);
        Self { client, dialect, name, prepared, merged_texts: Mutex::default() }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub(crate) fn schema(&self) -> Option<&str> {
        self.dialect.schema()
    }

    pub(crate) async fn script(&self, sql: &str) -> Result<()> {
        self.command(&self.dialect.fill(sql)).await
    }

    /// Sends the text as it is.
    pub(crate) async fn command(&self, sql: &str) -> Result<()> {
        self.client.batch_execute(sql).await.map_err(|why| self.fault(&why))
    }

    pub(crate) async fn execute(&self, sql: &str, params: &[Param]) -> Result<u64> {
        let execute = async { self.count(&self.request(sql, params).await?).await };
        execute.await.map_err(|why| self.fault(&why))
    }

    pub(crate) async fn query(&self, sql: &str, params: &[Param]) -> Result<Vec<Vec<Cell>>> {
        let query = async {
            let rows = self.rows(&self.request(sql, params).await?).await?;
            let cells = |row: Row| (0..row.len()).map(|column| cell(&row, column)).collect();
            rows.into_iter().map(cells).collect::<Result<_, _>>()
        };
        query.await.map_err(|why| self.fault(&why))
    }

    /// Sends them all before it waits for any, inside the transaction that is open.
    pub(crate) async fn apply(&self, statements: &[Statement]) -> Result<Vec<u64>> {
        let mut requests = Vec::with_capacity(statements.len());
        for Statement { sql, params, .. } in statements {
            requests.push(self.request(sql, params).await.map_err(|why| self.fault(&why))?);
        }
        let counts = in_order(requests.iter().map(|request| self.count(request)).collect());
        counts.await.map_err(|why| self.fault(&why))
    }

    /// A whole transaction in one round trip, which gives a count for each statement of each batch.
    /// After a statement fails, COMMIT rolls back.
    pub(crate) async fn commit(&self, begin: &str, batches: &[&[Statement]]) -> Result<Vec<u64>> {
        let commit = async {
            let merged = merge(batches);
            let mut requests = Vec::with_capacity(merged.len());
            for each in &merged {
                requests.push(self.request_for(each).await?);
            }
            let sends = merged.iter().zip(&requests).map(|(each, it)| self.counts(each, it));
            // tokio-postgres queues a request when it is first polled, and these are polled in order.
            let (begun, found, committed) = join3(
                self.client.batch_execute(begin),
                in_order(sends.collect()),
                self.client.batch_execute("COMMIT"),
            )
            .await;
            let mut counts = vec![0; batches.iter().map(|batch| batch.len()).sum()];
            for (place, count) in begun.and(found)?.into_iter().flatten() {
                counts[place] = count;
            }
            committed.map(|()| counts)
        };
        commit.await.map_err(|why| self.fault(&why))
    }

    /// The place and the count of each statement, though not of every one that found no row.
    async fn counts(
        &self,
        merged: &Merged<'_>,
        request: &Request<'_>,
    ) -> Result<Vec<(usize, u64)>, PostgresError> {
        if merged.statements.len() == 1 {
            let count = self.count(request).await?;
            return Ok(merged.places.values().map(|place| (*place, count)).collect());
        }
        let mut counts = Vec::new();
        for row in self.rows(request).await? {
            counts.extend(merged.places.get(row.try_get::<_, &str>(0)?).map(|place| (*place, 1)));
        }
        Ok(counts)
    }

    /// How many rows it changed or found.
    async fn count(&self, Request { form, values }: &Request<'_>) -> Result<u64, PostgresError> {
        match form {
            Form::Prepared(statement) => self.client.execute(statement, &values.bare()).await,
            Form::Text(sql) => self.client.execute_typed(sql, &values.typed()).await,
            Form::Large(sql) => {
                let typed = values.typed();
                let execute = self.client.execute_typed(sql, &typed);
                let (kept_alive, count) =
                    join(self.client.batch_execute(KEEP_ALIVE), execute).await;
                kept_alive.and(count)
            }
        }
    }

    async fn rows(
        &self,
        Request { form, values }: &Request<'_>,
    ) -> Result<Vec<Row>, PostgresError> {
        match form {
            Form::Prepared(statement) => self.client.query(statement, &values.bare()).await,
            Form::Text(sql) | Form::Large(sql) => {
                self.client.query_typed(sql, &values.typed()).await
            }
        }
    }

    async fn request<'a>(
        &self,
        sql: &str,
        params: &'a [Param],
    ) -> Result<Request<'a>, PostgresError> {
        let sql = self.dialect.of(sql);
        let values = Values::of(params);
        if params.iter().map(Param::size).sum::<usize>() > MAX_PREPARED_SIZE {
            return Ok(Request { form: Form::Large(sql), values });
        }
        self.prepare(sql, values).await
    }

    async fn request_for<'a>(&self, merged: &Merged<'a>) -> Result<Request<'a>, PostgresError> {
        let first = merged.statements[0];
        if merged.statements.len() == 1 {
            return self.request(first.sql, &first.params).await;
        }
        let text = || self.dialect.of(&for_many_rows(first));
        let sql = lock(&self.merged_texts).entry(first.sql).or_insert_with(text).clone();
        self.prepare(sql, Values::of_rows(&merged.statements)).await
    }

    async fn prepare<'a>(
        &self,
        sql: Arc<str>,
        values: Values<'a>,
    ) -> Result<Request<'a>, PostgresError> {
        let Some(prepared) = &self.prepared else {
            return Ok(Request { form: Form::Text(sql), values });
        };
        if let Some(statement) = lock(prepared).get(&sql) {
            return Ok(Request { form: Form::Prepared(statement.clone()), values });
        }
        let statement = self.client.prepare_typed(&sql, &values.types()).await?;
        lock(prepared).insert(sql, statement.clone());
        Ok(Request { form: Form::Prepared(statement), values })
    }

    fn fault(&self, error: &PostgresError) -> Error {
        classify(error, &self.name)
    }
}

/// Starts them all, in order, before it waits for any. `join_all` promises neither.
async fn in_order<T: Send, F>(sends: Vec<F>) -> Result<Vec<T>, PostgresError>
where
    F: Future<Output = Result<T, PostgresError>> + Send,
{
    let mut sends: Vec<_> = sends.into_iter().map(|send| Box::pin(maybe_done(send))).collect();
    std::future::poll_fn(|context| {
        for send in &mut sends {
            let _ = send.poll_unpin(context);
        }
        Poll::Ready(())
    })
    .await;
    let mut outputs = Vec::with_capacity(sends.len());
    for mut send in sends {
        send.as_mut().await;
        outputs.extend(send.as_mut().take_output().transpose()?);
    }
    Ok(outputs)
}

fn cell(row: &Row, column: usize) -> Result<Cell, PostgresError> {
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
