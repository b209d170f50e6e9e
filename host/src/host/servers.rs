//! How a tenant's servers are just now.

use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use super::TenantHost;
use crate::base::call::HealthState;
use crate::base::text::shorten;
use crate::config::{Endpoint, Grant};

const PROBE_TIME: Duration = Duration::from_secs(5);

/// It names no address or command, which are the operator's.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerStatus {
    server_id: String,
    state: HealthState,
    /// `http` or `stdio`.
    transport: &'static str,
    strict: bool,
    /// The revision of MCP that was agreed.
    revision: Option<&'static str>,
    /// What the server calls itself.
    name: Option<String>,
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
            strict: server.is_strict(),
            revision: connection.as_ref().map(|connection| connection.revision.as_str()),
            name: info.map(|info| {
                format!("{} {}", shorten(&info.name, 100), shorten(&info.version, 100))
            }),
        }
    }
}
