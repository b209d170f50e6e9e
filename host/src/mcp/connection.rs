//! A way to a server, and what was agreed on it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio_util::sync::DropGuard;

use super::attempt::Attempt;
use super::fault::{CAPABILITY_MISSING, Fault, HEADER_MISMATCH, McpError, VERSION_UNSUPPORTED};
use super::listing::HeaderPlans;
use super::secrets::Secrets;
use super::wire::Request;
use super::{Shared, http, stdio, wire};
use crate::config::{Endpoint, Revision, Server};
use crate::json::Json;

/// Opens links to one server for one tenant.
pub(super) struct Transport {
    server: Arc<Server>,
    tenant: String,
    shared: Arc<Shared>,
    http: OnceLock<Arc<http::Endpoint>>,
    stdio: OnceLock<stdio::Launcher>,
}

impl Transport {
    pub(super) fn new(server: Arc<Server>, tenant: &str, shared: Arc<Shared>) -> Self {
        Self {
            server,
            tenant: tenant.to_owned(),
            shared,
            http: OnceLock::new(),
            stdio: OnceLock::new(),
        }
    }

    pub(super) async fn open(&self) -> Result<Link, Fault> {
        if self.shared.stop.is_cancelled() {
            return Err(Fault::not_sent("shutting-down", "the host is shutting down"));
        }
        let (server, shared) = (self.server.clone(), self.shared.clone());
        let secrets = Secrets::new(&self.tenant, &server, shared.vault.clone());
        match &self.server.endpoint {
            Endpoint::Http(config) => {
                let endpoint = match self.http.get() {
                    Some(endpoint) => endpoint,
                    None => {
                        let endpoint = http::Endpoint::new(server, config, secrets, shared)?;
                        self.http.get_or_init(|| endpoint.into())
                    }
                };
                Ok(Link::Http(http::Link::new(endpoint.clone())))
            }
            Endpoint::Stdio(config) => {
                let launcher = self
                    .stdio
                    .get_or_init(|| stdio::Launcher::new(server, config, secrets, shared));
                Ok(Link::Stdio(launcher.launch().await?))
            }
        }
    }

    /// Whether the link should still be given new requests.
    pub(super) async fn is_current(&self, link: &Link) -> Result<bool, Fault> {
        match (link, self.stdio.get()) {
            (Link::Stdio(process), Some(launcher)) => launcher.is_current(process).await,
            _ => Ok(true),
        }
    }
}

pub(super) enum Link {
    Http(Arc<http::Link>),
    Stdio(stdio::Process),
}

impl Link {
    /// Sends a request once, and waits for its reply until the attempt's deadline.
    pub(super) async fn exchange(
        &self,
        request: &Request,
        attempt: &Attempt,
    ) -> Result<Json, McpError> {
        let mut outcome = match self {
            Self::Http(link) => link.exchange(request, attempt).await,
            Self::Stdio(process) => process.exchange(request, attempt).await,
        };
        if let Err(McpError::Rpc(error)) = &mut outcome {
            // These codes prove nothing where a tool or a gateway may have passed them on.
            let by_code = match (error.code, error.http_status) {
                (Some(HEADER_MISMATCH | CAPABILITY_MISSING | VERSION_UNSUPPORTED), Some(400)) => {
                    true
                }
                (Some(CAPABILITY_MISSING), None | Some(200))
                | (Some(VERSION_UNSUPPORTED), None) => request.is_modern(),
                _ => false,
            };
            error.refusal = by_code || error.http_status == Some(401);
            // With no id, it is the transport that answered, and its status means what it would alone.
            error.refusal |= !error.addressed
                && error.http_status.is_some_and(|status| http::TURNED_AWAY.contains(&status));
            let names_session = error
                .json
                .field::<String>("message")
                .is_some_and(|text| text.to_lowercase().contains("session"));
            error.refusal |= self.has_session() && error.http_status == Some(404) && names_session;
        }
        outcome
    }

    pub(super) fn has_session(&self) -> bool {
        matches!(self, Self::Http(link) if link.has_session())
    }

    pub(super) fn is_closed(&self) -> bool {
        matches!(self, Self::Stdio(process) if !process.is_running())
    }

    /// Finishes a legacy handshake. An HTTP session lasts as long as the guard.
    pub(super) async fn begin_session(
        &self,
        revision: Revision,
    ) -> Result<Option<DropGuard>, Fault> {
        match self {
            Self::Http(link) => link.begin_session(revision).await.map(Some),
            Self::Stdio(process) => {
                process.tell(wire::INITIALIZED);
                Ok(None)
            }
        }
    }
}

pub(crate) struct Connection {
    pub(super) link: Link,
    pub revision: Revision,
    /// What the server called itself when the connection was made.
    pub server_info: Option<ServerInfo>,
    pub offers_tools: bool,
    /// The latest `DiscoverResult`.
    pub(super) discovery: Mutex<Option<Discovery>>,
    pub(super) header_plans: HeaderPlans,
    pub(super) _session: Option<DropGuard>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct ServerInfo {
    pub name: String,
    pub version: String,
}

impl Connection {
    /// `greeting` is the result of `server/discover` or of `initialize`.
    pub(super) fn new(
        link: Link,
        revision: Revision,
        greeting: &Json,
        discover: Option<Json>,
    ) -> Self {
        let in_meta = greeting
            .member("_meta")
            .and_then(|meta| meta.field("io.modelcontextprotocol/serverInfo"));
        Self {
            link,
            revision,
            server_info: in_meta.or_else(|| greeting.field("serverInfo")),
            offers_tools: greeting
                .member("capabilities")
                .and_then(|all| all.member("tools"))
                .is_some_and(|tools| tools.is_object()),
            discovery: Mutex::new(discover.map(Discovery::new)),
            header_plans: HeaderPlans::default(),
            _session: None,
        }
    }

    /// Whether calls carry `Mcp-Param-*` headers.
    pub(crate) fn mirrors_arguments(&self) -> bool {
        self.revision == Revision::MODERN && matches!(self.link, Link::Http(_))
    }
}

#[derive(Clone)]
pub(super) struct Discovery {
    pub result: Json,
    received: Instant,
    ttl: Duration,
}

impl Discovery {
    pub(super) fn new(result: Json) -> Self {
        Self { ttl: ttl_of(&result), result, received: Instant::now() }
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.received.elapsed() < self.ttl
    }
}

/// How long a result may be kept: its `ttlMs`, but at most a day.
pub(super) fn ttl_of(result: &Json) -> Duration {
    const LONGEST_MS: f64 = 86_400_000.0;
    Duration::from_millis(result.field::<f64>("ttlMs").unwrap_or(0.0).min(LONGEST_MS) as u64)
}
