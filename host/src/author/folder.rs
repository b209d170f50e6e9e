//! A pack's source folder.

use std::path::{Path, PathBuf};

use super::files::at;
use super::language::Language;
use crate::error::{Result, error};

/// A pack's source folder. Its tests find the SDK and its dependencies under `.packhost`.
pub(crate) struct PackFolder {
    pub(super) folder: PathBuf,
    pub language: Language,
}

impl PackFolder {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let language =
            Language::WITH_SDK.into_iter().find(|it| folder.join(it.manifest()).is_file());
        let language = language.ok_or_else(|| {
            error!(
                Pack,
                "{} has no Cargo.toml, pyproject.toml or package.json; `packhost new` starts a pack",
                folder.display()
            )
        })?;
        Ok(Self { folder: folder.canonicalize().map_err(at(folder))?, language })
    }

    /// A path under `.packhost`, where the host keeps its own files.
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
