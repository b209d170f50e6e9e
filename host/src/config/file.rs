//! `packhost.toml`: its top-level keys, and errors that name a line.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::limits::{Limits, LimitsEntry};
use super::secret::{Origin, Secret, Source};
use super::server::entry::ServerEntry;
use super::service::{Key, Service};
use super::tenant::{Settings, TenantConfig, TenantEntry};
use super::units::{Count, Size, Span};
use super::{Config, StoreLocation, check_id, mcp_json};
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::text;
use crate::text::nearest;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "packhost.toml")]
#[serde(default, deny_unknown_fields)]
struct File {
    listen: Option<std::net::SocketAddr>,
    allowed_hosts: Vec<String>,
    allowed_origins: Vec<String>,
    max_request_size: Option<Size>,
    request_timeout: Option<Span>,
    max_upload_size: Option<Size>,
    compile_time: Option<Span>,
    compile_memory: Option<Size>,
    max_memory: Option<Size>,
    operators: Vec<Key>,
    #[schemars(with = "Source")]
    store: Option<Spanned<Source>>,
    store_ca_file: Option<PathBuf>,
    store_timeout: Option<Span>,
    cache: Option<PathBuf>,
    lease: Option<Span>,
    retention: Option<Span>,
    drain_timeout: Option<Span>,
    max_runs: Option<Count<100_000>>,
    max_processes: Option<Count<100_000>>,
    packs: Vec<PathBuf>,
    mcp_config: Option<PathBuf>,
    limits: LimitsEntry,
    #[schemars(with = "BTreeMap<String, ServerEntry>")]
    servers: BTreeMap<Spanned<String>, ServerEntry>,
    #[schemars(with = "Settings")]
    settings: BTreeMap<String, toml::Table>,
    #[schemars(with = "BTreeMap<String, TenantEntry>")]
    tenants: Option<BTreeMap<Spanned<String>, TenantEntry>>,
    workflows: BTreeMap<String, String>,
}

/// For editors. What it accepts may still be refused, as a server with no `url` or `command` is.
pub(crate) fn json_schema() -> Value {
    // TOML has no null, and the defaults that serde sees are only "not set".
    let without_nulls = RecursiveTransform(|schema: &mut Schema| {
        schema.remove("default");
        if let Some(Value::Array(types)) = schema.get_mut("type") {
            types.retain(|kind| kind != "null");
        }
        if let Some(Value::Array(options)) = schema.get_mut("anyOf") {
            options.retain(|option| option["type"] != "null");
        }
    });
    SchemaSettings::draft07()
        .with_transform(without_nulls)
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value()
}

/// The text being read, for saying where a problem is.
struct Document<'a> {
    text: &'a str,
    name: &'a str,
}

impl Document<'_> {
    /// Names what is easily pasted from a web page, and hard to see.
    fn malformed(&self, error: &toml::de::Error) -> Error {
        let (before, after) = error
            .span()
            .and_then(|span| self.text.split_at_checked(span.start))
            .unwrap_or_default();
        let line = [before.rsplit('\n').next(), after.lines().next()]
            .map(Option::unwrap_or_default)
            .concat();
        let hint = match line {
            _ if line.contains('\u{a0}') => {
                "; the line has a no-break space, so type its spaces again"
            }
            _ if line.contains(['“', '”', '‘', '’']) => {
                "; the line has curly quotes, so type straight ones"
            }
            _ if line.contains('\\') && error.message().contains("escape") => {
                "; write a path with backslashes in 'single quotes'"
            }
            _ => "",
        };
        self.error(error.span(), explain(error.message()) + hint)
    }

    /// The line is not quoted, since it may hold a secret.
    fn error(&self, span: Option<Range<usize>>, problem: impl std::fmt::Display) -> Error {
        match span.and_then(|span| self.text.as_bytes().get(..span.start)) {
            Some(before) => {
                let line = memchr::memchr_iter(b'\n', before).count() + 1;
                error!(Config, "{}, line {line}: {problem}", self.name)
            }
            None => error!(Config, "{}: {problem}", self.name),
        }
    }
}

pub(super) fn parse(text: &str, name: &str, folder: PathBuf) -> Result<Config> {
    let document = Document { text, name };
    let file: File = toml::from_str(document.text).map_err(|why| document.malformed(&why))?;
    let store = match file.store {
        None => StoreLocation::Sqlite(folder.join(".packhost/store.db")),
        Some(store) => locate_store(store.get_ref(), file.store_ca_file, &folder)
            .map_err(|why| document.error(Some(store.span()), format!("`store`: {why}")))?,
    };
    let seconds =
        |set: Option<Span>, default| set.map_or(Duration::from_secs(default), |set| set.0);
    let size = |set: Option<Size>, default| set.map_or(default, |set| set.0);
    let service = Service {
        listen: file.listen.unwrap_or(([127, 0, 0, 1], 7420).into()),
        allowed_hosts: file.allowed_hosts,
        allowed_origins: file.allowed_origins,
        max_request_size: size(file.max_request_size, 8 << 20),
        request_timeout: seconds(file.request_timeout, 30),
        max_upload_size: size(file.max_upload_size, 64 << 20),
        compile_time: seconds(file.compile_time, 120),
        compile_memory: size(file.compile_memory, 4 << 30),
        operators: file.operators,
    };
    let mut config = Config {
        service,
        max_memory: size(file.max_memory, 8 << 30),
        repointed_servers: Vec::new(),
        store,
        cache: file.cache.map(|path| folder.join(path)).or_else(user_cache),
        lease: seconds(file.lease, 30),
        retention: Some(seconds(file.retention, 14 * 86_400)),
        store_timeout: seconds(file.store_timeout, 30),
        drain_timeout: seconds(file.drain_timeout, 40),
        max_runs: file.max_runs.map_or(1000, |set| set.0 as u32),
        max_processes: file.max_processes.map_or(128, |set| set.0),
        packs: file.packs.iter().map(|path| folder.join(path)).collect(),
        workflows: file.workflows,
        limits: file.limits.over(Limits::default()),
        settings: settings(file.settings),
        servers: BTreeMap::new(),
        tenants: BTreeMap::new(),
        added_servers: Vec::new(),
        skipped_servers: Vec::new(),
        folder,
    };
    add_servers(&mut config, &document, file.servers, file.mcp_config)?;
    if file.tenants.as_ref().is_some_and(BTreeMap::is_empty) {
        return Err(document.error(None, "`[tenants]` is empty; add a tenant, or remove the table"));
    }
    for (name, entry) in file.tenants.unwrap_or_default() {
        let tenant = tenant(&config, &document, &name, entry)?;
        config.tenants.insert(name.into_inner(), tenant);
    }
    check_keys(&config).map_err(|why| document.error(None, why))?;
    Ok(config)
}

fn check_keys(config: &Config) -> Result<(), String> {
    let of_tenants = || config.tenants.values().flat_map(|tenant| &tenant.keys);
    let mut hashes = std::collections::HashSet::new();
    if let Some(key) =
        of_tenants().chain(&config.service.operators).find(|key| !hashes.insert(key.sha256))
    {
        Err(format!("the key `{}` has the same `sha256` as another; give each its own", key.name))
    } else if let Some(key) = of_tenants().find(|key| key.scopes.is_empty()) {
        Err(format!("the key `{}` has no `scopes`, so it could do nothing", key.name))
    } else if let Some(key) = config.service.operators.iter().find(|key| !key.scopes.is_empty()) {
        Err(format!(
            "the operator `{}` has every scope; remove `scopes`, or make it a tenant's key",
            key.name
        ))
    } else {
        Ok(())
    }
}

pub(super) fn parse_tenant(config: &Config, name: &str, text: &str) -> Result<TenantConfig> {
    let document = Document { text, name };
    let entry = toml::from_str(text).map_err(|why| document.malformed(&why))?;
    tenant(config, &document, &Spanned::new(0..0, name.to_owned()), entry)
}

/// A table with no `url` or `command` of its own adds rules to an imported server.
fn add_servers(
    config: &mut Config,
    document: &Document<'_>,
    tables: BTreeMap<Spanned<String>, ServerEntry>,
    mcp_config: Option<PathBuf>,
) -> Result<()> {
    let mut imported = match mcp_config {
        Some(path) => mcp_json::read(&config.folder.join(path))?,
        None => mcp_json::Imported::default(),
    };
    let mut unvalidated = Vec::new();
    for (id, mut entry) in tables {
        let borrows_endpoint = entry.url.is_none() && entry.command.is_none();
        match imported.entries.remove(id.get_ref()) {
            Some(base) if borrows_endpoint => mcp_json::fill_endpoint(&mut entry, base),
            None if borrows_endpoint
                && let Some(skipped) =
                    imported.skipped.iter_mut().find(|skipped| skipped.name == *id.get_ref()) =>
            {
                skipped.is_relied_on = true;
                continue;
            }
            _ => {}
        }
        unvalidated.push((id, entry));
    }
    for (id, entry) in unvalidated {
        let server = entry.validate(id.get_ref(), &config.folder);
        let server = server
            .map_err(|why| document.error(Some(id.span()), format!("server `{id}`: {why}")))?;
        config.servers.insert(id.into_inner(), Arc::new(server));
    }
    config.skipped_servers = imported.skipped;
    for (name, entry) in imported.entries {
        match entry.validate(&name, &config.folder) {
            Ok(server) => drop(config.servers.insert(name, Arc::new(server))),
            Err(reason) => config.skipped_servers.push(mcp_json::SkippedServer::new(name, reason)),
        }
    }
    Ok(())
}

fn tenant(
    config: &Config,
    document: &Document<'_>,
    name: &Spanned<String>,
    entry: TenantEntry,
) -> Result<TenantConfig> {
    check_id(name.get_ref())
        .map_err(|why| document.error(Some(name.span()), format!("tenant `{name}`: {why}")))?;
    let mut grants = BTreeMap::new();
    for (id, grant) in entry.servers {
        let about =
            |why| document.error(Some(id.span()), format!("tenant `{name}`, server `{id}`: {why}"));
        match config.servers.get(id.get_ref()) {
            Some(server) => {
                drop(grants.insert(id.get_ref().clone(), grant.validate(server).map_err(about)?))
            }
            None if config.skipped_servers.iter().any(|skipped| skipped.name == *id.get_ref()) => {}
            None => return Err(about(format!("there is no [servers.{id}] to grant"))),
        }
    }
    Ok(TenantConfig {
        keys: entry.keys,
        limits: entry.limits.over(config.limits),
        settings: settings(entry.settings),
        grants,
    })
}

fn settings(tables: BTreeMap<String, toml::Table>) -> BTreeMap<String, Json> {
    fn convert(value: toml::Value) -> Value {
        match value {
            toml::Value::String(text) => text.into(),
            toml::Value::Integer(number) => number.into(),
            toml::Value::Float(number) => number.into(),
            toml::Value::Boolean(flag) => flag.into(),
            toml::Value::Datetime(time) => time.to_string().into(),
            toml::Value::Array(list) => list.into_iter().map(convert).collect(),
            toml::Value::Table(table) => {
                table.into_iter().map(|(key, value)| (key, convert(value))).collect()
            }
        }
    }
    tables.into_iter().map(|(pack, table)| (pack, convert(table.into()).into())).collect()
}

fn locate_store(
    source: &Source,
    ca_file: Option<PathBuf>,
    folder: &Path,
) -> Result<StoreLocation, String> {
    let place = match &source.origin {
        Origin::Literal(text) => text.expose().to_owned(),
        Origin::Env(name) => {
            std::env::var(name).map_err(|_| format!("the variable {name} is not set"))?
        }
        Origin::File(path) => text::read_file(&folder.join(path))?,
        _ => {
            return Err(
                "write a path, a postgres:// URL, { env = \"NAME\" } or { file = \"PATH\" }".into(),
            );
        }
    };
    match place.trim().split_once("://") {
        Some(("postgres" | "postgresql", _)) => Ok(StoreLocation::Postgres {
            url: Secret::new(place.trim()),
            ca_file: ca_file.map(|path| folder.join(path)),
        }),
        // Each of these would quietly start an empty ledger.
        None if place.starts_with("postgres:") || place.starts_with("postgresql:") => {
            Err("a URL starts with postgres://, with two slashes".into())
        }
        None if place.starts_with('~') => Err("`~` is not expanded; write the path in full".into()),
        None if place == ":memory:" => {
            Err("a store in memory would forget which writes were sent; write a path".into())
        }
        None if !place.trim().is_empty() => Ok(StoreLocation::Sqlite(folder.join(place.trim()))),
        _ => Err("write the path of a SQLite file, or a postgres:// URL".into()),
    }
}

/// Compiled packs run as native code, so they are kept apart from any project folder,
/// which may have come from a stranger.
fn user_cache() -> Option<PathBuf> {
    let named =
        |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named("XDG_CACHE_HOME").or_else(|| Some(named("HOME")?.join(".cache")))?.join("packhost"))
}

/// Rewords serde's messages: suggests the nearest key, and leaves out a misplaced value.
fn explain(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    if let (true, [key, known @ ..]) = (message.starts_with("unknown field"), quoted.as_slice())
        && let Some(nearest) = nearest(key, known.iter().copied())
    {
        let hint = if strsim::jaro_winkler(key, nearest) < 0.7
            && known.contains(&"command")
            && known.contains(&"url")
        {
            ", and an id with dots needs quotes: [servers.\"a.b\"]"
        } else {
            ""
        };
        return format!("unknown key `{key}`; the nearest known key is `{nearest}`{hint}");
    }
    match message
        .strip_prefix("invalid type: string")
        .and_then(|rest| rest.rsplit_once("\", expected"))
    {
        Some((_, expected)) => format!("found a string, expected{expected}"),
        None => {
            message.replace("unknown variant", "unknown value").replace("invalid type:", "found")
        }
    }
}
