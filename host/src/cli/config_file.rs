//! Finds and reads the config that the options name.

use std::path::{Path, PathBuf};

use super::args::Options;
use crate::config::{Config, DEFAULT_STORE};
use crate::error::{Result, error};

/// The one that is named, or else the current folder's, or else that of the pack's folder.
pub(super) fn config_path(options: &Options, pack: Option<&Path>) -> Option<PathBuf> {
    let defaults =
        [Path::new("")].into_iter().chain(pack).map(|folder| folder.join("packhost.toml"));
    match &options.config {
        Some(folder) if folder.join("packhost.toml").exists() => Some(folder.join("packhost.toml")),
        Some(named) => Some(named.clone()),
        None => defaults.into_iter().find(|path| path.exists()),
    }
}

/// A folder with a store and no file has the defaults.
pub(super) fn read_config(options: &Options) -> Result<Config> {
    let path = options.config.as_deref().unwrap_or(Path::new("."));
    let mut config = if options.config.is_none() || path.join(DEFAULT_STORE).exists() {
        let mut config = Config::from_toml("", path)?;
        options.mcp_config.iter().try_for_each(|path| config.add_mcp_config(path))?;
        config
    } else if path.is_dir() {
        return Err(error!(
            Config,
            "the folder {} has no packhost.toml, and no store",
            path.display()
        ));
    } else {
        Config::load_with_mcp_configs(path, &options.mcp_config)?
    };
    for server in &options.server {
        let pair = server.split_once('=').filter(|(id, _)| !id.contains('/'));
        let (id, url) = pair.ok_or_else(|| {
            error!(
                Invalid,
                "write --server ID=URL, as in --server tracker=http://127.0.0.1:8080/mcp"
            )
        })?;
        config.add_server(id, url)?;
    }
    Ok(config)
}
