//! Builds a pack, in whichever language it is written.

use std::fs;

use super::files::{Stamp, at, write_if_changed};
use super::folder::PackFolder;
use super::language::Language;
use super::rust::Target;
use super::sources::imports_stamp;
use super::tool::BuildProgress;
use super::{assets, js, python, rust, sources};
use crate::error::{Result, error};

/// Gives the component, which is yet to be checked. Does little if nothing has changed.
pub(crate) async fn build(
    source: &PackFolder,
    target: Option<Target>,
    progress: &dyn BuildProgress,
) -> Result<Vec<u8>> {
    let _alone = source.lock().await?;
    write_sdk(source)?;
    if source.language == Language::Rust {
        return rust::build(source, target.unwrap_or_default(), progress).await;
    } else if target.is_some() {
        return Err(error!(Invalid, "--target is for Rust packs only"));
    }
    // Most of these builders are slow, and never give the same bytes twice.
    let output = source.own("build/pack.wasm");
    let inputs = sources::stamp(&source.folder)? + &assets::digest(source.language);
    let stamp =
        || Stamp::new(source.own("build/stamp"), inputs.clone() + &imports_stamp(&source.folder));
    if !stamp().is_current() || !output.exists() {
        stamp().clear();
        assets::write_wit(&source.own("build/wit"))?;
        match source.language {
            Language::Python => python::build(source, &output, progress).await?,
            _ => js::build(source, &output, progress).await?,
        }
        stamp().save()?;
    }
    fs::read(&output).map_err(at(&output))
}

/// The SDK is that of this release, so it is written out again rather than committed.
pub(super) fn write_sdk(source: &PackFolder) -> Result<()> {
    write_if_changed(&source.own(".gitignore"), b"*\n")?;
    assets::unpack_sdk(source.language, &source.sdk())?;
    if source.language == Language::Js { js::link_sdk(source) } else { Ok(()) }
}
