//! One MCP server, as the operator described it.

pub(super) mod entry;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) use entry::ServerEntry;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::secret::{Secret, Source};

#[derive(Clone, Debug)]
pub(crate) struct Server {
    pub id: String,
    pub endpoint: Endpoint,
    /// Where secret files and commands are looked for.
    pub folder: PathBuf,
    pub profile: Profile,
    pub elicitation: Elicitation,
    pub minimum_revision: Revision,
    pub timeout: Duration,
    pub connect_timeout: Duration,
    pub input_timeout: Duration,
    pub wait_timeout: Duration,
    pub on_unknown: OnUnknown,
    pub idle_timeout: Duration,
    pub max_rounds: usize,
    pub max_reply_size: usize,
    pub max_json_depth: usize,
    pub max_pages: usize,
    pub max_tools: usize,
    pub max_in_flight: usize,
    pub tools: BTreeMap<String, ToolRules>,
    /// What all the above was made from, for grants and `--server` to vary.
    entry: ServerEntry,
}

#[derive(Clone, Debug)]
pub(crate) enum Endpoint {
    Http(Box<HttpEndpoint>),
    Stdio(StdioEndpoint),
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Profile {
    #[default]
    Open,
    Strict,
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

/// The revisions of MCP that the host speaks, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, schemars::JsonSchema)]
pub(crate) enum Revision {
    #[serde(rename = "2024-11-05")]
    V20241105,
    #[serde(rename = "2025-03-26")]
    V20250326,
    #[serde(rename = "2025-06-18")]
    V20250618,
    #[serde(rename = "2025-11-25")]
    V20251125,
    #[serde(rename = "2026-07-28")]
    V20260728,
}

impl Revision {
    /// The first revision with no `initialize`.
    pub(crate) const MODERN: Self = Self::V20260728;
    pub(crate) const NEWEST_LEGACY: Self = Self::V20251125;
    pub(crate) const ALL: [Self; 5] =
        [Self::V20241105, Self::V20250326, Self::V20250618, Self::V20251125, Self::V20260728];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|revision| revision.as_str() == name)
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::V20241105 => "2024-11-05",
            Self::V20250326 => "2025-03-26",
            Self::V20250618 => "2025-06-18",
            Self::V20251125 => "2025-11-25",
            Self::V20260728 => "2026-07-28",
        }
    }
}

/// What the operator decided about one tool.
#[derive(Clone, Copy, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { safety_tier = \"read\" }")]
pub(crate) struct ToolRules {
    pub safety_tier: SafetyTier,
    pub replay_policy: ReplayPolicy,
    pub egress: Egress,
    pub approval: Approval,
}

/// Whether a person must approve each call of a tool.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Approval {
    /// No.
    #[default]
    Never,
    /// Yes, and the run waits for that.
    Always,
}

/// What a run does when a write's outcome is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnUnknown {
    #[default]
    Reject,
    Wait,
}

/// What a tool may do. The operator says so, never the server.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SafetyTier {
    /// It only computes.
    Pure,
    /// It looks at the world and changes nothing.
    Read,
    /// It may change the world, so its calls go through the ledger.
    #[default]
    Write,
}

/// What calling a tool again would do.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReplayPolicy {
    /// The same arguments give the same result.
    Deterministic,
    /// A second call changes nothing more.
    Idempotent,
    /// Nothing is known.
    #[default]
    NonDeterministic,
}

/// How a tool reaches the world outside.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Egress {
    /// It does not.
    None,
    /// By fetching public URLs.
    SafeFetch,
    /// Through a server that the host calls.
    #[default]
    HostMediated,
    /// Through the host's own systems.
    HostOwned,
}

impl Server {
    /// A tool that is not classified is a write.
    pub(crate) fn rules(&self, tool: &str) -> ToolRules {
        self.tools.get(tool).copied().unwrap_or_default()
    }

    /// How long the host may take to answer the questions of one input round.
    pub(crate) fn longest_round(&self) -> Duration {
        if self.elicitation == Elicitation::Ask { self.input_timeout } else { self.timeout }
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.profile == Profile::Strict
    }

    /// The server as it would be under the strict profile.
    pub(crate) fn as_strict(&self) -> Result<Self, String> {
        ServerEntry { profile: Profile::Strict, ..self.entry.clone() }
            .validate(&self.id, &self.folder)
    }

    pub(super) fn entry(&self) -> &ServerEntry {
        &self.entry
    }

    pub(super) fn ad_hoc(id: &str, url: &str, folder: &Path) -> Result<Self, String> {
        ServerEntry { url: Some(Secret::new(url)), ..ServerEntry::default() }.validate(id, folder)
    }

    pub(super) fn at_url(&self, url: &str) -> Result<Self, String> {
        let mut entry = self.entry.clone();
        let same_origin = matches!(
            (&self.endpoint, Url::parse(url)),
            (Endpoint::Http(old), Ok(new)) if old.url.origin() == new.origin()
        );
        if !same_origin {
            entry.forget_endpoint();
        }
        entry.url = Some(Secret::new(url));
        entry.validate(&self.id, &self.folder)
    }
}

/// The scheme, host and port: some services put a key in the path or the query.
pub(crate) fn without_secrets(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    is_loopback_literal(url) || url.host() == Some(Host::Domain("localhost"))
}

pub(super) fn is_loopback_literal(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => false,
    }
}
