//! The `store` key.

use std::path::{Path, PathBuf};

use super::names::is_plain;
use super::secret::{Origin, Secret, Source};
use super::user_folders::state_folder;
use crate::text;

/// From the config's folder.
pub(crate) const DEFAULT_STORE: &str = ".packhost/store.db";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StoreLocation {
    Sqlite(PathBuf),
    Postgres(PostgresLocation),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PostgresLocation {
    /// A URL, or libpq's `keyword=value` pairs.
    pub connection: Secret,
    pub ca_file: Option<PathBuf>,
    /// The config's.
    pub folder: PathBuf,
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
    if is_connection_string(place.trim()) {
        return Ok(StoreLocation::Postgres(PostgresLocation {
            connection: Secret::new(place.trim()),
            ca_file: ca_file.map(|path| folder.join(path)),
            folder: folder.to_owned(),
        }));
    }
    if let Some(name) = place.trim().strip_prefix("state:") {
        return in_state_folder(name.trim()).map(StoreLocation::Sqlite);
    }
    match place.split_once("://") {
        // Each of these would quietly start an empty ledger.
        None if place.starts_with("postgres:") || place.starts_with("postgresql:") => {
            Err("a URL starts with postgres://, with two slashes".into())
        }
        None if place.to_lowercase().contains("password=") => {
            Err("write a postgres:// URL, or pairs such as `host=NAME password=WORD`, and nothing around them".into())
        }
        None if place.starts_with('~') => Err("`~` is not expanded; write the path in full".into()),
        None if place == ":memory:" => {
            Err("a store in memory would forget which writes were sent; write a path".into())
        }
        None if !place.trim().is_empty() => Ok(StoreLocation::Sqlite(folder.join(place.trim()))),
        _ => Err("write the path of a SQLite file, or a postgres:// URL".into()),
    }
}

fn in_state_folder(name: &str) -> Result<PathBuf, String> {
    if !(1..=128).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(
            "after `state:`, write a name of up to 128 letters, digits, `.`, `_` and `-`".into()
        );
    }
    let folder = state_folder()
        .ok_or("there is no state folder; set HOME or XDG_STATE_HOME, or write a path")?;
    Ok(folder.join("stores").join(format!("{name}.db")))
}

/// Other drivers' spellings count too, so that they are refused and not taken for a file's name.
fn is_connection_string(text: &str) -> bool {
    const KEYWORDS: [&str; 17] = [
        "host",
        "hostaddr",
        "port",
        "dbname",
        "user",
        "password",
        "passfile",
        "service",
        "server",
        "database",
        "schema",
        "options",
        "application_name",
        "connect_timeout",
        "target_session_attrs",
        "channel_binding",
        "pgbouncer",
    ];
    if text.starts_with("postgres://") || text.starts_with("postgresql://") {
        return true;
    }
    let Some((pairs, _)) = text.rsplit_once('=') else { return false };
    let starts_with_word = text.split('=').next().is_some_and(|first| {
        first.chars().all(|letter| letter.is_ascii_alphabetic() || " _".contains(letter))
    });
    let mut keywords = pairs.split('=').filter_map(|before| {
        before.trim_end().rsplit(|letter: char| letter.is_whitespace() || letter == ';').next()
    });
    starts_with_word
        && keywords.any(|word| word.starts_with("ssl") || KEYWORDS.contains(&&*word.to_lowercase()))
}
