//! The one path of every call: journal, grant, check, send, record.

mod admission;
mod gate;
mod gathered;
mod held;
mod journal;
mod observer;
mod plan;
mod read;
mod rejection;
mod session;
mod summary;
mod write;

use std::sync::Arc;

pub(crate) use journal::{JOURNAL_VERSION, Journal, Past};
pub use observer::{AnswerSource, Elicitor, Event, Observer};
pub(crate) use session::{Caller0, Session};
pub(crate) use summary::{Negotiation, Summary};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::effects::Ledger;
use crate::tools::Upstreams;

/// What the sessions of one host share.
pub(crate) struct Broker {
    pub upstreams: Upstreams,
    pub ledger: Ledger,
    pub observer: Option<Arc<dyn Observer>>,
    /// The service's own, beside the embedder's.
    pub metrics: std::sync::OnceLock<Arc<dyn Observer>>,
    pub elicitor: Option<Arc<dyn Elicitor>>,
    /// Holds the writes in flight, which outlive a run that ends.
    pub tasks: TaskTracker,
    /// Cancelled when the host shuts down.
    pub stop: CancellationToken,
}

impl Broker {
    pub(crate) fn notify(&self, run_id: &str, event: Event<'_>) {
        for observer in self.observer.iter().chain(self.metrics.get()) {
            observer.observe(run_id, event);
        }
    }
}
