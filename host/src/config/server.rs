//! One MCP server, as the operator described it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::endpoint::{Endpoint, HttpTransport};
use super::login::{LoginSettings, Per};
use super::names::check_server_id;
use super::profile::{Profile, ProfileName};
use super::revision::Revision;
use super::secret::Secret;
use super::server_entry::{Elicitation, OnUnknown, ServerEntry};
use super::tool_rules::ToolTables;
use super::units::or_seconds;
use super::urls::is_insecure;
use crate::rules::RuleList;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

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
    /// How often a call that failed safely is made again.
    pub retries: usize,
    pub max_rounds: usize,
    pub max_reply_size: usize,
    pub max_json_depth: usize,
    pub max_pages: usize,
    pub max_tools: usize,
    pub max_in_flight: usize,
    pub max_user_clients: usize,
    pub tools: ToolTables,
    pub rules: RuleList,
    /// What all the above was made from, for grants and `--server` to vary.
    entry: ServerEntry,
}

impl Server {
    /// Checks a table, and fills in its defaults.
    pub(super) fn new(id: &str, entry: ServerEntry, folder: &Path) -> Result<Self, String> {
        check_server_id(id)?;
        let endpoint = entry.endpoint(folder)?;
        // Whoever is on the path to an unauthenticated peer could force a downgrade.
        let is_exposed = matches!(&endpoint, Endpoint::Http(http) if is_insecure(&http.url));
        let is_strict = entry.profile == ProfileName::Strict;
        // Asking for the old transport is asking for an old revision.
        let is_sse = entry.transport == Some(HttpTransport::Sse);
        let floor =
            if is_strict || is_exposed && !is_sse { Revision::MODERN } else { Revision::V20241105 };
        Ok(Self {
            id: id.to_owned(),
            endpoint,
            folder: folder.to_owned(),
            profile: entry.profile.profile(),
            elicitation: entry.elicitation,
            minimum_revision: entry.minimum_revision.unwrap_or(floor),
            timeout: entry.timeout.map_or(DEFAULT_TIMEOUT, |set| set.0),
            connect_timeout: or_seconds(entry.connect_timeout, 10),
            input_timeout: or_seconds(entry.input_timeout, 600),
            wait_timeout: or_seconds(entry.wait_timeout, 7 * 86_400),
            on_unknown: entry.on_unknown,
            idle_timeout: or_seconds(entry.idle_timeout, 300),
            retries: entry.retries.map_or(0, |set| set.0),
            max_rounds: entry.max_rounds.map_or(4, |set| set.0),
            max_reply_size: entry.max_reply_size.map_or(16 << 20, |set| set.0),
            max_json_depth: entry.max_json_depth.map_or(128, |set| set.0),
            max_pages: entry.max_pages.map_or(100, |set| set.0),
            max_tools: entry.max_tools.map_or(10_000, |set| set.0),
            max_in_flight: entry.max_in_flight.map_or(256, |set| set.0),
            max_user_clients: entry.max_user_clients.map_or(100, |set| set.0),
            tools: ToolTables::new(&entry.tools),
            rules: entry.rules.clone(),
            entry,
        })
    }

    /// By its id or its alias.
    pub(crate) fn is_called(&self, id: &str) -> bool {
        self.id == id || self.entry.alias.as_deref() == Some(id)
    }

    /// Whether the editor's file that it came from leaves it the tool.
    pub(super) fn allows(&self, tool: &str) -> bool {
        self.entry.tool_filter.allows(tool)
    }

    /// `None` unless it is reached over HTTP. It may hold a secret.
    pub(crate) fn url(&self) -> Option<&Url> {
        match &self.endpoint {
            Endpoint::Http(http) => Some(&http.url),
            Endpoint::Stdio(_) | Endpoint::Provider => None,
        }
    }

    /// Whether `url` is at the server's own origin, which its credentials must not leave unasked.
    pub(super) fn shares_origin_with(&self, url: &str) -> bool {
        let Some(own) = self.url() else { return false };
        Url::parse(url).is_ok_and(|other| other.origin() == own.origin())
    }

    /// `None` if nobody can log in to it.
    pub(crate) fn login(&self) -> Option<&LoginSettings> {
        match &self.endpoint {
            Endpoint::Http(http) => http.login.as_ref(),
            Endpoint::Stdio(_) | Endpoint::Provider => None,
        }
    }

    /// Whether each end user has a login, connections and idempotency keys of their own.
    pub(crate) fn is_per_user(&self) -> bool {
        self.login().is_some_and(|login| login.per == Per::User)
    }

    /// Whether one client can serve both, since they differ at most in what the client does not read.
    pub(crate) fn is_reached_as(&self, other: &Self) -> bool {
        // No `..`, so that a new field does not compile until it is judged here.
        let Self {
            id,
            endpoint,
            folder,
            profile,
            elicitation,
            minimum_revision,
            timeout,
            connect_timeout,
            input_timeout,
            wait_timeout: _,
            on_unknown: _,
            idle_timeout,
            retries: _,
            max_rounds,
            max_reply_size,
            max_json_depth,
            max_pages,
            max_tools,
            max_in_flight,
            max_user_clients,
            tools: _,
            rules: _,
            entry: _,
        } = self;
        profile.name == other.profile.name
            && *id == other.id
            && *endpoint == other.endpoint
            && *folder == other.folder
            && *elicitation == other.elicitation
            && *minimum_revision == other.minimum_revision
            && *timeout == other.timeout
            && *connect_timeout == other.connect_timeout
            && *input_timeout == other.input_timeout
            && *idle_timeout == other.idle_timeout
            && *max_rounds == other.max_rounds
            && *max_reply_size == other.max_reply_size
            && *max_json_depth == other.max_json_depth
            && *max_pages == other.max_pages
            && *max_tools == other.max_tools
            && *max_in_flight == other.max_in_flight
            && *max_user_clients == other.max_user_clients
    }

    /// How long the host may take to answer the questions of one input round.
    pub(crate) fn longest_round(&self) -> Duration {
        if self.elicitation == Elicitation::Ask { self.input_timeout } else { self.timeout }
    }

    /// The server as it would be under the strict profile.
    pub(crate) fn as_strict(&self) -> Result<Self, String> {
        let entry = ServerEntry { profile: ProfileName::Strict, ..self.entry.clone() };
        Self::new(&self.id, entry, &self.folder)
    }

    pub(super) fn entry(&self) -> &ServerEntry {
        &self.entry
    }

    pub(super) fn ad_hoc(id: &str, url: &str, folder: &Path) -> Result<Self, String> {
        Self::new(id, ServerEntry { url: Some(Secret::new(url)), ..ServerEntry::default() }, folder)
    }

    /// The server at another URL. At another origin, it has none of its credentials.
    pub(super) fn at_url(&self, url: &str) -> Result<Self, String> {
        let mut entry = self.entry.clone();
        if !self.shares_origin_with(url) {
            entry.forget_endpoint();
        }
        entry.url = Some(Secret::new(url));
        Self::new(&self.id, entry, &self.folder)
    }
}
