//! `run --watch`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::args::{Command, Options, RunArgs, WritesArg};
use super::config_file::config_path;
use super::hosted::with_host;
use super::signals::Signals;
use super::status::{Status, report};
use super::terminal::{Color, Terminal};
use crate::author::{code_stamp, imports_stamp};
use crate::error::{ErrorKind, Result, error};

/// Files are polled, which also works on shared and network folders.
const FILE_INTERVAL: Duration = Duration::from_millis(30);
/// A folder takes longer to look through.
const FOLDER_INTERVAL: Duration = Duration::from_millis(150);

/// Each round has a host of its own, so that a change to the config counts too.
pub(super) async fn watch(
    mut args: RunArgs,
    options: Options,
    terminal: Arc<Terminal>,
) -> Result<Status> {
    if args.input == "-" {
        return Err(error!(Invalid, "--watch cannot read stdin twice; give --input @FILE"));
    }
    args.writing.writes.get_or_insert(WritesArg::Ask);
    let input = args.input.strip_prefix('@').map(PathBuf::from);
    let config = config_path(&options, Some(&args.pack)).filter(|path| path.is_file());
    let watched: Vec<_> = [Some(args.pack.clone()), input, config].into_iter().flatten().collect();
    let interval = if args.pack.is_dir() { FOLDER_INTERVAL } else { FILE_INTERVAL };
    let mut signals = Signals::listen()?;
    loop {
        let before = code_stamp(&watched)?;
        match with_host(Command::Run(args.clone()), options.clone(), terminal.clone()).await {
            Err(why) if why.kind() == ErrorKind::Stopped => return Err(why),
            Err(why) => drop(report(&terminal, &why, options.json)),
            Ok(_) => {}
        }
        // Only a build knows what is imported.
        let before = before + &imports_stamp(&args.pack);
        terminal.labelled(Color::Dim, "watching", "for the next save; Ctrl-C stops");
        tokio::select! {
            () = signals.next() => return Ok(Status::Done),
            saved = next_save(|| Ok(code_stamp(&watched)? + &imports_stamp(&args.pack)), &before, interval) => saved?,
        }
    }
}

/// Waits for a change, and then for the files to stand still: editors save in several steps.
async fn next_save(
    stamp: impl Fn() -> Result<String>,
    before: &str,
    interval: Duration,
) -> Result<()> {
    let mut last = before.to_owned();
    loop {
        tokio::time::sleep(interval).await;
        let now = stamp()?;
        if now != before && now == last {
            return Ok(());
        }
        last = now;
    }
}
