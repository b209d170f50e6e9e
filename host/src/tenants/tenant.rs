//! [`Tenant`].

use std::collections::BTreeMap;
use std::sync::Arc;

use super::key::{TenantKey, find_key};
use super::pack_source::PackSource;
use crate::config::{Config, Grant, Key, LOCAL_TENANT, Limits, Server, TenantConfig, WrittenBy};
use crate::error::Result;
use crate::json::Json;

/// One tenant's grants, limits and settings.
#[derive(Debug)]
pub struct Tenant {
    pub(crate) name: String,
    pub(crate) limits: Limits,
    /// By server id.
    pub(crate) grants: BTreeMap<String, Grant>,
    /// Where its logins may end, beside the config's own `return_urls`.
    pub(crate) return_urls: Vec<String>,
    /// Tells a stored tenant from a later one with its name.
    pub(crate) first_revision: Option<u64>,
    keys: Vec<Key>,
    /// By pack name.
    settings: BTreeMap<String, Json>,
    /// The config's top-level settings.
    shared_settings: BTreeMap<String, Json>,
    /// It is the only tenant, and so has every server that there is or ever was.
    is_sole: bool,
}

impl Tenant {
    /// Reads what would stand under `[tenants.<name>]` in the config, whose servers it may be
    /// granted. [`Tenant::key`] finds its `keys`.
    ///
    /// The text has the operator's powers: it can read any variable or file, and run any command.
    /// For text that someone else wrote, use [`Tenant::from_untrusted_toml`].
    pub fn from_toml(config: &Config, name: &str, text: &str) -> Result<Self> {
        let table = config.read_tenant(name, text, WrittenBy::Operator)?;
        Ok(Self::new(config, name, table))
    }

    /// Like [`Tenant::from_toml`], for up to 1 MiB of text that the tenant wrote.
    ///
    /// The text may give settings, lower limits, and grant the servers whose ids are in `offered`.
    /// A grant may list `tools` and `resources`, and give the tenant's own `bearer` or `headers`
    /// as text. Anything else is an error: a lookup of a secret, a file, a `url`, a process's
    /// `args` or `env`, API `keys`, `login`, `return_urls`, a raised limit, or a grant that would use the operator's credential.
    pub fn from_untrusted_toml(
        config: &Config,
        name: &str,
        text: &str,
        offered: &[&str],
    ) -> Result<Self> {
        let table = config.read_tenant(name, text, WrittenBy::Tenant { offered })?;
        Ok(Self::new(config, name, table))
    }

    /// The one tenant of a config that names none.
    pub(super) fn local(config: &Config) -> Self {
        let whole = |server: &Arc<Server>| (server.id.clone(), Grant::whole(server.clone()));
        let table = TenantConfig {
            keys: Vec::new(),
            return_urls: Vec::new(),
            limits: config.limits,
            settings: config.settings.clone(),
            grants: config.servers.by_id.values().map(whole).collect(),
        };
        Self { is_sole: true, ..Self::new(config, LOCAL_TENANT, table) }
    }

    pub(crate) fn new(config: &Config, name: &str, table: TenantConfig) -> Self {
        Self {
            name: name.to_owned(),
            limits: table.limits,
            grants: table.grants,
            return_urls: table.return_urls,
            first_revision: None,
            keys: table.keys,
            settings: table.settings,
            shared_settings: config.settings.clone(),
            is_sole: false,
        }
    }

    /// The one of its `keys` that has this SHA-256, for a [`Tenants::key`](crate::Tenants::key) to give.
    pub fn key(&self, sha256: &[u8; 32]) -> Option<TenantKey> {
        Some(TenantKey::listed(&self.name, find_key(&self.keys, sha256)?))
    }

    /// A tenant names its own uploads, so a name must not get it what was written for another's.
    pub(crate) fn settings_for(&self, pack: &str, source: PackSource) -> Json {
        if source == PackSource::Submitted {
            return Json::empty_object();
        }
        let shared = self.shared_settings.get(pack).filter(|_| source.is_operators());
        self.settings.get(pack).or(shared).cloned().unwrap_or_else(Json::empty_object)
    }

    /// Names the place that [`Tenant::settings_for`] would read.
    pub(crate) fn how_to_give_settings(&self, pack: &str, source: PackSource) -> String {
        let name = &self.name;
        let gets_shared = source.is_operators() && !self.settings.contains_key(pack);
        if source == PackSource::Submitted {
            "a submitted script gets no settings, so upload it as a pack".into()
        } else if self.first_revision.is_some() {
            format!(
                "an operator sets them as `settings.{pack:?}` in the table of the tenant `{name}`"
            )
        } else if self.is_sole {
            format!("set them under [settings.{pack:?}]")
        } else if gets_shared {
            format!(
                "set them under [settings.{pack:?}], or under [tenants.{name}.settings.{pack:?}]"
            )
        } else {
            format!("an operator sets them under [tenants.{name}.settings.{pack:?}]")
        }
    }

    /// Whether it only has the name of `earlier`, which was erased.
    pub(crate) fn is_successor_of(&self, earlier: &Self) -> bool {
        self.first_revision.zip(earlier.first_revision).is_some_and(|(own, other)| own != other)
    }

    /// Its grant for the server with this id or alias.
    pub(crate) fn grant(&self, server_id: &str) -> Option<&Grant> {
        let by_alias = || self.grants.values().find(|grant| grant.server.is_called(server_id));
        self.grants.get(server_id).or_else(by_alias)
    }

    /// Whether it may settle a write to this tool.
    pub(crate) fn may_reconcile(&self, server_id: &str, tool: &str) -> bool {
        self.is_sole || self.grant(server_id).is_some_and(|grant| grant.allows(tool))
    }
}
