//! Which tenants and keys there are just now: the config's and the store's, or else an embedder's.

mod lookup;
mod mirror;
mod secrets;

pub(crate) use lookup::{Directory, TRUST_TIME};
pub(crate) use secrets::TenantSecrets;
