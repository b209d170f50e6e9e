//! [`Keyring`]: finds the keys that logins are encrypted with.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::cipher::{Cipher, Key, key_error};
use crate::config::{Config, Origin, Source, StoreLocation};
use crate::error::Result;
use crate::mcp::{Secrets, Vault};

pub(super) struct Keyring {
    /// Newest first. The key file, if that is all that there is.
    sources: Vec<Source>,
    /// Set if the config gives no key, and the host may make one.
    key_file: Option<PathBuf>,
    secrets: Secrets,
    /// Read when it is first needed. A failure is not kept.
    cipher: OnceCell<Cipher>,
}

impl Keyring {
    pub(super) fn new(config: &Config, vault: Option<Arc<dyn Vault>>) -> Self {
        let configured = config.encryption_key.0.clone();
        // Hosts that share a PostgreSQL would each make a key of their own.
        let may_make = configured.is_empty() && matches!(config.store, StoreLocation::Sqlite(_));
        let key_file = config.key_file.clone().filter(|_| may_make);
        let in_file = key_file.clone().map(|path| Source { origin: Origin::File(path), ttl: None });
        Self {
            sources: configured.into_iter().chain(in_file).collect(),
            key_file,
            secrets: Secrets::of_host(config.folder.clone(), vault),
            cipher: OnceCell::new(),
        }
    }

    pub(super) fn is_configured(&self) -> bool {
        self.key_file.is_none() && !self.sources.is_empty()
    }

    /// Whether the key is to be in a file that has not been made.
    pub(super) fn lacks_key_file(&self) -> bool {
        !self.cipher.initialized() && self.key_file.as_ref().is_some_and(|path| !path.exists())
    }

    pub(super) async fn cipher(&self) -> Result<&Cipher> {
        self.cipher.get_or_try_init(|| self.read()).await
    }

    async fn read(&self) -> Result<Cipher> {
        if let Some(path) = self.key_file.as_ref().filter(|_| self.lacks_key_file()) {
            return Err(key_error(format!(
                "the store has logins or secrets, but their key file {} is missing; put it back or set `encryption_key`, or if it is lost, forget them with `packhost logout --force`",
                path.display()
            )));
        }
        let name = self
            .key_file
            .as_ref()
            .map_or("`encryption_key`".into(), |path| path.display().to_string());
        let mut keys = Vec::new();
        for source in &self.sources {
            let found = self.secrets.resolve(source).await;
            let found = found
                .map_err(|why| key_error(format!("{name}: {}", why.detail.unwrap_or_default())))?;
            let texts = found.expose().split(|c: char| c == ',' || c.is_whitespace());
            for text in texts.filter(|text| !text.is_empty()) {
                keys.push(Key::from_hex(text).ok_or_else(|| {
                    key_error(format!(
                        "{name}: a key is 64 hex digits; `openssl rand -hex 32` makes one"
                    ))
                })?);
            }
        }
        let mut keys = keys.into_iter();
        let newest = keys.next().ok_or_else(|| {
            key_error("logins and tenants' secrets are stored encrypted, so set `encryption_key`; `openssl rand -hex 32` makes a key")
        })?;
        Ok(Cipher { newest, older: keys.collect() })
    }

    pub(super) async fn make_key_file(&self) -> Result<()> {
        let Some(path) = self.key_file.clone() else { return Ok(()) };
        let make = move || {
            write_new_key(&path).map_err(|why| {
                key_error(format!(
                    "cannot make the key file {}: {why}; set `encryption_key`",
                    path.display()
                ))
            })
        };
        tokio::task::spawn_blocking(make).await?
    }
}

/// Only its owner can read it. If another process makes one first, that one stays.
fn write_new_key(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", hex::encode(rand::random::<[u8; 32]>()))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => File::open(folder)?.sync_all(),
    }
}
