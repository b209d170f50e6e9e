//! A socket to one server, and [`Traffic`], which tells a dead connection from a slow one.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::Instant;
use tokio_util::either::Either;
use tokio_util::io::{InspectReader, InspectWriter};

use super::settings::Server;
use crate::sync::lock;

/// In bytes a second. What was written may still be in the buffers of a link this slow.
const SLOWEST_LINK: f64 = 128.0 * 1024.0;

pub(super) struct Socket {
    stream: Either<TcpStream, UnixStream>,
    /// `None` for a Unix socket.
    pub own_port: Option<u16>,
}

impl Socket {
    pub(super) async fn open(server: &Server) -> io::Result<Self> {
        if let Some(file) = server.socket_file() {
            return Ok(Self {
                stream: Either::Right(UnixStream::connect(file).await?),
                own_port: None,
            });
        }
        let stream = match server.address {
            Some(address) => TcpStream::connect((address, server.port)).await?,
            None => TcpStream::connect((&*server.host, server.port)).await?,
        };
        stream.set_nodelay(true)?;
        Ok(Self { own_port: Some(stream.local_addr()?.port()), stream: Either::Left(stream) })
    }

    /// Its stream, and what tells of the bytes that pass.
    pub(super) fn watched(self) -> (impl AsyncRead + AsyncWrite + Unpin + Send, Traffic) {
        let traffic = Traffic(Arc::new(Mutex::new(Instant::now())));
        let [reads, writes] = [traffic.clone(), traffic.clone()];
        let stream = InspectReader::new(self.stream, move |_: &[u8]| reads.note_received());
        let stream = InspectWriter::new(stream, move |bytes: &[u8]| writes.note_sent(bytes.len()));
        (stream, traffic)
    }
}

/// Holds the time from which the server owes a word.
#[derive(Clone)]
pub(crate) struct Traffic(Arc<Mutex<Instant>>);

impl Traffic {
    /// Ends when the server has said nothing for `limit`, from now on.
    pub(crate) async fn silence(&self, limit: Duration) {
        let mut since = Instant::now();
        loop {
            tokio::time::sleep_until(since + limit).await;
            let latest = *lock(&self.0);
            if latest <= since {
                return;
            }
            since = latest;
        }
    }

    fn note_received(&self) {
        let mut owed_from = lock(&self.0);
        *owed_from = Instant::now().max(*owed_from);
    }

    fn note_sent(&self, bytes: usize) {
        let mut owed_from = lock(&self.0);
        let on_its_way = Duration::from_secs_f64(bytes as f64 / SLOWEST_LINK);
        *owed_from = Instant::now().max(*owed_from) + on_its_way;
    }

    /// Says that all which was sent has been answered.
    pub(crate) fn settle(&self) {
        *lock(&self.0) = Instant::now();
    }
}
