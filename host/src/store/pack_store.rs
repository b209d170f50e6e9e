//! [`PackStore`].

use std::sync::Arc;

use bytes::Bytes;

use super::backend::{Access, Database};
use super::sql::Tx;
use super::tables::packs;
use super::tables::packs::StoredPack;
use crate::error::{Result, error};
use crate::scripts::{Component, StoredForm};

/// Tenants' uploads, and the components of uploads and runs. Any host can run what is stored here.
#[derive(Clone)]
pub(crate) struct PackStore(pub(super) Arc<Database>);

impl PackStore {
    /// By name.
    pub(crate) async fn uploads(&self, tenant: &str) -> Result<Vec<StoredPack>> {
        // Looking must not create a store.
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        let own = tenant.to_owned();
        self.0.read(tenant, move |tx| async move { packs::of_tenant(&tx, &own).await }).await
    }

    /// `tenant` is the one who needs it.
    pub(crate) async fn component(&self, tenant: &str, digest: &str) -> Result<StoredForm> {
        let digest = digest.to_owned();
        let read = move |tx| async move { packs::component(&tx, &digest).await };
        Ok(StoredForm::read(self.0.read(tenant, read).await?.into()))
    }

    /// The engine that a stored script names.
    pub(crate) async fn engine(&self, tenant: &str, digest: &str) -> Result<Bytes> {
        let digest = digest.to_owned();
        let read = move |tx| async move { packs::engine(&tx, &digest).await };
        Ok(self.0.read(tenant, read).await?.into())
    }

    /// Stores the pack in place of any with its name, unless the tenant has `limit` others. Gives
    /// it with its time of upload.
    pub(crate) async fn put_upload(
        &self,
        tenant: &str,
        pack: StoredPack,
        component: Component,
        limit: usize,
    ) -> Result<StoredPack> {
        let access = Access::new(tenant, "put_upload");
        let tenant = tenant.to_owned();
        let put = move |tx: Tx| async move {
            // It may take long to send, so it goes before the lock that every tenant needs.
            packs::insert_component(&tx, &component).await?;
            packs::lock_all(&tx).await?;
            let stored = packs::of_tenant(&tx, &tenant).await?;
            if stored.iter().filter(|other| other.name != pack.name).count() >= limit {
                return Err(error!(
                    Limited,
                    "the tenant already has {limit} packs (`limits.stored_packs`); delete one"
                ));
            }
            let pack = StoredPack { uploaded_at: tx.now().await?, ..pack };
            packs::put(&tx, &tenant, &pack).await?;
            Ok(pack)
        };
        self.0.write(access, put).await
    }

    pub(crate) async fn delete_upload(&self, tenant: &str, name: &str) -> Result<()> {
        if self.uploads(tenant).await?.iter().all(|pack| pack.name != name) {
            return Err(error!(NotFound, "the tenant has no pack `{name}`"));
        }
        let access = Access::new(tenant, "delete_upload");
        let tenant = tenant.to_owned();
        let name = name.to_owned();
        let delete = move |tx: Tx| async move {
            packs::lock_all(&tx).await?;
            packs::delete(&tx, &tenant, &name).await
        };
        self.0.write(access, delete).await
    }
}
