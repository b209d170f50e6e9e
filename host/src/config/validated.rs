//! [`Config`]: everything that the files say, checked and with its defaults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use toml::Spanned;

use super::api_key::check_keys;
use super::document::Document;
use super::editors::{Imported, SkippedServer};
use super::encryption_key::KeySources;
use super::file::File;
use super::grant::Grant;
use super::limits::Limits;
use super::openwop::{OpenWop, Workflow};
use super::pack_location::PackLocation;
use super::paths::{absolute, folder_of, with_home};
use super::registries::Registries;
use super::schedule::ConfiguredSchedule;
use super::server::Server;
use super::server_entry::ServerEntry;
use super::servers::Servers;
use super::service::{ServiceConfig, check_return_urls, parse_public_url};
use super::store::{DEFAULT_STORE, StoreLocation, locate_store};
use super::tenant::{TenantConfig, TenantEntry, WrittenBy, settings_as_json};
use super::units::{Size, or_seconds};
use super::user_folders::{cache_folder, state_folder};
use crate::error::{Result, error};
use crate::json::Json;
use crate::text;

/// The one tenant of a config that names none.
pub(crate) const LOCAL_TENANT: &str = "local";

/// The most text that a tenant may write about itself.
const MAX_UNTRUSTED_SIZE: usize = 1 << 20;

/// A validated `packhost.toml`.
#[derive(Clone, Debug)]
pub struct Config {
    /// The folder that relative paths start from.
    pub(crate) folder: PathBuf,
    pub(crate) store: StoreLocation,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) encryption_key: KeySources,
    /// Holds the key of a SQLite store, if the config gives none.
    pub(crate) key_file: Option<PathBuf>,
    pub(crate) lease: Duration,
    /// The shortest sleep that a run is parked for.
    pub(crate) park_after: Duration,
    /// `None` purges nothing.
    pub(crate) retention: Option<Duration>,
    pub(crate) store_timeout: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) max_runs: u32,
    /// For all runs together.
    pub(crate) max_memory: usize,
    pub(crate) max_processes: usize,
    pub(crate) packs: Vec<PackLocation>,
    pub(crate) registries: Registries,
    pub(crate) workflows: BTreeMap<String, Workflow>,
    pub(crate) openwop: OpenWop,
    pub(crate) schedules: Vec<ConfiguredSchedule>,
    pub(crate) limits: Limits,
    pub(crate) settings: BTreeMap<String, Json>,
    pub(crate) servers: Servers,
    /// Empty if there is only the local tenant.
    pub(crate) tenants: BTreeMap<String, TenantConfig>,
    /// Servers that were added after the file was read. Every tenant has them.
    pub(crate) added_servers: Vec<String>,
    /// Configured servers that were pointed at another URL afterwards.
    pub(crate) repointed_servers: Vec<String>,
    pub(crate) service: ServiceConfig,
}

impl Config {
    /// Reads a config file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with_mcp_configs(path, &[])
    }

    /// Reads a config file, and adds the servers of editors' files for every tenant. The config's
    /// tables may give those servers rules, and its grants may narrow them.
    pub fn load_with_mcp_configs(path: impl AsRef<Path>, mcp_configs: &[PathBuf]) -> Result<Self> {
        let path = path.as_ref();
        let text = text::read_file(path).map_err(|why| error!(Config, "{why}"))?;
        Self::parse(&text, &path.display().to_string(), folder_of(path)?, mcp_configs)
    }

    /// Reads a config from text. Its relative paths start from `folder`. Every key has a
    /// default, so empty text is a config.
    pub fn from_toml(text: &str, folder: impl AsRef<Path>) -> Result<Self> {
        Self::parse(text, "packhost.toml", absolute(&folder.as_ref().join("."))?, &[])
    }

    /// Adds an HTTP server for every tenant, or points a configured one at another URL.
    /// A configured server keeps its rules, but its credentials stay with their origin.
    pub fn add_server(&mut self, id: &str, url: &str) -> Result<()> {
        let about = |why| error!(Config, "server `{id}`: {why}");
        let repoint = |server: &mut Arc<Server>| {
            *server = Arc::new(server.at_url(url).map_err(about)?);
            Result::Ok(())
        };
        let own_id = self.servers.get(id).map_or(id, |server| &server.id).to_owned();
        let Some(configured) = self.servers.by_id.get_mut(&own_id) else {
            self.servers.insert(Server::ad_hoc(id, url, &self.folder).map_err(about)?);
            self.grant_to_all(&[own_id]);
            return Ok(());
        };
        repoint(configured)?;
        self.repointed_servers.push(id.to_owned());
        let mut grants =
            self.tenants.values_mut().filter_map(|tenant| tenant.grants.get_mut(&own_id));
        grants.try_for_each(|grant| repoint(&mut grant.server))
    }

    /// Adds the servers of an editor's file, such as `.vscode/mcp.json`, for every tenant.
    /// See [`Config::skipped_servers`] and [`Config::warnings`] for what was not used.
    pub fn add_mcp_config(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let file = Imported::read(path.as_ref(), &self.folder)?;
        let mut imported = Imported::default();
        let added = imported.merge(file, |id| self.servers.by_id.contains_key(id));
        self.servers.import(imported, &self.folder);
        self.grant_to_all(&added);
        Ok(())
    }

    /// The entries of editors' files that cannot be used, each with its reason.
    pub fn skipped_servers(&self) -> &[SkippedServer] {
        &self.servers.skipped
    }

    /// What was not understood in editors' files, such as a key that is ignored.
    pub fn warnings(&self) -> &[String] {
        &self.servers.warnings
    }

    /// Gives servers that the file does not have to every tenant that has no grant of its own for them.
    fn grant_to_all(&mut self, ids: &[String]) {
        for server in ids.iter().filter_map(|id| self.servers.get(id)) {
            for tenant in self.tenants.values_mut() {
                tenant
                    .grants
                    .entry(server.id.clone())
                    .or_insert_with(|| Grant::whole(server.clone()));
            }
            self.added_servers.push(server.id.clone());
        }
    }

    /// Reads what would stand under `[tenants.<name>]`.
    pub(crate) fn read_tenant(
        &self,
        name: &str,
        text: &str,
        written_by: WrittenBy<'_>,
    ) -> Result<TenantConfig> {
        let document = Document { text, name };
        if matches!(written_by, WrittenBy::Tenant { .. }) && text.len() > MAX_UNTRUSTED_SIZE {
            return Err(document.error(None, "it is larger than 1 MiB"));
        }
        let entry: TenantEntry = document.parse()?;
        let name = Spanned::new(0..0, name.to_owned());
        let tenant = entry.validate(&name, written_by, &self.servers, self.limits, &document)?;
        let keys: Vec<_> = tenant.keys.iter().collect();
        check_keys(&keys, &self.service.operators).map_err(|why| document.error(None, why))?;
        Ok(tenant)
    }

    fn parse(text: &str, name: &str, folder: PathBuf, mcp_configs: &[PathBuf]) -> Result<Self> {
        let document = Document { text, name };
        let file: File = document.parse()?;
        let store = match file.store {
            None => StoreLocation::Sqlite(folder.join(DEFAULT_STORE)),
            Some(store) => locate_store(store.get_ref(), file.store_ca_file, &folder)
                .map_err(|why| document.error(Some(store.span()), format!("`store`: {why}")))?,
        };
        let mut imported = match file.mcp_config {
            Some(path) => Imported::read(&folder.join(with_home(path)), &folder)?,
            None => Imported::default(),
        };
        let is_taken = |id: &str| file.servers.get(id).is_some_and(ServerEntry::has_endpoint);
        let mut added = Vec::new();
        for path in mcp_configs {
            added.extend(imported.merge(Imported::read(path, &folder)?, is_taken));
        }
        let servers = Servers::read(file.servers, imported, &folder, &document)?;
        let limits = file.limits.over(Limits::default());

        if file.tenants.as_ref().is_some_and(BTreeMap::is_empty) {
            return Err(
                document.error(None, "`[tenants]` is empty; add a tenant, or remove the table")
            );
        }
        let mut tenants = BTreeMap::new();
        for (name, entry) in file.tenants.unwrap_or_default() {
            let tenant = entry.validate(&name, WrittenBy::Operator, &servers, limits, &document)?;
            tenants.insert(name.into_inner(), tenant);
        }
        let keys: Vec<_> = tenants.values().flat_map(|tenant| &tenant.keys).collect();
        check_keys(&keys, &file.operators).map_err(|why| document.error(None, why))?;

        check_return_urls(&file.return_urls).map_err(|why| document.error(None, why))?;
        let public_url = file.public_url.as_deref().map(parse_public_url).transpose();

        let first_tenant = tenants.keys().next().map_or(LOCAL_TENANT, String::as_str);
        let only_tenant = (tenants.len() <= 1).then_some(first_tenant);
        let mut schedules = Vec::new();
        for (name, entry) in file.schedules {
            let about =
                |why| document.error(Some(name.span()), format!("schedule `{name}`: {why}"));
            schedules.push(entry.validate(name.get_ref(), only_tenant).map_err(about)?);
        }

        let packs: Result<_, _> =
            file.packs.iter().map(|named| PackLocation::of(named, &folder)).collect();
        let registries =
            Registries::validate(file.trusted_keys, &file.insecure_registries, &folder);

        let size = |set: Option<Size>, default| set.map_or(default, |set| set.0);
        let service = ServiceConfig {
            listen: file.listen.unwrap_or(([127, 0, 0, 1], 7420).into()),
            public_url: public_url.map_err(|why| document.error(None, why))?,
            return_urls: file.return_urls,
            allowed_hosts: file.allowed_hosts,
            allowed_origins: file.allowed_origins,
            max_request_size: size(file.max_request_size, 8 << 20),
            request_timeout: or_seconds(file.request_timeout, 30),
            idle_timeout: or_seconds(file.idle_timeout, 620),
            max_upload_size: size(file.max_upload_size, 64 << 20),
            compile_time: or_seconds(file.compile_time, 120),
            compile_memory: size(file.compile_memory, 4 << 30),
            operators: file.operators,
        };
        let mut config = Self {
            service,
            encryption_key: file.encryption_key,
            key_file: state_folder().map(|folder| folder.join("encryption.key")),
            store,
            cache: file.cache.map(|path| folder.join(path)).or_else(cache_folder),
            lease: or_seconds(file.lease, 30),
            park_after: or_seconds(file.park_after, 10),
            retention: Some(or_seconds(file.retention, 14 * 86_400)),
            store_timeout: or_seconds(file.store_timeout, 30),
            drain_timeout: or_seconds(file.drain_timeout, 40),
            max_runs: file.max_runs.map_or(1000, |set| set.0 as u32),
            max_memory: size(file.max_memory, 8 << 30),
            max_processes: file.max_processes.map_or(128, |set| set.0),
            packs: packs.map_err(|why| document.error(None, format!("`packs`: {why}")))?,
            registries: registries.map_err(|why| document.error(None, why))?,
            workflows: file.workflows,
            openwop: file.openwop,
            schedules,
            limits,
            settings: settings_as_json(file.settings),
            servers,
            tenants,
            added_servers: Vec::new(),
            repointed_servers: Vec::new(),
            folder,
        };
        config.grant_to_all(&added);
        Ok(config)
    }

    /// For what is built and pulled. A user with no home has it beside the config.
    pub(crate) fn cache_folder(&self) -> PathBuf {
        self.cache.clone().unwrap_or_else(|| self.folder.join(".packhost/cache"))
    }

    pub(crate) fn lock_file(&self) -> PathBuf {
        self.folder.join("packhost.lock")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_configs() {
        let seed = r#"lease = "1m 5s"
        limits.memory = "1.5GiB"
        servers.s = { url = "https://a.test/mcp?key=1", bearer.env = "A", tools."get_*".safety_tier = "read" }
        schedules.d = { every = "15m", node = "p.n", input.a = [1] }
        tenants.t.servers.s = { shared_credential = true, tools = ["a*"] }"#;
        crate::fuzz::run(&[seed], |input| {
            Config::from_toml(&String::from_utf8_lossy(input), "/nonexistent").is_ok()
        });
    }
}
