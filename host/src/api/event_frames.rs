//! [`Framer`]: turns a run's events into the frames of a stream.

use std::time::Duration;

use axum::http::StatusCode;
use serde_json::json;
use tokio::time::Instant;

use super::reply::Refusal;
use crate::config::OpenWop;
use crate::json::Json;
use crate::runs::RunEvent;

pub(super) const MODES: [&str; 3] = ["updates", "messages", "debug"];
/// A batch goes out early once it has this many bytes.
const MAX_BATCH_SIZE: usize = 1 << 20;

/// Which events a stream has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Selection {
    /// `messages` has only what a model writes, and the host calls none.
    Nothing,
    Transitions,
    Everything,
}

impl Selection {
    /// Of a `streamMode`, which may be a list.
    pub(super) fn of(modes: &str, openwop: OpenWop) -> Result<Self, Refusal> {
        let of_one = |mode| match (mode, openwop) {
            ("messages", _) => Ok(Self::Nothing),
            ("updates", OpenWop::Strict) => Ok(Self::Transitions),
            ("updates" | "debug", _) => Ok(Self::Everything),
            _ => {
                let message =
                    "`streamMode` is `updates`, `messages` or `debug`, or a list of those";
                let refusal =
                    Refusal::new(StatusCode::BAD_REQUEST, "unsupported_stream_mode", message);
                Err(refusal.with_details(json!({ "supported": MODES })))
            }
        };
        modes.split(',').try_fold(Self::Nothing, |widest, mode| Ok(widest.max(of_one(mode)?)))
    }

    fn has(self, kind: &str) -> bool {
        let is_transition = kind != "node.started"
            && ["run.", "node.", "interrupt."].iter().any(|family| kind.starts_with(family));
        self == Self::Everything || self == Self::Transitions && is_transition
    }
}

pub(super) struct Framer {
    selection: Selection,
    /// How long an event may wait for others to join its batch. Zero sends each alone.
    buffer_time: Duration,
    batch: Option<Batch>,
}

struct Batch {
    /// The events, with commas between.
    text: String,
    last_sequence: u64,
    due_at: Instant,
}

impl Framer {
    pub(super) fn new(selection: Selection, buffer_time: Duration) -> Self {
        Self { selection, buffer_time, batch: None }
    }

    /// The frames that are ready, now that these events have come.
    pub(super) fn frames(&mut self, events: &[RunEvent]) -> String {
        let mut frames = String::new();
        let selection = self.selection;
        for event in events.iter().filter(|event| selection.has(event.kind)) {
            // A raw line break in JSON is white space, and would only split the event's data.
            let data = Json::of(event).as_str().replace(['\r', '\n'], " ");
            if self.buffer_time.is_zero() {
                frames += &frame(event.sequence, event.kind, &data);
            } else if self.add_to_batch(event, data) >= MAX_BATCH_SIZE
                || event.kind == "node.suspended"
            {
                frames += &self.flush();
            }
        }
        if self.due_at().is_some_and(|due_at| due_at <= Instant::now()) {
            frames += &self.flush();
        }
        frames
    }

    /// When the batch must go out, if there is one.
    pub(super) fn due_at(&self) -> Option<Instant> {
        self.batch.as_ref().map(|batch| batch.due_at)
    }

    pub(super) fn flush(&mut self) -> String {
        let framed =
            |batch: Batch| frame(batch.last_sequence, "batch", &format!("[{}]", batch.text));
        self.batch.take().map(framed).unwrap_or_default()
    }

    /// Gives the batch's size.
    fn add_to_batch(&mut self, event: &RunEvent, data: String) -> usize {
        let (text, due_at) = match self.batch.take() {
            Some(batch) => (batch.text + "," + &data, batch.due_at),
            None => (data, Instant::now() + self.buffer_time),
        };
        self.batch.insert(Batch { text, last_sequence: event.sequence, due_at }).text.len()
    }
}

fn frame(id: u64, name: &str, data: &str) -> String {
    format!("id: {id}\nevent: {name}\ndata: {data}\n\n")
}
