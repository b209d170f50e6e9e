//! A `[servers.<id>]` table, and the checks that make it a [`Server`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::HeaderName;
use serde::Deserialize;
use url::Url;

use super::{
    Elicitation, Endpoint, HttpEndpoint, OAuth, OnUnknown, Profile, Revision, Server,
    StdioEndpoint, ToolRules, is_loopback, is_loopback_literal,
};
use crate::config::check_id;
use crate::config::secret::{Secret, Source};
use crate::config::units::{Count, Size, Span};
use crate::json::Json;

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Server")]
#[serde(default, deny_unknown_fields, expecting = "a table with `url` or `command`")]
pub(in crate::config) struct ServerEntry {
    pub url: Option<Secret>,
    pub bearer: Option<Source>,
    pub headers: BTreeMap<String, Source>,
    pub oauth: Option<OAuth>,
    pub allow_insecure_http: bool,
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,

    pub command: Option<String>,
    pub args: Vec<Secret>,
    pub env: BTreeMap<String, Source>,
    pub cwd: Option<PathBuf>,
    /// What an `mcp.json` took from variables.
    #[serde(skip)]
    pub substituted: Vec<Secret>,

    pub profile: Profile,
    pub elicitation: Elicitation,
    pub on_unknown: OnUnknown,
    pub minimum_revision: Option<Revision>,
    pub timeout: Option<Span>,
    pub connect_timeout: Option<Span>,
    pub input_timeout: Option<Span>,
    pub wait_timeout: Option<Span>,
    pub idle_timeout: Option<Span>,
    pub max_rounds: Option<Count<16>>,
    pub max_reply_size: Option<Size>,
    pub max_json_depth: Option<Count<{ Json::MAX_DEPTH }>>,
    pub max_pages: Option<Count<100_000>>,
    pub max_tools: Option<Count<1_000_000>>,
    pub max_in_flight: Option<Count<100_000>>,
    pub tools: BTreeMap<String, ToolRules>,
}

impl ServerEntry {
    pub(in crate::config) fn validate(self, id: &str, folder: &Path) -> Result<Server, String> {
        check_id(id)?;
        let endpoint = match (&self.url, &self.command) {
            (Some(url), None) => Endpoint::Http(Box::new(self.http(url, folder)?)),
            (None, Some(command)) => Endpoint::Stdio(self.stdio(command, folder)?),
            (None, None) => {
                return Err(
                    "give it a `url` or a `command`, or set `mcp_config` to a file that has it"
                        .into(),
                );
            }
            (Some(_), Some(_)) => return Err("give it a `url` or a `command`, not both".into()),
        };
        let strict = self.profile == Profile::Strict;
        if strict {
            self.check_strict(&endpoint)?;
        }
        // Whoever is on the path to an unauthenticated peer could force a downgrade.
        let insecure = matches!(&endpoint, Endpoint::Http(http) if is_insecure(&http.url));
        let floor = if strict || insecure { Revision::MODERN } else { Revision::V20241105 };
        let seconds =
            |set: Option<Span>, default| set.map_or(Duration::from_secs(default), |set| set.0);
        Ok(Server {
            id: id.to_owned(),
            endpoint,
            folder: folder.to_owned(),
            profile: self.profile,
            elicitation: self.elicitation,
            minimum_revision: self.minimum_revision.unwrap_or(floor),
            timeout: seconds(self.timeout, 30),
            connect_timeout: seconds(self.connect_timeout, 10),
            input_timeout: seconds(self.input_timeout, 600),
            wait_timeout: seconds(self.wait_timeout, 7 * 86_400),
            on_unknown: self.on_unknown,
            idle_timeout: seconds(self.idle_timeout, 300),
            max_rounds: self.max_rounds.map_or(4, |set| set.0),
            max_reply_size: self.max_reply_size.map_or(16 << 20, |set| set.0),
            max_json_depth: self.max_json_depth.map_or(128, |set| set.0),
            max_pages: self.max_pages.map_or(100, |set| set.0),
            max_tools: self.max_tools.map_or(10_000, |set| set.0),
            max_in_flight: self.max_in_flight.map_or(256, |set| set.0),
            tools: self.tools.clone(),
            entry: self,
        })
    }

    fn http(&self, url: &Secret, folder: &Path) -> Result<HttpEndpoint, String> {
        let stdio_keys = [
            ("args", !self.args.is_empty()),
            ("env", !self.env.is_empty()),
            ("cwd", self.cwd.is_some()),
        ];
        refuse_keys(&stdio_keys, "command")?;
        let url =
            Url::parse(url.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("write the URL in full, as in https://mcp.example.com/mcp")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the URL has a user or password; use `bearer` or `headers` instead".into());
        }
        if is_insecure(&url) && !self.allow_insecure_http {
            return Err(
                "plain HTTP is for loopback only; use https, or set `allow_insecure_http = true`"
                    .into(),
            );
        }
        let secrets = self.bearer.iter().chain(self.oauth.iter().map(|oauth| &oauth.client_secret));
        if secrets.into_iter().any(Source::is_literal) {
            return Err(
                "keep secrets out of the config: write { env = \"NAME\" }, { file = \"PATH\" } \
                        or { command = [\"PROGRAM\"] }"
                    .into(),
            );
        }
        self.check_headers()?;
        let identity = match (&self.client_cert, &self.client_key) {
            (Some(chain), Some(key)) => Some((folder.join(chain), folder.join(key))),
            (None, None) => None,
            _ => return Err("`client_cert` and `client_key` go together".into()),
        };
        Ok(HttpEndpoint {
            url,
            bearer: self.bearer.clone(),
            headers: self.headers.clone(),
            oauth: self.oauth.clone(),
            allow_insecure_http: self.allow_insecure_http,
            ca_file: self.ca_file.as_ref().map(|path| folder.join(path)),
            identity,
        })
    }

    fn check_headers(&self) -> Result<(), String> {
        const OURS: [&str; 7] = [
            "accept",
            "connection",
            "content-length",
            "content-type",
            "host",
            "last-event-id",
            "transfer-encoding",
        ];
        let mut authorizations =
            usize::from(self.bearer.is_some()) + usize::from(self.oauth.is_some());
        for name in self.headers.keys() {
            let header =
                HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
            if OURS.contains(&header.as_str()) || header.as_str().starts_with("mcp-") {
                return Err(format!("the header `{name}` is set by the host; remove it"));
            }
            authorizations += usize::from(header == "authorization");
        }
        if authorizations > 1 {
            return Err("use only one of `bearer`, `oauth` and an `Authorization` header".into());
        }
        Ok(())
    }

    fn stdio(&self, command: &str, folder: &Path) -> Result<StdioEndpoint, String> {
        let http_keys = [
            ("bearer", self.bearer.is_some()),
            ("headers", !self.headers.is_empty()),
            ("oauth", self.oauth.is_some()),
            ("ca_file", self.ca_file.is_some()),
            ("client_cert", self.client_cert.is_some()),
            ("client_key", self.client_key.is_some()),
        ];
        refuse_keys(&http_keys, "url")?;
        if command.trim().is_empty() {
            return Err("`command` is empty".into());
        }
        if let Some(name) =
            self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            return Err(format!("`{name}` is not a variable name"));
        }
        Ok(StdioEndpoint {
            command: command.to_owned(),
            args: self.args.clone(),
            secret_args: self.secret_args(),
            env: self.env.clone(),
            cwd: self.cwd.as_ref().map_or_else(|| folder.to_owned(), |cwd| folder.join(cwd)),
        })
    }

    /// Values from variables, values of flags such as `--token`, and URLs with a password.
    pub(in crate::config) fn secret_args(&self) -> Vec<Secret> {
        let is_telling_flag =
            |flag: &str| flag.starts_with('-') && !flag.contains('=') && names_a_secret(flag);
        let before = [""].into_iter().chain(self.args.iter().map(Secret::expose));
        let found =
            before.zip(self.args.iter().map(Secret::expose)).filter_map(|(before, arg)| match arg
                .split_once('=')
            {
                Some((flag, value)) if is_telling_flag(flag) => Some(value),
                _ if is_telling_flag(before) && !arg.starts_with('-')
                    || Url::parse(arg).is_ok_and(|url| url.password().is_some()) =>
                {
                    Some(arg)
                }
                _ => None,
            });
        let substituted = self
            .substituted
            .iter()
            .filter(|value| self.args.iter().any(|arg| arg.expose().contains(value.expose())));
        found.map(Secret::new).chain(substituted.cloned()).collect()
    }

    fn check_strict(&self, endpoint: &Endpoint) -> Result<(), String> {
        let Endpoint::Http(http) = endpoint else {
            return Err("the strict profile takes a `url`, not a `command`".into());
        };
        let problem = if http.url.scheme() != "https" && !is_loopback_literal(&http.url) {
            "takes HTTPS, or HTTP to a literal loopback address such as 127.0.0.1"
        } else if http.url.query().is_some() || http.url.fragment().is_some() {
            "takes a URL with no query or fragment"
        } else if self.minimum_revision.is_some_and(|floor| floor != Revision::MODERN) {
            "speaks 2026-07-28 only; remove `minimum_revision`"
        } else if self.elicitation != Elicitation::Decline {
            "has no input rounds; remove `elicitation`"
        } else {
            return Ok(());
        };
        Err(format!("the strict profile {problem}"))
    }

    /// Drops all that belongs to where the server is, credentials included.
    pub(super) fn forget_endpoint(&mut self) {
        (self.bearer, self.oauth, self.client_cert, self.client_key) = (None, None, None, None);
        (self.command, self.cwd) = (None, None);
        self.headers.clear();
        self.args.clear();
        self.env.clear();
    }
}

pub(in crate::config) fn names_a_secret(name: &str) -> bool {
    const TELLING: [&str; 7] =
        ["auth", "cookie", "credential", "key", "password", "secret", "token"];
    TELLING.iter().any(|word| name.to_lowercase().contains(word))
}

fn is_insecure(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}

fn refuse_keys(keys: &[(&str, bool)], needs: &str) -> Result<(), String> {
    match keys.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(format!("`{key}` is for a server with a `{needs}`")),
        None => Ok(()),
    }
}
