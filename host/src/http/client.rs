//! A client's settings, and bodies with limits.

use std::convert::Infallible;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use bytesize::ByteSize;
use futures_util::stream;
use reqwest::header::{CONTENT_LENGTH, LOCATION};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response};
use url::Url;

use super::activity::Activity;
use crate::error::{Result, error, with_causes};
use crate::tls::Tls;

const LONGEST_CONNECT: Duration = Duration::from_secs(15);
/// The longest that a body may stand still.
const LONGEST_STALL: Duration = Duration::from_secs(60);
const UPLOAD_CHUNK_SIZE: usize = 64 << 10;

/// A client that never retries or redirects by itself, and uses no proxy for loopback.
pub(crate) fn client_builder(mut tls: rustls::ClientConfig, is_loopback: bool) -> ClientBuilder {
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("packhost/", env!("CARGO_PKG_VERSION")))
        .retry(reqwest::retry::never())
        .redirect(reqwest::redirect::Policy::none());
    if is_loopback { builder.no_proxy() } else { builder }
}

/// One that trusts the system's roots, and gives each request `timeout` in all.
pub(crate) async fn default_client(is_loopback: bool, timeout: Duration) -> Result<Client> {
    let tls = || Tls { system_roots: true, ..Tls::default() }.client_config();
    let tls = tokio::task::spawn_blocking(tls).await?.map_err(|why| error!(Config, "{why}"))?;
    let builder =
        client_builder(tls, is_loopback).connect_timeout(LONGEST_CONNECT).timeout(timeout);
    builder.build().map_err(|why| error!(Config, "{}", with_causes(&why)))
}

/// Why a request of a [`default_client`] got no answer, without its URL.
pub(crate) fn unreachable_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause = with_causes(std::error::Error::source(&error).unwrap_or(&error));
    let cause = cause.trim_start_matches("client error (Connect): ");
    match cause.contains("UnknownIssuer") {
        true => format!("{cause}; name its CA's certificate in SSL_CERT_FILE"),
        false => cause.into(),
    }
}

/// The URL in a response's `Location`.
pub(crate) fn location_of(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    response.url().join(location).ok()
}

/// Why a body was not read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("the answer is larger than {0}")]
    TooLarge(ByteSize),
    #[error("the answer broke off: {0}")]
    Broken(String),
}

/// Reads at most `limit` bytes, and tells `on_progress` how many it has.
pub(crate) async fn read_body(
    mut response: Response,
    limit: usize,
    mut on_progress: impl FnMut(usize),
) -> Result<Bytes, BodyError> {
    let mut body = BytesMut::new();
    loop {
        let next = tokio::time::timeout(LONGEST_STALL, response.chunk()).await;
        let next = next.map_err(|_| BodyError::Broken("nothing came for a minute".into()))?;
        let next = next.map_err(|why| BodyError::Broken(with_causes(&why.without_url())))?;
        let Some(chunk) = next else { return Ok(body.freeze()) };
        if body.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(ByteSize(limit as u64)));
        }
        body.extend_from_slice(&chunk);
        on_progress(body.len());
    }
}

/// Gives the request a body that shows how much of it has been sent.
pub(crate) fn upload_body(
    request: RequestBuilder,
    bytes: Bytes,
    mut activity: Activity,
) -> RequestBuilder {
    let size = bytes.len();
    let chunks = (0..size).step_by(UPLOAD_CHUNK_SIZE).map(move |start| {
        activity.advance(start, size);
        Ok::<_, Infallible>(bytes.slice(start..size.min(start + UPLOAD_CHUNK_SIZE)))
    });
    request.header(CONTENT_LENGTH, size).body(reqwest::Body::wrap_stream(stream::iter(chunks)))
}
