//! [`Activity`]: shows how a long transfer goes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(2);

/// Where progress is shown.
pub(crate) trait ProgressLine: Send + Sync {
    /// Whether each text replaces the last, as on a terminal.
    fn is_redrawn(&self) -> bool;

    /// With `None`, the work is over.
    fn show(&self, text: Option<&str>);
}

/// Shows it in the host's log.
pub(crate) struct LoggedProgress;

impl ProgressLine for LoggedProgress {
    fn is_redrawn(&self) -> bool {
        false
    }

    fn show(&self, text: Option<&str>) {
        text.inspect(|text| tracing::info!("{text}"));
    }
}

/// Work that is shown until this is dropped.
pub(crate) struct Activity {
    line: Arc<dyn ProgressLine>,
    what: String,
    last_shown: Instant,
}

impl Activity {
    pub(crate) fn begin(line: &Arc<dyn ProgressLine>, what: impl Into<String>) -> Self {
        let what = what.into();
        if line.is_redrawn() {
            line.show(Some(&what));
        }
        Self { line: line.clone(), what, last_shown: Instant::now() }
    }

    pub(crate) fn advance(&mut self, done: usize, total: usize) {
        let interval = if self.line.is_redrawn() { REDRAW_INTERVAL } else { LOG_INTERVAL };
        if self.last_shown.elapsed() >= interval {
            self.last_shown = Instant::now();
            let [done, total] = [done, total].map(|size| ByteSize(size as u64));
            self.line.show(Some(&format!("{}: {done} of {total}", self.what)));
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.line.show(None);
    }
}
