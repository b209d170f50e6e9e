//! Shows transfers on stderr.

use std::sync::Arc;

use super::args::Options;
use super::terminal::Terminal;
use crate::http::ProgressLine;

struct TerminalProgress {
    terminal: Arc<Terminal>,
    is_quiet: bool,
}

/// In the spinner, or where there is none, as a line now and then.
pub(super) fn progress_line(terminal: &Arc<Terminal>, options: &Options) -> Arc<dyn ProgressLine> {
    Arc::new(TerminalProgress { terminal: terminal.clone(), is_quiet: options.quiet })
}

impl ProgressLine for TerminalProgress {
    fn is_redrawn(&self) -> bool {
        self.terminal.is_live
    }

    fn show(&self, text: Option<&str>) {
        match text {
            _ if self.terminal.is_live => self.terminal.set_status(text),
            Some(text) if !self.is_quiet => self.terminal.note(text),
            _ => {}
        }
    }
}
