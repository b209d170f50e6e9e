//! How a command ends.

use serde_json::json;

use super::terminal::Terminal;
use crate::error::{Error, ErrorKind};

/// How a command ended, as its exit status.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Done = 0,
    Failed = 1,
    BadUsage = 2,
    Waiting = 3,
}

impl Status {
    pub(super) fn done_if(succeeded: bool) -> Self {
        if succeeded { Self::Done } else { Self::Failed }
    }
}

/// Shows an error, and gives the exit status for it.
pub(super) fn report(terminal: &Terminal, error: &Error, as_json: bool) -> Status {
    terminal.error(&error.to_string());
    let mut shown = json!({ "error": { "code": error.code(), "message": error.to_string() } });
    if let Some(run_id) = error.unfinished_run() {
        terminal.note("`packhost resume` finishes it, and `packhost cancel RUN` drops it.");
        shown = json!({ "runId": run_id, "status": "running", "error": shown["error"] });
    }
    if as_json {
        let _ = terminal.print_json(&shown);
    }
    match error.kind() {
        ErrorKind::Config | ErrorKind::Pack | ErrorKind::Invalid | ErrorKind::NotFound => {
            Status::BadUsage
        }
        _ => Status::Failed,
    }
}
