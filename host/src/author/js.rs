//! Builds a JavaScript or TypeScript pack, on either engine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::assets;
use super::files::{at, write_if_changed};
use super::folder::PackFolder;
use super::npm::{INSTALL, install_builder, install_dependencies, install_missing};
use super::script_files::gather;
use super::tool::{BuildProgress, Tool};
use super::workshop::Workshop;
use crate::error::{Result, error};
use crate::scripts::{About, Component, Script};

/// The engine runs a file with this ending as it is, and finds its source map beside it.
const BUNDLE: &str = "pack.bundle";

/// `package.json`.
#[derive(Deserialize)]
struct Manifest {
    name: Option<String>,
    version: Option<String>,
    description: Option<String>,
    main: Option<String>,
    #[serde(default)]
    dependencies: BTreeMap<String, String>,
    #[serde(default, rename = "devDependencies")]
    dev_dependencies: BTreeMap<String, String>,
    #[serde(default)]
    packhost: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    engine: Engine,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Engine {
    /// The host's own, which runs the source.
    QuickJs,
    /// jco's, which is built into the pack. A pack that names no engine has it.
    #[default]
    StarlingMonkey,
}

/// What `bundle.js` writes.
#[derive(Deserialize)]
struct Bundled {
    code: String,
    map: String,
    /// The author's own, by their paths in the map.
    files: BTreeMap<String, String>,
    imported: Vec<PathBuf>,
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

/// Installs what the pack's tests need too.
pub(super) async fn set_up(source: &PackFolder, progress: &dyn BuildProgress) -> Result<()> {
    let Manifest { dependencies, dev_dependencies, .. } = source.manifest()?;
    install_dependencies(source, &dependencies, progress).await?;
    install_missing(source, &dev_dependencies, progress).await
}

pub(super) async fn build(source: &PackFolder, output: &Path, workshop: &Workshop) -> Result<()> {
    let progress = &*workshop.progress;
    let manifest: Manifest = source.manifest()?;
    match manifest.packhost.engine {
        Engine::QuickJs => build_on_quickjs(source, manifest, output, workshop).await,
        Engine::StarlingMonkey => {
            let builder = install_builder("js", "jco", workshop).await?;
            install_dependencies(source, &manifest.dependencies, progress).await?;
            let folder = &source.folder;
            let wit = output.with_file_name("wit");
            assets::write_wit(&wit)?;
            let paths = [&builder.join("build.js"), folder, &source.sdk(), &wit, output];
            let node = Tool::new("node", folder, INSTALL).args(paths);
            node.run("Building the component", progress).await.map(drop)
        }
    }
}

/// Needs Node only if the pack has npm dependencies.
async fn build_on_quickjs(
    source: &PackFolder,
    manifest: Manifest,
    output: &Path,
    workshop: &Workshop,
) -> Result<()> {
    let Manifest { name, version, description, main, dependencies, .. } = manifest;
    let mut script = gather(&source.folder, main.as_deref().unwrap_or("index.js"))?;
    let mut imported: Vec<_> = script.files.keys().map(|path| source.folder.join(path)).collect();
    if dependencies.keys().any(|name| name != "packhost-sdk") {
        install_dependencies(source, &dependencies, &*workshop.progress).await?;
        let Bundled { code, map, mut files, imported: all } =
            bundle(source, &script.main, &output.with_file_name("bundle.json"), workshop).await?;
        files.insert(BUNDLE.into(), code);
        files.insert(format!("{BUNDLE}.map"), map);
        script =
            Script { main: BUNDLE.into(), entry: Some(script.main), files, ..Script::default() };
        imported = all;
    }
    script.about = About { name, version, description };
    let imported: Vec<_> = imported.iter().map(|path| path.to_string_lossy()).collect();
    write_if_changed(&source.own("imported"), imported.join("\n").as_bytes())?;
    write_if_changed(output, &Component::of_script(script).bytes())
}

async fn bundle(
    source: &PackFolder,
    main: &str,
    output: &Path,
    workshop: &Workshop,
) -> Result<Bundled> {
    let bundler = install_builder("js-bundler", "Rolldown", workshop).await?;
    let paths = [&bundler.join("bundle.js"), &source.folder, &source.folder.join(main), output];
    Tool::new("node", &source.folder, INSTALL)
        .args(paths)
        .run("Bundling the dependencies", &*workshop.progress)
        .await?;
    let written = std::fs::read(output).map_err(at(output))?;
    serde_json::from_slice(&written)
        .map_err(|why| error!(Build, "the bundle cannot be read: {why}"))
}
