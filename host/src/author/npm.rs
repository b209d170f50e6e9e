//! Installs what a JavaScript build needs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::assets;
use super::files::{Stamp, at};
use super::folder::PackFolder;
use super::tool::{BuildProgress, Tool};
use crate::error::Result;

pub(super) const INSTALL: &str =
    "install Node 20.19 or later, with npm, as with: apt install nodejs npm";
const NPM_INSTALL: [&str; 4] = ["install", "--no-audit", "--no-fund", "--loglevel=error"];

/// Installs one of `assets/builders`, whose main tool is `what`, and gives its folder.
pub(super) async fn install_builder(
    source: &PackFolder,
    name: &str,
    what: &str,
    progress: &dyn BuildProgress,
) -> Result<PathBuf> {
    let builder = source.own("builder").join(name);
    assets::write(assets::files(&format!("builders/{name}")), &builder)?;
    let pins = std::fs::read_to_string(builder.join("package.json")).map_err(at(&builder))?;
    let installed = Stamp::new(builder.join("node_modules/stamp"), pins);
    if !installed.is_current() {
        let npm = Tool::new("npm", &builder, INSTALL).args(NPM_INSTALL).args(["--ignore-scripts"]);
        npm.run(&format!("Installing {what} into .packhost"), progress).await?;
        installed.save()?;
    }
    Ok(builder)
}

pub(super) async fn install_dependencies(
    source: &PackFolder,
    dependencies: &BTreeMap<String, String>,
    progress: &dyn BuildProgress,
) -> Result<()> {
    let folder = &source.folder;
    let wanted = Stamp::new(source.own("build/js/dependencies"), format!("{dependencies:?}"));
    let is_missing =
        |name| !folder.ancestors().any(|it| it.join("node_modules").join(name).exists());
    // What another package manager has installed is left alone until it is out of date.
    if dependencies.keys().any(is_missing) || wanted.path.exists() && !wanted.is_current() {
        Tool::new("npm", folder, INSTALL)
            .args(NPM_INSTALL)
            .run("Installing the pack's dependencies", progress)
            .await?;
    }
    wanted.save()
}
