//! [`Definition`]: a `[tenants.<name>]` table as JSON, for the store.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use toml::Spanned;

use super::api_key::{Key, check_keys};
use super::credentials::{names_a_secret, secret_in_url, secret_in_value};
use super::document::{Document, explain};
use super::secret::STORED_SECRET;
use super::server::Server;
use super::tenant::{TenantConfig, TenantEntry, WrittenBy};
use super::validated::Config;
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::text::shorten;

const MAX_SIZE: usize = 1 << 20;
const MAX_DEPTH: usize = 64;

/// A grant's keys that name the host's own files and processes.
const HOSTS_KEYS: [&str; 4] = ["args", "env", "client_cert", "client_key"];

/// Where a grant has a URL, which may hold a secret.
const URLS: [&str; 2] = ["/url", "/oauth/token_url"];

/// All that says where a grant's secrets go.
const ADDRESSES: [&str; 4] = ["/url", "/oauth/token_url", "/oauth/issuer", "/login/issuer"];

/// A stored tenant's table, without its `keys`.
#[derive(Clone, Default)]
pub(crate) struct Definition {
    /// With `{"stored": true}` in place of each secret.
    pub shown: Map<String, Value>,
    /// By their JSON pointers.
    pub secrets: BTreeMap<String, String>,
}

/// What becomes of a grant of a server that the config does not have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnknownServers {
    Refuse,
    LeaveOut,
}

impl Definition {
    /// Reads a table as an operator gives it, in which a secret of `earlier` may stand as it was shown.
    pub(crate) fn read(given: &Json, earlier: &Self) -> Result<(Self, Vec<Key>)> {
        if given.as_str().len() > MAX_SIZE || given.is_deeper_than(MAX_DEPTH) {
            return Err(error!(
                Invalid,
                "a tenant's table is up to 1 MiB, and nests up to 64 deep"
            ));
        }
        if given.has_duplicate_keys() {
            return Err(error!(Invalid, "the tenant's table gives a key twice; remove one"));
        }
        let mut table = given.to_value();
        let mut secrets = BTreeMap::new();
        let servers = table.get_mut("servers").and_then(Value::as_object_mut);
        for (id, grant) in servers.into_iter().flatten() {
            let taken = take_secrets(id, grant, earlier, &mut secrets);
            taken.map_err(|why| error!(Invalid, "server `{}`: {why}", shorten(id, 128)))?;
        }
        let Value::Object(mut shown) = table else {
            return Err(error!(Invalid, "a tenant's table is a JSON object, which may be empty"));
        };
        let keys = shown.shift_remove("keys").map_or(Ok(Vec::new()), serde_json::from_value);
        let keys = keys.map_err(|why| error!(Invalid, "`keys`: {}", explain(&why.to_string())))?;
        check_keys(&Vec::from_iter(&keys), &[]).map_err(|why| error!(Invalid, "{why}"))?;
        Ok((Self { shown, secrets }, keys))
    }

    /// Checks it against the config's servers, as if it stood in the file.
    pub(crate) fn validate(
        &self,
        config: &Config,
        name: &str,
        unknown: UnknownServers,
    ) -> Result<TenantConfig> {
        let mut table = self.with_secrets(as_in_config);
        if let (Some(Value::Object(grants)), UnknownServers::LeaveOut) =
            (table.get_mut("servers"), unknown)
        {
            grants.retain(|id, _| config.servers.get(id).is_some());
        }
        let text = toml::to_string(&table).map_err(|_| {
            error!(
                Invalid,
                "the tenant's table has a null, which a config cannot hold; leave it out"
            )
        })?;
        let entry: TenantEntry = toml::from_str(&text).map_err(|why| malformed(&text, &why))?;
        let document = Document { text: "", name: "the tenant's table" };
        let name = Spanned::new(0..0, name.to_owned());
        let tenant = entry.validate(
            &name,
            WrittenBy::Operator,
            &config.servers,
            config.limits,
            &document,
        )?;
        for (id, grant) in table["servers"].as_object().into_iter().flatten() {
            if config.servers.get(id).is_some_and(|server| moves_a_credential(grant, server)) {
                return Err(error!(
                    Invalid,
                    "server `{id}`: its `url` would take a credential of the config's to another origin; give the tenant its own"
                ));
            }
        }
        Ok(tenant)
    }

    /// Such as "limits, servers.bank". `None` if they are the same.
    pub(crate) fn parts_changed_from(&self, earlier: &Self) -> Option<String> {
        let [parts, earlier_parts] = [self, earlier].map(Self::parts);
        let names = parts.keys().chain(earlier_parts.keys());
        let changed: BTreeSet<_> =
            names.filter(|name| parts.get(*name) != earlier_parts.get(*name)).cloned().collect();
        let names = Vec::from_iter(changed).join(", ");
        (!names.is_empty()).then(|| shorten(&names, 1000).into())
    }

    /// The table with each secret in its place, as `write` makes it of its pointer and its text.
    fn with_secrets(&self, write: impl Fn(&str, &str) -> Value) -> Value {
        let mut table = Value::Object(self.shown.clone());
        for (pointer, secret) in &self.secrets {
            if let Some(place) = table.pointer_mut(pointer) {
                *place = write(pointer, secret);
            }
        }
        table
    }

    /// Each grant with its secrets, and each other top-level key.
    fn parts(&self) -> BTreeMap<String, Value> {
        let table = self.with_secrets(|_, secret| json!([secret]));
        let mut parts = BTreeMap::new();
        for (key, value) in table.as_object().into_iter().flatten() {
            match value.as_object().filter(|_| key == "servers") {
                Some(grants) => parts
                    .extend(grants.iter().map(|(id, it)| (format!("servers.{id}"), it.clone()))),
                None => drop(parts.insert(key.clone(), value.clone())),
            }
        }
        parts
    }
}

/// Moves a grant's secrets to `secrets`, and refuses whatever would read the host's own.
fn take_secrets(
    server_id: &str,
    grant: &mut Value,
    earlier: &Definition,
    secrets: &mut BTreeMap<String, String>,
) -> Result<(), String> {
    // serde would also take an array for a table, and what is in that would pass unseen.
    if !grant.is_object() {
        return Err("a grant is an object, which may be empty".into());
    }
    if let Some(key) =
        ["oauth", "login"].iter().find(|key| grant.get(key).is_some_and(Value::is_array))
    {
        return Err(format!("`{key}` is an object"));
    }
    if let Some(key) = HOSTS_KEYS.iter().find(|key| grant.get(key).is_some()) {
        return Err(format!("only a tenant in the config file can set `{key}`; remove it"));
    }
    let headers = grant.get("headers").and_then(Value::as_object).into_iter().flatten();
    let headers: Vec<_> = headers.map(|(name, _)| format!("/headers/{}", escaped(name))).collect();
    let fixed = ["/bearer", "/oauth/client_secret", "/login/client_secret"];
    let base = format!("/servers/{}", escaped(server_id));
    let earlier_grant = earlier.shown.get("servers").and_then(|all| all.get(server_id));
    let has_same_addresses = ADDRESSES
        .iter()
        .all(|it| grant.pointer(it) == earlier_grant.and_then(|old| old.pointer(it)));

    for place in fixed.into_iter().chain(URLS).chain(headers.iter().map(String::as_str)) {
        let Some(value) = grant.pointer_mut(place) else { continue };
        let key = place[1..].replace('/', ".");
        let pointer = format!("{base}{place}");
        let secret = match &*value {
            Value::String(text) if URLS.contains(&place) || place.starts_with("/headers/") => {
                looks_secret(&key, text).then(|| text.clone())
            }
            kept if *kept == stand_in() => {
                // Otherwise a secret that is never shown could be sent anywhere.
                let found = earlier.secrets.get(&pointer).filter(|_| has_same_addresses).cloned();
                Some(found.ok_or_else(|| {
                    format!(
                        "no `{key}` is stored for this address; give it as {{\"value\": \"…\"}}"
                    )
                })?)
            }
            Value::Object(lookup) if lookup.keys().all(|it| it == "vault" || it == "ttl") => None,
            Value::Object(lookup) if lookup.len() == 1 && value["value"].is_string() => {
                value["value"].as_str().map(str::to_owned)
            }
            _ => {
                return Err(format!(
                    "write `{key}` as {{\"value\": \"…\"}}, which is stored encrypted; only a tenant in the config file can use `env`, `file` or `command`"
                ));
            }
        };
        if let Some(secret) = secret {
            if secret.trim().is_empty() {
                return Err(format!("`{key}` is empty"));
            }
            secrets.insert(pointer, secret);
            *value = stand_in();
        }
    }
    Ok(())
}

/// A grant in the config file may do this, but a stored one may not.
fn moves_a_credential(grant: &Value, server: &Server) -> bool {
    let is_elsewhere = grant["url"].as_str().is_some_and(|url| !server.shares_origin_with(url));
    is_elsewhere && grant["shared_credential"] == true
}

/// A URL is plain text there, and any other secret a lookup.
fn as_in_config(pointer: &str, secret: &str) -> Value {
    let in_grant = pointer.splitn(4, '/').nth(3);
    let is_url = URLS.iter().any(|url| url.strip_prefix('/') == in_grant);
    if is_url { json!(secret) } else { json!({ STORED_SECRET: secret }) }
}

fn looks_secret(key: &str, text: &str) -> bool {
    match key.strip_prefix("headers.") {
        Some(name) => names_a_secret(name) || secret_in_value(name, text).is_some(),
        None => secret_in_url(text).is_some(),
    }
}

fn stand_in() -> Value {
    json!({ "stored": true })
}

/// As a part of a JSON pointer.
fn escaped(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// The operator never saw the TOML, so this names the key and not the line.
fn malformed(text: &str, why: &toml::de::Error) -> Error {
    let start = why.span().map_or(0, |span| span.start);
    let (before, after) = text.split_at_checked(start).unwrap_or_default();
    let read = format!("{before}{}", after.lines().next().unwrap_or_default());
    let table =
        read.lines().rfind(|line| line.starts_with('[')).map(|it| it.trim_matches(['[', ']']));
    let key = read.lines().last().and_then(|line| Some(line.split_once(" = ")?.0));
    let place = Vec::from_iter(table.into_iter().chain(key)).join(".");
    error!(Invalid, "`{}`: {}", shorten(&place, 200), explain(why.message()))
}
