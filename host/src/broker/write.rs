//! A write: claim its key, send it once, and record what came of it.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::admission::require_binding;
use super::observer::{AnswerSource, CallListener};
use super::plan::Slot;
use super::session::Session;
use super::{Broker, rejection};
use crate::calls::{Answer, Halt};
use crate::effects::{Claim, Intent, Journaled, Outcome, Ticket};
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::mcp::{Attempt, Continuation, McpError, Operation, Reply};
use crate::time::Deadline;
use crate::tools::{PinnedTool, Upstream};

impl Session {
    pub(super) async fn write(
        &self,
        upstream: Arc<Upstream>,
        intent: &Arc<Intent>,
        pinned: Option<PinnedTool>,
        slot: &Slot,
    ) -> Result<(Answer, AnswerSource), Halt> {
        let ledger = &self.broker.ledger;

        loop {
            // A key that was used before needs no server.
            if !upstream.client.is_connected()
                && let Some(answer) = self.recall(intent).await.map_err(not_sent)?
            {
                return Ok((answer, AnswerSource::Ledger));
            }
            // All waiting comes before the claim, since a crash after it makes the write unknown.
            let ready = async {
                require_binding(&upstream).await?;
                upstream
                    .client
                    .admit()
                    .await
                    .map_err(|fault| rejection::harmless(&upstream.client.server, fault.into()))
            };
            let in_flight = match ready.await {
                Ok(permit) => permit,
                Err(rejected) => {
                    let stored = self.recall(intent).await?;
                    return Ok(stored.map_or((Err(rejected), AnswerSource::Live), |answer| {
                        (answer, AnswerSource::Ledger)
                    }));
                }
            };
            let write = Write {
                unreachable: upstream.client.warm_up(&intent.tool).await.err(),
                broker: self.broker.clone(),
                upstream: upstream.clone(),
                pinned: pinned.clone(),
                listener: self.listener(&upstream.client.server, slot),
                wall_time: self.wall_time.clone(),
                _in_flight: in_flight,
            };
            let journaled =
                self.journal.as_ref().map(|journal| journal.with_intent(slot.entry.clone()));
            // A task of its own, so that the answer is recorded even if the run ends meanwhile.
            let task = self.writes.track_future(write.claim_and_send(intent.clone(), journaled));
            let answered = self.broker.tasks.spawn(task).await.map_err(Error::from)??;
            self.journal.iter().for_each(|journal| journal.mark_durable());
            match answered {
                Some(answered) => return Ok(answered),
                None => self.wall_time.excluding(ledger.wait_while_busy(&intent.effect_id)).await?,
            }
        }
    }

    /// What came of the key before. The store's outage, or another caller's turn, is not the run's time.
    pub(super) async fn recall(&self, intent: &Arc<Intent>) -> Result<Option<Answer>> {
        self.wall_time.excluding(self.broker.ledger.recall(intent)).await
    }
}

fn not_sent(why: Error) -> Error {
    why.about("the write was not sent")
}

struct Write {
    /// Why there is no connection. The ledger records that too, as `not_sent`.
    unreachable: Option<McpError>,
    wall_time: Deadline,
    broker: Arc<Broker>,
    upstream: Arc<Upstream>,
    pinned: Option<PinnedTool>,
    listener: Arc<CallListener>,
    _in_flight: OwnedSemaphorePermit,
}

impl Write {
    /// `None` if another attempt has the key just now.
    async fn claim_and_send(
        self,
        intent: Arc<Intent>,
        journaled: Option<Journaled>,
    ) -> Result<Option<(Answer, AnswerSource)>, Halt> {
        let output_schema = self.pinned.as_ref().map(|pinned| pinned.output_schema.clone());
        let claim = self.broker.ledger.claim(
            intent,
            self.upstream.client.server.timeout,
            output_schema,
            journaled,
        );
        let claim = self.wall_time.excluding(claim).await;
        Ok(match claim.map_err(not_sent)? {
            Claim::Granted(ticket) => Some((self.send(ticket).await?, AnswerSource::Live)),
            Claim::Settled(answer) => Some((answer, AnswerSource::Ledger)),
            Claim::Busy => None,
        })
    }

    async fn send(&self, mut ticket: Ticket) -> Result<Answer, Halt> {
        let (client, server) = (&self.upstream.client, &self.upstream.client.server);
        let operation = Operation::CallTool {
            name: ticket.intent.tool.clone(),
            arguments: ticket.intent.arguments.clone(),
        };
        let outcome = loop {
            if let Some(error) = self.unreachable.clone() {
                break rejection::of_write(server, error, ticket.rounds > 0);
            }
            let round = match ticket.interim.take() {
                None => Continuation::default(),
                Some(interim) => match self.answer_questions(&mut ticket, interim).await? {
                    Ok(round) => round,
                    Err(answer) => return Ok(answer),
                },
            };
            match client.send(&operation, &round, false, &self.attempt(&ticket)).await {
                Ok(Reply::Complete(result)) => break self.judge(result).await,
                Ok(Reply::InputRequired(interim)) if ticket.rounds >= server.max_rounds as u64 => {
                    break Outcome::Unknown {
                        failure: rejection::rounds_exceeded(server),
                        evidence: Some(interim),
                    };
                }
                Ok(Reply::InputRequired(interim)) => {
                    (ticket.rounds, ticket.interim) = (ticket.rounds + 1, Some(interim))
                }
                Err(error) => break rejection::of_write(server, error, ticket.rounds > 0),
            }
        };
        Ok(self.wall_time.excluding(self.broker.ledger.settle(&ticket, outcome)).await?)
    }

    /// Takes the write through `awaiting_input` and back to `sending`. `Err` ends it with that answer.
    async fn answer_questions(
        &self,
        ticket: &mut Ticket,
        interim: Json,
    ) -> Result<Result<Continuation, Answer>, Halt> {
        let (ledger, server, wall_time) =
            (&self.broker.ledger, &self.upstream.client.server, &self.wall_time);
        if let Err(answer) = wall_time
            .excluding(ledger.await_input(ticket, interim.clone(), server.longest_round()))
            .await?
        {
            return Ok(Err(answer));
        }
        let round = match self
            .listener
            .continue_from(&interim, ticket.rounds, &self.attempt(ticket))
            .await?
        {
            Ok(round) => round,
            Err(fault) => {
                let outcome = rejection::of_write(server, fault.into(), true);
                return Ok(Err(wall_time.excluding(ledger.settle(ticket, outcome)).await?));
            }
        };
        if self.broker.stop.is_cancelled() {
            return Err(error!(Stopped, "the host stopped between a write's input rounds").into());
        }
        Ok(wall_time.excluding(ledger.next_round(ticket, server.timeout)).await?.map(|deadline| {
            ticket.deadline = deadline;
            round
        }))
    }

    fn attempt(&self, ticket: &Ticket) -> Attempt {
        Attempt { deadline: ticket.deadline.clone(), listener: Some(self.listener.clone()) }
    }

    async fn judge(&self, result: Json) -> Outcome {
        match &self.pinned {
            Some(pinned) if let Err(breach) = pinned.check_result(&result).await => {
                rejection::unusable_result(&self.upstream.client.server, breach, result)
            }
            _ => Outcome::Answered(Ok(result)),
        }
    }
}
