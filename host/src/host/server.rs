//! [`TenantServer`].

use std::sync::Arc;

use super::parts::Parts;
use crate::broker::check_resources_are_granted;
use crate::calls::{Answer, Request, Writes};
use crate::config::Grant;
use crate::error::{Error, Result, error};
use crate::mcp::{Resources, list_resources};
use crate::tenants::Principal;
use crate::text::shorten;
use crate::tools::{Patience, PinReport, ToolDescriptor, Upstream, granted_tools, pin_server};

/// One server, as far as it is granted to a tenant. See [`TenantHost::server`](crate::TenantHost::server).
#[derive(Clone)]
pub struct TenantServer {
    parts: Arc<Parts>,
    principal: Principal,
    grant: Grant,
}

impl TenantServer {
    pub(super) fn new(parts: Arc<Parts>, principal: Principal, server_id: &str) -> Result<Self> {
        let Some(grant) = principal.tenant.grant(server_id).cloned() else {
            let known = principal.tenant.grants.keys().map(String::as_str).collect::<Vec<_>>();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            let asked = shorten(server_id, 128);
            return Err(error!(NotFound, "there is no server `{asked}`; the config has: {known}"));
        };
        Ok(Self { parts, principal, grant })
    }

    /// The server's id.
    pub fn id(&self) -> &str {
        &self.grant.server.id
    }

    /// Its part of the catalog, sorted by id. Unlike the catalog, it fails if the server is down.
    pub async fn tools(&self) -> Result<Vec<ToolDescriptor>> {
        let listed = granted_tools(&self.grant, &self.upstream(), Patience::Whole).await;
        let mut tools = listed.map_err(|why| self.failure(why))?;
        tools.sort_by(|a, b| a.tool_id.cmp(&b.tool_id));
        Ok(tools)
    }

    /// All its resources and templates. A server that offers none has empty lists.
    pub async fn resources(&self) -> Result<Resources> {
        check_resources_are_granted(&self.grant).map_err(|why| error!(Forbidden, "{why}"))?;
        let client = self.upstream().client.clone();
        let cpu = client.share.cpu.clone();
        cpu.run(async move { list_resources(&client).await }).await.map_err(|why| self.failure(why))
    }

    /// Reads a resource, on the same path as a pack.
    pub async fn read_resource(&self, uri: &str) -> Result<Answer> {
        let request = Request::ReadResource { server_id: self.id().into(), uri: uri.into() };
        self.parts.executor.call(self.principal.clone(), request, Writes::Refuse).await
    }

    /// Lists its tools as a strict server's, and writes these to the lock file. `asked_as` is the id
    /// or alias that the caller gave.
    pub(super) async fn pin(&self, asked_as: &str, tools: &[String]) -> Result<PinReport> {
        let strict = self.grant.server.as_strict();
        let strict = strict.map_err(|why| error!(Config, "server `{asked_as}`: {why}"))?;
        let client = self.parts.upstreams.new_client(&self.principal, &Arc::new(strict));
        pin_server(&client, tools.to_vec(), self.parts.config.get().lock_file()).await
    }

    fn upstream(&self) -> Arc<Upstream> {
        self.parts.upstreams.get(&self.principal, &self.grant.server)
    }

    fn failure(&self, why: impl std::fmt::Display) -> Error {
        error!(Server, "server `{}`: {why}", self.id())
    }
}
