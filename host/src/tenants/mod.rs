//! Who may do what: each tenant's keys, grants, limits and settings.

mod directory;
mod id;
mod key;
mod login_id;
mod pack_source;
mod principal;
mod tenant;

pub(crate) use directory::ConfiguredTenants;
pub use directory::Tenants;
pub(crate) use id::{hashed_id, tenant_of_id};
pub use key::TenantKey;
pub(crate) use key::{ApiKey, find_key, new_key};
pub(crate) use login_id::LoginId;
pub(crate) use pack_source::PackSource;
pub(crate) use principal::Principal;
pub use tenant::Tenant;
