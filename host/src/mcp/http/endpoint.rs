//! Sends one HTTP request to a server's URL, with its credentials and through its redirects.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::auth::Auth;
use crate::config::{HttpEndpoint, Server, is_loopback, without_secrets};
use crate::error::with_causes;
use crate::mcp::Shared;
use crate::mcp::attempt::Parcel;
use crate::mcp::fault::{Delivery, Fault};
use crate::mcp::secrets::{SHORTEST_SECRET, Secrets};
use crate::sync::lock;
use crate::tls::Tls;

const MAX_REDIRECTS: usize = 5;
/// Node and uvicorn close an idle socket after 5 s. A write that raced with that would be
/// unknown for no reason, so we let go well before.
const IDLE_SOCKET_TIME: Duration = Duration::from_secs(2);

/// One tenant's way to one server.
pub(in crate::mcp) struct Endpoint {
    pub(super) server: Arc<Server>,
    pub(super) shared: Arc<Shared>,
    url: Url,
    client: reqwest::Client,
    auth: Auth,
}

/// On a 401 or 403: the credentials that were sent, which its body may quote.
#[derive(Clone)]
pub(super) struct Rejected(HeaderMap);

impl Rejected {
    pub(super) fn is_quoted_in(&self, text: &str) -> bool {
        let tokens = self.0.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        tokens.filter(|token| token.len() >= SHORTEST_SECRET).any(|token| text.contains(token))
    }
}

/// Tracks the copy of a request that is under way, across redirects and new credentials.
#[derive(Default)]
pub(super) struct Dispatch(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    NotSent,
    Handed(Parcel),
    TurnedAway,
}

impl Dispatch {
    fn hand_over(&self, body: &Bytes) -> reqwest::Body {
        let parcel = Parcel::new(body.clone());
        *lock(&self.0) = Stage::Handed(parcel.clone());
        parcel.into_body()
    }

    fn turned_away(&self) {
        *lock(&self.0) = Stage::TurnedAway;
    }

    /// Stops the request from leaving if it has not, and says how far it got.
    pub(super) fn recall(&self) -> Delivery {
        let mut stage = lock(&self.0);
        match &*stage {
            Stage::Handed(parcel) if !parcel.recall() => Delivery::Unknown,
            Stage::TurnedAway => Delivery::TurnedAway,
            Stage::Handed(_) | Stage::NotSent => {
                *stage = Stage::NotSent;
                Delivery::NotSent
            }
        }
    }
}

impl Endpoint {
    pub(in crate::mcp) fn new(
        server: Arc<Server>,
        config: &HttpEndpoint,
        secrets: Secrets,
        shared: Arc<Shared>,
    ) -> Result<Self, Fault> {
        let client = client_for(&config.url, config, server.connect_timeout)?;
        let auth = Auth::new(config.clone(), secrets, server.connect_timeout);
        Ok(Self { server, shared, url: config.url.clone(), client, auth })
    }

    /// The request goes out again only after a same-origin 307 or 308, and after a 401 if
    /// there is another credential to try.
    pub(super) async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Option<(&Bytes, &Dispatch)>,
        mut may_reauthorize: bool,
    ) -> Result<Response, Fault> {
        let mut credentials = self.auth.headers().await?;
        let (mut url, mut redirects) = (self.url.clone(), 0);
        loop {
            let mut request = self.client.request(method.clone(), url.clone());
            request = request.headers(credentials.clone()).headers(headers.clone());
            if let Some((bytes, dispatch)) = body {
                request = request.body(dispatch.hand_over(bytes));
            }
            let mut response =
                request.send().await.map_err(|why| transport_fault(why, &self.url))?;
            if matches!(response.status().as_u16(), 401 | 403) {
                response.extensions_mut().insert(Rejected(credentials.clone()));
            }
            let turned_away = || body.inspect(|(_, dispatch)| dispatch.turned_away());
            if response.status().is_redirection() && self.server.is_strict() {
                return Err(Fault::not_strict("redirect-rejected", "answered with a redirect"));
            } else if let Some(next) = same_origin_redirect(&response, &url) {
                turned_away();
                redirects += 1;
                if redirects > MAX_REDIRECTS {
                    let fault = Fault::new(
                        "too-many-redirects",
                        format!("it redirected more than {MAX_REDIRECTS} times"),
                    );
                    return Err(Fault { delivery: Delivery::TurnedAway, ..fault });
                }
                url = next;
            } else if response.status() == StatusCode::UNAUTHORIZED {
                turned_away();
                self.auth.rejected(&credentials, response.headers()).await;
                if !std::mem::take(&mut may_reauthorize) {
                    return Ok(response);
                }
                match self.auth.headers().await {
                    Ok(fresh) if fresh == credentials => return Ok(response),
                    Ok(fresh) => credentials = fresh,
                    Err(fault) => {
                        return Err(Fault {
                            delivery: Delivery::TurnedAway,
                            http_status: Some(401),
                            ..fault
                        });
                    }
                }
            } else {
                return Ok(response);
            }
        }
    }
}

fn same_origin_redirect(response: &Response, from: &Url) -> Option<Url> {
    matches!(response.status().as_u16(), 307 | 308).then_some(())?;
    let next = from.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
    (next.origin() == from.origin() && next.username().is_empty()).then_some(next)
}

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
