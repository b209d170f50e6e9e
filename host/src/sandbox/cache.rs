//! Compiled code on disk, by digest and engine. A failure here only costs a compile.

use std::fs::DirBuilder;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use crate::hash::ContentDigest;

/// Past this, the oldest entries are removed.
const MAX_SIZE: u64 = 2 << 30;
const EXTENSION: &str = "cwasm";

/// A component or a core module.
#[expect(unsafe_code, reason = "wasmtime has no safe way to load compiled code")]
pub(super) trait Compiled: Sized {
    fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self>;

    fn to_bytes(&self) -> wasmtime::Result<Vec<u8>>;

    /// # Safety
    ///
    /// The file must hold what `to_bytes` gave, and must never change.
    unsafe fn from_file(engine: &Engine, path: &Path) -> wasmtime::Result<Self>;
}

macro_rules! compiled {
    ($($kind:ty),*) => {$(
        #[expect(unsafe_code, reason = "wasmtime has no safe way to load compiled code")]
        impl Compiled for $kind {
            fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self> {
                Self::from_binary(engine, wasm)
            }

            fn to_bytes(&self) -> wasmtime::Result<Vec<u8>> {
                self.serialize()
            }

            unsafe fn from_file(engine: &Engine, path: &Path) -> wasmtime::Result<Self> {
                // SAFETY: the caller vouches for the file.
                unsafe { Self::deserialize_file(engine, path) }
            }
        }
    )*};
}
compiled!(Component, Module);

pub(super) struct Cache {
    folder: Option<PathBuf>,
    engine_hash: u64,
}

impl Cache {
    pub(super) fn new(folder: Option<PathBuf>, engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder, engine_hash: hasher.finish() }
    }

    #[expect(unsafe_code, reason = "wasmtime has no safe way to load compiled code")]
    pub(super) fn get<T: Compiled>(&self, engine: &Engine, digest: &str) -> Option<T> {
        let folder = self.folder.as_deref().filter(|folder| is_private(folder))?;
        let path = Some(self.path(folder, digest)).filter(|path| is_private(path))?;
        // SAFETY: only this user can write to the file and its folder. `put` fills it with
        // wasmtime's own output, by a rename, and never changes it afterwards.
        unsafe { T::from_file(engine, &path) }.ok()
    }

    /// Compiles, unless it has done so before.
    pub(super) fn compile<T: Compiled>(&self, engine: &Engine, wasm: &[u8]) -> wasmtime::Result<T> {
        let digest = ContentDigest::of(wasm).to_string();
        if let Some(cached) = self.get(engine, &digest) {
            return Ok(cached);
        }
        let compiled = T::compile(engine, wasm)?;
        self.put(&digest, &compiled);
        Ok(compiled)
    }

    pub(super) fn put(&self, digest: &str, compiled: &impl Compiled) {
        let Some(folder) = &self.folder else { return };
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            if !is_private(folder) {
                return Err(io::Error::other("other users can write to it"));
            }
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&compiled.to_bytes().map_err(io::Error::other)?)?;
            file.as_file().sync_all()?;
            file.persist(self.path(folder, digest))?;
            trim(folder)
        };
        if let Err(why) = write() {
            tracing::warn!(
                "compiled packs are not cached in {}: {why}; set `cache` to another folder",
                folder.display()
            );
        }
    }

    fn path(&self, folder: &Path, digest: &str) -> PathBuf {
        folder.join(format!(
            "{}-{:016x}.{EXTENSION}",
            digest.trim_start_matches("sha256:"),
            self.engine_hash
        ))
    }
}

fn is_private(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| {
        found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0
    })
}

fn trim(folder: &Path) -> io::Result<()> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
        .filter_map(|path| path.metadata().ok().map(|found| (found.mtime(), found.len(), path)))
        .collect();
    entries.sort();
    let mut size: u64 = entries.iter().map(|(_, size, _)| size).sum();
    for (_, freed, path) in entries {
        if size > MAX_SIZE && fs::remove_file(path).is_ok() {
            size -= freed;
        }
    }
    Ok(())
}
