//! The paths that config files give.

use std::path::{Path, PathBuf};

use crate::error::{Result, error};

pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|why| error!(Config, "cannot find {}: {why}", path.display()))
}

pub(super) fn folder_of(file: &Path) -> Result<PathBuf> {
    let mut folder = absolute(file)?;
    folder.pop();
    Ok(folder)
}

/// The path with a leading `~` replaced by the home folder.
pub(super) fn with_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
