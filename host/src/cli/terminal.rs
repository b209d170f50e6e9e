//! All output. Whatever passes through here is made safe for a terminal.

use std::collections::BTreeMap;
use std::io;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

use crate::error::{Result, error};
use crate::json::Json;
use crate::sync::lock;
use crate::text::{one_line, printable};

/// Work that is done sooner than this shows no spinner.
const SPINNER_DELAY: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub(super) enum Color {
    Red = 31,
    Green = 32,
    Yellow = 33,
    Dim = 2,
}

pub(super) struct Terminal {
    /// Whether stderr is a terminal that can redraw a line.
    pub is_live: bool,
    has_color: bool,
    is_prompting: AtomicBool,
    spinner: Mutex<Option<ProgressBar>>,
}

impl Terminal {
    pub(super) fn new() -> Self {
        let is_live = io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let has_color = is_live && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        Self { is_live, has_color, is_prompting: AtomicBool::new(false), spinner: Mutex::default() }
    }

    /// Text on stdout.
    pub(super) fn print(&self, text: &str) -> Result<()> {
        self.write_stdout(&printable(text.trim_end_matches('\n')))
    }

    /// JSON on stdout: its exact bytes, unless a terminal would act on them.
    pub(super) fn print_raw(&self, json: &Json) -> Result<()> {
        if io::stdout().is_terminal() {
            // A raw carriage return is white space. The rest are in strings, where the escapes mean the same.
            self.write_stdout(&printable(&json.as_str().replace('\r', "")))
        } else {
            self.write_stdout(json.as_str())
        }
    }

    pub(super) fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.print_raw(&Json::of(value))
    }

    /// `{"NAME": value}` on stdout. Unlike `json!`, it keeps the bytes of any [`Json`] in the value.
    pub(super) fn print_json_under(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.print_json(&BTreeMap::from([(name, value)]))
    }

    /// Rows on stdout, under a line that names their columns.
    pub(super) fn print_table<const N: usize>(
        &self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<()> {
        self.print_rows([header.map(String::from)].into_iter().chain(rows))
    }

    /// Rows on stdout, in aligned columns.
    pub(super) fn print_rows<const N: usize>(
        &self,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<()> {
        let rows: Vec<[String; N]> =
            rows.into_iter().map(|row| row.map(|cell| one_line(&cell).into_owned())).collect();
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80)
        };
        let widths: [usize; N] = std::array::from_fn(width);
        let line = |row: &[String; N]| {
            let cells: Vec<_> =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            cells.join("  ").trim_end().to_owned()
        };
        self.write_stdout(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    fn write_stdout(&self, text: &str) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match self.above_spinner(|| writeln!(stdout, "{text}").and_then(|()| stdout.flush())) {
            Err(why) if why.kind() != io::ErrorKind::BrokenPipe => {
                Err(error!(Internal, "cannot write the result: {why}"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn error(&self, message: &str) {
        self.labelled(Color::Red, "error:", message);
    }

    pub(super) fn warning(&self, message: &str) {
        self.labelled(Color::Yellow, "warning:", message);
    }

    pub(super) fn note(&self, message: &str) {
        self.write_stderr(&indented(message));
    }

    /// A line on stderr. The label is ours; the message may be anyone's.
    pub(super) fn labelled(&self, color: Color, label: &str, message: &str) {
        let label = if self.has_color {
            format!("\x1b[{}m{label}\x1b[0m", color as u8)
        } else {
            label.to_owned()
        };
        self.write_stderr(&format!("{label} {}", indented(message)));
    }

    fn write_stderr(&self, line: &str) {
        let _ = self.above_spinner(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
    }

    fn above_spinner<T>(&self, write: impl FnOnce() -> T) -> T {
        match &*lock(&self.spinner) {
            Some(spinner) => spinner.suspend(write),
            None => write(),
        }
    }

    /// Shows what is going on until the guard is dropped, if that takes a while.
    pub(super) fn spinner(self: &Arc<Self>, message: &str) -> Spinning {
        self.set_status(Some(message));
        Spinning(self.clone())
    }

    /// Keeps the spinner off the line that a person is typing on.
    pub(super) fn without_spinner(self: &Arc<Self>) -> Spinning {
        self.is_prompting.store(true, Ordering::Relaxed);
        self.set_status(None);
        Spinning(self.clone())
    }

    /// Changes the spinner's text, or with `None` removes it.
    pub(super) fn set_status(self: &Arc<Self>, message: Option<&str>) {
        let mut spinner = lock(&self.spinner);
        let can_spin = self.is_live && !self.is_prompting.load(Ordering::Relaxed);
        let Some(message) = message.filter(|_| can_spin) else {
            if let Some(shown) = spinner.take() {
                shown.finish_and_clear();
            }
            return;
        };
        let spinner = spinner.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let spinner = ProgressBar::hidden().with_style(style);
            tokio::spawn(reveal(self.clone(), spinner.clone()));
            spinner
        });
        spinner.set_message(one_line(message).into_owned());
    }
}

async fn reveal(terminal: Arc<Terminal>, spinner: ProgressBar) {
    tokio::time::sleep(SPINNER_DELAY).await;
    let _unchanged = lock(&terminal.spinner);
    if !spinner.is_finished() {
        spinner.set_draw_target(ProgressDrawTarget::stderr());
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
}

/// Later lines are indented, so that foreign text cannot pose as a line of ours.
fn indented(message: &str) -> String {
    printable(message.trim_end()).replace('\n', "\n    ")
}

/// Removes the spinner when it is dropped.
pub(super) struct Spinning(Arc<Terminal>);

impl Drop for Spinning {
    fn drop(&mut self) {
        self.0.is_prompting.store(false, Ordering::Relaxed);
        self.0.set_status(None);
    }
}

/// The text as one word of a shell command.
pub(super) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-=:".contains(c);
    if text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
