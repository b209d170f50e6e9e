//! Requests to the addresses that a server's metadata names.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::header::ACCEPT;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::addresses::Network;
use crate::config::{HttpEndpoint, Server, is_loopback, without_secrets};
use crate::http::location_of;
use crate::json::Json;
use crate::mcp::fault::{Fault, McpError};
use crate::mcp::http::body::ResponseBody;
use crate::mcp::http::network::{Dialer, transport_fault};
use crate::text;

const MAX_DOCUMENT_SIZE: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;
/// For one request, with its reply.
const LONGEST_REQUEST: Duration = Duration::from_secs(30);

/// Looks a name up. One that is not found has no addresses.
type Resolver = fn(String) -> BoxFuture<'static, Vec<IpAddr>>;

/// Reaches out with one server's TLS settings, to the addresses that the server may name.
pub(super) struct Fetcher {
    pub server: HttpEndpoint,
    connect_timeout: Duration,
    resolve: Resolver,
}

pub(super) struct Fetched {
    pub status: StatusCode,
    /// `{}` if it is not JSON.
    pub body: Json,
    /// Where it redirects to, if it does.
    redirect: Option<Url>,
}

impl Fetcher {
    pub(super) fn new(server: &Server, endpoint: &HttpEndpoint) -> Self {
        Self { server: endpoint.clone(), connect_timeout: server.connect_timeout, resolve: ask_dns }
    }

    /// A URL from metadata, if it is HTTPS or as plain as the server's own.
    pub(super) fn checked(&self, url: &str) -> Result<Url, String> {
        let url = Url::parse(url).map_err(|_| "the metadata has a malformed URL")?;
        let allowed = match (url.scheme(), is_loopback(&url)) {
            ("https", _) => true,
            ("http", true) => is_loopback(&self.server.url) || self.server.allow_private_addresses,
            ("http", false) => self.server.allow_insecure_http,
            _ => return Err("the metadata has a URL that is not HTTPS".into()),
        };
        if !allowed {
            return Err(format!("{} is not a remote HTTPS address", without_secrets(&url)));
        }
        Ok(url)
    }

    /// The first of these places that has a `T`. A server's failure is an error, since the
    /// document may well be there.
    pub(super) async fn first_document<T: DeserializeOwned>(
        &self,
        places: &[Url],
    ) -> Result<Option<T>, String> {
        let mut failure = None;
        for url in places {
            let Fetched { status, body, .. } = self.get(url.clone()).await?;
            if let Some(document) = body.parse_lossy().filter(|_| status.is_success()) {
                return Ok(Some(document));
            }
            if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
                failure = Some(format!("{} answered HTTP {status}", without_secrets(url)));
            }
        }
        failure.map_or(Ok(None), Err)
    }

    async fn get(&self, mut url: Url) -> Result<Fetched, String> {
        for _ in 0..=MAX_REDIRECTS {
            let fetched = self.fetch(Method::GET, &url, |request| request).await?;
            match &fetched.redirect {
                Some(next) => url = self.checked(next.as_str())?,
                None => return Ok(fetched),
            }
        }
        Err(format!("{} redirects more than {MAX_REDIRECTS} times", without_secrets(&url)))
    }

    /// A redirect is not followed, since the request may hold a secret.
    pub(super) async fn post(
        &self,
        url: &Url,
        fill_in: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Fetched, String> {
        self.fetch(Method::POST, url, fill_in).await
    }

    async fn fetch(
        &self,
        method: Method,
        url: &Url,
        fill_in: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Fetched, String> {
        let addresses = self.addresses_of(url).await;
        self.check_addresses(url, &addresses).await?;
        let client = self.client_for(url, &addresses, |builder| builder)?;
        let request =
            fill_in(client.request(method, url.clone())).header(ACCEPT, "application/json");
        let response = request.send().await.map_err(|why| match addresses.is_empty() {
            true => format!("{} cannot be reached: its name is not found", without_secrets(url)),
            false => describe(transport_fault(why, url)),
        })?;
        let status = response.status();
        let redirect = location_of(&response).filter(|_| status.is_redirection());
        let mut body = Vec::new();
        ResponseBody::new(response)
            .read(MAX_DOCUMENT_SIZE, None, &mut body)
            .await
            .map_err(describe)?;
        let json = text::utf8(&body).and_then(|text| Json::new(text).ok());
        Ok(Fetched { status, body: json.unwrap_or_else(Json::empty_object), redirect })
    }

    /// It connects only to these addresses, so DNS cannot change its answer after the check. With
    /// none, only a proxy can find the name.
    fn client_for(
        &self,
        url: &Url,
        addresses: &[IpAddr],
        adjust: fn(reqwest::ClientBuilder) -> reqwest::ClientBuilder,
    ) -> Result<reqwest::Client, String> {
        let sockets: Vec<_> = addresses.iter().map(|ip| SocketAddr::new(*ip, 0)).collect();
        let dialer = Dialer::new(url, &self.server, self.connect_timeout).map_err(describe)?;
        let pin = |builder: reqwest::ClientBuilder| {
            let name = url.host_str().unwrap_or_default();
            adjust(builder).resolve_to_addrs(name, &sockets).timeout(LONGEST_REQUEST)
        };
        dialer.adjusted_client(self.connect_timeout, pin).map_err(describe)
    }

    async fn addresses_of(&self, url: &Url) -> Vec<IpAddr> {
        match url.host() {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            Some(Host::Domain(name)) => {
                let found = tokio::time::timeout(self.connect_timeout, (self.resolve)(name.into()));
                found.await.unwrap_or_default()
            }
            None => Vec::new(),
        }
    }

    async fn check_addresses(&self, url: &Url, addresses: &[IpAddr]) -> Result<(), String> {
        let networks = addresses.iter().map(|address| Network::of(*address));
        let inner: Vec<_> = networks.filter(|network| *network != Network::Public).collect();
        if inner.is_empty() || self.server.allow_private_addresses || self.is_operators(url) {
            return Ok(());
        }
        let own = self.network_of_server().await;
        match inner.into_iter().find(|network| !own.may_name(*network)) {
            None => Ok(()),
            Some(network) => Err(format!(
                "{} is at a {} address, which this server may not point the host at; if you trust it, set `allow_private_addresses = true`",
                without_secrets(url),
                network.as_str()
            )),
        }
    }

    /// Whether the config itself names this origin as the authorization server.
    fn is_operators(&self, url: &Url) -> bool {
        let oauth = self.server.oauth.iter().flat_map(|oauth| [&oauth.issuer, &oauth.token_url]);
        let stated = oauth.chain(self.server.login.iter().map(|login| &login.issuer));
        stated.flatten().any(|text| Url::parse(text).is_ok_and(|own| own.origin() == url.origin()))
    }

    /// A server can make its own name resolve to any address, so it must also answer from there.
    async fn network_of_server(&self) -> Network {
        let url = &self.server.url;
        let addresses = self.addresses_of(url).await;
        let Some(network) = addresses.first().map(|address| Network::of(*address)) else {
            return Network::Public;
        };
        if network == Network::Public || url.domain().is_none() || is_loopback(url) {
            return network;
        }
        let there = addresses.into_iter().filter(|address| Network::of(*address) == network);
        let Ok(client) = self.client_for(url, &Vec::from_iter(there), |it| it.no_proxy()) else {
            return Network::Public;
        };
        let answer = client.head(without_secrets(url)).send().await;
        if answer.is_ok() { network } else { Network::Public }
    }
}

fn ask_dns(name: String) -> BoxFuture<'static, Vec<IpAddr>> {
    Box::pin(async move {
        let found = tokio::net::lookup_host((name, 0)).await;
        found.into_iter().flatten().map(|socket| socket.ip()).collect()
    })
}

fn describe(fault: Fault) -> String {
    McpError::from(fault).to_string()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::config::{Config, Endpoint};

    /// The public address is never connected to, and the loopback one is the test's own.
    fn resolve(name: String) -> BoxFuture<'static, Vec<IpAddr>> {
        let addresses: &[&str] = match &*name {
            "public.test" => &["192.0.2.1"],
            "mixed.test" => &["192.0.2.1", "127.0.0.1"],
            "private.test" => &["10.0.0.1"],
            "metadata.test" => &["169.254.169.254"],
            _ => &["127.0.0.1"],
        };
        Box::pin(async move { addresses.iter().map(|text| text.parse().unwrap()).collect() })
    }

    fn fetcher(table: &str) -> Fetcher {
        let config = Config::from_toml(&format!("[servers.s]\n{table}"), ".").unwrap();
        let server = &config.servers.by_id["s"];
        let Endpoint::Http(http) = &server.endpoint else { unreachable!() };
        Fetcher { resolve, ..Fetcher::new(server, http) }
    }

    async fn may_fetch(table: &str, url: &str) -> bool {
        let fetcher = fetcher(table);
        let Ok(url) = fetcher.checked(url) else { return false };
        fetcher.check_addresses(&url, &fetcher.addresses_of(&url).await).await.is_ok()
    }

    #[tokio::test]
    async fn a_server_cannot_name_an_address_nearer_than_its_own() {
        let public = "url = 'https://public.test/mcp'";
        assert!(may_fetch(public, "https://public.test/token").await);
        for url in [
            "https://private.test",
            "https://metadata.test",
            "https://mixed.test",
            "https://10.0.0.1",
            "https://0xa9fea9fe",
            "https://[::ffff:169.254.169.254]",
            "https://localhost",
            "http://public.test",
            "javascript:alert(1)",
        ] {
            assert!(!may_fetch(public, url).await, "{url}");
        }
        for server in ["url = 'https://10.0.0.2/mcp'", "url = 'http://localhost/mcp'"] {
            assert!(may_fetch(server, "https://private.test").await);
            assert!(!may_fetch(server, "https://metadata.test").await);
        }
    }

    #[tokio::test]
    async fn the_operator_can_allow_such_an_address() {
        for setting in ["allow_private_addresses = true", "login.issuer = 'https://private.test/a'"]
        {
            let table = format!("url = 'https://public.test/mcp'\n{setting}");
            assert!(may_fetch(&table, "https://private.test/token").await, "{setting}");
        }
    }

    #[tokio::test]
    async fn nothing_is_sent_to_a_refused_address() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("https://inner.test:{}", listener.local_addr().unwrap().port());
        let fetched = fetcher("url = 'https://public.test'").get(url.parse().unwrap()).await;
        assert!(fetched.err().unwrap().contains("loopback address"));
        assert!(listener.accept().is_err());
    }

    #[tokio::test]
    async fn a_name_that_resolves_inward_counts_only_if_the_server_answers_there() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let table = format!(
            "url = 'https://rebound.test:{}'\nconnect_timeout = '5s'",
            listener.local_addr().unwrap().port()
        );
        std::thread::spawn(move || drop(listener.accept()));
        assert!(!may_fetch(&table, "https://private.test").await);
    }
}
