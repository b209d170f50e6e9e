//! The packs that a tenant can run: the operator's, and its own uploads.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::loader::Loader;
use super::pack::Pack;
use super::stored::StoredComponents;
use crate::config::Config;
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::scripts::Script;
use crate::store::{PackStore, StoredPack};
use crate::tenants::{PackSource, Tenant};
use crate::text::shorten;

/// A pack as a tenant gives it.
pub(crate) enum Upload {
    Component(Bytes),
    Script(Script),
}

pub(crate) struct PackDirectory {
    config: Arc<Config>,
    loader: Arc<Loader>,
    components: Arc<StoredComponents>,
    store: PackStore,
    configured: OnceCell<Vec<Pack>>,
}

impl PackDirectory {
    pub(crate) fn new(
        config: Arc<Config>,
        loader: Arc<Loader>,
        components: Arc<StoredComponents>,
        store: PackStore,
    ) -> Self {
        Self { config, loader, components, store, configured: OnceCell::new() }
    }

    /// The packs that the config lists, loaded on first use.
    pub(crate) async fn configured(&self) -> Result<&[Pack]> {
        self.configured.get_or_try_init(|| self.load_configured()).await.map(Vec::as_slice)
    }

    async fn load_configured(&self) -> Result<Vec<Pack>> {
        let mut packs: Vec<Pack> = Vec::new();
        for path in &self.config.packs {
            let pack = self.loader.load_file(path, self.config.limits).await?;
            let name = pack.name();
            if packs.iter().any(|earlier| earlier.name() == name) {
                return Err(error!(
                    Config,
                    "{}: `packs` already has a pack named `{name}`",
                    path.display()
                ));
            }
            packs.push(pack);
        }
        Ok(packs)
    }

    /// The names under `[workflows]` whose node is in no configured pack, each with what is wrong.
    pub(crate) async fn broken_workflows(&self) -> Result<Vec<(&str, String)>> {
        let nodes = self.configured().await?.iter().flat_map(Pack::tools);
        let type_ids: HashSet<_> = nodes.map(|node| node.type_id).collect();
        let targets =
            self.config.workflows.iter().map(|(name, workflow)| (name, workflow.type_id()));
        let broken = targets.filter(|(_, target)| !type_ids.contains(*target));
        Ok(broken
            .map(|(name, target)| {
                (name.as_str(), format!("no pack in `packs` has the node `{target}`"))
            })
            .collect())
    }

    /// New runs get this version. Those that have begun name their component, and finish on it.
    pub(crate) async fn upload(&self, tenant: &Tenant, upload: Upload) -> Result<StoredPack> {
        let loaded = match upload {
            Upload::Component(bytes) => {
                self.loader.load(bytes, tenant.limits, PackSource::Tenant).await
            }
            Upload::Script(script) => {
                self.loader.load_script(script, tenant.limits, PackSource::Tenant).await
            }
        };
        // Every upload that is no pack has one code.
        let pack = loaded.map_err(|why| Error::new(why.kind(), why.to_string()))?;
        let name = pack.name();
        if self.configured().await?.iter().any(|operators| operators.name() == name) {
            return Err(error!(
                Conflict,
                "the operator has a pack named `{name}`; give yours another name"
            ));
        }
        let stored = StoredPack {
            name: name.into(),
            version: pack.version().into(),
            digest: pack.digest().into(),
            uploaded_at: 0,
        };
        self.store
            .put_upload(&tenant.name, stored, pack.component().clone(), tenant.limits.stored_packs)
            .await
    }

    /// The operator's packs, and then the tenant's own.
    pub(crate) async fn all(&self, tenant: &Tenant) -> Result<Vec<Pack>> {
        let mut packs = self.configured().await?.to_vec();
        for stored in self.store.uploads(&tenant.name).await? {
            if packs.iter().any(|pack| pack.name() == stored.name) {
                continue;
            }
            match self.load_upload(tenant, &stored).await {
                Ok(pack) => packs.push(pack),
                Err(why) => tracing::warn!(
                    tenant = tenant.name,
                    pack = stored.name,
                    "it cannot be loaded: {why}"
                ),
            }
        }
        Ok(packs)
    }

    /// A run's input, with any defaults of the name that it is started by.
    pub(crate) fn input_of(&self, workflow: &str, given: Json) -> Json {
        match self.config.workflows.get(workflow) {
            Some(named) => named.complete(given),
            None => given,
        }
    }

    /// The pack and node that a type id or a `[workflows]` name stands for. The operator's comes first.
    pub(crate) async fn find_node(
        &self,
        tenant: &Tenant,
        workflow: &str,
    ) -> Result<(Pack, String)> {
        let unknown =
            || error!(NotFound, "there is no node or workflow `{}`", shorten(workflow, 300));
        let type_id = self.config.workflows.get(workflow).map_or(workflow, |named| named.type_id());
        let (name, node) = type_id.rsplit_once('.').ok_or_else(unknown)?;
        let pack = match self.configured().await?.iter().find(|pack| pack.name() == name) {
            Some(pack) => pack.clone(),
            None => {
                let uploads = self.store.uploads(&tenant.name).await?;
                let stored =
                    uploads.iter().find(|stored| stored.name == name).ok_or_else(unknown)?;
                self.load_upload(tenant, stored).await?
            }
        };
        pack.node(Some(node))?;
        Ok((pack, node.to_owned()))
    }

    async fn load_upload(&self, tenant: &Tenant, stored: &StoredPack) -> Result<Pack> {
        Ok(self
            .components
            .load(&tenant.name, &stored.digest, tenant.limits, PackSource::Tenant)
            .await?)
    }
}
