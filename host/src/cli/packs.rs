//! Finds the pack that an argument names, which may mean building or pulling it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::context::Context;
use super::terminal::{Color, Terminal};
use crate::author;
use crate::author::{BuildProgress, PackFolder, Target, Workshop};
use crate::config::PackLocation;
use crate::error::{Result, error};
use crate::packs::Pack;
use crate::scripts::{SCRIPT_INVALID, SCRIPT_THREW};
use crate::sync::lock;

pub(super) async fn find_pack(context: &Context, path: &Path) -> Result<Pack> {
    if !matches!(PackLocation::of(path, Path::new("")), Ok(PackLocation::File(_))) {
        return context.host.load_pack_file(path).await;
    }
    if path.is_dir() {
        return build_pack(context, path, None).await;
    }
    let _spinner = context.terminal.spinner(&format!("Compiling {}", path.display()));
    let may_be_name =
        !path.exists() && path.extension().is_none_or(|extension| extension != "wasm");
    if may_be_name
        && let Some(pack) =
            context.host.packs().await?.iter().find(|pack| Path::new(pack.name()) == path)
    {
        return Ok(pack.clone());
    }
    context.host.load_pack_file(path).await
}

/// The pack that `--pack` gives in place of a run's own, if it is given.
pub(super) async fn find_replacement(
    context: &Context,
    path: Option<&Path>,
) -> Result<Option<Pack>> {
    match path {
        Some(path) => find_pack(context, path).await.map(Some),
        None => Ok(None),
    }
}

/// Builds a source folder, and loads the result as any pack is.
pub(super) async fn build_pack(
    context: &Context,
    folder: &Path,
    target: Option<Target>,
) -> Result<Pack> {
    let source = PackFolder::open(folder)?;
    let _spinner = context.terminal.spinner("Building");
    let (workshop, shown) = workshop(context);
    let built = author::build(&source, target, &workshop, context.host.loader()).await;
    let bytes = built.inspect_err(|_| shown.reveal())?;
    shown.step("Checking the component");
    context.host.load_pack(bytes).await.map_err(|why| match why.code() {
        // The engine is the first to read a script, so it finds what a compiler would.
        SCRIPT_INVALID | SCRIPT_THREW => error!(Build, "{why}"),
        _ => why.about("what was built is no pack"),
    })
}

/// Installs what a source folder's tests need.
pub(super) async fn set_up_pack(context: &Context, source: &PackFolder) -> Result<()> {
    let _spinner = context.terminal.spinner("Setting up");
    let (workshop, shown) = workshop(context);
    author::set_up(source, &workshop).await.inspect_err(|_| shown.reveal())
}

fn workshop(context: &Context) -> (Workshop, Arc<Shown>) {
    let shown = Arc::new(Shown {
        terminal: context.terminal.clone(),
        withheld: context.options.quiet.then(Mutex::default),
    });
    (Workshop { cache: context.host.config().cache_folder(), progress: shown.clone() }, shown)
}

/// With `--quiet`, a builder's words are shown only if it fails.
struct Shown {
    terminal: Arc<Terminal>,
    withheld: Option<Mutex<Vec<String>>>,
}

impl Shown {
    fn reveal(&self) {
        if let Some(lines) = &self.withheld {
            lock(lines).iter().for_each(|line| self.terminal.note(line));
        }
    }
}

impl BuildProgress for Shown {
    fn step(&self, what: &str) {
        if self.terminal.is_live {
            self.terminal.set_status(Some(what));
        } else if self.withheld.is_none() {
            self.terminal.labelled(Color::Dim, "build:", what);
        }
    }

    fn line(&self, text: &str) {
        match &self.withheld {
            Some(lines) => lock(lines).push(text.into()),
            None => self.terminal.note(text),
        }
    }
}
