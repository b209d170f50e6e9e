//! Runs a builder's programs.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::error::{Result, error};

/// Holds the key that `deploy` uses.
pub(crate) const API_KEY_VARIABLE: &str = "PACKHOST_API_KEY";
const LONGEST_STEP: Duration = Duration::from_secs(3600);
const MAX_STDOUT_SIZE: u64 = 64 << 20;

/// Is told how a build goes.
pub(crate) trait BuildProgress: Send + Sync {
    /// What is being done now.
    fn step(&self, what: &str);

    /// A line of a builder's own.
    fn line(&self, text: &str);
}

/// A program that a build needs.
pub(super) struct Tool {
    pub command: Command,
    /// How to install it.
    fix: &'static str,
}

impl Tool {
    pub(super) fn new(program: impl AsRef<OsStr>, folder: &Path, fix: &'static str) -> Self {
        let mut command = Command::new(program);
        command
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // A builder's own frames would bury the author's error.
        command.env_remove("RUST_BACKTRACE");
        // A dependency's build script has no need of a key that can replace packs.
        command.env_remove(API_KEY_VARIABLE);
        Self { command, fix }
    }

    pub(super) fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    /// Shows its stderr as it comes, and gives its stdout.
    pub(super) async fn run(mut self, what: &str, progress: &dyn BuildProgress) -> Result<String> {
        progress.step(what);
        let program = self.command.as_std().get_program().display().to_string();
        let mut child = self
            .command
            .spawn()
            .map_err(|why| error!(Build, "cannot run `{program}`: {why}; {}", self.fix))?;
        let mut text = Vec::new();
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        let collect = async { stdout?.take(MAX_STDOUT_SIZE).read_to_end(&mut text).await.ok() };
        let relay = async {
            let mut lines = BufReader::new(stderr?).split(b'\n');
            while let Some(line) = lines.next_segment().await.ok()? {
                progress.line(&String::from_utf8_lossy(&line));
            }
            Some(())
        };
        let ended = tokio::time::timeout(LONGEST_STEP, async {
            tokio::join!(collect, relay, child.wait()).2
        })
        .await;
        let what = what[..1].to_lowercase() + &what[1..];
        match ended.map_err(|_| error!(Build, "{what} took more than an hour"))? {
            Ok(status) if status.success() => Ok(String::from_utf8_lossy(&text).into()),
            _ => Err(error!(Build, "{what} failed, for the reason above")),
        }
    }
}
