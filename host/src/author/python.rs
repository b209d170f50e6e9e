//! Builds a Python pack.
//!
//! componentize-py is slow, so it builds only the interpreter with the SDK, once for all packs.
//! A pack is a snapshot of that, taken after it has imported the pack's own modules.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::files::{at, write_if_changed};
use super::folder::PackFolder;
use super::language::Language;
use super::pip::{BUILDER, DEPENDENCIES, Venv};
use super::tool::BuildProgress;
use super::workshop::Workshop;
use super::{assets, pip};
use crate::calls::{Answer, Halt, Level, Request};
use crate::config::Limits;
use crate::error::Result;
use crate::json::Json;
use crate::packs::Loader;
use crate::sandbox::{Preparation, Services, Setup, take_snapshot};
use crate::time::now_ms;

/// For importing a pack's modules.
const LONGEST_LOAD: Duration = Duration::from_secs(600);
const RUN_BUILDER: &str = "import sys, componentize_py; sys.exit(componentize_py.script())";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    project: Project,
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    version: Option<String>,
    description: Option<String>,
    dependencies: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    packhost: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    module: Option<String>,
}

/// Those of `pyproject.toml`, but for the SDK.
pub(super) fn dependencies(source: &PackFolder) -> Result<Vec<String>> {
    let mut dependencies = source.manifest::<Manifest>()?.project.dependencies;
    dependencies.retain(|it| !it.replace('_', "-").starts_with("packhost-sdk"));
    Ok(dependencies)
}

/// A new pack's `pyproject.toml` names the folder of its dependencies, but an older one may not.
pub(super) fn remind_of_path(source: &PackFolder, progress: &dyn BuildProgress) -> Result<()> {
    let path = format!(".packhost/{DEPENDENCIES}");
    if !dependencies(source)?.is_empty() && !source.manifest_text()?.contains(&path) {
        progress.line(&format!(
            "For pytest to find the dependencies, add \"{path}\" to `pythonpath` in pyproject.toml."
        ));
    }
    Ok(())
}

pub(super) async fn build(
    source: &PackFolder,
    output: &Path,
    workshop: &Workshop,
    loader: &Loader,
) -> Result<()> {
    let Manifest { project, tool } = source.manifest()?;
    pip::install_dependencies(source, &dependencies(source)?, workshop).await?;
    // The SDK's `_component.py` reads the input, and knows the mounts.
    let input = json!({
        "module": tool.packhost.module.as_deref().unwrap_or("app"),
        "version": project.version.as_deref().unwrap_or("0.0.0"),
        "description": project.description,
    });
    let preparation = Preparation {
        component: interpreter(workshop).await?,
        mounts: vec![(source.folder.clone(), "/pack"), (source.own(DEPENDENCIES), "/dependencies")],
        input: input.into(),
    };
    let setup = Setup {
        services: Arc::new(TopLevel(workshop.progress.clone())),
        seed: rand::random(),
        ..loader.isolated(Limits { wall_time: LONGEST_LOAD, ..Limits::default() })
    };
    workshop.progress.step("Importing the pack's modules");
    let snapshot = take_snapshot(loader.sandbox().await?, preparation, setup);
    let runtime = tokio::runtime::Handle::current();
    let component = tokio::task::spawn_blocking(move || runtime.block_on(snapshot)).await??;
    write_if_changed(output, &component)
}

/// CPython with this release's SDK, and no pack yet.
async fn interpreter(workshop: &Workshop) -> Result<Bytes> {
    let inputs = assets::digest(Language::Python) + &BUILDER.concat();
    let entry = workshop.entry("interpreter", &[inputs.as_bytes()]).await?;
    let built = entry.path.join("interpreter.wasm");
    if !built.exists() {
        let venv = Venv::with(&BUILDER, workshop).await?;
        assets::write_wit(&entry.path.join("wit"))?;
        assets::unpack_sdk(Language::Python, &entry.path.join("sdk"))?;
        let mut builder = venv.python(&entry.path).args(["-c", RUN_BUILDER]).args([
            "--quiet",
            "--wit-path=wit",
            "--world=pack",
            "componentize",
            "packhost_sdk._component",
            "--python-path=sdk",
            "--output=partial.wasm",
        ]);
        builder.command.env("VIRTUAL_ENV", &venv.0);
        builder.run("Building the interpreter, once for all packs", &*workshop.progress).await?;
        std::fs::rename(entry.path.join("partial.wasm"), &built).map_err(at(&built))?;
    }
    std::fs::read(&built).map(Bytes::from).map_err(at(&built))
}

/// What the top level of a module can reach: the clock, and the author's terminal.
struct TopLevel(Arc<dyn BuildProgress>);

#[async_trait::async_trait]
impl Services for TopLevel {
    /// With no `ctx`, it can only sleep.
    async fn step(&self, requests: Vec<Request>, _: Vec<usize>) -> Result<Vec<Answer>, Halt> {
        for request in &requests {
            if let Request::Sleep { ms } = request {
                tokio::time::sleep(Duration::from_millis(*ms)).await;
            }
        }
        Ok(vec![Ok(Json::of(&())); requests.len()])
    }

    fn now_ms(&self) -> u64 {
        now_ms()
    }

    fn log(&self, _: Level, message: &str) {
        self.0.line(message);
    }
}
