//! OpenWOP v1's `invokeTool` and `serverStatus`, for packs that are being ported.
//!
//! `use packhost_sdk::v1::McpV1` adds them to `ctx.mcp`. New code uses
//! [`Mcp::call_tool`] and [`Mcp::server_health`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallError, HealthState, Mcp, Raw, ToolCall};

/// v1's methods of `ctx.mcp`.
pub trait McpV1 {
    /// v1's `invokeTool`.
    fn invoke_tool(&self, call: impl Into<ToolCall>) -> Result<Invoked, CallError>;

    /// v1's `serverStatus`, from a health probe.
    fn server_status(&self, server_id: &str) -> Result<ServerStatus, CallError>;
}

/// What `invokeTool` returns.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Invoked {
    /// `structuredContent` if it is present and not null, else `content`.
    pub result: Raw,
    /// Whether `raw.isError` is exactly `true`.
    pub is_error: bool,
    /// The `CallToolResult`, unaltered.
    pub raw: Raw,
}

/// What `serverStatus` returns.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    /// The id that was asked about.
    pub server_id: String,
    /// Whether the server can be used.
    pub status: Status,
    /// The newest revision that the server offers, if it answered `server/discover`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    /// What the server calls itself, if it answered `server/discover`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_info: Option<ServerInfo>,
}

/// v1's words for a server's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// `reachable`.
    Connected,
    /// `unreachable`.
    Disconnected,
    /// `incompatible`.
    Error,
}

/// What a server calls itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServerInfo {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
}

impl McpV1 for Mcp {
    fn invoke_tool(&self, call: impl Into<ToolCall>) -> Result<Invoked, CallError> {
        let answer = self.call_tool(call)?;
        let is_error = answer.is_error();
        let raw = answer.into_raw();
        let result = raw.member("structuredContent").or_else(|| raw.member("content"));
        let result = result.unwrap_or_else(|| Raw::from_host("null".into()));
        Ok(Invoked { result, is_error, raw })
    }

    fn server_status(&self, server_id: &str) -> Result<ServerStatus, CallError> {
        let health = self.server_health(server_id)?;
        let discover = health.discover.as_ref();
        let versions = discover.and_then(|found| found.field::<Vec<String>>("supportedVersions"));
        let meta = discover.and_then(|found| found.member("_meta"));
        Ok(ServerStatus {
            server_id: server_id.to_owned(),
            status: match health.state {
                HealthState::Reachable => Status::Connected,
                HealthState::Unreachable => Status::Disconnected,
                HealthState::Incompatible => Status::Error,
            },
            protocol_version: versions.and_then(|versions| versions.into_iter().max()),
            server_info: meta.and_then(|meta| meta.field("io.modelcontextprotocol/serverInfo")),
        })
    }
}
