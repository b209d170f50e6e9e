//! Files in, one validated value out.

mod credentials;
mod definition;
mod document;
mod editors;
mod encryption_key;
mod endpoint;
mod file;
mod grant;
mod limits;
mod live;
mod login;
mod names;
mod openwop;
mod profile;
mod revision;
mod schedule;
mod secret;
mod server;
mod server_entry;
mod servers;
mod service;
mod store;
mod tenant;
mod tool_filter;
mod tool_rules;
mod units;
mod urls;
mod user_folders;
mod validated;

pub(crate) use definition::{Definition, UnknownServers};
pub use editors::SkippedServer;
pub(crate) use endpoint::{
    Endpoint, HttpEndpoint, HttpTransport, OAuth, StdioEndpoint, is_hosts_header,
};
pub(crate) use file::json_schema;
pub(crate) use grant::Grant;
pub(crate) use limits::Limits;
pub(crate) use live::{LiveConfig, keep_fixed_keys};
pub(crate) use login::LoginSettings;
pub(crate) use names::{check_tenant_name, check_user_name};
pub(crate) use openwop::OpenWop;
pub(crate) use revision::Revision;
pub(crate) use schedule::ConfiguredSchedule;
pub use secret::Secret;
pub(crate) use secret::{Origin, Source};
pub(crate) use server::Server;
pub(crate) use server_entry::{Elicitation, OnUnknown};
pub use service::Scope;
pub(crate) use service::{Key, ServiceConfig, check_keys};
pub(crate) use store::{DEFAULT_STORE, PostgresLocation, StoreLocation};
pub(crate) use tenant::{TenantConfig, WrittenBy};
pub use tool_rules::{Approval, Egress, ReplayPolicy, SafetyTier};
pub(crate) use urls::{is_loopback, without_secrets};
pub(crate) use user_folders::state_folder;
pub use validated::Config;
pub(crate) use validated::LOCAL_TENANT;
