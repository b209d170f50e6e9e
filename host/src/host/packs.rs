//! The packs that a tenant can run: the operator's, and its own uploads.

use std::sync::Arc;

use super::tenant::TenantHost;
use crate::error::{Result, error};
use crate::packs::{Pack, Trust};
use crate::store::StoredPack;

impl TenantHost {
    /// Stores a pack of the tenant's own, in place of any with its name. It is compiled in a
    /// child process, under `compile_time` and `compile_memory`.
    pub async fn upload(&self, component: impl Into<Arc<[u8]>>) -> Result<StoredPack> {
        let (loader, quota) = (&self.runner().loader, self.runner().quota(&self.tenant));
        let _alone = quota
            .uploading
            .try_acquire()
            .map_err(|_| error!(Limited, "another upload of this tenant's is being compiled"))?;
        let pack = loader.load(component.into(), self.tenant.limits, Trust::Tenant).await?;
        if self.host.packs().await?.iter().any(|operators| operators.name() == pack.name()) {
            return Err(error!(
                Conflict,
                "the operator has a pack named `{}`; give yours another name",
                pack.name()
            ));
        }
        loader.put_upload(&self.tenant, pack).await
    }

    /// The tenant's own packs, by name.
    pub async fn uploads(&self) -> Result<Vec<StoredPack>> {
        // Looking must not create a store.
        if self.runner().store.exists() {
            self.runner().loader.uploads(&self.tenant).await
        } else {
            Ok(Vec::new())
        }
    }

    /// Removes one of the tenant's own packs. Its unfinished runs go on.
    pub async fn delete_upload(&self, name: &str) -> Result<()> {
        self.runner().loader.delete_upload(&self.tenant, name).await
    }

    /// The operator's packs, and then the tenant's own.
    pub async fn packs(&self) -> Result<Vec<Pack>> {
        let mut packs = self.host.packs().await?.to_vec();
        for stored in self.uploads().await? {
            if packs.iter().all(|pack| pack.name() != stored.name) {
                match self.runner().loader.load_upload(&self.tenant, &stored).await {
                    Ok(pack) => packs.push(pack),
                    Err(why) => tracing::warn!(
                        tenant = self.name(),
                        pack = stored.name,
                        "it cannot be loaded: {why}"
                    ),
                }
            }
        }
        Ok(packs)
    }

    /// The pack and node that a type id or a `[workflows]` name stands for. The operator's comes first.
    pub async fn find_node(&self, workflow: &str) -> Result<(Pack, String)> {
        let unknown = || {
            error!(
                NotFound,
                "there is no node or workflow `{}`",
                crate::text::shorten(workflow, 300)
            )
        };
        let type_id = self.host.config().workflows.get(workflow).map_or(workflow, String::as_str);
        let (name, node) = type_id.rsplit_once('.').ok_or_else(unknown)?;
        let pack = match self.host.packs().await?.iter().find(|pack| pack.name() == name) {
            Some(pack) => pack.clone(),
            None => {
                let stored = self
                    .uploads()
                    .await?
                    .into_iter()
                    .find(|stored| stored.name == name)
                    .ok_or_else(unknown)?;
                self.runner().loader.load_upload(&self.tenant, &stored).await?
            }
        };
        pack.node(Some(node))?;
        Ok((pack, node.to_owned()))
    }
}
