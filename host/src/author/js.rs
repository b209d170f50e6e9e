//! Builds a JavaScript or TypeScript pack with Rolldown and jco.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::assets;
use super::files::{Stamp, at};
use super::folder::PackFolder;
use super::tool::{BuildProgress, Tool};
use crate::error::Result;

const INSTALL: &str = "install Node 20.19 or later, with npm, as with: apt install nodejs npm";
const NPM_INSTALL: [&str; 4] = ["install", "--no-audit", "--no-fund", "--loglevel=error"];

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    dependencies: BTreeMap<String, String>,
}

/// What `npm install` would do, so that a new pack's test runs without it.
pub(super) fn link_sdk(source: &PackFolder) -> Result<()> {
    let modules = source.folder.join("node_modules");
    let link = source.folder.join("node_modules/packhost-sdk");
    if link.symlink_metadata().is_ok() {
        return Ok(());
    }
    std::fs::create_dir_all(modules)
        .and_then(|()| std::os::unix::fs::symlink("../.packhost/sdk/js", &link))
        .map_err(at(&link))
}

pub(super) async fn build(
    source: &PackFolder,
    output: &Path,
    progress: &dyn BuildProgress,
) -> Result<()> {
    let Manifest { dependencies } = source.manifest()?;
    let folder = &source.folder;
    let builder = source.own("builder/js");
    assets::write(assets::files("builders/js"), &builder)?;
    let pins = std::fs::read_to_string(builder.join("package.json")).map_err(at(&builder))?;
    let installed = Stamp::new(builder.join("node_modules/stamp"), pins);
    if !installed.is_current() {
        let npm = Tool::new("npm", &builder, INSTALL).args(NPM_INSTALL).args(["--ignore-scripts"]);
        npm.run("Installing jco into .packhost", progress).await?;
        installed.save()?;
    }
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
    wanted.save()?;
    let paths =
        [&builder.join("build.js"), folder, &source.sdk(), &source.own("build/wit"), output];
    Tool::new("node", folder, INSTALL)
        .args(paths)
        .run("Building the component", progress)
        .await
        .map(drop)
}
