//! A pack's folder with a config has a store of its own. After `packhost run hello`, the commands that
//! look at runs find that store, from the folder where `run` was typed.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::args::{Command, Options};
use super::config_file::read_config;
use super::context::Context;
use super::terminal::{Terminal, shell_word};
use crate::config::{DEFAULT_STORE, state_folder};
use crate::error::Result;
use crate::hash::hash_parts;
use crate::host::Host;

/// What a command looks for in a store.
enum Sought<'a> {
    /// Runs, or whatever has one of these ids.
    Runs(Vec<&'a str>),
    /// A list that is to be acted on, from which this folder's own entries must not vanish.
    Work,
}

/// Notes which config a run is started with. With none, it is in this folder's own store.
pub(super) fn remember(config: Option<&Path>) {
    let Some(note) = note_path() else { return };
    // It is a convenience, and must not fail a run.
    let _ = match (config, note.parent()) {
        (Some(config), Some(folder)) => DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .and_then(|()| std::fs::write(&note, config.as_os_str().as_bytes())),
        _ => std::fs::remove_file(&note),
    };
}

/// The config of the pack that was last run from this folder, which has none, if the command is to use it.
pub(super) async fn config_for(
    command: &Command,
    options: &Options,
    terminal: &Arc<Terminal>,
) -> Result<Option<PathBuf>> {
    let (Some(sought), Some(config)) = (sought_by(command), remembered()) else { return Ok(None) };
    let folder = shell_word(&config.parent().unwrap_or(&config).display().to_string());
    let mut note = format!("This is the store of {folder}, the pack that you last ran from here.");
    if Path::new(DEFAULT_STORE).exists() {
        match sought {
            Sought::Runs(ids) if is_in_own_store(&ids, options, terminal).await? => {
                return Ok(None);
            }
            Sought::Runs(_) => note += " For this folder's own, add `--config .`.",
            Sought::Work => {
                terminal.note(&format!("This is this folder's own store. For that of {folder}, add `--config {folder}`."));
                return Ok(None);
            }
        }
    }
    if !options.quiet {
        terminal.note(&note);
    }
    Ok(Some(config))
}

fn sought_by(command: &Command) -> Option<Sought<'_>> {
    Some(match command {
        Command::Runs { run: None, .. } => Sought::Runs(Vec::new()),
        Command::Runs { run: Some(id), .. }
        | Command::Resume { run: Some(id) }
        | Command::Retry { run: id, .. }
        | Command::Replay { run: id, .. }
        | Command::Pause { run: id, .. }
        | Command::Signal { run: id, .. }
        | Command::Effects { effect: Some(id), .. } => Sought::Runs(vec![id]),
        Command::Cancel { runs } => Sought::Runs(runs.iter().map(String::as_str).collect()),
        Command::Decide(args) => Sought::Runs(vec![&args.interrupt]),
        Command::Reconcile(args) => Sought::Runs(vec![&args.effect]),
        Command::Resume { .. }
        | Command::Effects { .. }
        | Command::Waiting { .. }
        | Command::State(_) => Sought::Work,
        _ => return None,
    })
}

async fn is_in_own_store(
    ids: &[&str],
    options: &Options,
    terminal: &Arc<Terminal>,
) -> Result<bool> {
    let host = Host::builder(read_config(options)?).for_command().build().await?;
    let own = Context { host, options: options.clone(), terminal: terminal.clone(), prompt: None };
    let mut is_there = false;
    for id in ids {
        let Ok((tenant, id)) = own.owner_of(id).await else { continue };
        is_there |= tenant.run_row(&id).await.is_ok()
            || tenant.effect(&id).await.is_ok()
            || tenant.interrupt(&id).await.is_ok();
    }
    own.host.shutdown().await;
    Ok(is_there)
}

fn remembered() -> Option<PathBuf> {
    let config = PathBuf::from(OsString::from_vec(std::fs::read(note_path()?).ok()?));
    config.is_file().then_some(config)
}

/// It is not in the folder, which may have come from a stranger: a config can start programs.
fn note_path() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let name = hex::encode(&hash_parts(&[here.as_os_str().as_bytes()])[..16]);
    Some(state_folder()?.join("last-packs").join(name))
}
