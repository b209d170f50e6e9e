//! How an embedder watches runs, and lets a person answer a server's questions.

use std::sync::Arc;
use std::time::Duration;

use crate::calls::{Answer, Level, Request};
use crate::mcp::{Progress, Question, QuestionAnswer};
use crate::run_state::RunStatus;

/// Is told what runs do, as it happens. It must not block.
pub trait Observer: Send + Sync + 'static {
    /// The event's text comes from packs and servers: escape it before it is shown.
    fn observe(&self, run_id: &str, event: Event<'_>);

    /// Whether servers are asked for [`Event::Progress`], which makes some of them stream.
    fn wants_progress(&self) -> bool {
        false
    }
}

/// Something that a run did.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// It is stored, and about to execute.
    #[non_exhaustive]
    RunStarted {
        /// It was begun before.
        resumed: bool,
    },
    /// It is parked until a person decides.
    RunWaiting(RunStatus),
    /// It is parked until a time.
    #[non_exhaustive]
    RunSleeping {
        /// In milliseconds since the Unix epoch.
        wake_at: u64,
    },
    /// Its outcome is stored.
    RunFinished(RunStatus),
    /// A request is under way.
    CallStarted(&'a Request),
    /// A request has its answer.
    #[non_exhaustive]
    CallFinished {
        /// What was asked.
        request: &'a Request,
        /// What the pack gets.
        answer: &'a Answer,
        /// Where that came from.
        source: AnswerSource,
        /// How long it took.
        took: Duration,
    },
    /// A server says how far it has come.
    #[non_exhaustive]
    Progress {
        /// The server.
        server_id: &'a str,
        /// What it says.
        progress: &'a Progress,
    },
    /// The pack wrote a line. A resumed run does not repeat those before its last recorded call.
    #[non_exhaustive]
    Log {
        /// How much it matters.
        level: Level,
        /// The line.
        message: &'a str,
    },
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnswerSource {
    /// The request was made just now.
    Live,
    /// The write's key was used before, so nothing was sent.
    Ledger,
    /// The run had this answer before it was resumed.
    Journal,
}

/// Puts to a person the questions that a run cannot be parked for: those of a direct call, and
/// those of a server from before 2026-07-28. The server needs `elicitation = "ask"`.
#[async_trait::async_trait]
pub trait Elicitor: Send + Sync + 'static {
    /// The call's `timeout` and the run's `wall_time` stand still meanwhile, for up to the
    /// server's `input_timeout`. An accepted answer is checked against the question's schema.
    async fn ask(&self, run_id: &str, question: &Question) -> QuestionAnswer;
}

/// Everyone who watches a host's runs.
#[derive(Clone, Default)]
pub(crate) struct Observers {
    pub embedders: Option<Arc<dyn Observer>>,
    /// The service's own.
    pub metrics: Option<Arc<dyn Observer>>,
}

impl Observers {
    pub(crate) fn notify(&self, run_id: &str, event: Event<'_>) {
        for observer in self.embedders.iter().chain(&self.metrics) {
            observer.observe(run_id, event);
        }
    }

    pub(super) fn want_progress(&self) -> bool {
        self.embedders.as_ref().is_some_and(|observer| observer.wants_progress())
    }
}
