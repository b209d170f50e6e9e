//! Files in, one validated value out.

mod credentials;
mod document;
mod editors;
mod endpoint;
mod file;
mod grant;
mod limits;
mod names;
mod profile;
mod revision;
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
mod validated;

pub use editors::SkippedServer;
pub(crate) use endpoint::{
    Endpoint, HttpEndpoint, HttpTransport, OAuth, StdioEndpoint, is_hosts_header, is_loopback,
    without_secrets,
};
pub(crate) use file::json_schema;
pub(crate) use grant::Grant;
pub(crate) use limits::Limits;
pub(crate) use revision::Revision;
pub use secret::Secret;
pub(crate) use secret::{Origin, Source};
pub(crate) use server::Server;
pub(crate) use server_entry::{Elicitation, OnUnknown};
pub use service::Scope;
pub(crate) use service::{Key, ServiceConfig};
pub(crate) use store::{PostgresLocation, StoreLocation};
pub(crate) use tenant::{TenantConfig, WrittenBy};
pub use tool_rules::{Approval, Egress, ReplayPolicy, SafetyTier};
pub use validated::Config;
pub(crate) use validated::LOCAL_TENANT;
