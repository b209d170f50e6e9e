//! Packs in OCI registries, and their cosign signatures.

mod authorization;
mod cache;
mod credentials;
mod download;
mod manifest;
mod push;
mod repository;
mod search;
mod signature;
mod trusted_keys;

pub(crate) use download::Download;
pub(crate) use push::{Publication, push};
pub(crate) use search::signature_invalid;
pub(crate) use trusted_keys::TrustedKeys;
