//! Installs what a Python build needs.

use std::path::{Path, PathBuf};

use super::files::{Stamp, at};
use super::folder::PackFolder;
use super::tool::Tool;
use super::workshop::Workshop;
use crate::error::{Result, error};

/// The builder, and the time zones that every pack has.
pub(super) const BUILDER: [&str; 2] = ["componentize-py==0.25.1", "pytz==2026.6"];
/// In the pack's `.packhost`.
pub(super) const DEPENDENCIES: &str = "dependencies";
const INSTALL: &str = "install Python 3.11 or later, as with: apt install python3 python3-venv";

/// A virtual environment that all packs share.
pub(super) struct Venv(pub PathBuf);

impl Venv {
    /// Makes it if need be, and sees that it has these packages.
    pub(super) async fn with(packages: &[&str], workshop: &Workshop) -> Result<Self> {
        let entry = workshop.entry("python", &[BUILDER.concat().as_bytes()]).await?;
        let venv = Self(entry.path.join("venv"));
        let made = Stamp::new(venv.0.join("made"), String::new());
        // Its `python` is a link, which an upgrade of the system's may break.
        if !made.is_current() || !venv.0.join("bin/python").exists() {
            let make = Tool::new("python3", &entry.path, INSTALL)
                .args(["-I", "-m", "venv", "--clear", "venv"]);
            make.run("Making a virtual environment", &*workshop.progress)
                .await
                .map_err(|_| error!(Build, "`python3 -m venv` does not work; {INSTALL}"))?;
            made.save()?;
        }
        let installed = Stamp::new(venv.0.join("installed"), packages.concat());
        if !packages.is_empty() && !installed.is_current() {
            let pip = venv.pip_install(&entry.path).args(packages);
            pip.run("Installing componentize-py, once for all packs", &*workshop.progress).await?;
            installed.save()?;
        }
        Ok(venv)
    }

    /// Isolated, so that no file in `folder` can pose as one of its modules.
    pub(super) fn python(&self, folder: &Path) -> Tool {
        Tool::new(self.0.join("bin/python"), folder, INSTALL).args(["-I"])
    }

    fn pip_install(&self, folder: &Path) -> Tool {
        self.python(folder).args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
    }
}

pub(super) async fn install_dependencies(
    source: &PackFolder,
    dependencies: &[String],
    workshop: &Workshop,
) -> Result<()> {
    let folder = source.own(DEPENDENCIES);
    let installed = Stamp::new(folder.join(".stamp"), format!("{dependencies:?}"));
    if installed.is_current() {
        return Ok(());
    }
    if folder.exists() {
        std::fs::remove_dir_all(&folder).map_err(at(&folder))?;
    }
    if !dependencies.is_empty() {
        let pip = Venv::with(&[], workshop).await?.pip_install(&source.folder);
        let pip = pip.args(["--no-compile", "--target"]).args([&folder]).args(["--"]);
        pip.args(dependencies)
            .run("Installing the pack's dependencies", &*workshop.progress)
            .await?;
    }
    installed.save()
}
