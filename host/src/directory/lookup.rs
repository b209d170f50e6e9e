//! [`Directory`].

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::mirror::{Mirror, Mirrored};
use super::secrets::TenantSecrets;
use crate::config::{LiveConfig, UnknownServers};
use crate::error::{Result, error};
use crate::shared_work::SharedWork;
use crate::store::TenantStore;
use crate::sync::lock;
use crate::tenants::{ConfiguredTenants, Tenant, TenantKey, Tenants};

/// No host acts on a copy of the store's tenants that is older than this. So a change holds on
/// every host after this long, even on one that has lost the store.
pub(crate) const TRUST_TIME: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// Between two looks at the store, however many unknown keys come in.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// How long a key that this host does not know waits for the store to say whether it is new.
const UNKNOWN_KEY_TIME: Duration = Duration::from_secs(2);

/// Is told of a tenant that has changed, or with `None` of one that is gone.
type OnChange = Box<dyn Fn(&str, Option<&Tenant>) + Send + Sync>;

/// Finds tenants and keys, in the usual case in memory. The config's come before the store's.
pub(crate) struct Directory {
    /// Takes the place of both the config's and the store's.
    embedders: Option<Arc<dyn Tenants>>,
    config: LiveConfig,
    configured: Mutex<Arc<ConfiguredTenants>>,
    store: TenantStore,
    secrets: TenantSecrets,
    mirror: Mutex<Mirror>,
    catching_up: SharedWork,
    on_change: OnChange,
    /// Those that have changed, and are yet to be loaded for `on_change`.
    unannounced: Mutex<BTreeSet<String>>,
}

impl Directory {
    pub(crate) fn new(
        config: LiveConfig,
        embedders: Option<Arc<dyn Tenants>>,
        secrets: TenantSecrets,
        on_change: OnChange,
    ) -> Self {
        Self {
            embedders,
            configured: Mutex::new(ConfiguredTenants::new(&config.get()).into()),
            config,
            store: secrets.store.clone(),
            secrets,
            mirror: Mutex::default(),
            catching_up: SharedWork::new(|_| SHORTEST_INTERVAL),
            on_change,
            unannounced: Mutex::default(),
        }
    }

    pub(crate) fn is_embedders(&self) -> bool {
        self.embedders.is_some()
    }

    pub(crate) fn configured(&self) -> Arc<ConfiguredTenants> {
        lock(&self.configured).clone()
    }

    pub(crate) async fn tenant(&self, name: &str) -> Result<Option<Arc<Tenant>>> {
        if let Some(embedders) = &self.embedders {
            return embedders.tenant(name).await;
        }
        if let Some(tenant) = self.configured().tenant(name) {
            return Ok(Some(tenant));
        }
        let mut found = self.in_fresh_mirror(|mirror| mirror.tenant(name));
        if found.is_none() {
            Box::pin(self.catch_up()).await?;
            found = lock(&self.mirror).tenant(name);
        }
        match found {
            Some(mirrored) => self.load(&mirrored).await.map(Some),
            None => Ok(None),
        }
    }

    /// For a loop over all tenants' work, which one tenant that cannot be used must not stop.
    /// It does not look for a new one that the mirror may lack, since there is a next round.
    pub(crate) async fn usable_tenant(&self, name: &str) -> Result<Option<Arc<Tenant>>> {
        if let Some(embedders) = &self.embedders {
            let found = embedders.tenant(name).await;
            let found =
                found.inspect_err(|why| tracing::warn!(tenant = name, "its work must wait: {why}"));
            return Ok(found.unwrap_or_default());
        }
        if self.configured().tenant(name).is_none() && !lock(&self.mirror).is_newer_than(TRUST_TIME)
        {
            self.catch_up().await?;
        }
        Ok(self.known_tenant(name).await)
    }

    pub(crate) async fn key(&self, sha256: &[u8; 32]) -> Result<Option<TenantKey>> {
        if let Some(embedders) = &self.embedders {
            return embedders.key(sha256).await;
        }
        let configured = self.configured();
        if let Some(key) = configured.key(sha256) {
            return Ok(Some(key));
        }
        let mut found = self.in_fresh_mirror(|mirror| mirror.key(sha256));
        if found.is_none() {
            found = Box::pin(self.latest_key(sha256)).await?;
        }
        Ok(found.filter(|key| configured.tenant(&key.tenant).is_none()))
    }

    /// If the store does not answer, a key that the mirror has is an error, and any other is unknown.
    async fn latest_key(&self, sha256: &[u8; 32]) -> Result<Option<TenantKey>> {
        if lock(&self.mirror).key(sha256).is_some() {
            self.catch_up().await?;
        } else {
            let caught_up = tokio::time::timeout(UNKNOWN_KEY_TIME, self.catch_up()).await;
            if !matches!(caught_up, Ok(Ok(()))) {
                return Ok(None);
            }
        }
        Ok(lock(&self.mirror).key(sha256))
    }

    /// Those that are not in the store, by name.
    pub(crate) async fn without_stored(&self) -> Result<Vec<Arc<Tenant>>> {
        match &self.embedders {
            Some(embedders) => embedders.all().await,
            None => Ok(self.configured().all()),
        }
    }

    /// The names of the store's tenants that are served, in order.
    pub(crate) async fn stored_names(&self) -> Result<Vec<String>> {
        if self.is_embedders() {
            return Ok(Vec::new());
        }
        self.catch_up().await?;
        let configured = self.configured();
        let mut names = lock(&self.mirror).names();
        names.retain(|name| configured.tenant(name).is_none());
        names.sort();
        Ok(names)
    }

    /// Takes on the config that is now in force.
    pub(crate) async fn reconfigure(&self) {
        let configured = ConfiguredTenants::new(&self.config.get()).into();
        let before = std::mem::replace(&mut *lock(&self.configured), configured);
        if self.is_embedders() {
            return;
        }
        let mut changed = lock(&self.mirror).unload_tenants();
        changed.extend(before.all().iter().map(|tenant| tenant.name.clone()));
        self.announce(changed).await;
    }

    pub(crate) async fn follow_forever(self: Arc<Self>) {
        tokio::join!(self.poll_forever(), self.announce_forever());
    }

    /// Apart from the polls, since loading one tenant must not leave the mirror stale for the others.
    async fn announce_forever(&self) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let changed = std::mem::take(&mut *lock(&self.unannounced));
            self.announce(changed).await;
        }
    }

    /// Keeps the mirror fresh, so that no request need wait for the store.
    async fn poll_forever(&self) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if !lock(&self.mirror).is_empty() {
                // A store that is down is reported by whatever else needs it.
                let _ = self.catch_up().await;
            }
        }
    }

    /// Reads every change that was committed before this call.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        if !self.store.exists() {
            return Ok(());
        }
        self.catching_up.run(self.read_changes()).await
    }

    async fn read_changes(&self) -> Result<()> {
        let begun = Instant::now();
        let known = lock(&self.mirror).revision;
        let latest = self.store.latest_change().await?;
        // A store that was restored from a backup has fewer changes, and is read from its start.
        let from = if latest < known { 0 } else { known };
        let mut tenants = Vec::new();
        let mut keys = Vec::new();
        if latest != known {
            let mut after = from;
            while self.store.tenants_changed_after(after).await?.append_to(&mut tenants) {
                after = tenants.last().map_or(after, |row| row.revision);
            }
            after = from;
            while self.store.keys_changed_after(after).await?.append_to(&mut keys) {
                after = keys.last().map_or(after, |row| row.revision);
            }
        }
        let mut changed = Vec::new();
        {
            let mut mirror = lock(&self.mirror);
            if latest < known {
                changed = std::mem::take(&mut *mirror).unload_tenants();
            }
            for row in tenants {
                let name = row.name.clone();
                if mirror.update_tenant(row) {
                    changed.push(name);
                }
            }
            for key in keys {
                mirror.update_key(key);
            }
            mirror.revision = latest;
            mirror.as_of = Some(begun);
        }
        for name in changed {
            if lock(&self.mirror).tenant(&name).is_none()
                && self.configured().tenant(&name).is_none()
            {
                (self.on_change)(&name, None);
            } else {
                lock(&self.unannounced).insert(name);
            }
        }
        Ok(())
    }

    async fn announce(&self, changed: impl IntoIterator<Item = String>) {
        for name in changed {
            (self.on_change)(&name, self.known_tenant(&name).await.as_deref());
        }
    }

    /// With no look at the store.
    async fn known_tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        if let Some(tenant) = self.configured().tenant(name) {
            return Some(tenant);
        }
        let mirrored = lock(&self.mirror).tenant(name)?;
        self.load(&mirrored).await.ok()
    }

    fn in_fresh_mirror<T>(&self, find: impl FnOnce(&Mirror) -> Option<T>) -> Option<T> {
        let mirror = lock(&self.mirror);
        if mirror.is_newer_than(TRUST_TIME) { find(&mirror) } else { None }
    }

    async fn load(&self, mirrored: &Mirrored) -> Result<Arc<Tenant>> {
        if let Some(tenant) = mirrored.tenant.get() {
            return Ok(tenant.clone());
        }
        let load = async || {
            let definition = self.secrets.open(&mirrored.row).await?;
            let config = self.config.get();
            let name = mirrored.row.name.clone();
            let first_revision = Some(mirrored.row.first_revision);
            let check = move || -> Result<Arc<Tenant>> {
                let table = definition.validate(&config, &name, UnknownServers::LeaveOut);
                let table = table.map_err(|why| {
                    error!(
                        Store,
                        "it no longer fits this host's config, and the operator must put it again: {why}"
                    )
                })?;
                let mut tenant = Tenant::new(&config, &name, table);
                tenant.first_revision = first_revision;
                Ok(Arc::new(tenant))
            };
            tokio::task::spawn_blocking(check).await?
        };
        Box::pin(mirrored.tenant.get_or_try_init(load)).await.cloned()
    }
}
