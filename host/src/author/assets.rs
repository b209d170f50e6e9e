//! The WIT, the SDKs and the templates, which the binary carries.
//!
//! `assets/sdk` holds links into `guest-sdk`. A manifest ends in `.in` there, since cargo would
//! leave a folder with a `Cargo.toml` out of the crate.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use super::files::write_if_changed;
use super::language::Language;
use crate::error::Result;
use crate::hash::hash_parts;
use crate::scripts::Engine;

static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/wit");
static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets");

type Files = Vec<(PathBuf, &'static [u8])>;

fn files_of(root: &'static Dir<'static>) -> Files {
    let mut files = Files::new();
    let mut folders = vec![root];
    while let Some(folder) = folders.pop() {
        for entry in folder.entries().iter().filter(|entry| !entry.path().ends_with("__pycache__"))
        {
            match entry {
                DirEntry::Dir(inner) => folders.push(inner),
                DirEntry::File(file) => {
                    let path = file.path().strip_prefix(root.path()).unwrap_or(file.path());
                    let is_masked = path.extension().is_some_and(|extension| extension == "in");
                    files.push((
                        if is_masked { path.with_extension("") } else { path.into() },
                        file.contents(),
                    ));
                }
            }
        }
    }
    files
}

/// The files under `assets/<path>`, by their paths from there.
pub(super) fn files(path: &str) -> Files {
    ASSETS.get_dir(path).map(files_of).unwrap_or_default()
}

pub(super) fn write(files: Files, folder: &Path) -> Result<()> {
    files.iter().try_for_each(|(path, content)| write_if_changed(&folder.join(path), content))
}

pub(super) fn write_wit(folder: &Path) -> Result<()> {
    write(files_of(&WIT), folder)
}

pub(super) fn unpack_sdk(language: Language, folder: &Path) -> Result<()> {
    write(files(&format!("sdk/{}", language.name())), folder)?;
    if language == Language::Rust { write_wit(&folder.join("wit")) } else { Ok(()) }
}

/// Of all that this release adds to a build.
pub(super) fn digest(language: Language) -> String {
    let mut parts = [files(&format!("sdk/{}", language.name())), files_of(&WIT)].concat();
    let mut engine = String::new();
    if language == Language::Js {
        parts.extend(files("builders"));
        engine.clone_from(&Engine::built_in().digest);
    }
    let contents: Vec<_> =
        parts.iter().map(|(_, content)| *content).chain([engine.as_bytes()]).collect();
    hex::encode(hash_parts(&contents))
}
