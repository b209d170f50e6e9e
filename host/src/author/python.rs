//! Builds a Python pack with componentize-py.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::files::{Stamp, write_if_changed};
use super::folder::PackFolder;
use super::tool::{BuildProgress, Tool};
use crate::error::{Result, error};

const BUILDER: &str = "componentize-py==0.25.1";
const INSTALL: &str = "install Python 3.11 or later, as with: apt install python3 python3-venv";
/// Of a pack that fails to load, this shows what the SDK says and not the traceback around that.
const RUN_BUILDER: &str = r#"
import re, sys, componentize_py
try:
    sys.exit(componentize_py.script())
except AssertionError as failure:
    reason = re.search(r"UnloadableError: \n?(.*?)\s+Caused by:", str(failure), re.DOTALL)
    sys.exit(reason[1] if reason else str(failure))
"#;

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

pub(super) async fn build(
    source: &PackFolder,
    output: &Path,
    progress: &dyn BuildProgress,
) -> Result<()> {
    let Manifest { mut project, tool } = source.manifest()?;
    project.dependencies.retain(|it| !it.replace('_', "-").starts_with("packhost-sdk"));
    install(source, &project.dependencies, progress).await?;

    // JSON's strings are Python's too.
    let module = json!(tool.packhost.module.as_deref().unwrap_or("app"));
    let about = json!([
        project.version.as_deref().unwrap_or("0.0.0"),
        project.description.unwrap_or_default()
    ]);
    let entry = format!(
        "from packhost_sdk._component import export\n\nNodes = export({module}, *{about})\n"
    );
    write_if_changed(&source.own("build/entry/packhost_entry.py"), entry.as_bytes())?;

    // The pack's own folder is first, which is how the SDK tells its lines from others.
    let paths =
        [".", ".packhost/sdk/python", ".packhost/build/entry", ".packhost/build/dependencies"];
    let mut builder = python(source)
        .args(["-c", RUN_BUILDER])
        .args([
            "--quiet",
            "--wit-path=.packhost/build/wit",
            "--world=pack",
            "componentize",
            "packhost_entry",
        ])
        .args(paths.map(|path| format!("--python-path={path}")))
        .args([Path::new("--output"), output]);
    builder.command.env("VIRTUAL_ENV", source.own("builder/python"));
    builder.run("Building the component", progress).await.map(drop)
}

/// The builder's own Python, isolated so that no file of the pack's can pose as its modules.
fn python(source: &PackFolder) -> Tool {
    Tool::new(
        source.own("builder/python/bin/python"),
        &source.folder,
        "delete .packhost/builder, and build again",
    )
    .args(["-I"])
}

async fn install(
    source: &PackFolder,
    dependencies: &[String],
    progress: &dyn BuildProgress,
) -> Result<()> {
    let pip =
        || python(source).args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    let builder = Stamp::new(source.own("builder/python/stamp"), BUILDER.into());
    if !builder.is_current() {
        let venv = Tool::new("python3", &source.folder, INSTALL).args([
            "-I",
            "-m",
            "venv",
            "--clear",
            ".packhost/builder/python",
        ]);
        let made = venv.run("Making a virtual environment", progress).await;
        made.map_err(|_| error!(Build, "`python3 -m venv` does not work; {INSTALL}"))?;
        pip().args([BUILDER]).run("Installing componentize-py into .packhost", progress).await?;
        builder.save()?;
    }
    let folder = source.own("build/dependencies");
    let installed = Stamp::new(folder.join("stamp"), format!("{dependencies:?}"));
    if !installed.is_current() {
        let _ = std::fs::remove_dir_all(&folder);
        if !dependencies.is_empty() {
            let pip = pip()
                .args(["--no-compile", "--target=.packhost/build/dependencies", "--"])
                .args(dependencies);
            pip.run("Installing the pack's dependencies", progress).await?;
        }
        installed.save()?;
    }
    Ok(())
}
