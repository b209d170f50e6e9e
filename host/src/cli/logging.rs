//! Shows the host's log on stderr.

use std::fmt::{Debug, Write};
use std::sync::Arc;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{FilterFn, filter_fn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::terminal::{Color, Terminal};

pub(super) fn start(terminal: Arc<Terminal>, verbose: bool) {
    let filter = own_events(if verbose { Level::INFO } else { Level::WARN });
    let _ = tracing_subscriber::registry().with(Shown(terminal)).with(filter).try_init();
}

/// One JSON object a line, for a service's log collector.
pub(super) fn start_json() {
    let lines =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(std::io::stderr);
    let _ = tracing_subscriber::registry().with(lines).with(own_events(Level::INFO)).try_init();
}

/// Only our own events are shown: those of the HTTP stack may hold credentials. Spans are for an
/// embedder's subscriber, and would cost each call time here.
fn own_events(level: Level) -> FilterFn<impl Fn(&Metadata<'_>) -> bool> {
    let is_shown = move |found: &Metadata<'_>| {
        found.is_event() && found.target().starts_with("packhost") && *found.level() <= level
    };
    filter_fn(is_shown).with_max_level_hint(level)
}

struct Shown(Arc<Terminal>);

impl<S: Subscriber> Layer<S> for Shown {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line::default();
        event.record(&mut line);
        let text = format!("{}{}{}", line.server, line.message, line.fields);
        match *event.metadata().level() {
            Level::ERROR => self.0.error(&text),
            Level::WARN if line.is_note => self.0.labelled(Color::Dim, "note:", &text),
            Level::WARN => self.0.warning(&text),
            _ => self.0.labelled(Color::Dim, "info:", &text),
        }
    }
}

#[derive(Default)]
struct Line {
    server: String,
    message: String,
    fields: String,
    /// It is worth knowing, though nothing need be wrong.
    is_note: bool,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "is_note" {
            self.is_note = true;
            return;
        }
        let _ = match field.name() {
            "server" => write!(self.server, "server `{value:?}`: "),
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " ({name} {value:?})"),
        };
    }
}
