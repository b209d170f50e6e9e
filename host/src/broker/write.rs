//! One attempt at a write: claim its key, send it once, and record what came of it.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::context::Response;
use super::exchange::{Exchange, ExchangeEnd};
use super::listener::{CallListener, WriteAttempt};
use super::rejection;
use crate::calls::Halt;
use crate::error::Error;
use crate::journal::Entry;
use crate::ledger::{OpenRound, Outcome};
use crate::mcp::{McpError, Operation};
use crate::store::Claim;
use crate::time::Deadline;
use crate::tools::{PinnedTool, Upstream};

/// A write whose server is ready for it. It owns all that it needs, since it outlives its run.
pub(super) struct PreparedWrite {
    pub write: WriteAttempt,
    /// Its line in the run's journal.
    pub entry: Entry,
    pub upstream: Arc<Upstream>,
    pub pinned: Option<PinnedTool>,
    pub listener: CallListener,
    /// Why there is no connection. The ledger records that too, as `not_sent`.
    pub unreachable: Option<McpError>,
    pub _in_flight: OwnedSemaphorePermit,
}

impl PreparedWrite {
    /// `None` if another attempt has the key just now.
    pub(super) async fn claim_and_send(self) -> Result<Option<Response>, Halt> {
        let run = &self.listener.run;
        let claim = async {
            let attempt = self.write.attempt.clone();
            match &run.handle {
                Some(handle) => handle.claim_write(attempt, self.entry.clone()).await,
                None => self.write.ledger.claim_write(attempt, None).await,
            }
        };
        Ok(match run.wall_time.excluding(claim).await.map_err(not_sent)? {
            Claim::Granted { deadline, round } => Some(self.send(deadline, round).await?),
            Claim::Used(earlier) => Some(earlier.into()),
            Claim::Busy => None,
        })
    }

    async fn send(self, deadline: Deadline, round: Option<OpenRound>) -> Result<Response, Halt> {
        let WriteAttempt { ledger, attempt } = &self.write;
        let client = &self.upstream.client;
        let server = &client.server;
        let wall_time = self.listener.run.wall_time.clone();
        // It keeps the reply's room until the reply is stored.
        let listener = Arc::new(CallListener { write: Some(self.write.clone()), ..self.listener });
        let end = match self.unreachable {
            Some(error) => ExchangeEnd::Failed { error, after_round: round.is_some() },
            None => {
                let operation = Operation::CallTool {
                    name: attempt.intent.tool.clone(),
                    arguments: attempt.intent.arguments.clone(),
                };
                let listener = listener.clone();
                Exchange { client, operation, listener, round, deadline }.run().await?
            }
        };
        let outcome = match end {
            ExchangeEnd::Complete(result) => {
                match rejection::check_result(server, self.pinned.as_ref(), &result).await {
                    Ok(()) => Outcome::Answered(Ok(result)),
                    Err(failure) => Outcome::Unknown { failure, evidence: Some(result) },
                }
            }
            ExchangeEnd::Failed { error, after_round } => {
                rejection::of_write(server, error, after_round)
            }
            ExchangeEnd::TooManyRounds(interim) => Outcome::Unknown {
                failure: rejection::rounds_exceeded(server),
                evidence: Some(interim),
            },
            ExchangeEnd::Task(task) => {
                let working = ledger.settle_write(attempt, Outcome::Working(task.clone()));
                // The ledger has its say again when the task ends.
                drop(wall_time.excluding(working).await?);
                return Ok(Response::Task(task));
            }
            // The run is parked with the round open, and then waits for the login.
            ExchangeEnd::NoLogin(_) if attempt.run_id.is_some() => {
                return Err(Halt::Sleeping(Box::default()));
            }
            ExchangeEnd::NoLogin(fault) => rejection::of_write(server, fault.into(), true),
            ExchangeEnd::Superseded(answer) => return Ok(Response::live(answer)),
        };
        Ok(Response::live(wall_time.excluding(ledger.settle_write(attempt, outcome)).await?))
    }
}

/// Marks an error that came before the claim was granted.
pub(super) fn not_sent(why: Error) -> Error {
    why.about("the write was not sent")
}
