//! Loads components from the store, and keeps the ones that were used last.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::loader::Loader;
use super::pack::{Loaded, Pack};
use crate::config::Limits;
use crate::error::{Error, error};
use crate::scripts::{Component, Engine, StoredForm};
use crate::store::PackStore;
use crate::sync::lock;
use crate::tenants::PackSource;

/// How many stored components are kept loaded.
const MAX_KEPT: usize = 128;

/// Why a stored component is not loaded.
#[derive(Clone, Debug)]
pub(crate) enum LoadError {
    /// Its bytes are not the ones that were stored, so no host will ever load it.
    Damaged,
    /// It was loaded before it was stored, so the fault is this host's and may pass.
    Failed(Error),
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Damaged => {
                error!(Pack, "the stored component is damaged: it does not match its digest")
            }
            LoadError::Failed(error) => error,
        }
    }
}

pub(crate) struct StoredComponents {
    loader: Arc<Loader>,
    store: PackStore,
    /// By digest. Whose a pack is does not follow from its bytes, so that is not kept.
    kept: Mutex<HashMap<String, Kept>>,
    /// Those that stored scripts have named, by digest.
    engines: Mutex<HashMap<String, Arc<Engine>>>,
}

/// One load, which concurrent callers share.
type Load = Arc<OnceCell<Tried>>;

struct Tried {
    /// Those that `describe` ran under.
    limits: Limits,
    outcome: Result<Arc<Loaded>, LoadError>,
}

struct Kept {
    last_used: Instant,
    load: Load,
}

impl StoredComponents {
    pub(crate) fn new(loader: Arc<Loader>, store: PackStore) -> Self {
        Self { loader, store, kept: Mutex::default(), engines: Mutex::default() }
    }

    /// `tenant` is the one who needs it.
    pub(crate) async fn load(
        &self,
        tenant: &str,
        digest: &str,
        limits: Limits,
        source: PackSource,
    ) -> Result<Pack, LoadError> {
        let compile = || async {
            let component = self.read(tenant, digest).await?;
            Ok(self.loader.compile(component, limits, source).await?)
        };
        // It is cheap to load, and would push others out.
        if source == PackSource::Submitted {
            return compile().await.map(|loaded| Pack::new(loaded, source));
        }
        loop {
            let load = self.load_of(digest);
            let tried =
                load.get_or_init(|| async { Tried { limits, outcome: compile().await } }).await;
            // Another tenant's limits must not fail this one's load.
            if tried.outcome.is_ok() || tried.limits == limits {
                return Ok(Pack::new(tried.outcome.clone()?, source));
            }
        }
    }

    async fn read(&self, tenant: &str, digest: &str) -> Result<Component, LoadError> {
        let read = match self.store.component(tenant, digest).await? {
            StoredForm::Whole(bytes) => spawn_blocking(|| Component::from_bytes(bytes)),
            StoredForm::OnEngine { engine_digest, section } => {
                let engine = self.engine(tenant, engine_digest).await?;
                spawn_blocking(|| Component::on_engine(engine, section))
            }
        };
        let component = read.await.map_err(Error::from)?.ok();
        component.filter(|component| component.digest == digest).ok_or(LoadError::Damaged)
    }

    async fn engine(&self, tenant: &str, digest: String) -> Result<Arc<Engine>, Error> {
        if let Some(known) = lock(&self.engines).get(&digest) {
            return Ok(known.clone());
        }
        let mut engine = spawn_blocking(Engine::built_in).await?;
        if engine.digest != digest {
            let bytes = self.store.engine(tenant, &digest).await?;
            engine = spawn_blocking(|| Engine::new(bytes)).await?.into();
        }
        Ok(lock(&self.engines).entry(digest).or_insert(engine).clone())
    }

    /// The load that is done or under way. One that has failed is made afresh.
    fn load_of(&self, digest: &str) -> Load {
        let mut kept = lock(&self.kept);
        let earlier = kept.remove(digest).map(|earlier| earlier.load);
        let load = earlier
            .filter(|load| load.get().is_none_or(|tried| tried.outcome.is_ok()))
            .unwrap_or_default();
        if kept.len() >= MAX_KEPT {
            let oldest = kept.values().map(|other| other.last_used).min();
            kept.retain(|_, other| Some(other.last_used) != oldest);
        }
        kept.insert(digest.to_owned(), Kept { last_used: Instant::now(), load: load.clone() });
        load
    }
}
