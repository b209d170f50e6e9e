//! Builds a pack, in whichever language it is written.

use std::fs;

use super::cache::CacheEntry;
use super::files::{Stamp, at, write_if_changed};
use super::folder::PackFolder;
use super::language::Language;
use super::rust::Target;
use super::sources::imports_stamp;
use super::workshop::Workshop;
use super::{assets, js, pip, python, rust, sources};
use crate::error::{Result, error};
use crate::packs::Loader;

/// Gives the component, which is yet to be checked. Does little if nothing has changed.
pub(crate) async fn build(
    source: &PackFolder,
    target: Option<Target>,
    workshop: &Workshop,
    loader: &Loader,
) -> Result<Vec<u8>> {
    let work = work_folder(source, workshop).await?;
    write_sdk(source)?;
    if source.language == Language::Rust {
        return rust::build(source, target.unwrap_or_default(), &*workshop.progress).await;
    } else if target.is_some() {
        return Err(error!(Invalid, "--target is for Rust packs only"));
    }
    // Most of these builders never give the same bytes twice.
    let output = work.path.join("pack.wasm");
    let inputs = sources::stamp(&source.folder)? + &assets::digest(source.language);
    let stamp =
        || Stamp::new(work.path.join("stamp"), inputs.clone() + &imports_stamp(&source.folder));
    if !stamp().is_current() || !output.exists() {
        stamp().clear();
        match source.language {
            Language::Python => python::build(source, &output, workshop, loader).await?,
            _ => js::build(source, &output, workshop).await?,
        }
        stamp().save()?;
    }
    fs::read(&output).map_err(at(&output))
}

/// Puts in place what the pack's tests and an editor need: the SDK, and its dependencies.
pub(crate) async fn set_up(source: &PackFolder, workshop: &Workshop) -> Result<()> {
    let _locked = work_folder(source, workshop).await?;
    write_sdk(source)?;
    match source.language {
        // Cargo fetches them when it needs them.
        Language::Rust => Ok(()),
        Language::Python => {
            python::remind_of_path(source, &*workshop.progress)?;
            pip::install_dependencies(source, &python::dependencies(source)?, workshop).await
        }
        Language::Js | Language::Ts => js::set_up(source, &*workshop.progress).await,
    }
}

/// Two builds of one folder take turns.
async fn work_folder(source: &PackFolder, workshop: &Workshop) -> Result<CacheEntry> {
    // Release 0.1.0 kept its caches here.
    for cache in ["build", "builder"] {
        let _ = fs::remove_dir_all(source.own(cache));
    }
    workshop.entry("pack", &[source.folder.as_os_str().as_encoded_bytes()]).await
}

/// The SDK is that of this release, so it is written out again rather than committed.
pub(super) fn write_sdk(source: &PackFolder) -> Result<()> {
    write_if_changed(&source.own(".gitignore"), b"*\n")?;
    assets::unpack_sdk(source.language, &source.sdk())?;
    if source.language == Language::Js { js::link_sdk(source) } else { Ok(()) }
}
