//! [`Registries`].

use std::path::{Path, PathBuf};

use super::paths::with_home;
use super::reference::is_host;

/// What the config says about registries and their packs.
#[derive(Clone, Debug)]
pub(crate) struct Registries {
    /// Files of public keys. With none, a pack needs no signature.
    pub trusted_keys: Vec<PathBuf>,
    /// Those that are reached over plain HTTP, besides loopback.
    pub insecure: Vec<String>,
}

impl Registries {
    pub(super) fn validate(
        trusted_keys: Option<Vec<PathBuf>>,
        insecure: &[String],
        folder: &Path,
    ) -> Result<Self, &'static str> {
        if trusted_keys.as_ref().is_some_and(Vec::is_empty) {
            return Err("`trusted_keys` is empty; add a key, or remove it to take unsigned packs");
        }
        if !insecure.iter().all(|host| is_host(host)) {
            return Err("write each of `insecure_registries` as a host, as in registry.lan:5000");
        }
        let keys = trusted_keys.into_iter().flatten();
        Ok(Self {
            trusted_keys: keys.map(|path| folder.join(with_home(path))).collect(),
            insecure: insecure.iter().map(|host| host.to_ascii_lowercase()).collect(),
        })
    }
}
