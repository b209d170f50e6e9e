//! Where a server is, and the credentials for it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use super::login::LoginSettings;
use super::secret::{Secret, Source};
use super::urls::{parse_url, without_secrets};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Endpoint {
    Http(Box<HttpEndpoint>),
    Stdio(StdioEndpoint),
    /// The embedder's own code, in this process.
    Provider,
}

#[derive(Clone, PartialEq)]
pub(crate) struct HttpEndpoint {
    /// May hold a secret in its path or query; show only [`without_secrets`].
    pub url: Url,
    /// `None` has it detected.
    pub transport: Option<HttpTransport>,
    /// How long an idle connection is used again. `None` goes by what the server says.
    pub keep_alive: Option<Duration>,
    pub bearer: Option<Source>,
    pub headers: BTreeMap<String, Source>,
    pub headers_helper: Option<Source>,
    pub oauth: Option<OAuth>,
    /// `None` if it has another credential.
    pub login: Option<LoginSettings>,
    pub allow_insecure_http: bool,
    /// Its OAuth metadata may name addresses that are not public.
    pub allow_private_addresses: bool,
    pub ca_file: Option<PathBuf>,
    /// A certificate chain and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl fmt::Debug for HttpEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_secrets(&self.url))
    }
}

/// Which of MCP's two transports a server with a URL speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Transport")]
pub(crate) enum HttpTransport {
    /// Streamable HTTP.
    Http,
    /// The HTTP+SSE transport of 2024-11-05.
    Sse,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StdioEndpoint {
    pub command: String,
    pub args: Vec<Secret>,
    /// The parts of `args` that are credentials, to be masked in what the server prints.
    pub secret_args: Vec<Secret>,
    pub env: BTreeMap<String, Source>,
    pub cwd: PathBuf,
}

/// OAuth's client-credentials grant.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `client_id` and `client_secret`")]
pub(crate) struct OAuth {
    pub client_id: String,
    pub client_secret: Source,
    pub scope: Option<String>,
    /// The only authorization server that may be given the secret.
    pub issuer: Option<String>,
    /// Where tokens come from, for a server that publishes no metadata.
    pub token_url: Option<String>,
    /// What the token is asked for, in place of the server's URL. Empty leaves it out.
    pub resource: Option<String>,
}

impl OAuth {
    pub(super) fn check(&self, allow_insecure_http: bool) -> Result<(), String> {
        let Some(token_url) = &self.token_url else { return Ok(()) };
        if self.issuer.is_some() {
            return Err("use only one of `oauth.issuer` and `oauth.token_url`".into());
        }
        let url = parse_url(token_url, allow_insecure_http);
        url.map(drop).map_err(|why| format!("`oauth.token_url`: {why}"))
    }
}

/// Whether the header is one that the host sets by itself.
pub(crate) fn is_hosts_header(name: &str) -> bool {
    const OURS: [&str; 7] = [
        "accept",
        "connection",
        "content-length",
        "content-type",
        "host",
        "last-event-id",
        "transfer-encoding",
    ];
    let name = name.to_ascii_lowercase();
    OURS.contains(&name.as_str()) || name.starts_with("mcp-")
}
