//! What a pack's author needs: a folder to start from, and a build. Knows nothing of the host.

mod assets;
mod js;
mod python;
mod rust;
mod scaffold;
mod sources;
mod tool;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub(crate) use rust::Target;
pub(crate) use scaffold::scaffold;
pub(crate) use sources::{code_stamp, imports_stamp};
pub(crate) use tool::Progress;

use crate::base::error::{Error, Result, error};

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    /// JavaScript, whose packs may be written in TypeScript too
    #[value(aliases = ["javascript", "ts", "typescript"])]
    Js,
}

impl Language {
    const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    fn name(self) -> &'static str {
        ["rust", "python", "js"][self as usize]
    }

    fn manifest(self) -> &'static str {
        ["Cargo.toml", "pyproject.toml", "package.json"][self as usize]
    }

    pub(crate) fn test_command(self) -> &'static str {
        ["cargo test", "pytest", "node --test"][self as usize]
    }
}

/// A pack's source folder. All that is generated or installed for it is under `.packhost`.
pub(crate) struct Source {
    folder: PathBuf,
    language: Language,
}

impl Source {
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

    /// Gives the component, which is yet to be checked. Does little if nothing has changed.
    pub(crate) async fn build(
        &self,
        target: Option<Target>,
        progress: &dyn Progress,
    ) -> Result<Vec<u8>> {
        let _alone = self.lock().await?;
        self.write_sdk()?;
        if self.language == Language::Rust {
            return rust::build(self, target.unwrap_or_default(), progress).await;
        } else if target.is_some() {
            return Err(error!(Invalid, "--target is for Rust packs only"));
        }
        // These builders are slow, and never give the same bytes twice.
        let output = self.own("build/pack.wasm");
        let inputs = sources::stamp(&self.folder)? + &assets::digest(self.language);
        let stamp =
            || Stamp::new(self.own("build/stamp"), inputs.clone() + &imports_stamp(&self.folder));
        if !stamp().is_current() || !output.exists() {
            stamp().clear();
            assets::write_wit(&self.own("build/wit"))?;
            match self.language {
                Language::Python => python::build(self, &output, progress).await?,
                _ => js::build(self, &output, progress).await?,
            }
            stamp().save()?;
        }
        fs::read(&output).map_err(at(&output))
    }

    /// The SDK is that of this release, so it is written out again rather than committed.
    fn write_sdk(&self) -> Result<()> {
        write_if_changed(&self.own(".gitignore"), b"*\n")?;
        assets::write_sdk(self.language, &self.sdk())?;
        if self.language == Language::Js { js::link_sdk(self) } else { Ok(()) }
    }

    /// Two builds in one folder take turns.
    async fn lock(&self) -> Result<File> {
        let path = self.own("build/lock");
        write_if_changed(&path, b"")?;
        let lock = move || {
            File::open(&path).and_then(|file| file.lock().map(|()| file)).map_err(at(&path))
        };
        tokio::task::spawn_blocking(lock).await?
    }

    fn own(&self, path: &str) -> PathBuf {
        self.folder.join(".packhost").join(path)
    }

    fn sdk(&self) -> PathBuf {
        self.own("sdk").join(self.language.name())
    }

    fn manifest_text(&self) -> Result<String> {
        let path = self.folder.join(self.language.manifest());
        crate::base::text::read_file(&path).map_err(|why| error!(Pack, "{why}"))
    }

    fn manifest<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let text = self.manifest_text()?;
        let parsed = match self.language {
            Language::Js => serde_json::from_str(&text).map_err(|why| why.to_string()),
            _ => toml::from_str(&text).map_err(|why| why.to_string()),
        };
        parsed.map_err(|why| error!(Pack, "{}: {why}", self.language.manifest()))
    }
}

/// Records what a slow step was last done for.
struct Stamp {
    path: PathBuf,
    inputs: String,
}

impl Stamp {
    fn new(path: PathBuf, inputs: String) -> Self {
        Self { path, inputs }
    }

    fn is_current(&self) -> bool {
        fs::read_to_string(&self.path).is_ok_and(|saved| saved == self.inputs)
    }

    fn clear(&self) {
        let _ = fs::remove_file(&self.path);
    }

    fn save(&self) -> Result<()> {
        write_if_changed(&self.path, self.inputs.as_bytes())
    }
}

/// An unchanged file keeps its time, so that nothing is rebuilt. A reader never sees half of it.
pub(crate) fn write_if_changed(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&partial, content)?;
        fs::rename(&partial, path).inspect_err(|_| drop(fs::remove_file(&partial)))
    };
    write().map_err(at(path))
}

fn at(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |why| error!(Invalid, "{}: {why}", path.display())
}
