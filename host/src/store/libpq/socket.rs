//! A socket to one server, and [`Traffic`], which tells a dead connection from a slow one.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::Instant;
use tokio_util::either::Either;
use tokio_util::io::{InspectReader, InspectWriter};

use super::settings::Server;
use crate::sync::lock;

/// How long each server or address has to itself before the next is tried beside it.
pub(super) const HEAD_START: Duration = Duration::from_millis(250);

/// In bytes a second. What was written may still be in the buffers of a link this slow.
const SLOWEST_LINK: f64 = 128.0 * 1024.0;

/// One place at which a server may listen.
#[derive(Clone, PartialEq)]
pub(super) enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Address {
    /// Looks the server's name up, if it has to.
    pub(super) async fn all_of(server: &Server) -> io::Result<Vec<Self>> {
        if let Some(file) = server.socket_file() {
            return Ok(vec![Self::Unix(file)]);
        }
        if let Some(address) = server.address {
            return Ok(vec![Self::Tcp((address, server.port).into())]);
        }
        let found = tokio::net::lookup_host((&*server.host, server.port)).await?;
        Ok(found.map(Self::Tcp).collect())
    }
}

pub(super) struct Socket {
    stream: Either<TcpStream, UnixStream>,
    pub address: Address,
    /// `None` for a Unix socket.
    pub own_port: Option<u16>,
    /// The server is on this machine.
    pub is_local: bool,
}

impl Socket {
    pub(super) async fn open(address: Address) -> io::Result<Self> {
        match &address {
            Address::Unix(file) => {
                let stream = Either::Right(UnixStream::connect(file).await?);
                Ok(Self { stream, address, own_port: None, is_local: true })
            }
            Address::Tcp(peer) => {
                let stream = TcpStream::connect(*peer).await?;
                stream.set_nodelay(true)?;
                Ok(Self {
                    own_port: Some(stream.local_addr()?.port()),
                    is_local: stream.peer_addr()?.ip().is_loopback(),
                    stream: Either::Left(stream),
                    address,
                })
            }
        }
    }

    /// To the first that answers. One address of a name may be dead, and say nothing.
    pub(super) async fn open_any(addresses: Vec<Address>) -> io::Result<Self> {
        let start = |(place, address): (u32, Address)| async move {
            if place > 0 {
                tokio::time::sleep(HEAD_START * place).await;
            }
            Self::open(address).await
        };
        let mut tries: FuturesUnordered<_> = (0..).zip(addresses).map(start).collect();
        let mut outcome = Err(io::Error::other("its name has no address"));
        while outcome.is_err()
            && let Some(tried) = tries.next().await
        {
            outcome = tried;
        }
        outcome
    }

    /// Its stream, and what tells of the bytes that pass.
    pub(super) fn watched(self) -> (impl AsyncRead + AsyncWrite + Unpin + Send, Traffic) {
        let traffic = Traffic(Arc::new(Mutex::new(Times::now())));
        let reads = traffic.clone();
        let writes = traffic.clone();
        let stream = InspectReader::new(self.stream, move |_: &[u8]| reads.note_received());
        let stream = InspectWriter::new(stream, move |bytes: &[u8]| writes.note_sent(bytes.len()));
        (stream, traffic)
    }
}

#[derive(Clone)]
pub(crate) struct Traffic(Arc<Mutex<Times>>);

#[derive(Clone, Copy)]
struct Times {
    /// When bytes last passed, either way.
    moved_at: Instant,
    /// When the slowest link would have delivered all that was sent.
    delivered_by: Instant,
}

impl Times {
    fn now() -> Self {
        Self { moved_at: Instant::now(), delivered_by: Instant::now() }
    }
}

impl Traffic {
    /// Ends when the server has said nothing for `limit`, from now on. What was sent gets up to
    /// `longest_delivery` more to reach it.
    pub(crate) async fn silence(&self, limit: Duration, longest_delivery: Duration) {
        let mut since = Instant::now();
        loop {
            tokio::time::sleep_until(since + limit).await;
            let Times { moved_at, delivered_by } = *lock(&self.0);
            let latest = delivered_by.clamp(moved_at, moved_at + longest_delivery);
            if latest <= since {
                return;
            }
            since = latest;
        }
    }

    fn note_received(&self) {
        lock(&self.0).moved_at = Instant::now();
    }

    fn note_sent(&self, bytes: usize) {
        let mut times = lock(&self.0);
        let on_its_way = Duration::from_secs_f64(bytes as f64 / SLOWEST_LINK);
        times.moved_at = Instant::now();
        times.delivered_by = times.moved_at.max(times.delivered_by) + on_its_way;
    }

    /// Says that all which was sent has been answered.
    pub(crate) fn settle(&self) {
        *lock(&self.0) = Times::now();
    }
}
