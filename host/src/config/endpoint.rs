//! Where a server is, and the credentials for it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use url::Url;

use super::secret::{Secret, Source};

#[derive(Clone, Debug)]
pub(crate) enum Endpoint {
    Http(Box<HttpEndpoint>),
    Stdio(StdioEndpoint),
    /// The embedder's own code, in this process.
    Provider,
}

#[derive(Clone)]
pub(crate) struct HttpEndpoint {
    /// May hold a secret in its path or query; show only [`without_secrets`].
    pub url: Url,
    pub bearer: Option<Source>,
    pub headers: BTreeMap<String, Source>,
    pub oauth: Option<OAuth>,
    pub allow_insecure_http: bool,
    pub ca_file: Option<PathBuf>,
    /// A certificate chain and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl fmt::Debug for HttpEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_secrets(&self.url))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StdioEndpoint {
    pub command: String,
    pub args: Vec<Secret>,
    /// The parts of `args` that are credentials, to be masked in what the server prints.
    pub secret_args: Vec<Secret>,
    pub env: BTreeMap<String, Source>,
    pub cwd: PathBuf,
}

/// OAuth's client-credentials grant.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `client_id` and `client_secret`")]
pub(crate) struct OAuth {
    pub client_id: String,
    pub client_secret: Source,
    pub scope: Option<String>,
    /// The only authorization server that may be given the secret.
    pub issuer: Option<String>,
}

/// The scheme, host and port: some services put a key in the path or the query.
pub(crate) fn without_secrets(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    is_loopback_literal(url) || url.host() == Some(url::Host::Domain("localhost"))
}

pub(super) fn is_loopback_literal(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        _ => false,
    }
}

pub(super) fn is_insecure(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}
