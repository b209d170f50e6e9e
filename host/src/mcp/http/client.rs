//! Sends one HTTP request to a server, with its credentials and through its redirects.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::auth::{Auth, Credentials};
use super::cookies::Cookies;
use super::delivery::DeliveryTracker;
use super::network::{
    is_closed_by_peer, is_refused_stream, is_same_origin, lost_shared_connection, transport_fault,
};
use super::pool::Pool;
use crate::config::{HttpEndpoint, Server};
use crate::http::location_of;
use crate::mcp::fault::{Delivery, Fault, MAX_NEWER_TOKENS};
use crate::mcp::login::{ClientLogin, Refresh, Remedy};
use crate::mcp::resources::ClientResources;
use crate::mcp::secrets::{SHORTEST_SECRET, Secrets};
use crate::share::Share;
use crate::time::Backoff;

const MAX_REDIRECTS: usize = 5;
/// How often a request is offered again after a connection has refused it unread.
const MAX_RESENDS: usize = 10;

/// One tenant's way to one server.
pub(in crate::mcp) struct HttpClient {
    pub(super) server: Arc<Server>,
    pub(super) resources: Arc<ClientResources>,
    pub(super) share: Arc<Share>,
    pub(super) url: Url,
    pool: Pool,
    auth: Auth,
}

pub(super) struct HttpRequest<'a> {
    pub method: Method,
    /// On the server's origin.
    pub url: &'a Url,
    pub headers: HeaderMap,
    pub body: Option<(&'a Bytes, &'a DeliveryTracker)>,
    pub cookies: Option<&'a Cookies>,
    /// A 401 will not get it a second try, so its credential must be right at once.
    pub has_one_try: bool,
    pub refresh: Refresh,
}

impl HttpRequest<'_> {
    /// One copy of it. Its own headers outrank the configured ones.
    fn to_send(&self, url: &Url, credentials: &HeaderMap) -> reqwest::Request {
        let mut headers = self.headers.clone();
        for (name, value) in credentials {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        if let Some(cookies) = self.cookies {
            cookies.add_to(&mut headers, url);
        }
        let mut request = reqwest::Request::new(self.method.clone(), url.clone());
        *request.headers_mut() = headers;
        *request.body_mut() = self.body.map(|(bytes, delivery)| delivery.hand_over(bytes));
        request
    }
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

impl HttpClient {
    pub(in crate::mcp) fn new(
        server: Arc<Server>,
        config: &HttpEndpoint,
        secrets: Secrets,
        login: Option<Arc<ClientLogin>>,
        resources: Arc<ClientResources>,
    ) -> Result<Self, Fault> {
        let share = resources.shares.of(&secrets.tenant);
        let pool = Pool::new(config, server.connect_timeout)?;
        let auth = Auth::new(&server, config, secrets, login);
        Ok(Self { share, server, resources, url: config.url.clone(), pool, auth })
    }

    /// The request goes out again only if it provably did not run: after a connection has refused
    /// it, after a same-origin 307 or 308, and after a 401 if there is another credential to try.
    pub(super) async fn send(&self, request: HttpRequest<'_>) -> Result<Response, Fault> {
        if request.has_one_try {
            self.auth.expect_challenge().await;
        }
        let mut credentials = self.auth.credentials(request.refresh).await?;
        let mut refusals = 0;
        let mut url = Cow::Borrowed(request.url);
        let mut redirects = 0;
        let turned_away = || request.body.inspect(|(_, delivery)| delivery.turned_away());
        loop {
            let mut response = self.send_until_taken(&request, &url, &credentials.headers).await?;
            let status = response.status();
            if status == StatusCode::UNAUTHORIZED {
                turned_away();
            }
            if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                let next =
                    Box::pin(self.reauthorize(&request, &response, &credentials, refusals)).await;
                let refused = |fault| Fault {
                    delivery: Delivery::TurnedAway,
                    http_status: Some(status.as_u16()),
                    ..fault
                };
                let Some(fresh) = next.map_err(refused)? else {
                    response.extensions_mut().insert(Rejected(credentials.headers));
                    return Ok(response);
                };
                credentials = fresh;
                refusals += 1;
            } else if status.is_redirection() && !self.server.profile.follows_redirects {
                return Err(Fault::not_strict("redirect-rejected", "answered with a redirect"));
            } else if let Some(next) = same_origin_redirect(&response) {
                turned_away();
                redirects += 1;
                if redirects > MAX_REDIRECTS {
                    return Err(too_many_redirects());
                }
                url = Cow::Owned(next);
            } else {
                self.auth.accepted(&credentials);
                if refusals > 0 {
                    self.auth.forget_refusal();
                }
                return Ok(response);
            }
        }
    }

    /// After a 401 or a 403: other credentials to send the request with, if it may be sent again.
    async fn reauthorize(
        &self,
        request: &HttpRequest<'_>,
        response: &Response,
        sent: &Credentials,
        earlier_refusals: usize,
    ) -> Result<Option<Credentials>, Fault> {
        let may_resend = response.status() == StatusCode::UNAUTHORIZED && !request.has_one_try;
        let may_refresh =
            request.refresh == Refresh::Allowed && earlier_refusals < MAX_NEWER_TOKENS;
        match self.auth.rejected(response, sent).await? {
            Remedy::Login(need) => {
                // A key in a header of its own may have been rotated.
                if may_resend
                    && earlier_refusals == 0
                    && let Ok(fresh) = self.auth.credentials(Refresh::NotNow).await
                    && fresh.headers != sent.headers
                {
                    return Ok(Some(fresh));
                }
                return Err(Fault::login_required(need, &self.server));
            }
            Remedy::AnotherToken if may_resend && may_refresh => {}
            Remedy::AnotherToken => return Err(Fault::token_expired()),
            Remedy::None if may_resend && earlier_refusals == 0 => {}
            Remedy::None => return Ok(None),
        }
        let fresh = self.auth.credentials(Refresh::Allowed).await?;
        Ok((fresh.headers != sent.headers).then_some(fresh))
    }

    /// A proxy closes connections as a matter of course, as nginx does every 1,000 requests.
    async fn send_until_taken(
        &self,
        request: &HttpRequest<'_>,
        url: &Url,
        credentials: &HeaderMap,
    ) -> Result<Response, Fault> {
        let mut backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(250));
        let mut resends = 0;
        loop {
            let client = self.pool.client()?;
            let error = match self.send_once(client, request, url, credentials).await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            let delivery = request.body.map(|(_, delivery)| delivery);
            let has_not_left = || delivery.is_some_and(|it| it.withdraw() == Delivery::NotSent);
            let may_resend = match error.is_connect() {
                // No request is on a connection whose handshake was cut.
                true => is_closed_by_peer(&error) || lost_shared_connection(&error),
                false => is_refused_stream(&error) || has_not_left(),
            };
            if !may_resend {
                return Err(transport_fault(error, &self.url));
            }
            delivery.inspect(|delivery| delivery.refused());
            if resends == MAX_RESENDS {
                return Err(Fault {
                    delivery: Delivery::NotSent,
                    ..transport_fault(error, &self.url)
                });
            }
            resends += 1;
            backoff.wait().await;
        }
    }

    async fn send_once(
        &self,
        client: reqwest::Client,
        request: &HttpRequest<'_>,
        url: &Url,
        credentials: &HeaderMap,
    ) -> reqwest::Result<Response> {
        let response = client.execute(request.to_send(url, credentials)).await?;
        self.pool.observe(response.version(), response.headers());
        if let Some(cookies) = request.cookies {
            cookies.keep(response.headers(), url);
        }
        Ok(response)
    }
}

fn too_many_redirects() -> Fault {
    let message = format!("it redirected more than {MAX_REDIRECTS} times");
    Fault { delivery: Delivery::TurnedAway, ..Fault::new("too-many-redirects", message) }
}

fn same_origin_redirect(response: &Response) -> Option<Url> {
    if !matches!(response.status().as_u16(), 307 | 308) {
        return None;
    }
    location_of(response).filter(|next| is_same_origin(next, response.url()))
}
