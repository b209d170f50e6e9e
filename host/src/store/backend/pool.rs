//! A pool of PostgreSQL connections, each of which runs one transaction at a time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool, PoolError};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::work::{Mode, Output, Work, erase};
use crate::config::Secret;
use crate::error::{ErrorKind, Result, error};
use crate::store::sql::{PostgresConnection, Tx, classify};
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

#[derive(Clone)]
pub(super) struct ConnectionPool {
    pool: Pool,
    /// Host and database, with no credentials.
    pub name: Arc<str>,
}

impl ConnectionPool {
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
        let pool = Self { pool: pool.map_err(|why| error!(Internal, "{why}"))?, name };
        pool.run(erase(|_| async { Ok(()) }), Mode::Read).await?;
        Ok(pool)
    }

    /// Runs in a task of its own, so that a caller that gives up leaves no transaction open.
    pub(super) async fn run(&self, work: Work, mode: Mode) -> Result<Output> {
        let pool = self.pool.clone();
        let name = self.name.clone();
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
            let connection = PostgresConnection {
                client: Arc::new(client),
                name: name.clone(),
                is_shared: mode == Mode::Shared,
            };
            let outcome =
                tokio::time::timeout(TRANSACTION_TIME, transact(&connection, work, mode)).await;
            let outcome = outcome.unwrap_or_else(|_| Err(too_slow()));
            if outcome.as_ref().is_err_and(|why| {
                matches!(why.kind(), ErrorKind::StoreUnavailable | ErrorKind::Store)
            }) {
                // It may be in mid-transaction, or lead to a primary that has been demoted.
                drop(Arc::into_inner(connection.client).map(Object::take));
            }
            outcome
        })
        .await?
    }

    pub(super) fn close(&self) {
        self.pool.close();
    }
}

/// Takes libpq's `verify-full`, `verify-ca` and `sslrootcert` too. TLS is always fully verified.
fn parse(url: &Secret) -> Result<(tokio_postgres::Config, Option<PathBuf>)> {
    let (base, query) = url.expose().split_once('?').unwrap_or((url.expose(), ""));
    let mut kept = Vec::new();
    let mut ca_file = None;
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

async fn transact(connection: &PostgresConnection, work: Work, mode: Mode) -> Result<Output> {
    let tx = Tx::Postgres(connection.clone());
    if mode == Mode::Read {
        return work(tx).await;
    }
    // One member's wait for a lock must not hold up its group.
    let patience = if mode == Mode::Shared { "100ms" } else { "5s" };
    connection.script(&format!("{BEGIN}; SET LOCAL lock_timeout = '{patience}'")).await?;
    let outcome = work(tx).await;
    connection.script(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }).await?;
    // Each member now tries alone and finds its own fault. The connection is sound.
    outcome.map_err(|why| if mode == Mode::Shared { error!(Busy, "{why}") } else { why })
}
