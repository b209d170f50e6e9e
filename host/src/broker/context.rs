//! What the calls of one run share, and what each comes back with.

use std::sync::{Arc, Mutex};

use super::decisions::Decisions;
use super::observer::{AnswerSource, Elicitor, Event, Observers};
use super::parking::Parking;
use super::policy::Ruling;
use crate::calls::Answer;
use crate::mcp::TraceContext;
use crate::run_handle::RunHandle;
use crate::share::{Charge, Cpu};
use crate::shutdown::Shutdown;
use crate::store::KeyUse;
use crate::task::Task;
use crate::telemetry::Traces;
use crate::time::Deadline;

/// What the calls of one run share. A write in flight keeps it after the run has ended.
pub(super) struct RunContext {
    pub run_id: String,
    /// The W3C trace that the run is part of.
    pub trace: Option<TraceContext>,
    pub traces: Traces,
    pub wall_time: Deadline,
    pub parking: Parking,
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
}

/// What a server, or the ledger in its place, makes of a call at first.
pub(super) enum Response {
    Final(Dispatched),
    /// The answer is to be had by following this.
    Task(Task),
    /// It was not sent, since its tenant changed while it waited, and this holds now.
    Overruled(Box<Ruling>),
}

impl Response {
    pub(super) fn live(answer: Answer) -> Self {
        Self::Final(Dispatched::live(answer))
    }
}

impl From<KeyUse> for Response {
    fn from(earlier: KeyUse) -> Self {
        match earlier {
            KeyUse::Settled(answer) => {
                Self::Final(Dispatched { answer, source: AnswerSource::Ledger })
            }
            KeyUse::Working(task) => Self::Task(task),
        }
    }
}
