//! The `store` key.

use std::path::{Path, PathBuf};

use super::secret::{Origin, Secret, Source};
use crate::text;

#[derive(Clone, Debug)]
pub(crate) enum StoreLocation {
    Sqlite(PathBuf),
    Postgres { url: Secret, ca_file: Option<PathBuf> },
}

pub(super) fn locate_store(
    source: &Source,
    ca_file: Option<PathBuf>,
    folder: &Path,
) -> Result<StoreLocation, String> {
    let place = match &source.origin {
        Origin::Literal(text) => text.expose().to_owned(),
        Origin::Env(name) => {
            std::env::var(name).map_err(|_| format!("the variable {name} is not set"))?
        }
        Origin::File(path) => text::read_file(&folder.join(path))?,
        _ => {
            return Err(
                "write a path, a postgres:// URL, { env = \"NAME\" } or { file = \"PATH\" }".into(),
            );
        }
    };
    match place.trim().split_once("://") {
        Some(("postgres" | "postgresql", _)) => Ok(StoreLocation::Postgres {
            url: Secret::new(place.trim()),
            ca_file: ca_file.map(|path| folder.join(path)),
        }),
        // Each of these would quietly start an empty ledger.
        None if place.starts_with("postgres:") || place.starts_with("postgresql:") => {
            Err("a URL starts with postgres://, with two slashes".into())
        }
        None if place.starts_with('~') => Err("`~` is not expanded; write the path in full".into()),
        None if place == ":memory:" => {
            Err("a store in memory would forget which writes were sent; write a path".into())
        }
        None if !place.trim().is_empty() => Ok(StoreLocation::Sqlite(folder.join(place.trim()))),
        _ => Err("write the path of a SQLite file, or a postgres:// URL".into()),
    }
}
