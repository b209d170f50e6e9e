//! A process group that does not outlive the host, so that no grandchild is left behind.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// Waits for its stdin to close, as it does even when the host is killed, and then kills its group.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

pub(super) struct ProcessGroup {
    id: Option<Pid>,
    /// The group's leader. While it is unreaped, the group's id cannot be reused.
    _watchdog: Option<Child>,
}

impl ProcessGroup {
    /// Starts the command in a group of its own, which the terminal's Ctrl-C does not reach.
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        // An image with no shell does without the watchdog.
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .ok();
        let leader = watchdog.as_ref().and_then(Child::id);
        let child = command.process_group(leader.map_or(0, u32::cast_signed)).spawn()?;
        let id = leader.or(child.id()).and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok((Self { id, _watchdog: watchdog }, child))
    }

    pub(super) fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    fn signal(&self, signal: Signal) {
        if let Some(id) = self.id {
            let _ = kill_process_group(id, signal);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// A program with a slash in its name is relative to `folder`; any other is on the `PATH`.
pub(super) fn locate(program: &str, folder: &Path) -> PathBuf {
    if program.contains('/') { folder.join(program) } else { program.into() }
}
