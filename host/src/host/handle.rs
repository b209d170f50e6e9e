//! [`Host`] and its builder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::attention;
use super::attention::{Attention, AttentionQuery};
use super::check;
use super::check::Finding;
use super::parts::{Extensions, Parts};
use super::reload::{Reloaded, reload};
use super::scheduler::Scheduler;
use super::stored_tenants::StoredTenants;
use super::tenant::TenantHost;
use crate::broker::{Elicitor, Observer};
use crate::config::{Config, LOCAL_TENANT, PackLocation, Reference};
use crate::error::{Result, error};
use crate::http::ProgressLine;
use crate::logins::{Rekeyed, Unconfirmed};
use crate::mcp::oauth::Callback;
use crate::mcp::{ToolProvider, Vault};
use crate::oci;
use crate::packs::{Loader, Pack, PackDirectory, PullPolicy, Pulled};
use crate::run_state::HostKind;
use crate::runs::Adopter;
use crate::scripts::Script;
use crate::store::{Store, no_such_tenant};
use crate::tenants::{ApiKey, PackSource, Principal, Tenants, find_key};

/// Runs packs and calls tools, for any number of tenants at once. Cloning is cheap.
///
/// It needs a Tokio runtime. Call [`Host::shutdown`] before the process ends.
#[derive(Clone)]
pub struct Host(Arc<Parts>);

impl Host {
    /// A host with this config. The store is opened when it is first needed.
    pub async fn new(config: Config) -> Result<Self> {
        Self::builder(config).build().await
    }

    /// For a host with an observer, an elicitor, a vault, providers or tenants of its own.
    pub fn builder(config: Config) -> HostBuilder {
        HostBuilder { config, kind: HostKind::Library, extensions: Extensions::default() }
    }

    /// The host as one tenant may use it. A config with no `[tenants]` has one, `local`.
    pub async fn tenant(&self, name: &str) -> Result<TenantHost> {
        self.tenant_for(name, None).await
    }

    /// Every tenant, those in the store too. One that cannot be used is left out, with a warning.
    pub async fn tenants(&self) -> Result<Vec<TenantHost>> {
        let mut all = self.configured_tenants().await?;
        for name in self.0.directory.stored_names().await? {
            match self.tenant(&name).await {
                Ok(tenant) => all.push(tenant),
                Err(why) => tracing::warn!(tenant = name, "left out: {why}"),
            }
        }
        Ok(all)
    }

    /// Makes, changes and deletes tenants and their keys, while any number of hosts serve them.
    pub fn stored_tenants(&self) -> StoredTenants {
        StoredTenants::new(self.0.clone())
    }

    /// Puts a new config in force, with its packs and its lock file. If it cannot be used, nothing
    /// changes. The next call of a running pack is judged by it.
    pub async fn reload(&self, config: Config) -> Result<Reloaded> {
        let parts = self.0.clone();
        // In a task, so that a dropped future leaves none half done.
        tokio::spawn(async move { reload(&parts, config).await }).await?
    }

    /// Compiles a component, or finds it in the cache, and reads what it says about itself.
    ///
    /// It is compiled in this process and gets the config's `[settings]`, so it must be the
    /// operator's choice. For a tenant's own, use [`TenantHost::upload`].
    pub async fn load_pack(&self, component: impl Into<Arc<[u8]>>) -> Result<Pack> {
        self.0
            .loader
            .load(Bytes::from_owner(component.into()), self.config().limits, PackSource::Operator)
            .await
    }

    /// Like [`Host::load_pack`], from source. For a script that is anyone else's, use
    /// [`TenantHost::run_script`] or [`TenantHost::upload_script`].
    pub async fn load_script(&self, script: Script) -> Result<Pack> {
        self.0.loader.load_script(script, self.config().limits, PackSource::Operator).await
    }

    /// Like [`Host::load_pack`], from a `.wasm`, `.js` or `.ts` file. An `oci://` reference is
    /// [pulled](Host::pull) as the lock file pins it.
    pub async fn load_pack_file(&self, path: impl AsRef<Path>) -> Result<Pack> {
        let location = PackLocation::of(path.as_ref(), Path::new(""));
        let location = location.map_err(|why| error!(Invalid, "{why}"))?;
        self.0.puller.load(&self.config(), &location).await
    }

    /// Loads the pack at `oci://HOST/NAME:TAG`, with Docker's credentials. It must be signed by one
    /// of the config's `trusted_keys`, if there are any, and is pinned in the lock file.
    ///
    /// It is compiled in a [child process](HostBuilder::compiler). It gets the config's
    /// `[settings]`, so it must be the operator's choice.
    pub async fn pull(&self, reference: &str, policy: PullPolicy) -> Result<Pulled> {
        let reference = reference.parse().map_err(|why| error!(Invalid, "{why}"))?;
        self.0.puller.pull(&self.config(), &reference, policy).await
    }

    /// Writes a pack to `oci://HOST/NAME:TAG`, with Docker's credentials. Gives the digest of its
    /// manifest, which is what cosign signs.
    pub async fn push(&self, pack: &Pack, reference: &str) -> Result<String> {
        let reference: Reference = reference.parse().map_err(|why| error!(Invalid, "{why}"))?;
        let pack = oci::Publication {
            name: pack.name().into(),
            version: pack.version().into(),
            component: pack.component().bytes(),
        };
        let progress = self.0.puller.progress.clone();
        let pushed = oci::push(&self.config(), &reference, pack, progress).await;
        pushed.map(String::from).map_err(|why| why.about(reference))
    }

    /// The packs that the config lists, loaded on first use. They stay the same after a
    /// [reload](Host::reload), where those of [`TenantHost::packs`] change.
    pub async fn packs(&self) -> Result<&[Pack]> {
        Ok(self.0.first_packs.get_or_try_init(|| self.0.packs.configured()).await?)
    }

    /// Tries the store, the configured packs, and the servers as these tenants reach them.
    /// No tool is called.
    pub async fn check(&self, tenants: &[TenantHost]) -> Vec<Finding> {
        let principals: Vec<_> = tenants.iter().map(TenantHost::principal).collect();
        check::everything(&self.0, &principals).await
    }

    /// What needs a person in any tenant: what runs wait for, and the unknown writes.
    pub async fn attention(&self, query: &AttentionQuery) -> Result<Attention> {
        attention::read(&self.0, None, query).await
    }

    /// Encrypts every stored login and tenant's secret with the newest `encryption_key`, so that older keys can be dropped.
    pub async fn rekey_logins(&self) -> Result<Rekeyed> {
        let mut outcome = self.0.keeper.rekey_all().await?;
        if self.0.store.exists() {
            self.0.secrets.rekey_all(&mut outcome).await?;
        }
        Ok(outcome)
    }

    /// Stops every run where it is, so that it can be resumed, waits for the writes in
    /// flight to be recorded, and then ends sessions and child processes.
    ///
    /// A write gets its server's `timeout`; a store that is down gets `drain_timeout`.
    pub async fn shutdown(&self) {
        self.0.shutdown.drain(self.config().drain_timeout).await;
        // Ending a session may take a login from the store.
        self.0.upstreams.shutdown().await;
        tokio::join!(self.0.store.close(), self.0.traces.shutdown());
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.0.config.get()
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    #[cfg(any(feature = "cli", feature = "internals"))]
    pub(crate) fn loader(&self) -> &Loader {
        &self.0.loader
    }

    pub(crate) fn pack_directory(&self) -> &PackDirectory {
        &self.0.packs
    }

    /// The tenants that are not in the store, which this does not open.
    pub(crate) async fn configured_tenants(&self) -> Result<Vec<TenantHost>> {
        let tenants = self.0.directory.without_stored().await?.into_iter();
        Ok(tenants
            .map(|tenant| TenantHost::new(self.0.clone(), Principal::in_process(tenant)))
            .collect())
    }

    /// Those of every tenant, with none of them loaded.
    pub(crate) async fn tenant_names(&self) -> Result<Vec<String>> {
        let configured = self.0.directory.without_stored().await?;
        let names = configured.iter().map(|tenant| tenant.name.clone());
        Ok(names.chain(self.0.directory.stored_names().await?).collect())
    }

    /// Reads the store's tenants and keys, so that no request need wait for that.
    pub(crate) async fn read_stored_tenants(&self) -> Result<()> {
        self.0.directory.stored_names().await.map(drop)
    }

    /// The key with this hash. `None` if it is nobody's.
    pub(crate) async fn authenticate(&self, sha256: &[u8; 32]) -> Result<Option<ApiKey>> {
        match find_key(&self.config().service.operators, sha256) {
            Some(operator) => Ok(Some(ApiKey::Operator { name: operator.name.clone() })),
            None => Ok(self.0.directory.key(sha256).await?.map(ApiKey::Tenant)),
        }
    }

    /// The host as the holder of `key` may use it, acting as this tenant.
    pub(crate) async fn tenant_for(&self, name: &str, key: Option<ApiKey>) -> Result<TenantHost> {
        let tenant = self.0.directory.tenant(name).await?;
        let tenant = tenant.ok_or_else(|| no_such_tenant(name))?;
        Ok(TenantHost::new(self.0.clone(), Principal { tenant, key, user: None }))
    }

    /// Takes what a browser has brought back to this path of the service.
    pub(crate) async fn redeem_login(
        &self,
        path: &str,
        callback: &Callback,
    ) -> Result<Unconfirmed> {
        let attempt = self.0.attempts.find(None, callback).await?;
        let tenant = self.tenant(&attempt.login.tenant).await?;
        self.0.attempts.redeem(&tenant.principal().tenant, attempt, path, callback).await
    }

    /// Fails if the config gives an `encryption_key` that cannot be used.
    pub(crate) async fn check_encryption_key(&self) -> Result<()> {
        self.0.keeper.check_key(false).await
    }

    /// The tenant that an operator acts as without naming one: the config's only one.
    pub(crate) fn sole_tenant(&self) -> Option<String> {
        let config = self.config();
        let mut names = config.tenants.keys();
        match (names.next(), names.next()) {
            _ if self.0.directory.is_embedders() => None,
            (None, _) => Some(LOCAL_TENANT.into()),
            (Some(only), None) => Some(only.clone()),
            _ => None,
        }
    }

    /// The runs that this process is executing or has queued.
    pub(crate) fn held_runs(&self) -> usize {
        self.0.held.count()
    }

    /// For a command that goes on for long. Any other host does this by itself.
    pub(crate) fn keep_following_stray_tasks(&self) {
        let follow = self.0.strays.clone().follow_forever();
        tokio::spawn(self.0.shutdown.token().run_until_cancelled_owned(follow));
    }

    /// Polls the tasks of the writes that no run is following, and cancels those of cancelled runs.
    pub(crate) async fn follow_stray_tasks(&self) -> Result<()> {
        if self.0.store.exists() { self.0.strays.follow_once().await } else { Ok(()) }
    }

    pub(crate) fn scheduler(&self) -> Scheduler {
        Scheduler::new(self.0.clone())
    }

    pub(crate) fn adopter(&self) -> Adopter {
        Adopter::new(self.0.resumer.clone(), self.0.quotas.clone(), self.0.directory.clone())
    }
}

/// A [`Host`] with more than a config.
#[must_use]
pub struct HostBuilder {
    config: Config,
    kind: HostKind,
    extensions: Extensions,
}

impl HostBuilder {
    /// Watches every run and call.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.extensions.observers.embedders = Some(observer);
        self
    }

    /// Answers the questions of servers that a run cannot be parked for.
    pub fn elicitor(mut self, elicitor: Arc<dyn Elicitor>) -> Self {
        self.extensions.elicitor = Some(elicitor);
        self
    }

    /// Holds the secrets that the config names as `{ vault = "NAME" }`.
    pub fn vault(mut self, vault: Arc<dyn Vault>) -> Self {
        self.extensions.vault = Some(vault);
        self
    }

    /// Keeps tenants and their keys somewhere other than the config and the store.
    pub fn tenants(mut self, tenants: Arc<dyn Tenants>) -> Self {
        self.extensions.tenants = Some(tenants);
        self
    }

    /// The `packhost` binary, of this release, that compiles uploaded and pulled packs in a child process.
    pub fn compiler(mut self, program: impl Into<PathBuf>) -> Self {
        self.extensions.compiler = Some(program.into());
        self
    }

    /// Supplies the tools of a server that the config declares with `provider = true`.
    pub fn provider(
        mut self,
        server_id: impl Into<String>,
        provider: Arc<dyn ToolProvider>,
    ) -> Self {
        self.extensions.providers.insert(server_id.into(), provider);
        self
    }

    /// Sends a span for each run and call to an OpenTelemetry collector, if the standard `OTEL_*`
    /// variables name one.
    pub fn export_traces(mut self) -> Self {
        self.extensions.exports_traces = true;
        self
    }

    /// Shows transfers there, and not in the log.
    pub(crate) fn progress(mut self, line: Arc<dyn ProgressLine>) -> Self {
        self.extensions.progress = Some(line);
        self
    }

    pub(crate) fn for_service(mut self, metrics: Arc<dyn Observer>) -> Self {
        self.extensions.observers.metrics = Some(metrics);
        self.kind = HostKind::Service;
        self
    }

    /// A host for one command, which verifies a strict server only if it uses it.
    pub(crate) fn for_command(mut self) -> Self {
        // Setting up a pool costs time for each place in it.
        const RUNS_OF_A_COMMAND: u32 = 8;
        self.config.max_runs = self.config.max_runs.min(RUNS_OF_A_COMMAND);
        self.kind = HostKind::CommandLine;
        self
    }

    /// Reads the lock file, and starts to verify the strict servers in the background.
    pub async fn build(self) -> Result<Host> {
        Ok(Host(Arc::new(Parts::new(self.config, self.kind, self.extensions).await?)))
    }
}
