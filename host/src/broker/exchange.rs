//! The one loop that takes a read or a write through its input rounds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::listener::CallListener;
use crate::calls::{Answer, Halt};
use crate::error::{Result, error};
use crate::json::Json;
use crate::ledger::{OpenRound, Stage};
use crate::mcp::{
    CallContext, Client, Continuation, Fault, MAX_NEWER_TOKENS, McpError, Operation, Refresh,
    RoundResult, TOKEN_EXPIRED, announced_task, continue_from, questions,
};
use crate::store::Advance;
use crate::task::Task;
use crate::time::Deadline;

/// One operation on its way to a server and back.
pub(super) struct Exchange<'a> {
    pub client: &'a Client,
    pub operation: Operation,
    pub listener: Arc<CallListener>,
    /// The round to go on from, if the call was left in one.
    pub round: Option<OpenRound>,
    /// Of the request that is sent next.
    pub deadline: Deadline,
}

pub(super) enum ExchangeEnd {
    Complete(Json),
    /// The server goes on with it in the background.
    Task(Task),
    /// It is between rounds, and its login cannot be used just now.
    NoLogin(Fault),
    /// `after_round` says that the server had already seen the call.
    Failed {
        error: McpError,
        after_round: bool,
    },
    /// The server asked for input once more than `max_rounds`, with this result.
    TooManyRounds(Json),
    /// The write lost its key between rounds, and the ledger says this.
    Superseded(Answer),
}

/// What came of answering one input round. The last three are as in [`ExchangeEnd`].
enum RoundEnd {
    Replied(RoundResult),
    Failed(McpError),
    NoLogin(Fault),
    Superseded(Answer),
}

impl Exchange<'_> {
    /// Halts the run if it must wait for a person's answer.
    pub(super) async fn run(mut self) -> Result<ExchangeEnd, Halt> {
        let server = &self.client.server;
        loop {
            let rounds = self.round.as_ref().map_or(0, |round| round.number);
            let failed = |error| ExchangeEnd::Failed { error, after_round: rounds > 0 };
            let sent = match self.round.take() {
                None => self.send(&Continuation::default()).await,
                Some(round) => match Box::pin(self.answer_round(round)).await? {
                    RoundEnd::Replied(result) => Ok(result),
                    RoundEnd::Failed(error) => Err(error),
                    RoundEnd::NoLogin(fault) => return Ok(ExchangeEnd::NoLogin(fault)),
                    RoundEnd::Superseded(answer) => return Ok(ExchangeEnd::Superseded(answer)),
                },
            };
            match sent {
                Ok(RoundResult::Complete(result)) => return Ok(ExchangeEnd::Complete(result)),
                Ok(RoundResult::Task(result)) => {
                    let run_id = self.listener.run.handle.as_ref().map(|it| it.run_id().to_owned());
                    let task = announced_task(self.client, &result, run_id);
                    return Ok(task.map_or_else(|fault| failed(fault.into()), ExchangeEnd::Task));
                }
                Ok(RoundResult::InputRequired(interim)) if rounds >= server.max_rounds as u64 => {
                    return Ok(ExchangeEnd::TooManyRounds(interim));
                }
                Ok(RoundResult::InputRequired(interim)) => {
                    self.round = Some(OpenRound { number: rounds + 1, interim })
                }
                Err(error) => return Ok(failed(error)),
            }
        }
    }

    /// Gets a round's answers, and sends the call again with them.
    async fn answer_round(&mut self, round: OpenRound) -> Result<RoundEnd, Halt> {
        let server = &self.client.server;
        let awaiting_input = || Stage::AwaitingInput(round.clone());
        if let Advance::Superseded(answer) =
            self.enter(awaiting_input(), server.longest_round()).await?
        {
            return Ok(RoundEnd::Superseded(answer));
        }
        let given = self.given_answers(&round).await?;
        let continuation = match continue_from(server, &round.interim, given, &self.context()).await
        {
            Ok(continuation) => continuation,
            Err(fault) => return Ok(RoundEnd::Failed(fault.into())),
        };
        let mut tokens = 0;
        loop {
            // A token is refreshed only between rounds, where a crash leaves nothing unknown.
            if let Err(fault) = self.client.check_login().await {
                return Ok(RoundEnd::NoLogin(fault));
            }
            match self.enter(Stage::Sending, server.timeout).await? {
                Advance::Granted(deadline) => self.deadline = deadline,
                Advance::Superseded(answer) => {
                    return Ok(RoundEnd::Superseded(answer));
                }
            }
            let sent = self.send(&continuation).await;
            tokens += 1;
            let is_stale =
                matches!(&sent, Err(McpError::Fault(fault)) if fault.reason == TOKEN_EXPIRED);
            if !is_stale || tokens > MAX_NEWER_TOKENS {
                return Ok(sent.map_or_else(RoundEnd::Failed, RoundEnd::Replied));
            }
            self.enter(awaiting_input(), server.longest_round()).await?;
        }
    }

    async fn send(&self, continuation: &Continuation) -> Result<RoundResult, McpError> {
        let is_repeatable = self.listener.write.is_none();
        self.client.send(&self.operation, continuation, is_repeatable, &self.context()).await
    }

    /// A write commits each stage before it acts on it. A read has nothing to commit.
    async fn enter(&self, stage: Stage, time: Duration) -> Result<Advance> {
        let CallListener { run, write, .. } = &*self.listener;
        let Some(write) = write else { return Ok(Advance::Granted(Deadline::after(time))) };
        if matches!(stage, Stage::Sending) && run.shutdown.has_begun() {
            return Err(error!(Stopped, "the host stopped between a write's input rounds"));
        }
        run.wall_time
            .excluding(write.ledger.advance_write(write.attempt.clone(), stage, time))
            .await
    }

    async fn given_answers(&self, round: &OpenRound) -> Result<BTreeMap<String, Json>, Halt> {
        let server = &self.client.server;
        let Some(waits) = &self.listener.waits else { return Ok(BTreeMap::new()) };
        let answers = waits.answers(server, round.number, questions(server, &round.interim).await);
        answers.map_err(|mut waits| {
            if let Some(first) = waits.first_mut().filter(|_| self.listener.write.is_none()) {
                first.interim = Some(round.interim.clone());
            }
            Halt::Waiting(waits)
        })
    }

    fn context(&self) -> CallContext {
        CallContext {
            deadline: self.deadline.clone(),
            listener: Some(self.listener.clone()),
            refresh: if self.listener.write.is_some() { Refresh::NotNow } else { Refresh::Allowed },
        }
    }
}
