//! Finds and reads the config that the options name.

use std::path::{Path, PathBuf};

use super::args::Options;
use crate::config::Config;
use crate::error::{Result, error};

/// The one that is named, or else the current folder's, or else that of the pack's folder.
pub(super) fn config_path(options: &Options, pack: Option<&Path>) -> Option<PathBuf> {
    let defaults =
        [Path::new("")].into_iter().chain(pack).map(|folder| folder.join("packhost.toml"));
    options.config.clone().or_else(|| defaults.into_iter().find(|path| path.exists()))
}

pub(super) fn read_config(options: &Options) -> Result<Config> {
    let mut config = match &options.config {
        Some(path) => Config::load_with_mcp_configs(path, &options.mcp_config)?,
        None => {
            let mut config = Config::from_toml("", ".")?;
            options.mcp_config.iter().try_for_each(|path| config.add_mcp_config(path))?;
            config
        }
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
