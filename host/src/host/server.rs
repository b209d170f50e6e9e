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
use crate::tools::{Patience, ToolDescriptor, Upstream, granted_tools};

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

    pub(super) fn grant(&self) -> &Grant {
        &self.grant
    }

    fn upstream(&self) -> Arc<Upstream> {
        self.parts.upstreams.get(&self.principal, &self.grant.server)
    }

    fn failure(&self, why: impl std::fmt::Display) -> Error {
        error!(Server, "server `{}`: {why}", self.id())
    }
}
