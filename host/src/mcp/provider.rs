//! An embedder's own tools, served in this process as if they were a server's.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::context::CallContext;
use super::fault::{Fault, INVALID_PARAMS, METHOD_NOT_FOUND, McpError, RpcError};
use super::wire::RpcRequest;
use crate::config::{Revision, Server};
use crate::json::Json;

/// Tools that run in the embedder's process. The config names the server with `provider = true`,
/// and [`HostBuilder::provider`](crate::HostBuilder::provider) supplies it.
///
/// Grants, tiers, approvals and the ledger apply as for any other server. A call is dropped once
/// the server's `timeout` is up. If it is dropped or panics, a write is unknown.
#[async_trait::async_trait]
pub trait ToolProvider: Send + Sync + 'static {
    /// The tools that this tenant sees, each an MCP `Tool`: `{name, description?, inputSchema}`.
    async fn list_tools(&self, tenant: &str) -> Result<Vec<Json>, ProviderError>;

    /// Gives an MCP `CallToolResult`, which reaches the pack byte for byte.
    async fn call_tool(&self, call: ProvidedCall) -> Result<Json, ProviderError>;
}

/// One call of a [`ToolProvider`]'s tool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProvidedCall {
    /// The tenant that it is made for.
    pub tenant: String,
    /// The tool's name, which may be any text.
    pub name: String,
    /// A JSON object, as the pack wrote it. It has not been checked against the tool's schema.
    pub arguments: Json,
}

/// Why a [`ToolProvider`] has no result. A tool that ran and failed gives a result with `isError`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProviderError {
    /// The call is wrong, as for an unknown tool. The pack gets this message in a JSON-RPC error,
    /// and so does every later caller of a write's key.
    #[error("{0}")]
    Invalid(String),
    /// Nothing was done, so a write's key may be used again. The text goes to the operator's log.
    #[error("{0}")]
    Unavailable(String),
    /// A write may or may not have happened. The text goes to the operator's log.
    #[error("{0}")]
    Unknown(String),
}

/// One tenant's way to a provider.
#[derive(Clone)]
pub(super) struct ProviderLink {
    pub provider: Arc<dyn ToolProvider>,
    pub server: Arc<Server>,
    pub tenant: String,
}

impl ProviderLink {
    pub(super) async fn exchange(
        &self,
        request: &RpcRequest,
        context: &CallContext,
    ) -> Result<Json, McpError> {
        if context.deadline.left().is_zero() {
            return Err(Fault::timeout_before_sending().into());
        }
        // In a task, so that a panic ends only this call.
        let answer = self.clone().answer(request.method, request.params());
        let task = AbortOnDropHandle::new(tokio::spawn(answer.in_current_span()));
        let ended = context.deadline.bound(task).await.ok_or_else(Fault::timeout)?;
        let result = ended.map_err(|_| Fault::new("provider-failed", "it panicked"))??;
        if result.as_str().len() > self.server.max_reply_size {
            return Err(Fault::too_large().into());
        }
        if result.is_deeper_than(self.server.max_json_depth) {
            return Err(Fault::too_deep().into());
        }
        if !result.is_object() {
            return Err(Fault::malformed("is not an object").into());
        }
        Ok(result)
    }

    async fn answer(self, method: &'static str, params: Json) -> Result<Json, McpError> {
        match method {
            "server/discover" => {
                let versions = [Revision::MODERN.as_str()];
                Ok(json!({ "supportedVersions": versions, "capabilities": { "tools": {} } }).into())
            }
            "tools/list" => {
                let tools = self.provider.list_tools(&self.tenant).await?;
                Ok(Json::of(&BTreeMap::from([("tools", tools)])))
            }
            "tools/call" => {
                let call = ProvidedCall {
                    tenant: self.tenant,
                    name: params.field("name").unwrap_or_default(),
                    arguments: params.member("arguments").unwrap_or_else(Json::empty_object),
                };
                Ok(self.provider.call_tool(call).await?)
            }
            _ => Err(rpc_error(METHOD_NOT_FOUND, "Method not found")),
        }
    }
}

impl From<ProviderError> for McpError {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Invalid(message) => rpc_error(INVALID_PARAMS, &message),
            ProviderError::Unavailable(why) => {
                Fault::not_sent("provider-unavailable", "it is not available").because(why).into()
            }
            ProviderError::Unknown(why) => {
                Fault::new("provider-failed", "it failed").because(why).into()
            }
        }
    }
}

fn rpc_error(code: i64, message: &str) -> McpError {
    McpError::Rpc(RpcError::new(json!({ "code": code, "message": message }).into(), true))
}
