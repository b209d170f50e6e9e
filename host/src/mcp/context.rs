//! What accompanies one request: its deadline, and whoever is waiting for it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::login::Refresh;
use super::question::{Question, QuestionAnswer};
use crate::share::Room;
use crate::time::{Deadline, Paused};

#[derive(Clone)]
pub(crate) struct CallContext {
    pub deadline: Deadline,
    pub listener: Option<Arc<dyn Listener>>,
    /// For a tool call.
    pub refresh: Refresh,
}

impl CallContext {
    /// For a request that nobody watches.
    pub(crate) fn within(time: Duration) -> Self {
        Self { deadline: Deadline::after(time), listener: None, refresh: Refresh::Allowed }
    }

    pub(super) fn is_write(&self) -> bool {
        self.listener.as_ref().is_some_and(|listener| listener.is_write())
    }

    /// Stops its own clock and its caller's.
    pub(super) fn pause(&self) -> (Paused, Option<Paused>) {
        (self.deadline.pause(), self.listener.as_ref().map(|listener| listener.pause()))
    }

    /// Keeps a write in flight for `extra`, and then for what is left of its own time.
    pub(super) async fn prolong(&self, extra: Duration) {
        if let Some(listener) = &self.listener {
            listener.prolong(extra + self.deadline.left()).await;
        }
    }
}

/// Whoever is waiting for a call.
#[async_trait::async_trait]
pub(crate) trait Listener: Send + Sync {
    /// Asking for progress makes some servers stream, so it is asked for only if it is shown.
    fn wants_progress(&self) -> bool;

    fn progress(&self, progress: &Progress);

    /// The W3C trace that the call is part of.
    fn trace(&self) -> Option<&TraceContext>;

    /// Whether the call goes through the ledger.
    fn is_write(&self) -> bool;

    /// Stops the caller's own clock while a person is asked, or a reply waits for room.
    fn pause(&self) -> Paused;

    /// Holds the room of the call's reply, in place of any earlier.
    fn keep_room(&self, room: Option<Room>);

    /// Makes it durable that the call may still be executed for this long from now. False if
    /// that cannot be done, and the server must then not be told to go on.
    async fn prolong(&self, time: Duration) -> bool;

    /// `None` if there is nobody to ask.
    async fn ask(&self, question: &Question) -> Option<QuestionAnswer>;
}

/// A place in a W3C trace, as `_meta` carries it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct TraceContext {
    pub traceparent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracestate: Option<String>,
}

/// How far a call has come, as its server says.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Rises as the work goes on.
    pub progress: f64,
    /// What `progress` will reach, if known.
    pub total: Option<f64>,
    /// What the server is doing.
    pub message: Option<String>,
}
