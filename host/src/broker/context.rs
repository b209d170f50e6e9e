//! What the calls of one run share, and what each comes back with.

use std::sync::{Arc, Mutex};

use super::decisions::Decisions;
use super::observer::{AnswerSource, Elicitor, Event, Observers};
use crate::calls::Answer;
use crate::mcp::TraceContext;
use crate::run_handle::RunHandle;
use crate::share::{Charge, Cpu};
use crate::shutdown::Shutdown;
use crate::time::Deadline;

/// What the calls of one run share. A write in flight keeps it after the run has ended.
pub(super) struct RunContext {
    pub run_id: String,
    /// The W3C trace that the run is part of.
    pub trace: Option<TraceContext>,
    pub wall_time: Deadline,
    /// `None` for a direct call and for a replay, which store no run.
    pub handle: Option<Arc<RunHandle>>,
    pub decisions: Arc<Decisions>,
    pub observers: Observers,
    pub elicitor: Option<Arc<dyn Elicitor>>,
    pub shutdown: Shutdown,
    pub cpu: Arc<Cpu>,
    /// For the calls and answers of the step that is under way.
    pub step_charge: Mutex<Charge>,
}

impl RunContext {
    pub(super) fn notify(&self, event: Event<'_>) {
        self.observers.notify(&self.run_id, event);
    }
}

/// An answer, and where it came from.
pub(super) struct Dispatched {
    pub answer: Answer,
    pub source: AnswerSource,
}

impl Dispatched {
    pub(super) fn live(answer: Answer) -> Self {
        Self { answer, source: AnswerSource::Live }
    }

    pub(super) fn from_ledger(answer: Answer) -> Self {
        Self { answer, source: AnswerSource::Ledger }
    }
}
