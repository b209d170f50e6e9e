//! Requests that change nothing, and so skip the ledger.

use super::admission::{admit_resource, check_length, require_binding};
use super::gate::Gate;
use super::plan::Slot;
use super::rejection;
use super::session::Session;
use crate::calls::{Answer, CallError, Halt};
use crate::json::Json;
use crate::mcp::{Attempt, Continuation, McpError, Operation, Reply};
use crate::tools::{PinnedTool, Upstream};

/// Why a read has no result yet, or none at all.
pub(super) enum Stop {
    Rejected(CallError),
    Halted(Halt),
}

impl From<CallError> for Stop {
    fn from(error: CallError) -> Self {
        Self::Rejected(error)
    }
}

pub(super) fn answer_of(read: Result<Json, Stop>) -> Result<Answer, Halt> {
    match read {
        Ok(result) => Ok(Ok(result)),
        Err(Stop::Rejected(error)) => Ok(Err(error)),
        Err(Stop::Halted(halt)) => Err(halt),
    }
}

impl Session {
    pub(super) async fn list_tools(
        &self,
        server_id: &str,
        cursor: Option<&str>,
        slot: &Slot,
    ) -> Result<Json, Stop> {
        let upstream = self.upstream(self.grant(server_id)?);
        check_length("cursor", cursor.unwrap_or_default())?;
        self.read(&upstream, Operation::ListTools { cursor: cursor.map(str::to_owned) }, None, slot)
            .await
    }

    pub(super) async fn read_resource(
        &self,
        server_id: &str,
        uri: &str,
        slot: &Slot,
    ) -> Result<Json, Stop> {
        let grant = self.grant(server_id)?;
        admit_resource(grant, uri)?;
        self.read(
            &self.upstream(grant),
            Operation::ReadResource { uri: uri.to_owned() },
            None,
            slot,
        )
        .await
    }

    pub(super) async fn server_health(&self, server_id: &str) -> Answer {
        Ok(Json::of(&self.upstream(self.grant(server_id)?).client.health().await))
    }

    /// Sends an operation through all of its input rounds, from the one at which it was left.
    pub(super) async fn read(
        &self,
        upstream: &Upstream,
        operation: Operation,
        pinned: Option<&PinnedTool>,
        slot: &Slot,
    ) -> Result<Json, Stop> {
        require_binding(upstream).await?;
        let (client, server) = (&upstream.client, &upstream.client.server);
        let rejected = |error: McpError| rejection::harmless(server, error);
        let _in_flight = client.admit().await.map_err(|fault| rejected(fault.into()))?;
        let listener = self.listener(server, slot);
        let mut asked = listener.gate.as_ref().and_then(Gate::left_at);
        loop {
            let attempt =
                Attempt { listener: Some(listener.clone()), ..Attempt::within(server.timeout) };
            let (rounds, round) = match &asked {
                Some((rounds, interim)) => {
                    let round = listener
                        .continue_from(interim, *rounds, &attempt)
                        .await
                        .map_err(Stop::Halted)?;
                    (*rounds, round.map_err(|fault| rejected(fault.into()))?)
                }
                None => (0, Continuation::default()),
            };
            match client.send(&operation, &round, true, &attempt).await.map_err(rejected)? {
                Reply::Complete(result) => {
                    if let Some(pinned) = pinned {
                        let checked = pinned.check_result(&result).await;
                        checked.map_err(|breach| {
                            CallError::Transport(rejection::result_invalid(server, breach))
                        })?;
                    }
                    return Ok(result);
                }
                Reply::InputRequired(_) if rounds >= server.max_rounds as u64 => {
                    return Err(CallError::Transport(rejection::rounds_exceeded(server)).into());
                }
                Reply::InputRequired(interim) => asked = Some((rounds + 1, interim)),
            }
        }
    }
}
