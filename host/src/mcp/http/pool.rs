//! The connections to one server, and how long an idle one is kept.
//!
//! A write that is sent just as the server closes the connection is unknown for no reason, so
//! the host lets go first. But each new connection to a remote server costs a TLS handshake.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::Version;
use reqwest::header::{HeaderMap, SERVER};

use super::network::Dialer;
use crate::config::HttpEndpoint;
use crate::mcp::fault::Fault;
use crate::sync::lock;

/// HTTP/2 says which requests a closing connection took. Load balancers commonly keep one 60 s.
const LONGEST_BY_DEFAULT: Duration = Duration::from_secs(50);
/// Under the 5 s of Node, uvicorn and Apache.
const SILENT_TLS_SERVER: Duration = Duration::from_secs(4);
/// Under gunicorn's 2 s. Without TLS, a new connection costs little.
const SILENT_PLAIN_SERVER: Duration = Duration::from_secs(1);
/// How long gunicorn keeps a connection, which it does not announce.
const GUNICORN: Duration = Duration::from_secs(2);
/// For the time that a request is on its way.
const MARGIN: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    dialer: Dialer,
    /// The config's `keep_alive`.
    configured: Option<Duration>,
    is_tls: bool,
    state: Mutex<State>,
}

struct State {
    client: reqwest::Client,
    made: Instant,
    /// How long `client` keeps an idle connection.
    keeps: Duration,
    /// How long it should, by what the server has shown.
    should_keep: Duration,
    /// The shortest time that the server has announced.
    announced: Option<Duration>,
}

impl Pool {
    pub(super) fn new(config: &HttpEndpoint, connect_timeout: Duration) -> Result<Self, Fault> {
        let dialer = Dialer::new(&config.url, config, connect_timeout)?;
        let keeps = config.keep_alive.unwrap_or(LONGEST_BY_DEFAULT);
        let client = dialer.client(keeps)?;
        let state =
            State { client, made: Instant::now(), keeps, should_keep: keeps, announced: None };
        let is_tls = config.url.scheme() == "https";
        Ok(Self { dialer, configured: config.keep_alive, is_tls, state: Mutex::new(state) })
    }

    /// A client's idle time is fixed. So one that keeps connections too long is replaced, but not
    /// before it is old enough to hold a connection that has been idle too long.
    pub(super) fn client(&self) -> Result<reqwest::Client, Fault> {
        let mut state = lock(&self.state);
        if state.should_keep != state.keeps
            && state.made.elapsed() >= state.should_keep.min(state.keeps)
        {
            state.client = self.dialer.client(state.should_keep)?;
            state.made = Instant::now();
            state.keeps = state.should_keep;
        }
        Ok(state.client.clone())
    }

    /// Learns from a response how long its server keeps a connection.
    pub(super) fn observe(&self, version: Version, headers: &HeaderMap) {
        if version >= Version::HTTP_2 {
            return;
        }
        let announced = announced_time(headers);
        let mut state = lock(&self.state);
        state.announced = state.announced.into_iter().chain(announced).min();
        let is_gunicorn =
            headers.get(SERVER).is_some_and(|name| name.as_bytes().starts_with(b"gunicorn"));
        state.should_keep = match (state.announced, self.configured) {
            (Some(time), set) => just_under(time).min(set.unwrap_or(LONGEST_BY_DEFAULT)),
            (None, Some(set)) => set,
            (None, None) if is_gunicorn => just_under(GUNICORN),
            (None, None) if self.is_tls => state.should_keep.min(SILENT_TLS_SERVER),
            (None, None) => SILENT_PLAIN_SERVER,
        };
    }
}

fn just_under(time: Duration) -> Duration {
    time.saturating_sub(MARGIN).max(time / 2).max(Duration::from_millis(1))
}

/// The `timeout` of `Keep-Alive: timeout=5, max=100`.
fn announced_time(headers: &HeaderMap) -> Option<Duration> {
    let parameters = headers.get("keep-alive")?.to_str().ok()?.split([',', ';']);
    let mut pairs = parameters.filter_map(|parameter| parameter.split_once('='));
    let (_, seconds) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"))?;
    seconds.trim_matches([' ', '"']).parse().ok().map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Endpoint};

    fn kept(table: &str, version: Version, headers: &[(&'static str, &str)]) -> u128 {
        let config = Config::from_toml(&format!("[servers.s]\n{table}"), ".").unwrap();
        let Endpoint::Http(http) = &config.servers.by_id["s"].endpoint else { unreachable!() };
        let pool = Pool::new(http, Duration::from_secs(1)).unwrap();
        let header = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        pool.observe(version, &headers.iter().map(header).collect());
        lock(&pool.state).should_keep.as_millis()
    }

    #[test]
    fn a_connection_is_let_go_before_its_server_would_close_it() {
        let tls = "url = 'https://example.com'";
        let set = "url = 'https://example.com'\nkeep_alive = '20s'";
        assert_eq!(kept(tls, Version::HTTP_2, &[]), 50_000);
        assert_eq!(kept(tls, Version::HTTP_11, &[]), 4000);
        assert_eq!(kept("url = 'http://localhost'", Version::HTTP_11, &[]), 1000);
        assert_eq!(kept(tls, Version::HTTP_11, &[("server", "gunicorn/23")]), 1000);
        assert_eq!(kept(tls, Version::HTTP_11, &[("keep-alive", "max=9, Timeout=30")]), 29_000);
        assert_eq!(kept(tls, Version::HTTP_11, &[("keep-alive", "timeout=1")]), 500);
        assert_eq!(kept(tls, Version::HTTP_11, &[("keep-alive", "timeout=9999")]), 50_000);
        assert_eq!(kept(set, Version::HTTP_2, &[]), 20_000);
        assert_eq!(kept(set, Version::HTTP_11, &[]), 20_000);
        assert_eq!(kept(set, Version::HTTP_11, &[("keep-alive", "timeout=5")]), 4000);
    }
}
