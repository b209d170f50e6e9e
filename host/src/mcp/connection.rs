//! A link to a server, and what was agreed on it.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio_util::sync::DropGuard;

use super::header_plans::HeaderPlans;
use super::link::Link;
use super::listing::ttl_of;
use crate::config::Revision;
use crate::json::Json;

pub(crate) struct Connection {
    pub(super) link: Link,
    pub revision: Revision,
    /// What the server called itself when the connection was made.
    pub server_info: Option<ServerInfo>,
    pub offers_tools: bool,
    /// The latest `DiscoverResult`.
    pub(super) discovery: Mutex<Option<Discovery>>,
    pub(super) header_plans: HeaderPlans,
    /// A request has failed, perhaps because the session is gone.
    pub(super) is_in_doubt: AtomicBool,
    _session: Option<DropGuard>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct ServerInfo {
    pub name: String,
    pub version: String,
}

/// What a handshake came to.
pub(super) struct Agreement {
    pub revision: Revision,
    /// The result of `server/discover` or of `initialize`.
    pub greeting: Json,
    pub discover: Option<Json>,
    /// An HTTP session lasts as long as this.
    pub session: Option<DropGuard>,
}

impl Connection {
    pub(super) fn new(link: Link, agreement: Agreement) -> Self {
        let Agreement { revision, greeting, discover, session } = agreement;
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
            is_in_doubt: AtomicBool::new(false),
            _session: session,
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
