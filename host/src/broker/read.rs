//! Requests that change nothing, and so skip the ledger.

use std::sync::Arc;

use super::admission::{admit_resource, check_length, require_binding};
use super::{Session, rejection};
use crate::base::call::{Answer, CallError};
use crate::base::json::Json;
use crate::mcp::{Attempt, Continuation, Listener, McpError, Operation, Reply};
use crate::tools::{PinnedTool, Upstream};

impl Session {
    pub(super) async fn list_tools(&self, server_id: &str, cursor: Option<&str>) -> Answer {
        let upstream = self.upstream(self.grant(server_id)?);
        check_length("cursor", cursor.unwrap_or_default())?;
        self.read(&upstream, Operation::ListTools { cursor: cursor.map(str::to_owned) }, None).await
    }

    pub(super) async fn read_resource(&self, server_id: &str, uri: &str) -> Answer {
        let grant = self.grant(server_id)?;
        admit_resource(grant, uri)?;
        self.read(&self.upstream(grant), Operation::ReadResource { uri: uri.to_owned() }, None)
            .await
    }

    pub(super) async fn server_health(&self, server_id: &str) -> Answer {
        Ok(Json::of(&self.upstream(self.grant(server_id)?).client.health().await))
    }

    /// Sends an operation through all of its input rounds.
    pub(super) async fn read(
        &self,
        upstream: &Upstream,
        operation: Operation,
        pinned: Option<&PinnedTool>,
    ) -> Answer {
        require_binding(upstream).await?;
        let (client, server) = (&upstream.client, &upstream.client.server);
        let rejected = |error: McpError| rejection::harmless(server, error);
        let _in_flight = client.admit().await.map_err(|fault| rejected(fault.into()))?;
        let listener: Arc<dyn Listener> = self.listener(&server.id);
        let (mut round, mut rounds) = (Continuation::default(), 0);
        loop {
            let attempt =
                Attempt { listener: Some(listener.clone()), ..Attempt::within(server.timeout) };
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
                Reply::InputRequired(_) if rounds == server.max_rounds => {
                    return Err(CallError::Transport(rejection::rounds_exceeded(server)));
                }
                Reply::InputRequired(interim) => {
                    rounds += 1;
                    round = client
                        .continue_from(&interim, &attempt)
                        .await
                        .map_err(|fault| rejected(fault.into()))?;
                }
            }
        }
    }
}
