//! [`Outgoing`]: waits until a call's server is ready, and sends the call.

use std::sync::Arc;

use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::context::Response;
use super::exchange::{Exchange, ExchangeEnd};
use super::listener::WriteAttempt;
use super::readiness::wait_until_ready;
use super::rejection;
use super::ruled_call::RuledCall;
use super::write::{PreparedWrite, not_sent};
use crate::calls::{CallError, Halt, Request};
use crate::error::{Error, error};
use crate::json::Json;
use crate::ledger::{Attempt, Intent};
use crate::mcp::{MAX_NEWER_TOKENS, Operation};
use crate::time::Deadline;
use crate::tools::{PinnedTool, Upstream};

/// A call that is allowed, and where it goes.
pub(super) struct Outgoing<'a> {
    pub ruled: &'a RuledCall<'a>,
    pub upstream: Arc<Upstream>,
    /// Set if its server requires a pin.
    pub pinned: Option<PinnedTool>,
    /// The run's writes in flight.
    pub writes: &'a TaskTracker,
}

impl Outgoing<'_> {
    /// A request that changes nothing, and so skips the ledger.
    pub(super) async fn read(&self) -> Result<Response, Halt> {
        let Self { ruled, upstream, pinned, .. } = self;
        let RuledCall { run, planned, call, .. } = **ruled;
        let client = &upstream.client;
        let server = &client.server;
        let operation = match &planned.request {
            Request::CallTool(tool) => Operation::CallTool {
                name: tool.name.clone(),
                arguments: call.ruling.arguments.clone().unwrap_or_else(Json::empty_object),
            },
            Request::ListTools { cursor, .. } => Operation::ListTools { cursor: cursor.clone() },
            Request::ReadResource { uri, .. } => Operation::ReadResource { uri: uri.clone() },
            Request::ServerHealth { .. } => {
                let health = Json::of(&Box::pin(upstream.health()).await);
                return Ok(Response::live(Ok(health)));
            }
            other => return Err(error!(Internal, "`{other}` has no server").into()),
        };
        let _in_flight = match wait_until_ready(upstream).await {
            Ok(room) => room,
            Err(rejection) => return Ok(Response::live(Err(rejection))),
        };
        if let Some(overruled) = ruled.overruled().await? {
            return Ok(overruled);
        }
        let exchange = Exchange {
            client,
            operation,
            listener: Arc::new(ruled.listener(server)),
            round: if call.was_begun { run.decisions.open_round(&planned.entry) } else { None },
            deadline: Deadline::after(server.timeout),
        };
        let answer = match exchange.run().await? {
            ExchangeEnd::Complete(result) => {
                match rejection::check_result(server, pinned.as_ref(), &result).await {
                    Ok(()) => Ok(result),
                    Err(failure) => Err(CallError::Transport(failure)),
                }
            }
            ExchangeEnd::Task(task) => return Ok(Response::Task(task)),
            ExchangeEnd::NoLogin(fault) => Err(rejection::harmless(server, fault.into())),
            ExchangeEnd::Failed { error, .. } => Err(rejection::harmless(server, error)),
            ExchangeEnd::TooManyRounds(_) => {
                Err(CallError::Transport(rejection::rounds_exceeded(server)))
            }
            ExchangeEnd::Superseded(answer) => answer,
        };
        Ok(Response::live(answer))
    }

    /// A token is refreshed only while the write's key is free, so that a crash meanwhile leaves
    /// nothing unknown.
    pub(super) async fn write(&self, intent: &Arc<Intent>) -> Result<Response, Halt> {
        for _ in 0..MAX_NEWER_TOKENS {
            match self.try_write(intent).await? {
                Response::Final(last) if rejection::needs_newer_token(&last.answer) => {}
                response => return Ok(response),
            }
        }
        self.try_write(intent).await
    }

    /// Gets ready, and then sends the write if its key can be claimed.
    async fn try_write(&self, intent: &Arc<Intent>) -> Result<Response, Halt> {
        let Self { ruled, upstream, pinned, writes } = self;
        let RuledCall { run, ledger, planned, call, .. } = **ruled;
        loop {
            // A key that was used before needs no server.
            if !upstream.client.is_connected()
                && let Some(stored) = ruled.stored_answer().await.map_err(not_sent)?
            {
                return Ok(stored);
            }
            // All waiting comes before the claim, since a crash after it makes the write unknown.
            let in_flight = match wait_until_ready(upstream).await {
                Ok(room) => room,
                Err(rejection) => return Ok(ruled.stored_answer_or(rejection).await?),
            };
            if let Some(overruled) = ruled.overruled().await.map_err(not_sent)? {
                return Ok(overruled);
            }
            let unreachable = match upstream.client.warm_up(&intent.tool).await {
                // Under a claim, this would end an open round that a later token can go on with.
                Err(why) if call.was_begun && why.lacks_token() => {
                    let rejection = rejection::harmless(&upstream.client.server, why);
                    return Ok(ruled.stored_answer_or(rejection).await?);
                }
                warmed => warmed.err(),
            };
            if let Some(overruled) = ruled.overruled().await.map_err(not_sent)? {
                return Ok(overruled);
            }
            let attempt = Attempt {
                id: Uuid::now_v7().to_string(),
                intent: intent.clone(),
                run_id: run.handle.as_ref().map(|handle| handle.run_id().to_owned()),
                timeout: upstream.client.server.timeout,
                output_schema: pinned.as_ref().map(|pinned| pinned.output_schema.clone()),
            };
            let write = PreparedWrite {
                unreachable,
                write: WriteAttempt { ledger: ledger.clone(), attempt: attempt.into() },
                entry: planned.entry.clone(),
                upstream: upstream.clone(),
                pinned: pinned.clone(),
                listener: ruled.listener(&upstream.client.server),
                _in_flight: in_flight,
            };
            // A task of its own, so that the answer is recorded even if the run ends meanwhile.
            let task = writes.track_future(run.cpu.run_write(write.claim_and_send()));
            match run.shutdown.spawn(task).await.map_err(Error::from)?? {
                Some(response) => return Ok(response),
                None => run.wall_time.excluding(ledger.wait_while_busy(intent)).await?,
            }
        }
    }
}
