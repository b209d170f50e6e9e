//! [`TenantCatalog`].

use futures_util::future::join_all;

use super::parts::Parts;
use super::servers::ServerStatus;
use crate::declarations::{TypeLanguage, server_tools};
use crate::error::Result;
use crate::packs::Pack;
use crate::run_state::HostKind;
use crate::tenants::Principal;
use crate::tools::{Catalog, NodeTool, Patience, ToolDescriptor, catalog, node_catalog};

/// What a tenant can call: the nodes of its packs, and the granted tools of its servers.
pub(super) struct TenantCatalog<'a> {
    pub parts: &'a Parts,
    pub principal: &'a Principal,
}

impl TenantCatalog<'_> {
    pub(super) async fn whole(&self) -> Result<Catalog> {
        let nodes = self.node_tools().await?;
        Ok(catalog(self.principal, &self.parts.upstreams, nodes, self.patience()).await)
    }

    pub(super) async fn nodes(&self) -> Result<Vec<ToolDescriptor>> {
        let nodes = self.node_tools().await?;
        Ok(node_catalog(self.principal, &self.parts.upstreams, nodes, self.patience()).await)
    }

    pub(super) async fn declarations(&self, language: TypeLanguage) -> String {
        let granted = catalog(self.principal, &self.parts.upstreams, Vec::new(), Patience::Whole);
        let tools = granted.await.tools;
        let quota = self.parts.quotas.of(&self.principal.tenant);
        quota.share.cpu.run(async move { language.declare(&server_tools(tools)) }).await
    }

    pub(super) async fn probe_servers(&self) -> Vec<ServerStatus> {
        let probe = |grant| ServerStatus::probe(&self.parts.upstreams, self.principal, grant);
        join_all(self.principal.tenant.grants.values().map(probe)).await
    }

    async fn node_tools(&self) -> Result<Vec<NodeTool>> {
        let packs = self.parts.packs.all(&self.principal.tenant).await?;
        Ok(packs.iter().flat_map(Pack::tools).collect())
    }

    /// Only a command waits for a slow server.
    fn patience(&self) -> Patience {
        if self.parts.kind == HostKind::CommandLine { Patience::Whole } else { Patience::Brief }
    }
}
