//! Loads components from the store, and keeps the ones that were used last.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::OnceCell;

use super::loader::{Loader, digest_of};
use super::pack::{Loaded, Pack};
use crate::config::Limits;
use crate::error::{Error, error};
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
        Self { loader, store, kept: Mutex::default() }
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
            let bytes: Arc<[u8]> = self.store.component(tenant, digest).await?.into();
            if digest_of(bytes.clone()).await? != digest {
                return Err(LoadError::Damaged);
            }
            Ok(self.loader.compile(bytes, digest.to_owned(), limits, source).await?)
        };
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
