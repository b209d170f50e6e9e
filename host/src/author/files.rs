//! Writes files only when they change, so that nothing is rebuilt for no reason.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, error};

/// Records what a slow step was last done for.
pub(super) struct Stamp {
    pub path: PathBuf,
    inputs: String,
}

impl Stamp {
    pub(super) fn new(path: PathBuf, inputs: String) -> Self {
        Self { path, inputs }
    }

    pub(super) fn is_current(&self) -> bool {
        fs::read_to_string(&self.path).is_ok_and(|saved| saved == self.inputs)
    }

    pub(super) fn clear(&self) {
        let _ = fs::remove_file(&self.path);
    }

    pub(super) fn save(&self) -> Result<()> {
        write_if_changed(&self.path, self.inputs.as_bytes())
    }
}

/// An unchanged file keeps its time, so that nothing is rebuilt. A reader never sees half of it.
pub(crate) fn write_if_changed(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&partial, content)?;
        fs::rename(&partial, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&partial))).map_err(at(path))
}

/// Turns an I/O error into one that names the path.
pub(super) fn at(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |why| error!(Invalid, "{}: {why}", path.display())
}
