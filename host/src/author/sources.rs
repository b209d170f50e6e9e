//! Tells whether a pack's files have changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{Result, error};

const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 32;
const GENERATED: [&str; 4] = ["target", "node_modules", "__pycache__", "venv"];
const CODE: [&str; 10] = ["rs", "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "tsx", "toml"];

/// Changes when any file does, since a pack may read data while it is built.
pub(super) fn stamp(folder: &Path) -> Result<String> {
    let is_built = |path: &Path| path.extension().is_some_and(|extension| extension == "wasm");
    Ok(stamp_of(files_in(folder)?.into_iter().filter(|path| !is_built(path))))
}

/// Changes when the code in a folder does, or a file that is named. Other files do not count,
/// so that a run's own output cannot start the next.
pub(crate) fn code_stamp(paths: &[PathBuf]) -> Result<String> {
    let is_code = |path: &PathBuf| {
        path.ends_with("package.json")
            || path.extension().is_some_and(|it| CODE.iter().any(|code| it == *code))
    };
    let mut files = paths.to_vec();
    files.retain(|path| !path.is_dir());
    for folder in paths.iter().filter(|path| path.is_dir()) {
        files.extend(files_in(folder)?.into_iter().filter(is_code));
    }
    Ok(stamp_of(files))
}

/// Changes when a file does that the folder's last JavaScript build imported, wherever it is.
pub(crate) fn imports_stamp(folder: &Path) -> String {
    let list = fs::read_to_string(folder.join(".packhost/imported")).unwrap_or_default();
    stamp_of(list.lines().map(PathBuf::from))
}

fn stamp_of(files: impl IntoIterator<Item = PathBuf>) -> String {
    let mut hasher = Sha256::new();
    for path in files {
        let state = path.metadata().ok().map(|file| (file.len(), file.ctime(), file.ctime_nsec()));
        hasher.update(format!("{path:?} {state:?}\n"));
    }
    hex::encode(hasher.finalize())
}

fn files_in(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut folders = vec![(root.to_owned(), 0)];
    let mut seen = 0;
    while let Some((folder, depth)) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            seen += 1;
            if seen > MAX_FILES {
                return Err(error!(
                    Pack,
                    "{} has more than {MAX_FILES} files; give the pack's own folder",
                    root.display()
                ));
            } else if name.starts_with('.') || GENERATED.contains(&name.as_str()) {
                continue;
            } else if !entry.path().is_dir() {
                files.push(entry.path());
            } else if depth < MAX_DEPTH {
                folders.push((entry.path(), depth + 1));
            }
        }
    }
    files.sort();
    Ok(files)
}
