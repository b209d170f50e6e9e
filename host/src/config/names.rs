//! The names of servers and tenants, and the paths of files.

use std::path::{Path, PathBuf};

use crate::error::{Result, error};

/// Ids appear in URLs, tool ids and run ids, so they keep to a safe alphabet.
pub(super) fn check_id(id: &str) -> Result<(), String> {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=128).contains(&id.len()) && id.bytes().all(is_safe) {
        Ok(())
    } else {
        Err("a name is 1 to 128 letters, digits, dots, hyphens and underscores".into())
    }
}

pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|why| error!(Config, "cannot find {}: {why}", path.display()))
}

pub(super) fn folder_of(file: &Path) -> Result<PathBuf> {
    let mut folder = absolute(file)?;
    folder.pop();
    Ok(folder)
}
