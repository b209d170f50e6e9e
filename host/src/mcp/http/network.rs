//! The HTTP client that servers and their authorization servers are reached with.

use std::error::Error;
use std::time::Duration;

use url::Url;

use crate::config::{HttpEndpoint, is_loopback, without_secrets};
use crate::error::with_causes;
use crate::http::client_builder;
use crate::mcp::fault::Fault;
use crate::tls::Tls;

/// Makes clients for one URL. They share their TLS sessions.
pub(super) struct Dialer {
    tls: rustls::ClientConfig,
    connect_timeout: Duration,
    is_loopback: bool,
}

impl Dialer {
    pub(super) fn new(
        url: &Url,
        config: &HttpEndpoint,
        connect_timeout: Duration,
    ) -> Result<Self, Fault> {
        let tls = Tls {
            // A proxy may speak TLS even when the server does not.
            system_roots: url.scheme() == "https" || !is_loopback(url),
            ca_file: config.ca_file.as_deref(),
            identity: config.identity.as_ref().map(|(chain, key)| (chain.as_path(), key.as_path())),
        };
        let tls = tls.client_config().map_err(unusable)?;
        Ok(Self { tls, connect_timeout, is_loopback: is_loopback(url) })
    }

    pub(super) fn client(&self, keep_alive: Duration) -> Result<reqwest::Client, Fault> {
        self.adjusted_client(keep_alive, |builder| builder)
    }

    /// Like [`Dialer::client`], with more settings.
    pub(super) fn adjusted_client(
        &self,
        keep_alive: Duration,
        adjust: impl FnOnce(reqwest::ClientBuilder) -> reqwest::ClientBuilder,
    ) -> Result<reqwest::Client, Fault> {
        let builder = client_builder(self.tls.clone(), self.is_loopback)
            .connect_timeout(self.connect_timeout)
            // A reply that waits for room buffers little, and leaves the connection to the others.
            .http2_initial_stream_window_size(256 << 10)
            .http2_initial_connection_window_size(1 << 30)
            .pool_idle_timeout(keep_alive);
        adjust(builder).build().map_err(|why| unusable(with_causes(&why)))
    }
}

fn unusable(why: String) -> Fault {
    Fault::not_sent("tls-config", "its TLS settings cannot be used").because(why)
}

/// Whether a URL that a server names is on its own origin, with no user or password added.
pub(super) fn is_same_origin(named: &Url, server: &Url) -> bool {
    named.origin() == server.origin() && named.username().is_empty() && named.password().is_none()
}

/// Whether HTTP/2 guarantees that the request was not processed (RFC 9113 §8.7). The `h2` crate
/// gives a peer's GOAWAY as the error only of streams above the last id that it names.
pub(super) fn is_refused_stream(error: &reqwest::Error) -> bool {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let Some(error) = causes.find_map(|cause| cause.downcast_ref::<h2::Error>()) else {
        return false;
    };
    error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
}

/// Whether the peer closed or reset a connection that it had taken.
pub(super) fn is_closed_by_peer(error: &reqwest::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};

    let causes = std::iter::successors(error.source(), |cause| {
        // The `source` of an `io::Error` skips the error that it wraps.
        match cause.downcast_ref::<std::io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => (*cause).source(),
        }
    });
    let mut kinds = causes.filter_map(|cause| Some(cause.downcast_ref::<std::io::Error>()?.kind()));
    kinds.any(|kind| [UnexpectedEof, ConnectionReset, BrokenPipe].contains(&kind))
}

/// Whether the request was waiting to share another's HTTP/2 connection, which then closed.
/// Only the request that dialled is told why; those that waited get an error from the pool.
pub(super) fn lost_shared_connection(error: &reqwest::Error) -> bool {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.any(|cause| cause.is::<hyper_util::client::legacy::pool::Error>())
}

pub(super) fn transport_fault(error: reqwest::Error, url: &Url) -> Fault {
    let fault = if error.is_connect() {
        Fault::not_sent("connect-failed", "it cannot be reached")
    } else {
        Fault::new("connection-lost", "the connection to it was lost")
    };
    let error = error.without_url();
    let cause = error.source().unwrap_or(&error);
    let cause = with_causes(cause)
        .replace("client error (Connect): ", "")
        .replace("client error (SendRequest): ", "");
    fault.because(format!("{}: {cause}", without_secrets(url)))
}

pub(super) fn connection_lost(error: reqwest::Error) -> Fault {
    Fault::new("connection-lost", "the connection to it was lost")
        .because(with_causes(&error.without_url()))
}
