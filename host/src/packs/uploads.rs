//! A tenant's own packs. They are stored by digest, so that any host can run them.

use super::Pack;
use super::loader::{Loader, Trust};
use crate::error::{Result, error};
use crate::store::{StoredPack, Tx};
use crate::tenants::Tenant;

impl Loader {
    pub(crate) async fn uploads(&self, tenant: &Tenant) -> Result<Vec<StoredPack>> {
        let tenant = tenant.name.clone();
        self.store.read(move |tx| async move { tx.packs(&tenant).await }).await
    }

    pub(crate) async fn load_upload(&self, tenant: &Tenant, stored: &StoredPack) -> Result<Pack> {
        self.load_stored(&stored.digest, tenant.limits, Trust::Tenant).await
    }

    /// New runs get this version. Those that have begun name their component, and finish on it.
    pub(crate) async fn put_upload(&self, tenant: &Tenant, pack: Pack) -> Result<StoredPack> {
        let (tenant, limit) = (tenant.name.clone(), tenant.limits.stored_packs);
        let put = move |tx: Tx| async move {
            tx.lock_packs().await?;
            if tx.packs(&tenant).await?.iter().filter(|other| other.name != pack.name()).count()
                >= limit
            {
                return Err(error!(
                    Limited,
                    "the tenant already has {limit} packs (`limits.stored_packs`); delete one"
                ));
            }
            let (name, version, digest) =
                (pack.name().into(), pack.version().into(), pack.digest().into());
            let stored = StoredPack { name, version, digest, uploaded_at: tx.now().await? };
            tx.insert_component(&stored.digest, &pack.bytes()).await?;
            tx.put_pack(&tenant, &stored).await.map(|()| stored)
        };
        self.store.write(put).await
    }

    pub(crate) async fn delete_upload(&self, tenant: &Tenant, name: &str) -> Result<()> {
        let found = self.uploads(tenant).await?.into_iter().find(|pack| pack.name == name);
        let (tenant, pack) = (
            tenant.name.clone(),
            found.ok_or_else(|| error!(NotFound, "the tenant has no pack `{name}`"))?,
        );
        let delete = move |tx: Tx| async move {
            tx.lock_packs().await?;
            tx.delete_pack(&tenant, &pack.name).await
        };
        self.store.write(delete).await
    }
}
