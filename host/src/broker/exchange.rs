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
    CallContext, Client, Continuation, McpError, Operation, Refresh, RoundResult, continue_from,
    questions,
};
use crate::store::Advance;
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
    /// For its first request. After that the server has seen a write, whose key must be kept.
    pub refresh: Refresh,
}

pub(super) enum ExchangeEnd {
    Complete(Json),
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

impl Exchange<'_> {
    /// Halts the run if it must wait for a person's answer.
    pub(super) async fn run(mut self) -> Result<ExchangeEnd, Halt> {
        let server = &self.client.server;
        let is_repeatable = self.listener.write.is_none();
        loop {
            let mut continuation = Continuation::default();
            let rounds = self.round.as_ref().map_or(0, |round| round.number);
            let failed = |error| ExchangeEnd::Failed { error, after_round: rounds > 0 };

            if let Some(round) = self.round.take() {
                self.refresh = Refresh::Allowed;
                if let Advance::Superseded(answer) =
                    self.enter(Stage::AwaitingInput(round.clone()), server.longest_round()).await?
                {
                    return Ok(ExchangeEnd::Superseded(answer));
                }
                let given = self.given_answers(&round).await?;
                continuation =
                    match continue_from(server, &round.interim, given, &self.context()).await {
                        Ok(continuation) => continuation,
                        Err(fault) => return Ok(failed(fault.into())),
                    };
                match self.enter(Stage::Sending, server.timeout).await? {
                    Advance::Granted(deadline) => self.deadline = deadline,
                    Advance::Superseded(answer) => return Ok(ExchangeEnd::Superseded(answer)),
                }
            }

            match self
                .client
                .send(&self.operation, &continuation, is_repeatable, &self.context())
                .await
            {
                Ok(RoundResult::Complete(result)) => return Ok(ExchangeEnd::Complete(result)),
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
        match &self.listener.waits {
            Some(waits) => waits.answers(server, round, questions(server, &round.interim).await),
            None => Ok(BTreeMap::new()),
        }
    }

    fn context(&self) -> CallContext {
        CallContext {
            deadline: self.deadline.clone(),
            listener: Some(self.listener.clone()),
            refresh: self.refresh,
        }
    }
}
