//! [`PackLocation`].

use std::fmt;
use std::path::{Path, PathBuf};

use super::reference::Reference;

/// Where a pack is read from.
#[derive(Clone, Debug)]
pub(crate) enum PackLocation {
    File(PathBuf),
    Registry(Reference),
}

impl PackLocation {
    /// A relative path starts from `folder`.
    pub(crate) fn of(named: &Path, folder: &Path) -> Result<Self, String> {
        // A reference with a slip in it is better explained as one than as a missing file.
        match named.to_str().filter(|text| text.trim_start().starts_with("oci:")) {
            Some(text) => text.parse().map(Self::Registry),
            None => Ok(Self::File(folder.join(named))),
        }
    }
}

impl fmt::Display for PackLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Registry(reference) => reference.fmt(f),
        }
    }
}
