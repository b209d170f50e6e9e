//! How an embedder watches runs, and lets a person answer a server's questions.

use std::sync::Arc;
use std::time::Duration;

use super::Broker;
use crate::base::call::{Answer, Level, Request};
use crate::base::deadline::Deadline;
use crate::mcp::{Listener, Progress, Question, QuestionAnswer};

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
    RunStarted {
        /// It was begun before.
        resumed: bool,
    },
    /// Its outcome is stored.
    RunFinished(crate::store::RunStatus),
    /// A request is under way.
    CallStarted(&'a Request),
    /// A request has its answer.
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
    Progress {
        /// The server.
        server_id: &'a str,
        /// What it says.
        progress: &'a Progress,
    },
    /// The pack wrote a line. A resumed run does not repeat those before its last recorded call.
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

/// Puts the questions of servers with `elicitation = "ask"` to a person.
#[async_trait::async_trait]
pub trait Elicitor: Send + Sync + 'static {
    /// The call's `timeout` and the run's `wall_time` stand still meanwhile, for up to the
    /// server's `input_timeout`. An accepted answer is checked against the question's schema.
    async fn ask(&self, run_id: &str, question: &Question) -> QuestionAnswer;
}

/// Connects one call to the host's observer and elicitor.
pub(super) struct CallListener {
    pub broker: Arc<Broker>,
    pub run_id: String,
    pub server_id: String,
    pub wall_time: Deadline,
    pub traceparent: Option<String>,
}

#[async_trait::async_trait]
impl Listener for CallListener {
    fn wants_progress(&self) -> bool {
        self.broker.observer.as_ref().is_some_and(|observer| observer.wants_progress())
    }

    fn traceparent(&self) -> Option<&str> {
        self.traceparent.as_deref()
    }

    fn progress(&self, progress: &Progress) {
        self.broker.notify(&self.run_id, Event::Progress { server_id: &self.server_id, progress });
    }

    async fn ask(&self, question: &Question) -> Option<QuestionAnswer> {
        let elicitor = self.broker.elicitor.as_ref()?;
        let asked = self.broker.stop.run_until_cancelled(elicitor.ask(&self.run_id, question));
        self.wall_time.excluding(asked).await
    }
}
