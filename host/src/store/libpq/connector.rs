//! Opens one connection, to a server that takes writes if there is one.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Client;
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::settings::{Server, Settings};
use super::socket::{Address, HEAD_START, Socket, Traffic};
use super::verifier::Demand;
use crate::error::{Error, ErrorKind, Result, error, with_causes};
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
        connect_to_server(settings, (first + place) % count).await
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
        let open = async { Socket::open_any(Address::all_of(server).await?).await };
        let opened = tokio::time::timeout(settings.connect_time, open).await;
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

async fn connect_to_server(settings: &Settings, index: usize) -> Result<Connected> {
    let deadline = Instant::now() + settings.connect_time;
    let found = within(deadline, settings, Address::all_of(&settings.servers[index])).await?;
    let addresses = found.map_err(|why| not_reached(settings, why))?;
    connect_to_addresses(settings, index, addresses).await
}

/// A name may lead to a primary and its standbys. So as in libpq, each address gets its own time,
/// and one that is read-only or not available makes way for the next.
async fn connect_to_addresses(
    settings: &Settings,
    index: usize,
    mut untried: Vec<Address>,
) -> Result<Connected> {
    let mut second_best: Option<Result<Connected>> = None;
    loop {
        let deadline = Instant::now() + settings.connect_time;
        let opened = within(deadline, settings, Socket::open_any(untried.clone())).await;
        let socket = match opened.and_then(|it| it.map_err(|why| not_reached(settings, why))) {
            Ok(socket) => socket,
            Err(why) => return second_best.unwrap_or(Err(why)),
        };
        untried.retain(|address| *address != socket.address);
        match within(deadline, settings, log_in(settings, index, socket)).await.flatten() {
            Ok(connected) if connected.is_writable => return Ok(connected),
            _ if matches!(second_best, Some(Ok(_))) => {}
            Err(why) if why.kind() != ErrorKind::StoreUnavailable => return Err(why),
            tried => second_best = Some(tried),
        }
    }
}

async fn within<T>(
    deadline: Instant,
    settings: &Settings,
    step: impl Future<Output = T>,
) -> Result<T> {
    timeout_at(deadline, step).await.map_err(|_| not_reached(settings, "it does not answer"))
}

fn not_reached(settings: &Settings, why: impl ToString) -> Error {
    unreachable_store(&settings.to_string(), &why.to_string())
}

/// With TLS or without, and then the other way if `sslmode` allows both.
async fn log_in(settings: &Settings, index: usize, socket: Socket) -> Result<Connected> {
    let address = socket.address.clone();
    let (first, second) = match address {
        Address::Unix(_) => (SslMode::Disable, None),
        Address::Tcp(_) => settings.tls.tries(),
    };
    let (why, second) = match (log_in_with_mode(settings, index, socket, first).await, second) {
        (Ok(connected), _) => return Ok(connected),
        (Err(Failure { why, may_try_other_way: true }), Some(second)) => (why, second),
        (Err(failure), _) => return Err(failure.why),
    };
    let retried = match Socket::open(address).await {
        Ok(socket) => log_in_with_mode(settings, index, socket, second).await.map_err(|it| it.why),
        Err(other) => Err(not_reached(settings, other)),
    };
    retried.map_err(|other| match other.to_string() == why.to_string() {
        true => why,
        false => Error::new(why.kind(), format!("{why}; and then {other}")),
    })
}

async fn log_in_with_mode(
    settings: &Settings,
    index: usize,
    socket: Socket,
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

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;
    use crate::config::Secret;

    fn message(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        let body = parts.concat();
        [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), &body].concat()
    }

    /// The reply to the query of [`ask_session`].
    fn session_reply(is_writable: bool) -> Vec<u8> {
        let column = |oid: u32| [&b"c\0"[..], &[0; 6], &oid.to_be_bytes(), &[0; 8]].concat();
        let cell = |value: &[u8]| [&(value.len() as u32).to_be_bytes()[..], value].concat();
        let port = cell(&[0; 4]);
        [
            message(b'1', &[]),
            message(b'2', &[]),
            message(b't', &[&[0, 0]]),
            message(b'T', &[&[0, 3], &column(16), &column(23), &column(23)]),
            message(b'D', &[&[0, 3], &cell(&[u8::from(is_writable)]), &port, &port]),
            message(b'C', &[b"SELECT 1\0"]),
            message(b'Z', &[b"I"]),
        ]
        .concat()
    }

    /// Plays PostgreSQL for one connection.
    async fn server(is_writable: bool) -> Address {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = Address::Tcp(listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let length = stream.read_u32().await.unwrap();
            let mut startup = vec![0; length as usize - 4];
            stream.read_exact(&mut startup).await.unwrap();
            let welcome = [message(b'R', &[&[0; 4]]), message(b'Z', &[b"I"])].concat();
            stream.write_all(&welcome).await.unwrap();
            stream.read_u8().await.unwrap();
            stream.write_all(&session_reply(is_writable)).await.unwrap();
            let _ = stream.read_to_end(&mut Vec::new()).await;
        });
        address
    }

    async fn finds_primary(addresses: Vec<Address>) -> bool {
        let text = Secret::new("host=127.0.0.1 user=u sslmode=disable");
        let settings = Settings::read(&text, None).unwrap();
        connect_to_addresses(&settings, 0, addresses).await.unwrap().is_writable
    }

    #[tokio::test]
    async fn a_standby_is_taken_only_if_no_other_address_of_its_name_takes_writes() {
        assert!(finds_primary(vec![server(false).await, server(true).await]).await);
        assert!(!finds_primary(vec![server(false).await, server(false).await]).await);
    }
}
