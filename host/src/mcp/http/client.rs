//! Sends one HTTP request to a server's URL, with its credentials and through its redirects.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::auth::Auth;
use super::network::{client_for, transport_fault};
use crate::config::{HttpEndpoint, Server};
use crate::mcp::fault::{Delivery, Fault};
use crate::mcp::outgoing::OutgoingBody;
use crate::mcp::resources::ClientResources;
use crate::mcp::secrets::{SHORTEST_SECRET, Secrets};
use crate::sync::lock;

const MAX_REDIRECTS: usize = 5;

/// One tenant's way to one server.
pub(in crate::mcp) struct HttpClient {
    pub(super) server: Arc<Server>,
    pub(super) resources: Arc<ClientResources>,
    url: Url,
    http: reqwest::Client,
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
pub(super) struct DeliveryTracker(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    NotSent,
    Handed(OutgoingBody),
    TurnedAway,
}

impl DeliveryTracker {
    fn hand_over(&self, body: &Bytes) -> reqwest::Body {
        let outgoing = OutgoingBody::new(body.clone());
        *lock(&self.0) = Stage::Handed(outgoing.clone());
        outgoing.into_body()
    }

    fn turned_away(&self) {
        *lock(&self.0) = Stage::TurnedAway;
    }

    /// Stops the request from leaving if it has not, and says how far it got.
    pub(super) fn withdraw(&self) -> Delivery {
        let mut stage = lock(&self.0);
        match &*stage {
            Stage::Handed(outgoing) if !outgoing.withdraw() => Delivery::Unknown,
            Stage::TurnedAway => Delivery::TurnedAway,
            Stage::Handed(_) | Stage::NotSent => {
                *stage = Stage::NotSent;
                Delivery::NotSent
            }
        }
    }
}

impl HttpClient {
    pub(in crate::mcp) fn new(
        server: Arc<Server>,
        config: &HttpEndpoint,
        secrets: Secrets,
        resources: Arc<ClientResources>,
    ) -> Result<Self, Fault> {
        let http = client_for(&config.url, config, server.connect_timeout)?;
        let auth = Auth::new(config.clone(), secrets, server.connect_timeout);
        Ok(Self { server, resources, url: config.url.clone(), http, auth })
    }

    /// The request goes out again only after a same-origin 307 or 308, and after a 401 if
    /// there is another credential to try.
    pub(super) async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Option<(&Bytes, &DeliveryTracker)>,
        mut may_reauthorize: bool,
    ) -> Result<Response, Fault> {
        let mut credentials = self.auth.headers().await?;
        let mut url = self.url.clone();
        let mut redirects = 0;
        loop {
            let mut request = self.http.request(method.clone(), url.clone());
            request = request.headers(credentials.clone()).headers(headers.clone());
            if let Some((bytes, delivery)) = body {
                request = request.body(delivery.hand_over(bytes));
            }
            let mut response =
                request.send().await.map_err(|why| transport_fault(why, &self.url))?;
            if matches!(response.status().as_u16(), 401 | 403) {
                response.extensions_mut().insert(Rejected(credentials.clone()));
            }
            let turned_away = || body.inspect(|(_, delivery)| delivery.turned_away());
            if response.status().is_redirection() && !self.server.profile.follows_redirects {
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
