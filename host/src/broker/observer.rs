//! How an embedder watches runs, and lets a person answer a server's questions.

use std::sync::Arc;
use std::time::Duration;

use super::Broker;
use super::gate::Gate;
use crate::calls::{Answer, Halt, Level, Request};
use crate::config::Server;
use crate::json::Json;
use crate::mcp;
use crate::mcp::{Attempt, Continuation, Fault, Listener, Progress, Question, QuestionAnswer};
use crate::time::Deadline;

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
    RunWaiting(crate::store::RunStatus),
    /// Its outcome is stored.
    RunFinished(crate::store::RunStatus),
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

/// Connects one call to the host's observer and elicitor.
pub(super) struct CallListener {
    pub broker: Arc<Broker>,
    pub run_id: String,
    pub server: Arc<Server>,
    /// Set if the call is a run's, and a person may be asked or may have been.
    pub gate: Option<Gate>,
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
        self.broker.notify(&self.run_id, Event::Progress { server_id: &self.server.id, progress });
    }

    async fn ask(&self, question: &Question) -> Option<QuestionAnswer> {
        let asked = async {
            match &self.broker.elicitor {
                Some(elicitor) => Some(elicitor.ask(&self.run_id, question).await),
                None => {
                    self.gate
                        .as_ref()?
                        .hold(&self.broker, question, self.server.input_timeout)
                        .await
                }
            }
        };
        self.wall_time.excluding(self.broker.stop.run_until_cancelled(asked)).await?
    }
}

impl CallListener {
    /// Answers an `input_required` result, unless the run has to wait for that.
    pub(super) async fn continue_from(
        &self,
        interim: &Json,
        round: u64,
        attempt: &Attempt,
    ) -> Result<Result<Continuation, Fault>, Halt> {
        let given = self
            .gate
            .as_ref()
            .map(|gate| gate.answers(&self.server, interim, round))
            .transpose()?;
        Ok(mcp::continue_from(&self.server, interim, given.unwrap_or_default(), attempt).await)
    }
}
