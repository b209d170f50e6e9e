//! How a tenant's servers are just now.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::calls::HealthState;
use crate::config::Endpoint;
use crate::mcp::ServerInfo;
use crate::text::shorten;
use crate::tools::Upstream;

const PROBE_TIME: Duration = Duration::from_secs(5);

/// It names no address or command, which are the operator's.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerStatus {
    server_id: String,
    state: HealthState,
    /// `http`, `stdio` or `provider`.
    transport: &'static str,
    /// `open` or `strict`.
    profile: &'static str,
    /// The revision of MCP that was agreed.
    revision: Option<&'static str>,
    /// What the server calls itself.
    server_info: Option<ServerInfo>,
    /// Whose its login is, `tenant` or `user`, if it has a `login` table or has wanted one.
    #[serde(skip_serializing_if = "Option::is_none")]
    login_per: Option<&'static str>,
    /// It cannot be used until someone logs in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_login: bool,
}

impl ServerStatus {
    pub(super) async fn probe(upstream: Arc<Upstream>) -> Self {
        let server = &upstream.client.server;
        let health = tokio::time::timeout(PROBE_TIME, upstream.health()).await;
        let needs_login = upstream.client.wants_login();
        let login = server.login().filter(|login| needs_login || !login.is_optional);
        let connection = upstream.client.connection();
        let info = connection.as_ref().and_then(|connection| connection.server_info.as_ref());
        Self {
            server_id: server.id.clone(),
            state: health.map_or(HealthState::Unreachable, |health| health.state),
            transport: match server.endpoint {
                Endpoint::Http(_) => "http",
                Endpoint::Stdio(_) => "stdio",
                Endpoint::Provider => "provider",
            },
            login_per: login.map(|_| if server.is_per_user() { "user" } else { "tenant" }),
            needs_login,
            profile: server.profile.name,
            revision: connection.as_ref().map(|connection| connection.revision.as_str()),
            server_info: info.map(|info| ServerInfo {
                name: shorten(&info.name, 100).into(),
                version: shorten(&info.version, 100).into(),
            }),
        }
    }
}
