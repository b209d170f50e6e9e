//! A pack's source folder.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::files::{at, write_if_changed};
use super::language::Language;
use crate::error::{Result, error};

/// A pack's source folder. All that is generated or installed for it is under `.packhost`.
pub(crate) struct PackFolder {
    pub(super) folder: PathBuf,
    pub(super) language: Language,
}

impl PackFolder {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let language = Language::ALL.into_iter().find(|it| folder.join(it.manifest()).is_file());
        let language = language.ok_or_else(|| {
            error!(
                Pack,
                "{} has no Cargo.toml, pyproject.toml or package.json; `packhost new` starts a pack",
                folder.display()
            )
        })?;
        Ok(Self { folder: folder.canonicalize().map_err(at(folder))?, language })
    }

    /// Two builds in one folder take turns.
    pub(super) async fn lock(&self) -> Result<File> {
        let path = self.own("build/lock");
        write_if_changed(&path, b"")?;
        let lock = move || {
            File::open(&path).and_then(|file| file.lock().map(|()| file)).map_err(at(&path))
        };
        tokio::task::spawn_blocking(lock).await?
    }

    pub(super) fn own(&self, path: &str) -> PathBuf {
        self.folder.join(".packhost").join(path)
    }

    pub(super) fn sdk(&self) -> PathBuf {
        self.own("sdk").join(self.language.name())
    }

    pub(super) fn manifest_text(&self) -> Result<String> {
        let path = self.folder.join(self.language.manifest());
        crate::text::read_file(&path).map_err(|why| error!(Pack, "{why}"))
    }

    pub(super) fn manifest<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let text = self.manifest_text()?;
        let parsed = match self.language {
            Language::Js => serde_json::from_str(&text).map_err(|why| why.to_string()),
            _ => toml::from_str(&text).map_err(|why| why.to_string()),
        };
        parsed.map_err(|why| error!(Pack, "{}: {why}", self.language.manifest()))
    }
}
