//! `new` and `build`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytesize::ByteSize;
use serde_json::json;

use super::terminal::{Color, Terminal};
use super::{Context, Status};
use crate::author::{self, Language, Progress, Source, Target};
use crate::base::lock;
use crate::base::text::counted;
use crate::{Pack, Result};

pub(super) fn new(
    folder: &Path,
    language: Language,
    terminal: &Terminal,
    as_json: bool,
) -> Result<Status> {
    let name = author::scaffold(folder, language)?;
    if as_json {
        terminal.print_json(&json!({ "name": name, "folder": folder.display().to_string() }))?;
    } else {
        let (folder, test) =
            (super::shell_word(&folder.display().to_string()), language.test_command());
        terminal.print(&format!(
            "Made the pack {name}. Try it:\n\n  cd {folder}\n  {test}\n  packhost run . --watch"
        ))?;
    }
    Ok(Status::Done)
}

/// With `--quiet`, a builder's words are shown only if it fails.
struct Shown {
    terminal: Arc<Terminal>,
    withheld: Option<Mutex<Vec<String>>>,
}

impl Progress for Shown {
    fn step(&self, what: &str) {
        if self.terminal.is_live {
            self.terminal.set_status(Some(what));
        } else if self.withheld.is_none() {
            self.terminal.labelled(Color::Dim, "build:", what);
        }
    }

    fn line(&self, text: &str) {
        match &self.withheld {
            Some(lines) => lock(lines).push(text.into()),
            None => self.terminal.note(text),
        }
    }
}

impl Context {
    pub(super) async fn build(
        &self,
        folder: &Path,
        out: Option<PathBuf>,
        target: Option<Target>,
    ) -> Result<Status> {
        let pack = self.built(folder, target).await?;
        let (out, bytes) = (out.unwrap_or_else(|| folder.join("pack.wasm")), pack.bytes());
        author::write_if_changed(&out, &bytes)?;
        let path = out.strip_prefix(".").unwrap_or(&out).display().to_string();
        if self.options.json {
            let (name, version, digest) = (pack.name(), pack.version(), pack.digest());
            self.terminal.print_json(
                &json!({ "path": path, "name": name, "version": version, "digest": digest }),
            )?;
        } else {
            let (nodes, size) = (counted(pack.nodes().len(), "node"), ByteSize(bytes.len() as u64));
            self.terminal.note(&format!(
                "Built {} {}: {nodes}, {size}",
                pack.name(),
                pack.version()
            ));
            self.terminal.print(&path)?;
        }
        Ok(Status::Done)
    }

    /// Builds a source folder, and loads the result as any pack is.
    pub(super) async fn built(&self, folder: &Path, target: Option<Target>) -> Result<Pack> {
        let _spinner = self.terminal.spinner("Building");
        let shown = Shown {
            terminal: self.terminal.clone(),
            withheld: self.options.quiet.then(Mutex::default),
        };
        let built = Source::open(folder)?.build(target, &shown).await;
        if let (Err(_), Some(lines)) = (&built, &shown.withheld) {
            lock(lines).iter().for_each(|line| self.terminal.note(line));
        }
        let bytes = built?;
        shown.step("Checking the component");
        self.host.load_pack(bytes).await.map_err(|why| why.about("what was built is no pack"))
    }
}
