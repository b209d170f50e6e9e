//! A `[tenants.<name>]` table.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::api_key::Key;
use super::document::Document;
use super::grant::{Grant, GrantEntry};
use super::limits::{Limits, LimitsEntry};
use super::names::check_tenant_name;
use super::servers::Servers;
use super::service::check_return_urls;
use crate::error::Result;
use crate::json::Json;

#[derive(Clone, Debug)]
pub(crate) struct TenantConfig {
    pub keys: Vec<Key>,
    /// Where its logins may end.
    pub return_urls: Vec<String>,
    pub limits: Limits,
    /// By pack name.
    pub settings: BTreeMap<String, Json>,
    /// By server id.
    pub grants: BTreeMap<String, Grant>,
}

/// What a `settings` table is in the config's schema.
pub(super) type Settings = BTreeMap<String, serde_json::Map<String, serde_json::Value>>;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Tenant")]
#[serde(default, deny_unknown_fields, expecting = "a tenant's table")]
pub(super) struct TenantEntry {
    pub keys: Vec<Key>,
    pub return_urls: Vec<String>,
    pub limits: LimitsEntry,
    #[schemars(with = "Settings")]
    pub settings: BTreeMap<String, toml::Table>,
    #[schemars(with = "BTreeMap<String, GrantEntry>")]
    pub servers: BTreeMap<Spanned<String>, GrantEntry>,
}

pub(super) fn settings_as_json(tables: BTreeMap<String, toml::Table>) -> BTreeMap<String, Json> {
    tables.into_iter().map(|(pack, table)| (pack, toml_as_json(table.into()).into())).collect()
}

pub(super) fn toml_as_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(list) => list.into_iter().map(toml_as_json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, toml_as_json(value))).collect()
        }
    }
}

/// Who wrote a tenant's table, which decides what it may say.
#[derive(Clone, Copy)]
pub(crate) enum WrittenBy<'a> {
    Operator,
    /// The tenant itself, which may grant itself only the servers with these ids.
    Tenant {
        offered: &'a [&'a str],
    },
}

impl TenantEntry {
    /// `limits` are the config's own, which apply where the table sets none.
    pub(super) fn validate(
        self,
        name: &Spanned<String>,
        written_by: WrittenBy<'_>,
        servers: &Servers,
        limits: Limits,
        document: &Document<'_>,
    ) -> Result<TenantConfig> {
        let about_tenant =
            |why: String| document.error(Some(name.span()), format!("tenant `{name}`: {why}"));
        check_tenant_name(name.get_ref()).map_err(about_tenant)?;
        check_return_urls(&self.return_urls).map_err(about_tenant)?;
        let own_limits = self.limits.over(limits);
        if let WrittenBy::Tenant { .. } = written_by {
            if !self.keys.is_empty() {
                return Err(about_tenant("only the operator can set `keys`; remove them".into()));
            }
            // Whoever has the page gets the code of anyone who follows a link.
            if !self.return_urls.is_empty() {
                let why = "only the operator can set `return_urls`; remove them";
                return Err(about_tenant(why.into()));
            }
            if let Some(key) = own_limits.first_above(&limits) {
                return Err(about_tenant(format!(
                    "`limits.{key}` is above the host's; lower it, or remove it"
                )));
            }
        }
        let mut grants = BTreeMap::new();
        for (id, entry) in self.servers {
            let grant = match (written_by, servers.get(id.get_ref())) {
                (WrittenBy::Operator, Some(server)) => entry.validate(server),
                (WrittenBy::Operator, None) if servers.is_skipped(id.get_ref()) => continue,
                (WrittenBy::Operator, None) => Err(format!("there is no [servers.{id}] to grant")),
                (WrittenBy::Tenant { offered }, Some(server))
                    if offered.iter().any(|offered| server.is_called(offered)) =>
                {
                    entry.validate_untrusted(server)
                }
                (WrittenBy::Tenant { .. }, _) => {
                    Err("it is not offered to this tenant; remove it".into())
                }
            };
            let grant = grant.map_err(|why| {
                document.error(Some(id.span()), format!("tenant `{name}`, server `{id}`: {why}"))
            })?;
            grants.insert(grant.server.id.clone(), grant);
        }
        Ok(TenantConfig {
            keys: self.keys,
            return_urls: self.return_urls,
            limits: own_limits,
            settings: settings_as_json(self.settings),
            grants,
        })
    }
}
