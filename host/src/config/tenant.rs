//! A `[tenants.<name>]` table and its grants.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;

use super::limits::{Limits, LimitsEntry};
use super::secret::{Origin, Secret, Source};
use super::server::entry::{ServerEntry, names_a_secret};
use super::server::{OAuth, Server};
use super::service::Key;
use crate::json::Json;

#[derive(Clone, Debug)]
pub(crate) struct TenantConfig {
    pub keys: Vec<Key>,
    pub limits: Limits,
    /// By pack name.
    pub settings: BTreeMap<String, Json>,
    /// By server id.
    pub grants: BTreeMap<String, Grant>,
}

/// What a `settings` table is in the config's schema.
pub(super) type Settings = BTreeMap<String, serde_json::Map<String, serde_json::Value>>;

/// A tenant's leave to use a server.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    /// The server as this tenant reaches it, with the tenant's own credentials.
    pub server: Arc<Server>,
    /// `None` grants every tool.
    tools: Option<BTreeSet<String>>,
    pub resources: bool,
}

impl Grant {
    pub(crate) fn whole(server: Arc<Server>) -> Self {
        Self { server, tools: None, resources: true }
    }

    pub(crate) fn allows(&self, tool: &str) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.contains(tool))
    }
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Tenant")]
#[serde(default, deny_unknown_fields, expecting = "a tenant's table")]
pub(super) struct TenantEntry {
    pub keys: Vec<Key>,
    pub limits: LimitsEntry,
    #[schemars(with = "Settings")]
    pub settings: BTreeMap<String, toml::Table>,
    #[schemars(with = "BTreeMap<String, GrantEntry>")]
    pub servers: BTreeMap<Spanned<String>, GrantEntry>,
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Grant")]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty")]
pub(super) struct GrantEntry {
    url: Option<Secret>,
    bearer: Option<Source>,
    headers: BTreeMap<String, Source>,
    oauth: Option<OAuth>,
    client_cert: Option<PathBuf>,
    client_key: Option<PathBuf>,
    args: Option<Vec<Secret>>,
    env: BTreeMap<String, Source>,
    shared_credential: bool,
    tools: Option<BTreeSet<String>>,
    resources: Option<bool>,
}

impl GrantEntry {
    pub(super) fn validate(self, server: &Server) -> Result<Grant, String> {
        let mut entry = server.entry().clone();
        self.remove_replaced(&mut entry);
        if let Some(key) = first_credential(&entry).filter(|_| !self.shared_credential) {
            return Err(format!(
                "the server's `{key}` is a credential; give this tenant its own, or set `shared_credential = true`"
            ));
        }
        entry.url = self.url.or(entry.url);
        entry.bearer = self.bearer.or(entry.bearer);
        entry.oauth = self.oauth.or(entry.oauth);
        entry.client_cert = self.client_cert.or(entry.client_cert);
        entry.client_key = self.client_key.or(entry.client_key);
        entry.args = self.args.unwrap_or(entry.args);
        entry.headers.extend(self.headers);
        entry.env.extend(self.env);
        Ok(Grant {
            server: Arc::new(entry.validate(&server.id, &server.folder)?),
            resources: self.resources.unwrap_or(self.tools.is_none()),
            tools: self.tools,
        })
    }

    /// Takes out of the server's entry whatever this grant brings its own of.
    fn remove_replaced(&self, entry: &mut ServerEntry) {
        let has_header = |name: &str| self.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
        let authorizes =
            self.bearer.is_some() || self.oauth.is_some() || has_header("authorization");
        if authorizes {
            (entry.bearer, entry.oauth) = (None, None);
        }
        if self.args.is_some() {
            entry.args.clear();
        }
        if self.client_key.is_some() {
            entry.client_key = None;
        }
        entry.headers.retain(|name, _| {
            !(has_header(name) || authorizes && name.eq_ignore_ascii_case("authorization"))
        });
        entry.env.retain(|name, _| !self.env.contains_key(name));
    }
}

/// A value is a credential if it is looked up, or if its name says so.
fn first_credential(entry: &ServerEntry) -> Option<String> {
    let keys = [
        ("bearer", entry.bearer.is_some()),
        ("oauth", entry.oauth.is_some()),
        ("client_key", entry.client_key.is_some()),
        ("args", !entry.secret_args().is_empty()),
    ];
    let among = |table: &str, values: &BTreeMap<String, Source>| {
        let was_substituted = |text: &Secret| {
            entry.substituted.iter().any(|value| text.expose().contains(value.expose()))
        };
        let is_plain = |value: &Source| matches!(&value.origin, Origin::Literal(text) if !was_substituted(text));
        let found = values.iter().find(|(name, value)| !is_plain(value) || names_a_secret(name));
        found.map(|(name, _)| format!("{table}.{name}"))
    };
    let key = keys.iter().find(|(_, is_set)| *is_set).map(|(key, _)| (*key).to_owned());
    key.or_else(|| among("headers", &entry.headers)).or_else(|| among("env", &entry.env))
}
