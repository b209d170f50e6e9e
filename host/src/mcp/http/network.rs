//! The HTTP client that servers and their authorization servers are reached with.

use std::time::Duration;

use reqwest::Response;
use url::Url;

use crate::config::{HttpEndpoint, is_loopback, without_secrets};
use crate::error::with_causes;
use crate::mcp::fault::Fault;
use crate::tls::Tls;

/// Node and uvicorn close an idle socket after 5 s. A write that raced with that would be
/// unknown for no reason, so we let go well before.
const IDLE_SOCKET_TIME: Duration = Duration::from_secs(2);

/// A client that never retries or redirects by itself, and uses no proxy for loopback.
pub(super) fn client_for(
    url: &Url,
    config: &HttpEndpoint,
    connect_timeout: Duration,
) -> Result<reqwest::Client, Fault> {
    let unusable =
        |why: String| Fault::not_sent("tls-config", "its TLS settings cannot be used").because(why);
    let tls = Tls {
        // A proxy may speak TLS even when the server does not.
        system_roots: url.scheme() == "https" || !is_loopback(url),
        ca_file: config.ca_file.as_deref(),
        identity: config.identity.as_ref().map(|(chain, key)| (chain.as_path(), key.as_path())),
    };
    let mut tls = tls.client_config().map_err(unusable)?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("packhost/", env!("CARGO_PKG_VERSION")))
        .retry(reqwest::retry::never())
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(connect_timeout)
        .pool_idle_timeout(IDLE_SOCKET_TIME);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    builder.build().map_err(|why| unusable(with_causes(&why)))
}

pub(super) fn transport_fault(error: reqwest::Error, url: &Url) -> Fault {
    let fault = if error.is_connect() {
        Fault::not_sent("connect-failed", "it cannot be reached")
    } else {
        Fault::new("connection-lost", "the connection to it was lost")
    };
    let error = error.without_url();
    let cause = std::error::Error::source(&error).unwrap_or(&error);
    let cause = with_causes(cause)
        .replace("client error (Connect): ", "")
        .replace("client error (SendRequest): ", "");
    fault.because(format!("{}: {cause}", without_secrets(url)))
}

pub(super) fn connection_lost(error: reqwest::Error) -> Fault {
    Fault::new("connection-lost", "the connection to it was lost")
        .because(with_causes(&error.without_url()))
}

/// Reads a body into `body`, which after a fault holds what came before it.
pub(super) async fn read_body(
    mut response: Response,
    limit: usize,
    body: &mut Vec<u8>,
) -> Result<(), Fault> {
    let announced = response.content_length().unwrap_or(0);
    if announced > limit as u64 {
        return Err(Fault::too_large());
    }
    body.reserve(announced as usize);
    while let Some(chunk) = response.chunk().await.map_err(connection_lost)? {
        if body.len() + chunk.len() > limit {
            return Err(Fault::too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(())
}
