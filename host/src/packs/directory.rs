//! The packs that a tenant can run: the operator's, and its own uploads.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::loader::Loader;
use super::pack::Pack;
use super::puller::Puller;
use super::stored::StoredComponents;
use crate::config::Config;
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::scripts::Script;
use crate::store::{PackStore, StoredPack};
use crate::sync::lock;
use crate::tenants::{PackSource, Tenant};
use crate::text::shorten;

/// A pack as a tenant gives it.
pub(crate) enum Upload {
    Component(Bytes),
    Script(Script),
}

impl Upload {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Component(bytes) => bytes.len(),
            Self::Script(script) => script.size(),
        }
    }
}

/// One config, and the packs that it lists.
pub(crate) struct OperatorsPacks {
    config: Arc<Config>,
    packs: OnceCell<Arc<[Pack]>>,
}

pub(crate) struct PackDirectory {
    loader: Arc<Loader>,
    puller: Arc<Puller>,
    components: Arc<StoredComponents>,
    store: PackStore,
    operators: Mutex<Arc<OperatorsPacks>>,
}

impl PackDirectory {
    pub(crate) fn new(
        config: Arc<Config>,
        loader: Arc<Loader>,
        puller: Arc<Puller>,
        components: Arc<StoredComponents>,
        store: PackStore,
    ) -> Self {
        let operators = Mutex::new(OperatorsPacks { config, packs: OnceCell::new() }.into());
        Self { loader, puller, components, store, operators }
    }

    /// The packs that the config lists, loaded on first use.
    pub(crate) async fn configured(&self) -> Result<Arc<[Pack]>> {
        let operators = lock(&self.operators).clone();
        operators.packs.get_or_try_init(|| self.load_listed(&operators.config)).await.cloned()
    }

    /// Reads a config's packs anew, and fails if one of them or of its workflows cannot be used.
    pub(crate) async fn load_for(&self, config: Arc<Config>) -> Result<OperatorsPacks> {
        let packs = self.load_listed(&config).await?;
        check_workflows(&config, &packs)?;
        Ok(OperatorsPacks { config, packs: packs.into() })
    }

    /// New runs get these. Those that have begun finish on their own.
    pub(crate) fn replace(&self, packs: OperatorsPacks) {
        *lock(&self.operators) = packs.into();
    }

    fn config(&self) -> Arc<Config> {
        lock(&self.operators).config.clone()
    }

    async fn load_listed(&self, config: &Config) -> Result<Arc<[Pack]>> {
        let mut packs: Vec<Pack> = Vec::new();
        for location in &config.packs {
            let pack = self.puller.load(config, location).await?;
            let name = pack.name();
            if packs.iter().any(|earlier| earlier.name() == name) {
                return Err(error!(
                    Config,
                    "{location}: `packs` already has a pack named `{name}`"
                ));
            }
            packs.push(pack);
        }
        Ok(packs.into())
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
        match self.config().workflows.get(workflow) {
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
        let config = self.config();
        let type_id = config.workflows.get(workflow).map_or(workflow, |named| named.type_id());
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

/// The names under `[workflows]` whose node is in none of the packs, each with what is wrong.
pub(crate) fn broken_workflows<'a>(config: &'a Config, packs: &[Pack]) -> Vec<(&'a str, String)> {
    let type_ids: HashSet<_> =
        packs.iter().flat_map(Pack::tools).map(|node| node.type_id).collect();
    let targets = config.workflows.iter().map(|(name, workflow)| (name, workflow.type_id()));
    let broken = targets.filter(|(_, target)| !type_ids.contains(*target));
    broken
        .map(|(name, target)| {
            (name.as_str(), format!("no pack in `packs` has the node `{target}`"))
        })
        .collect()
}

pub(crate) fn check_workflows(config: &Config, packs: &[Pack]) -> Result<()> {
    match broken_workflows(config, packs).first() {
        Some((name, problem)) => Err(error!(Config, "workflow `{name}`: {problem}")),
        None => Ok(()),
    }
}
