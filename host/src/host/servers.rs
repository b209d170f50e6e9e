//! How a tenant's servers are just now.

use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use super::tenant::TenantHost;
use crate::calls::HealthState;
use crate::config::{Endpoint, Grant};
use crate::mcp::ServerInfo;
use crate::text::shorten;

const PROBE_TIME: Duration = Duration::from_secs(5);

/// It names no address or command, which are the operator's.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerStatus {
    server_id: String,
    state: HealthState,
    /// `http` or `stdio`.
    transport: &'static str,
    /// `open` or `strict`.
    profile: &'static str,
    /// The revision of MCP that was agreed.
    revision: Option<&'static str>,
    /// What the server calls itself.
    server_info: Option<ServerInfo>,
}

impl TenantHost {
    pub(crate) async fn servers(&self) -> Vec<ServerStatus> {
        join_all(self.tenant.grants.values().map(|grant| self.probe(grant))).await
    }

    async fn probe(&self, Grant { server, .. }: &Grant) -> ServerStatus {
        let upstream = self.runner().broker.upstreams.get(self.name(), server);
        let health = tokio::time::timeout(PROBE_TIME, upstream.client.health()).await;
        let connection = upstream.client.connection();
        let info = connection.as_ref().and_then(|connection| connection.server_info.as_ref());
        ServerStatus {
            server_id: server.id.clone(),
            state: health.map_or(HealthState::Unreachable, |health| health.state),
            transport: if matches!(server.endpoint, Endpoint::Http(_)) { "http" } else { "stdio" },
            profile: if server.is_strict() { "strict" } else { "open" },
            revision: connection.as_ref().map(|connection| connection.revision.as_str()),
            server_info: info.map(|info| ServerInfo {
                name: shorten(&info.name, 100).into(),
                version: shorten(&info.version, 100).into(),
            }),
        }
    }
}
