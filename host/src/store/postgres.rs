//! PostgreSQL: a pool of connections, shared by any number of hosts.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool, PoolError};
use tokio_postgres::Statement;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::group::Groups;
use super::sql::{Cell, Connection, Dialect, Param, Tx};
use super::work::{Mode, Output, Work, erase};
use crate::config::Secret;
use crate::error::{Error, ErrorKind, Result, error, with_causes};
use crate::tls::Tls;

const POOL_SIZE: usize = 16;
const CONNECT_TIME: Duration = Duration::from_secs(5);
/// Covers a network that drops packets, which no setting of the server's can.
const TRANSACTION_TIME: Duration = Duration::from_secs(30);
/// Set for each transaction, and so also right behind a pooler. Without a synchronous
/// commit a crash can lose a claim whose write was sent, and without the idle limit a
/// paused host would keep its row locks.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Postgres {
    pub connections: Connections,
    groups: Groups,
}

#[derive(Clone)]
pub(super) struct Connections {
    pool: Pool,
    /// Host and database, with no credentials.
    name: Arc<str>,
}

impl Postgres {
    pub(super) async fn open(url: &Secret, ca_file: Option<&Path>) -> Result<Self> {
        let (mut config, url_ca_file) = parse(url)?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost"
                    || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
            }
            Host::Unix(_) => true,
        };
        // A local server often offers a self-signed certificate, which could not be verified.
        if config.get_ssl_mode() == SslMode::Prefer && config.get_hosts().iter().all(is_local) {
            config.ssl_mode(SslMode::Disable);
        }
        config.connect_timeout(CONNECT_TIME);
        if config.get_application_name().is_none() {
            config.application_name("packhost");
        }
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => {
                format!("{name}:{}", config.get_ports().first().unwrap_or(&5432))
            }
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => return Err(error!(Config, "the PostgreSQL URL names no host")),
        };
        let name = format!("{host}/{}", config.get_dbname().unwrap_or_default()).into();
        let system_roots = config.get_ssl_mode() != SslMode::Disable;
        let tls = Tls { system_roots, ca_file: ca_file.or(url_ca_file.as_deref()), identity: None };
        let tls =
            MakeRustlsConnect::new(tls.client_config().map_err(|why| error!(Config, "{why}"))?);
        let pool = Pool::builder(Manager::new(config, tls)).max_size(POOL_SIZE).build();
        let connections =
            Connections { pool: pool.map_err(|why| error!(Internal, "{why}"))?, name };
        connections.run(erase(|_| async { Ok(()) }), Mode::Read).await?;
        Ok(Self { groups: Groups::start(connections.clone()), connections })
    }

    pub(super) async fn run(&self, work: Work, mode: Mode) -> Result<Output> {
        if mode != Mode::Shared {
            return self.connections.run(work, mode).await;
        }
        match self.groups.join(work.clone()).await {
            Some(output) => Ok(output),
            None => self.connections.run(work, Mode::Write).await,
        }
    }
}

impl Connections {
    /// Runs in a task of its own, so that a caller that gives up leaves no transaction open.
    pub(super) async fn run(&self, work: Work, mode: Mode) -> Result<Output> {
        let (pool, name) = (self.pool.clone(), self.name.clone());
        tokio::spawn(async move {
            let too_slow =
                || error!(StoreUnavailable, "the store (PostgreSQL at {name}) does not answer");
            let client = match tokio::time::timeout(TRANSACTION_TIME, pool.get())
                .await
                .map_err(|_| too_slow())?
            {
                Ok(client) => client,
                Err(PoolError::Backend(why)) => return Err(classify(&why, &name)),
                Err(_) => return Err(error!(Stopped, "the host has shut down")),
            };
            let session = Session { client: Arc::new(client), name: name.clone(), mode };
            let outcome = tokio::time::timeout(TRANSACTION_TIME, session.run(work)).await;
            let outcome = outcome.unwrap_or_else(|_| Err(too_slow()));
            if outcome.as_ref().is_err_and(|why| {
                matches!(why.kind(), ErrorKind::StoreUnavailable | ErrorKind::Store)
            }) {
                // It may be in mid-transaction, or lead to a primary that has been demoted.
                drop(Arc::into_inner(session.client).map(Object::take));
            }
            outcome
        })
        .await?
    }

    pub(super) fn close(&self) {
        self.pool.close();
    }
}

impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL, {}", self.connections.name)
    }
}

/// Takes libpq's `verify-full`, `verify-ca` and `sslrootcert` too. TLS is always fully verified.
fn parse(url: &Secret) -> Result<(tokio_postgres::Config, Option<PathBuf>)> {
    let (base, query) = url.expose().split_once('?').unwrap_or((url.expose(), ""));
    let (mut kept, mut ca_file) = (Vec::new(), None);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match url::form_urlencoded::parse(pair.as_bytes()).next() {
            Some((key, path)) if key == "sslrootcert" => {
                ca_file = (path != "system").then(|| path.into_owned().into())
            }
            Some((key, mode)) if key == "sslmode" && mode.starts_with("verify-") => {
                kept.push("sslmode=require")
            }
            _ => kept.push(pair),
        }
    }
    let url = if kept.is_empty() { base.to_owned() } else { format!("{base}?{}", kept.join("&")) };
    // The parser's own error may quote part of a password.
    let config = url.parse().map_err(|_| {
        error!(Config, "the store's URL is malformed or has an unknown option; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, percent-encoded")
    })?;
    Ok((config, ca_file))
}

#[derive(Clone)]
pub(super) struct Session {
    client: Arc<Object>,
    pub mode: Mode,
    name: Arc<str>,
}

impl Session {
    async fn run(&self, work: Work) -> Result<Output> {
        let (tx, mode) = (Tx(Connection::Postgres(self.clone())), self.mode);
        if mode == Mode::Read {
            return work(tx).await;
        }
        // One member's wait for a lock must not hold up its group.
        let patience = if mode == Mode::Shared { "100ms" } else { "5s" };
        self.script(&format!("{BEGIN}; SET LOCAL lock_timeout = '{patience}'")).await?;
        let outcome = work(tx).await;
        self.script(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }).await?;
        // Each member now tries alone and finds its own fault. The connection is sound.
        outcome.map_err(|why| if mode == Mode::Shared { error!(Busy, "{why}") } else { why })
    }

    pub(super) async fn script(&self, sql: &str) -> Result<()> {
        self.client.batch_execute(DIALECT.of(sql)).await.map_err(|why| classify(&why, &self.name))
    }

    pub(super) async fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        let execute =
            async { self.client.execute(&self.prepare(sql, params).await?, &values(params)).await };
        execute.await.map_err(|why| classify(&why, &self.name))
    }

    pub(super) async fn query(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Vec<Cell>>> {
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

fn classify(error: &tokio_postgres::Error, name: &str) -> Error {
    const PASSING: [SqlState; 6] = [
        SqlState::LOCK_NOT_AVAILABLE,
        SqlState::T_R_DEADLOCK_DETECTED,
        SqlState::T_R_SERIALIZATION_FAILURE,
        SqlState::TOO_MANY_CONNECTIONS,
        SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
        // A component that was purged just as a run of it was admitted.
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
