//! How a tenant's servers are just now.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::calls::HealthState;
use crate::config::Endpoint;
use crate::mcp::{ServerInfo, health_of};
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
}

impl ServerStatus {
    pub(super) async fn probe(upstream: Arc<Upstream>) -> Self {
        let server = &upstream.client.server;
        let health = tokio::time::timeout(PROBE_TIME, health_of(&upstream.client)).await;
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
            profile: server.profile.name,
            revision: connection.as_ref().map(|connection| connection.revision.as_str()),
            server_info: info.map(|info| ServerInfo {
                name: shorten(&info.name, 100).into(),
                version: shorten(&info.version, 100).into(),
            }),
        }
    }
}
