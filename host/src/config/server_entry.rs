//! A `[servers.<id>]` table, and the checks of where it says the server is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::header::HeaderName;
use serde::Deserialize;
use url::Url;

use super::credentials::{names_a_secret, secret_in_argument, secret_in_url, secret_in_value};
use super::endpoint::{
    Endpoint, HttpEndpoint, HttpTransport, OAuth, StdioEndpoint, is_hosts_header,
};
use super::login::LoginSettings;
use super::profile::ProfileName;
use super::revision::Revision;
use super::secret::{Secret, Source};
use super::tool_filter::ToolFilter;
use super::tool_rules::ToolEntry;
use super::units::{Count, Size, TimeSpan};
use super::urls::{is_loopback_literal, parse_url};
use crate::json::Json;
use crate::rules::RuleList;

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Server")]
#[serde(default, deny_unknown_fields, expecting = "a table with `url` or `command`")]
pub(super) struct ServerEntry {
    pub url: Option<Secret>,
    pub transport: Option<HttpTransport>,
    pub keep_alive: Option<TimeSpan>,
    pub bearer: Option<Source>,
    pub headers: BTreeMap<String, Source>,
    pub oauth: Option<OAuth>,
    pub login: Option<LoginSettings>,
    pub allow_insecure_http: bool,
    pub allow_private_addresses: bool,
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,

    pub command: Option<String>,
    pub args: Vec<Secret>,
    pub env: BTreeMap<String, Source>,
    pub cwd: Option<PathBuf>,

    /// What an editor's file took from variables.
    #[serde(skip)]
    pub substituted: Vec<Secret>,
    #[serde(skip)]
    pub headers_helper: Option<Source>,
    /// What an editor's file says about logging in.
    #[serde(skip)]
    pub imported_login: Option<LoginSettings>,
    /// The tools that an editor's file leaves it.
    #[serde(skip)]
    pub tool_filter: ToolFilter,
    /// A second id for a server that is named outside ASCII. Packs and tables written for 0.1.0
    /// know it by the ASCII part of its name.
    #[serde(skip)]
    pub alias: Option<String>,

    pub provider: bool,

    pub profile: ProfileName,
    pub elicitation: Elicitation,
    pub on_unknown: OnUnknown,
    pub minimum_revision: Option<Revision>,
    pub timeout: Option<TimeSpan>,
    pub connect_timeout: Option<TimeSpan>,
    pub input_timeout: Option<TimeSpan>,
    pub wait_timeout: Option<TimeSpan>,
    pub idle_timeout: Option<TimeSpan>,
    pub retries: Option<Count<100, 0>>,
    pub max_rounds: Option<Count<16>>,
    pub max_reply_size: Option<Size>,
    pub max_json_depth: Option<Count<{ Json::MAX_DEPTH }>>,
    pub max_pages: Option<Count<100_000>>,
    pub max_tools: Option<Count<1_000_000>>,
    pub max_in_flight: Option<Count<100_000>>,
    pub max_user_clients: Option<Count<100_000>>,
    pub tools: BTreeMap<String, ToolEntry>,
    pub rules: RuleList,
}

impl ServerEntry {
    /// Whether it says where the server is. If not, it adds rules to an imported server.
    pub(super) fn has_endpoint(&self) -> bool {
        self.url.is_some() || self.command.is_some() || self.provider
    }

    /// Takes on the endpoint of an imported server. What this table sets itself wins.
    pub(super) fn fill_endpoint(&mut self, mut imported: Self) {
        self.url = imported.url;
        self.command = imported.command;
        self.substituted = imported.substituted;
        self.headers_helper = imported.headers_helper;
        self.imported_login = imported.imported_login;
        self.tool_filter = imported.tool_filter;
        self.alias = imported.alias;
        self.transport = self.transport.or(imported.transport);
        self.timeout = self.timeout.or(imported.timeout);
        self.cwd = self.cwd.take().or(imported.cwd);
        if self.args.is_empty() {
            self.args = imported.args;
        }
        imported.headers.append(&mut self.headers);
        imported.env.append(&mut self.env);
        self.headers = imported.headers;
        self.env = imported.env;
    }

    pub(super) fn endpoint(&self, folder: &Path) -> Result<Endpoint, String> {
        let endpoint = match (&self.url, &self.command, self.provider) {
            (Some(url), None, false) => Endpoint::Http(Box::new(self.http(url, folder)?)),
            (None, Some(command), false) => Endpoint::Stdio(self.stdio(command, folder)?),
            (None, None, true) => {
                self.refuse_http_keys()?;
                self.refuse_stdio_keys()?;
                Endpoint::Provider
            }
            (None, None, false) => {
                return Err(
                    "give it a `url` or a `command`, or set `mcp_config` to a file that has it"
                        .into(),
                );
            }
            (_, _, false) => return Err("give it a `url` or a `command`, not both".into()),
            (_, _, true) => {
                return Err("a `provider` has no `url` or `command`; remove one of them".into());
            }
        };
        if self.profile == ProfileName::Strict {
            self.check_strict(&endpoint)?;
        }
        Ok(endpoint)
    }

    fn refuse_stdio_keys(&self) -> Result<(), String> {
        let keys = [
            ("args", !self.args.is_empty()),
            ("env", !self.env.is_empty()),
            ("cwd", self.cwd.is_some()),
        ];
        refuse_keys(&keys, "command")
    }

    fn refuse_http_keys(&self) -> Result<(), String> {
        let keys = [
            ("bearer", self.bearer.is_some()),
            ("transport", self.transport.is_some()),
            ("keep_alive", self.keep_alive.is_some()),
            ("headers", !self.headers.is_empty()),
            ("oauth", self.oauth.is_some()),
            ("login", self.login.is_some()),
            ("ca_file", self.ca_file.is_some()),
            ("client_cert", self.client_cert.is_some()),
            ("client_key", self.client_key.is_some()),
        ];
        refuse_keys(&keys, "url")
    }

    fn http(&self, url: &Secret, folder: &Path) -> Result<HttpEndpoint, String> {
        self.refuse_stdio_keys()?;
        let url = parse_url(url.expose(), self.allow_insecure_http)?;
        if let Some(oauth) = &self.oauth {
            oauth.check(self.allow_insecure_http)?;
        }
        if self.transport == Some(HttpTransport::Sse)
            && self.minimum_revision == Some(Revision::MODERN)
        {
            return Err(
                "2026-07-28 has no `sse` transport; remove `transport` or `minimum_revision`"
                    .into(),
            );
        }
        let secrets = [
            self.bearer.as_ref(),
            self.oauth.as_ref().map(|oauth| &oauth.client_secret),
            self.login.as_ref().and_then(|login| login.client_secret.as_ref()),
        ];
        if secrets.into_iter().flatten().any(Source::is_literal) {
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
            transport: self.transport,
            keep_alive: self.keep_alive.map(|set| set.0),
            headers: self.headers.clone(),
            headers_helper: self.headers_helper.clone(),
            oauth: self.oauth.clone(),
            login: self.login_settings()?,
            allow_insecure_http: self.allow_insecure_http,
            allow_private_addresses: self.allow_private_addresses,
            ca_file: self.ca_file.as_ref().map(|path| folder.join(path)),
            identity,
        })
    }

    fn check_headers(&self) -> Result<(), String> {
        for name in self.headers.keys() {
            HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header name"))?;
            if is_hosts_header(name) {
                return Err(format!("the header `{name}` is set by the host; remove it"));
            }
        }
        if self.authorizations() > 1 {
            return Err(
                "use only one of `bearer`, `oauth`, `login` and an `Authorization` header".into()
            );
        }
        Ok(())
    }

    /// How many of its keys would set the `Authorization` header.
    fn authorizations(&self) -> usize {
        let keys = [self.bearer.is_some(), self.oauth.is_some(), self.login.is_some()];
        let headers = self.headers.keys().filter(|name| name.eq_ignore_ascii_case("authorization"));
        keys.into_iter().filter(|is_set| *is_set).count() + headers.count()
    }

    /// A server with no credential can be logged in to, with no `login` table.
    fn login_settings(&self) -> Result<Option<LoginSettings>, String> {
        let imported = self.imported_login.clone().unwrap_or_else(LoginSettings::optional);
        let settings = match self.login.clone() {
            Some(own) => own.or(&imported),
            None if self.authorizations() > 0 || self.headers_helper.is_some() => return Ok(None),
            None => imported,
        };
        settings.check(self.allow_insecure_http)?;
        Ok(Some(settings))
    }

    fn stdio(&self, command: &str, folder: &Path) -> Result<StdioEndpoint, String> {
        self.refuse_http_keys()?;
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
    fn secret_args(&self) -> Vec<Secret> {
        let is_telling_flag =
            |flag: &str| flag.starts_with('-') && !flag.contains('=') && names_a_secret(flag);
        let mut found = Vec::new();
        let mut previous = "";
        for arg in self.args.iter().map(Secret::expose) {
            let follows_telling_flag = is_telling_flag(previous) && !arg.starts_with('-');
            let has_password = Url::parse(arg).is_ok_and(|url| url.password().is_some());
            match arg.split_once('=') {
                Some((flag, value)) if is_telling_flag(flag) => found.push(Secret::new(value)),
                _ if follows_telling_flag || has_password => found.push(Secret::new(arg)),
                _ => {}
            }
            previous = arg;
        }
        let is_in_args =
            |value: &&Secret| self.args.iter().any(|arg| arg.expose().contains(value.expose()));
        found.extend(self.substituted.iter().filter(is_in_args).cloned());
        found
    }

    /// The key of the first value that is a credential.
    pub(super) fn first_credential(&self) -> Option<String> {
        let keys = [
            ("bearer", self.bearer.is_some()),
            ("oauth", self.oauth.is_some()),
            ("client_key", self.client_key.is_some()),
            ("headersHelper", self.headers_helper.is_some()),
            ("args", !self.secret_args().is_empty()),
        ];
        if let Some((key, _)) = keys.iter().find(|(_, is_set)| *is_set) {
            return Some((*key).to_owned());
        }
        let (table, name, _) =
            self.named_values().find(|(_, name, value)| self.is_credential(name, value))?;
        Some(format!("{table}.{name}"))
    }

    /// A header or a variable is a credential if it is looked up, or if its name says so.
    pub(super) fn is_credential(&self, name: &str, value: &Source) -> bool {
        names_a_secret(name) || value.literal_text().is_none_or(|text| self.was_substituted(text))
    }

    /// Says which key has a value that looks like a secret, beyond those of [`Self::first_credential`].
    pub(super) fn first_likely_secret(&self) -> Option<String> {
        if let Some(url) = &self.url {
            let from_variable = || self.was_substituted(url).then(|| "a variable's value".into());
            if let Some(found) = secret_in_url(url.expose()).or_else(from_variable) {
                return Some(format!("`url` has {found}"));
            }
        }
        if let Some(found) = self.args.iter().find_map(|arg| secret_in_argument(arg.expose())) {
            return Some(format!("`args` has {found}"));
        }
        self.named_values().find_map(|(table, name, value)| {
            let found = secret_in_value(name, value.literal_text()?.expose())?;
            Some(format!("`{table}.{name}` has {found}"))
        })
    }

    /// Each header and variable: its table, its name and its value.
    fn named_values(&self) -> impl Iterator<Item = (&'static str, &String, &Source)> {
        let headers = self.headers.iter().map(|(name, value)| ("headers", name, value));
        headers.chain(self.env.iter().map(|(name, value)| ("env", name, value)))
    }

    fn was_substituted(&self, text: &Secret) -> bool {
        self.substituted.iter().any(|value| text.expose().contains(value.expose()))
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
        } else if self.transport == Some(HttpTransport::Sse) {
            "speaks Streamable HTTP only; remove `transport`"
        } else if self.retries.is_some_and(|set| set.0 > 0) {
            "sends each call once; remove `retries`"
        } else if self.elicitation != Elicitation::Decline {
            "has no input rounds; remove `elicitation`"
        } else {
            return Ok(());
        };
        Err(format!("the strict profile {problem}"))
    }

    /// Drops all that belongs to where the server is, credentials included.
    pub(super) fn forget_endpoint(&mut self) {
        self.provider = false;
        self.transport = None;
        self.headers_helper = None;
        self.bearer = None;
        self.oauth = None;
        self.login = None;
        self.imported_login = None;
        self.client_cert = None;
        self.client_key = None;
        self.command = None;
        self.cwd = None;
        self.headers.clear();
        self.args.clear();
        self.env.clear();
    }
}

fn refuse_keys(keys: &[(&str, bool)], needs: &str) -> Result<(), String> {
    match keys.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(format!("`{key}` is for a server with a `{needs}`")),
        None => Ok(()),
    }
}

/// How the host answers a server's questions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Elicitation {
    #[default]
    Decline,
    Defaults,
    Ask,
}

/// What a run does when a write's outcome is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnUnknown {
    #[default]
    Reject,
    Wait,
}
