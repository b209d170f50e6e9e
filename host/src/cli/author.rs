//! `new`, `setup` and `build`.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde_json::json;

use super::context::Context;
use super::packs::{build_pack, set_up_pack};
use super::status::Status;
use super::terminal::{Terminal, shell_word};
use crate::author;
use crate::author::{Language, PackFolder, Target};
use crate::error::Result;
use crate::text::counted;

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
        let folder = shell_word(&folder.display().to_string());
        let test = language.test_command();
        terminal.print(&format!(
            "Made the pack {name}. Try it:\n\n  cd {folder}\n  {test}\n  packhost run . --watch"
        ))?;
    }
    Ok(Status::Done)
}

pub(super) async fn setup(context: &Context, folder: &Path) -> Result<Status> {
    let source = PackFolder::open(folder)?;
    set_up_pack(context, &source).await?;
    let test = source.language.test_command();
    if context.options.json {
        context.terminal.print_json(&json!({ "test": test }))?;
    } else {
        context.terminal.note(&format!("The pack is ready for `{test}`."));
    }
    Ok(Status::Done)
}

pub(super) async fn build(
    context: &Context,
    folder: &Path,
    out: Option<PathBuf>,
    target: Option<Target>,
) -> Result<Status> {
    let pack = build_pack(context, folder, target).await?;
    let out = out.unwrap_or_else(|| folder.join("pack.wasm"));
    let bytes = pack.component().bytes();
    author::write_if_changed(&out, &bytes)?;
    let path = out.strip_prefix(".").unwrap_or(&out).display().to_string();
    if context.options.json {
        let name = pack.name();
        let version = pack.version();
        let digest = pack.digest();
        context.terminal.print_json(
            &json!({ "path": path, "name": name, "version": version, "digest": digest }),
        )?;
    } else {
        let nodes = counted(pack.nodes().len(), "node");
        let size = ByteSize(bytes.len() as u64);
        context.terminal.note(&format!(
            "Built {} {}: {nodes}, {size}",
            pack.name(),
            pack.version()
        ));
        context.terminal.print(&path)?;
    }
    Ok(Status::Done)
}
