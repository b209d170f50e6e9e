//! Installs what a JavaScript build needs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::assets;
use super::files::Stamp;
use super::folder::PackFolder;
use super::tool::{BuildProgress, Tool};
use super::workshop::Workshop;
use crate::error::Result;

pub(super) const INSTALL: &str =
    "install Node 20.19 or later, with npm, as with: apt install nodejs npm";
const NPM_INSTALL: [&str; 4] = ["install", "--no-audit", "--no-fund", "--loglevel=error"];

/// Installs one of `assets/builders`, whose main tool is `what`, and gives its folder.
pub(super) async fn install_builder(
    name: &str,
    what: &str,
    workshop: &Workshop,
) -> Result<PathBuf> {
    let files = assets::files(&format!("builders/{name}"));
    let contents: Vec<_> = files.iter().map(|(_, content)| *content).collect();
    let entry = workshop.entry(name, &contents).await?;
    let installed = Stamp::new(entry.path.join("node_modules/stamp"), String::new());
    if !installed.is_current() {
        assets::write(files, &entry.path)?;
        let npm =
            Tool::new("npm", &entry.path, INSTALL).args(NPM_INSTALL).args(["--ignore-scripts"]);
        npm.run(&format!("Installing {what}, once for all packs"), &*workshop.progress).await?;
        installed.save()?;
    }
    Ok(entry.release())
}

pub(super) async fn install_dependencies(
    source: &PackFolder,
    dependencies: &BTreeMap<String, String>,
    progress: &dyn BuildProgress,
) -> Result<()> {
    let wanted = Stamp::new(source.own("installed"), format!("{dependencies:?}"));
    // What another package manager has installed is left alone until it is out of date.
    if wanted.path.exists() && !wanted.is_current() {
        install_all(source, progress).await?;
    } else {
        install_missing(source, dependencies, progress).await?;
    }
    wanted.save()
}

/// Runs npm only if one of these is not installed.
pub(super) async fn install_missing(
    source: &PackFolder,
    dependencies: &BTreeMap<String, String>,
    progress: &dyn BuildProgress,
) -> Result<()> {
    let is_installed = |name| {
        source.folder.ancestors().any(|folder| folder.join("node_modules").join(name).exists())
    };
    if dependencies.keys().all(is_installed) { Ok(()) } else { install_all(source, progress).await }
}

async fn install_all(source: &PackFolder, progress: &dyn BuildProgress) -> Result<()> {
    let npm = Tool::new("npm", &source.folder, INSTALL).args(NPM_INSTALL);
    npm.run("Installing the pack's dependencies", progress).await.map(drop)
}
