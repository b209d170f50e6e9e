//! Shows each call and each line of a pack's log as it happens.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::describe::{describe_result, elapsed};
use super::mismatch::MISMATCH;
use super::terminal::{Color, Terminal};
use crate::broker::{AnswerSource, Event, Observer};
use crate::calls::{Answer, Level, Request};
use crate::mcp::Progress;
use crate::sync::lock;
use crate::text::{one_line, shorten};
use crate::time::timestamp;

pub(super) struct Trace {
    terminal: Arc<Terminal>,
    verbose: bool,
    in_flight: AtomicUsize,
    /// The run that was last parked here, whose earlier calls have been shown.
    parked: Mutex<String>,
}

impl Trace {
    pub(super) fn new(terminal: Arc<Terminal>, verbose: bool) -> Self {
        Self { terminal, verbose, in_flight: AtomicUsize::new(0), parked: Mutex::default() }
    }

    fn show_call(&self, request: &Request, answer: &Answer, source: AnswerSource, took: Duration) {
        if source != AnswerSource::Journal && self.in_flight.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.terminal.set_status(None);
        }
        let (color, label, outcome) = match answer {
            Ok(result) => match describe_result(request, result) {
                outcome @ ("ok" | "reachable") => (Color::Green, "✓", outcome),
                outcome => (Color::Yellow, "!", outcome),
            },
            // A pack may well mean to skip such a write.
            Err(rejection) if rejection.code() == MISMATCH => (Color::Yellow, "!", MISMATCH),
            Err(rejection) => (Color::Red, "✗", rejection.code()),
        };
        let source = match source {
            AnswerSource::Ledger if outcome == MISMATCH => {
                " (this key was used, so nothing was sent)"
            }
            AnswerSource::Ledger => {
                " (stored answer: this key was used before, so nothing was sent)"
            }
            AnswerSource::Journal => " (from the journal)",
            AnswerSource::Live => "",
        };
        let request = request.to_string();
        self.terminal.labelled(
            color,
            label,
            &format!("{:48} {:>8}  {outcome}{source}", one_line(&request), elapsed(took)),
        );
    }

    fn show_parked(&self, run_id: &str, status: Option<&str>) {
        *lock(&self.parked) = run_id.into();
        self.in_flight.store(0, Ordering::Relaxed);
        self.terminal.set_status(status);
    }

    fn show_progress(&self, server_id: &str, progress: &Progress) {
        let total = progress.total.map(|total| format!("/{total}")).unwrap_or_default();
        let message = shorten(progress.message.as_deref().unwrap_or_default(), 200);
        self.terminal
            .set_status(Some(&format!("{server_id} {}{total} {message}", progress.progress)));
    }
}

impl Observer for Trace {
    fn observe(&self, run_id: &str, event: Event<'_>) {
        match event {
            Event::RunStarted { .. }
            | Event::CallFinished { source: AnswerSource::Journal, .. }
                if *lock(&self.parked) == run_id => {}
            Event::RunWaiting(_) => self.show_parked(run_id, None),
            Event::RunSleeping { wake_at } => {
                self.show_parked(run_id, Some(&format!("asleep until {}", timestamp(wake_at))))
            }
            Event::RunStarted { resumed } => {
                self.terminal.labelled(Color::Dim, if resumed { "resuming" } else { "run" }, run_id)
            }
            Event::RunFinished(_) => {}
            Event::CallStarted(request) => {
                self.in_flight.fetch_add(1, Ordering::Relaxed);
                self.terminal.set_status(Some(&request.to_string()));
            }
            Event::CallFinished { request, answer, source, took } => {
                self.show_call(request, answer, source, took)
            }
            Event::Progress { server_id, progress } => self.show_progress(server_id, progress),
            Event::Log { level: Level::Debug, .. } if !self.verbose => {}
            Event::Log { level: Level::Debug | Level::Info, message } => {
                self.terminal.labelled(Color::Dim, "|", message)
            }
            Event::Log { level: Level::Warn, message } => {
                self.terminal.labelled(Color::Yellow, "| warn:", message)
            }
            Event::Log { level: Level::Error, message } => {
                self.terminal.labelled(Color::Red, "| error:", message)
            }
        }
    }

    fn wants_progress(&self) -> bool {
        self.terminal.is_live
    }
}
