//! The top-level keys of `packhost.toml`, and its JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::api_key::Key;
use super::encryption_key::KeySources;
use super::limits::LimitsEntry;
use super::openwop::{OpenWop, Workflow};
use super::schedule::ScheduleEntry;
use super::secret::Source;
use super::server_entry::ServerEntry;
use super::tenant::{Settings, TenantEntry};
use super::units::{Count, Size, TimeSpan};

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "packhost.toml")]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub listen: Option<std::net::SocketAddr>,
    pub public_url: Option<String>,
    pub return_urls: Vec<String>,
    pub encryption_key: KeySources,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub max_request_size: Option<Size>,
    pub request_timeout: Option<TimeSpan>,
    pub idle_timeout: Option<TimeSpan>,
    pub max_upload_size: Option<Size>,
    pub compile_time: Option<TimeSpan>,
    pub compile_memory: Option<Size>,
    pub max_memory: Option<Size>,
    pub operators: Vec<Key>,
    #[schemars(with = "Source")]
    pub store: Option<Spanned<Source>>,
    pub store_ca_file: Option<PathBuf>,
    pub store_timeout: Option<TimeSpan>,
    pub cache: Option<PathBuf>,
    pub lease: Option<TimeSpan>,
    pub park_after: Option<TimeSpan>,
    pub retention: Option<TimeSpan>,
    pub drain_timeout: Option<TimeSpan>,
    pub max_runs: Option<Count<100_000>>,
    pub max_processes: Option<Count<100_000>>,
    pub packs: Vec<PathBuf>,
    pub trusted_keys: Option<Vec<PathBuf>>,
    pub insecure_registries: Vec<String>,
    pub mcp_config: Option<PathBuf>,
    pub limits: LimitsEntry,
    #[schemars(with = "BTreeMap<String, ServerEntry>")]
    pub servers: BTreeMap<Spanned<String>, ServerEntry>,
    #[schemars(with = "Settings")]
    pub settings: BTreeMap<String, toml::Table>,
    #[schemars(with = "BTreeMap<String, TenantEntry>")]
    pub tenants: Option<BTreeMap<Spanned<String>, TenantEntry>>,
    #[schemars(with = "BTreeMap<String, ScheduleEntry>")]
    pub schedules: BTreeMap<Spanned<String>, ScheduleEntry>,
    pub workflows: BTreeMap<String, Workflow>,
    pub openwop: OpenWop,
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
