//! Files in, one validated value out.

mod file;
mod limits;
mod mcp_json;
mod secret;
mod server;
mod service;
mod tenant;
mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use file::json_schema;
pub(crate) use limits::Limits;
pub use mcp_json::SkippedServer;
pub use secret::Secret;
pub(crate) use secret::{Origin, Source};
pub use server::{Approval, Egress, ReplayPolicy, SafetyTier};
pub(crate) use server::{
    Elicitation, Endpoint, HttpEndpoint, OAuth, OnUnknown, Revision, Server, StdioEndpoint,
    is_loopback, without_secrets,
};
pub use service::Scope;
pub(crate) use service::{Key, Service};
pub(crate) use tenant::{Grant, TenantConfig};

use crate::error::{Result, error};
use crate::json::Json;
use crate::text;

/// The one tenant of a config that names none.
pub(crate) const LOCAL_TENANT: &str = "local";

/// A validated `packhost.toml`.
#[derive(Clone, Debug)]
pub struct Config {
    /// The folder that relative paths start from.
    pub(crate) folder: PathBuf,
    pub(crate) store: StoreLocation,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) lease: Duration,
    /// `None` purges nothing.
    pub(crate) retention: Option<Duration>,
    pub(crate) store_timeout: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) max_runs: u32,
    /// For all runs together.
    pub(crate) max_memory: usize,
    pub(crate) max_processes: usize,
    pub(crate) packs: Vec<PathBuf>,
    pub(crate) workflows: BTreeMap<String, String>,
    pub(crate) limits: Limits,
    pub(crate) settings: BTreeMap<String, Json>,
    pub(crate) servers: BTreeMap<String, Arc<Server>>,
    /// Empty if there is only the local tenant.
    pub(crate) tenants: BTreeMap<String, TenantConfig>,
    /// Servers that were added after the file was read. Every tenant has them.
    pub(crate) added_servers: Vec<String>,
    /// Configured servers that were pointed at another URL afterwards.
    pub(crate) repointed_servers: Vec<String>,
    pub(crate) service: Service,
    pub(crate) skipped_servers: Vec<SkippedServer>,
}

#[derive(Clone, Debug)]
pub(crate) enum StoreLocation {
    Sqlite(PathBuf),
    Postgres { url: Secret, ca_file: Option<PathBuf> },
}

impl Config {
    /// Reads a config file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = text::read_file(path).map_err(|why| error!(Config, "{why}"))?;
        file::parse(&text, &path.display().to_string(), folder_of(path)?)
    }

    /// Reads a config from text. Its relative paths start from `folder`. Every key has a
    /// default, so empty text is a config.
    pub fn from_toml(text: &str, folder: impl AsRef<Path>) -> Result<Self> {
        file::parse(text, "packhost.toml", absolute(&folder.as_ref().join("."))?)
    }

    /// Adds an HTTP server for every tenant, or points a configured one at another URL.
    /// A configured server keeps its rules, but its credentials stay with their origin.
    pub fn add_server(&mut self, id: &str, url: &str) -> Result<()> {
        let about = |why| error!(Config, "server `{id}`: {why}");
        let repoint = |server: &mut Arc<Server>| {
            *server = Arc::new(server.at_url(url).map_err(about)?);
            Result::Ok(())
        };
        let Some(configured) = self.servers.get_mut(id) else {
            self.add(Server::ad_hoc(id, url, &self.folder).map_err(about)?);
            return Ok(());
        };
        repoint(configured)?;
        self.repointed_servers.push(id.to_owned());
        let mut grants = self.tenants.values_mut().filter_map(|tenant| tenant.grants.get_mut(id));
        grants.try_for_each(|grant| repoint(&mut grant.server))
    }

    /// Adds the servers of an `mcp.json` file from Claude Desktop, Claude Code, Cursor or
    /// VS Code, for every tenant. See [`Config::skipped_servers`] for those left out.
    pub fn add_mcp_config(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let imported = mcp_json::read(path.as_ref())?;
        self.skipped_servers.extend(imported.skipped);
        for (id, entry) in imported.entries {
            let server = if self.servers.contains_key(&id) {
                Err("the config has a server with this id, which is used instead".to_owned())
            } else {
                entry.validate(&id, &self.folder)
            };
            match server {
                Ok(server) => self.add(server),
                Err(reason) => self.skipped_servers.push(SkippedServer::new(id, reason)),
            }
        }
        Ok(())
    }

    /// The entries of `mcp.json` files that cannot be used, each with its reason.
    pub fn skipped_servers(&self) -> &[SkippedServer] {
        &self.skipped_servers
    }

    fn add(&mut self, server: Server) {
        let (id, server) = (server.id.clone(), Arc::new(server));
        for tenant in self.tenants.values_mut() {
            tenant.grants.insert(id.clone(), Grant::whole(server.clone()));
        }
        self.servers.insert(id.clone(), server);
        self.added_servers.push(id);
    }

    /// Reads what would stand under `[tenants.<name>]`.
    pub(crate) fn tenant_from_toml(&self, name: &str, text: &str) -> Result<TenantConfig> {
        file::parse_tenant(self, name, text)
    }

    pub(crate) fn lock_file(&self) -> PathBuf {
        self.folder.join("packhost.lock")
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|why| error!(Config, "cannot find {}: {why}", path.display()))
}

pub(super) fn folder_of(file: &Path) -> Result<PathBuf> {
    let mut folder = absolute(file)?;
    folder.pop();
    Ok(folder)
}

/// Ids appear in URLs, tool ids and run ids, so they keep to a safe alphabet.
pub(super) fn check_id(id: &str) -> Result<(), String> {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=128).contains(&id.len()) && id.bytes().all(is_safe) {
        Ok(())
    } else {
        Err("a name is 1 to 128 letters, digits, dots, hyphens and underscores".into())
    }
}
