//! Opens one connection, to a server that takes writes if there is one.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio_postgres::Client;
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::settings::{Server, Settings};
use super::socket::{HEAD_START, Socket, Traffic};
use super::verifier::Demand;
use crate::error::{Error, Result, error, with_causes};
use crate::store::sql::{classify, unreachable_store};

const WAYS_OUT: &str = "Unlike libpq's, `sslmode=require` verifies the certificate. Name its issuer, or the \
    certificate itself, with `sslrootcert=FILE`; add `sslmode=verify-ca` if it is for another name; or write \
    `sslmode=no-verify` to encrypt without knowing who the server is";

/// An open connection. Dropping it closes the socket.
pub(crate) struct Connected {
    pub client: Client,
    pub traffic: Traffic,
    /// Its server's place in the connection string.
    pub server: usize,
    /// A pooler may give each transaction another session, which lacks the prepared statements.
    pub is_pooled: bool,
    /// How it is protected, in words.
    pub protection: &'static str,
    /// Roots were named, but the server offers no TLS and `sslmode` lets that pass.
    pub lacks_expected_tls: bool,
    /// It has TLS to another machine, and `sslmode` says nothing of verifying it either way.
    pub is_unverified_by_default: bool,
    is_writable: bool,
    /// Moves its bytes.
    pub driver: AbortOnDropHandle<()>,
}

/// Tries the servers in order, beginning with `first`.
pub(crate) async fn connect(settings: &Settings, first: usize) -> Result<Connected> {
    let count = settings.servers.len();
    let start = |place: usize| async move {
        if place > 0 {
            tokio::time::sleep(HEAD_START * place as u32).await;
        }
        let index = (first + place) % count;
        let connected = tokio::time::timeout(settings.connect_time, connect_to(settings, index));
        let name = settings.to_string();
        connected.await.unwrap_or_else(|_| Err(unreachable_store(&name, "it does not answer")))
    };
    let mut tries: FuturesUnordered<_> = (0..count).map(start).collect();
    let mut second_best = Err(error!(Internal, "the store has no server"));
    while let Some(tried) = tries.next().await {
        match tried {
            Ok(connected) if connected.is_writable => return Ok(connected),
            _ if second_best.is_ok() => {}
            tried => second_best = tried,
        }
    }
    second_best
}

/// False if it is certain that none of the servers takes connections.
pub(crate) async fn may_be_listening(settings: &Settings) -> bool {
    for server in &settings.servers {
        let opened = tokio::time::timeout(settings.connect_time, Socket::open(server)).await;
        if !matches!(opened, Ok(Err(_))) {
            return true;
        }
    }
    false
}

/// Why one way of connecting failed.
struct Failure {
    why: Error,
    /// The server may take a connection with TLS if it refused one without, or the other way round.
    may_try_other_way: bool,
}

impl From<Error> for Failure {
    fn from(why: Error) -> Self {
        Self { why, may_try_other_way: false }
    }
}

async fn connect_to(settings: &Settings, index: usize) -> Result<Connected> {
    let (first, second) = match settings.servers[index].socket_file() {
        Some(_) => (SslMode::Disable, None),
        None => settings.tls.tries(),
    };
    match (connect_in_mode(settings, index, first).await, second) {
        (Ok(connected), _) => Ok(connected),
        (Err(Failure { why, may_try_other_way: true }), Some(second)) => {
            connect_in_mode(settings, index, second).await.map_err(|other| {
                match other.why.to_string() == why.to_string() {
                    true => why,
                    false => Error::new(why.kind(), format!("{why}; and then {}", other.why)),
                }
            })
        }
        (Err(failure), _) => Err(failure.why),
    }
}

async fn connect_in_mode(
    settings: &Settings,
    index: usize,
    mode: SslMode,
) -> Result<Connected, Failure> {
    let server = &settings.servers[index];
    let name = settings.to_string();
    let (config, verifier) = settings.tls.client_config().map_err(|why| error!(Config, "{why}"))?;
    let mut tls = MakeRustlsConnect::new(config);
    // The connector is the same for any kind of stream.
    let Ok(tls) = MakeTlsConnect::<TcpStream>::make_tls_connect(&mut tls, &server.host);
    let mut login = settings.login_for(server);
    login.ssl_mode(mode).ssl_negotiation(settings.tls.negotiation);

    let socket = Socket::open(server).await;
    let socket = socket.map_err(|why| unreachable_store(&name, &why.to_string()))?;
    let own_port = socket.own_port;
    let is_local = socket.is_local;
    let (stream, traffic) = socket.watched();
    let (client, connection) = login.connect_raw(stream, tls).await.map_err(|why| {
        if verifier.has_refused() {
            let why = with_causes(&why);
            return error!(
                Store,
                "the store (PostgreSQL at {name}) is not trusted: {why}. {WAYS_OUT}"
            )
            .into();
        }
        // Class 28 is a login that was refused.
        let was_refused = why.code().is_some_and(|code| code.code().starts_with("28"));
        let had_tls = verifier.verified().is_some();
        let may_try_other_way = was_refused && (mode == SslMode::Disable || had_tls);
        Failure { why: classify(&why, &name), may_try_other_way }
    })?;
    let driver = AbortOnDropHandle::new(tokio::spawn(async move { drop(connection.await) }));

    let session = ask_session(&client, server, own_port).await;
    let session = session.map_err(|why| classify(&why, &name))?;
    let is_plain_tcp = verifier.verified().is_none() && own_port.is_some();
    Ok(Connected {
        client,
        traffic,
        server: index,
        is_pooled: settings.is_pooled.unwrap_or(!session.is_direct),
        protection: match verifier.verified() {
            None if own_port.is_none() => "over a Unix socket",
            None => "without TLS",
            Some(Demand::Nothing) => "with TLS, certificate not verified",
            Some(Demand::Issuer) => "with TLS, issuer verified but not the name",
            Some(Demand::IssuerAndName) => "with TLS, issuer and name verified",
        },
        lacks_expected_tls: is_plain_tcp && settings.tls.expects_tls(),
        is_unverified_by_default: !is_local
            && verifier.verified() == Some(Demand::Nothing)
            && settings.tls.may_be_plain(),
        is_writable: session.is_writable,
        driver,
    })
}

struct Session {
    is_writable: bool,
    /// The server has this very socket, so nothing stands between.
    is_direct: bool,
}

async fn ask_session(
    client: &Client,
    server: &Server,
    own_port: Option<u16>,
) -> Result<Session, tokio_postgres::Error> {
    let select = "SELECT current_setting('transaction_read_only') = 'off', inet_client_port(), current_setting('port')::int";
    let row = client.query_typed_one(select, &[]).await?;
    let seen_port: Option<i32> = row.try_get(1)?;
    let is_same_socket = own_port.is_some() || row.try_get::<_, i32>(2)? == i32::from(server.port);
    Ok(Session {
        is_writable: row.try_get(0)?,
        is_direct: seen_port == own_port.map(i32::from) && is_same_socket,
    })
}
