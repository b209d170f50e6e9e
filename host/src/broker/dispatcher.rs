//! [`Dispatcher`]: carries out the policy's ruling on one call.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::call_waits::CallWaits;
use super::context::{Dispatched, RunContext};
use super::exchange::{Exchange, ExchangeEnd};
use super::listener::{CallListener, WriteAttempt};
use super::planner::{LiveCall, PlannedCall};
use super::policy::{Permission, Policy, tool_is_not};
use super::rejection::{self, LOGIN_REQUIRED};
use super::write::{PreparedWrite, not_sent};
use crate::calls::{Answer, CallError, Effect, Halt, Request};
use crate::config::{Elicitation, OnUnknown, Server};
use crate::error::{Error, Result, error};
use crate::journal::{Entry, Negotiation};
use crate::json::Json;
use crate::ledger::{Attempt, Intent};
use crate::mcp::{MAX_NEWER_TOKENS, Operation, Refresh};
use crate::store::LedgerStore;
use crate::time::Deadline;
use crate::tools::{PinnedTool, Upstream, Upstreams};
use crate::waits::{InterruptKind, InterruptState, Wait};

/// Sends the reads and writes of one run.
pub(super) struct Dispatcher {
    pub run: Arc<RunContext>,
    pub policy: Arc<Policy>,
    pub upstreams: Arc<Upstreams>,
    pub ledger: LedgerStore,
    /// Servers that the run was given on the command line, and this resume of it was not.
    pub missing_servers: Vec<String>,
    /// The run's writes in flight.
    pub writes: TaskTracker,
}

/// A call that is about to be sent, and where to.
struct Outgoing<'a> {
    planned: &'a PlannedCall,
    call: &'a LiveCall,
    upstream: Arc<Upstream>,
    /// Set if its server requires a pin.
    pinned: Option<PinnedTool>,
}

impl Dispatcher {
    /// Halts the run if the call must wait for a person.
    pub(super) async fn dispatch(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
    ) -> Result<Dispatched, Halt> {
        let mut dispatched = self.answer(planned, call).await?;
        if let Err(refusal) = &dispatched.answer
            && refusal.code() == LOGIN_REQUIRED
            && let Some(wait) =
                self.login_wait(&planned.request, &planned.entry, &refusal.to_string())
        {
            return Err(Halt::Waiting(vec![wait]));
        }
        let Some(intent) = &call.intent else { return Ok(dispatched) };
        // A rejection says that nothing happened, which is not so of a write that was left in a round.
        if call.was_begun && dispatched.answer.is_err() {
            let abandon = self.ledger.abandon_open_round(intent.clone(), &self.run.run_id);
            dispatched.answer =
                self.run.wall_time.excluding(abandon).await?.unwrap_or(dispatched.answer);
        }
        match self.reconciliation_wait(planned, call, &dispatched.answer) {
            Some(wait) => Err(Halt::Waiting(vec![wait])),
            None => Ok(dispatched),
        }
    }

    async fn answer(&self, planned: &PlannedCall, call: &LiveCall) -> Result<Dispatched, Halt> {
        // The ledger comes before today's grants, since the run may have sent this already. A
        // declined approval outranks both, even if another run has used the key since.
        let approval = self.run.decisions.outcome(&planned.entry, InterruptKind::Approval);
        if call.was_begun
            && approval != Some(InterruptState::Declined)
            && let Some(stored) = self.stored_answer(call).await?
        {
            return Ok(stored);
        }
        self.require_ad_hoc_server(&planned.request)?;

        let server = match &call.ruling.permission {
            Permission::Deny(refusal) => return Ok(Dispatched::live(Err(refusal.clone()))),
            Permission::Allow(server)
            | Permission::Ask(server)
            | Permission::LedgerOnly(server, _) => server,
        };
        let upstream = self.upstream(server);
        let outgoing = match check_pin(&upstream, planned, call).await {
            Ok(pinned) => Outgoing { planned, call, upstream, pinned },
            Err(refusal) => return Ok(Dispatched::live(Err(refusal))),
        };
        match (&call.ruling.permission, &call.intent) {
            (Permission::Allow(_), Some(intent)) => Box::pin(self.write(outgoing, intent)).await,
            (Permission::Allow(_), None) => self.read(outgoing).await,
            (Permission::Ask(_), _) => match self.stored_answer(call).await? {
                Some(stored) => Ok(stored),
                None => Err(Halt::Waiting(vec![self.waits(planned, call).approval(server)])),
            },
            (Permission::LedgerOnly(_, refusal) | Permission::Deny(refusal), _) => {
                Ok(self.stored_answer_or(call, refusal.clone()).await?)
            }
        }
    }

    /// A request that changes nothing, and so skips the ledger.
    async fn read(&self, outgoing: Outgoing<'_>) -> Result<Dispatched, Halt> {
        let Outgoing { planned, call, upstream, pinned } = &outgoing;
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
                let health = Json::of(&upstream.health().await);
                return Ok(Dispatched::live(Ok(health)));
            }
            Request::Sleep { .. } => return Err(error!(Internal, "a sleep has no server").into()),
        };
        let _in_flight = match wait_until_ready(upstream).await {
            Ok(room) => room,
            Err(rejection) => return Ok(Dispatched::live(Err(rejection))),
        };
        let exchange = Exchange {
            client,
            operation,
            listener: Arc::new(self.listener(&outgoing)),
            round: call.was_begun.then(|| self.run.decisions.open_round(&planned.entry)).flatten(),
            deadline: Deadline::after(server.timeout),
            refresh: Refresh::Allowed,
        };
        let answer = match exchange.run().await? {
            ExchangeEnd::Complete(result) => {
                match rejection::check_result(server, pinned.as_ref(), &result).await {
                    Ok(()) => Ok(result),
                    Err(failure) => Err(CallError::Transport(failure)),
                }
            }
            ExchangeEnd::Failed { error, .. } => Err(rejection::harmless(server, error)),
            ExchangeEnd::TooManyRounds(_) => {
                Err(CallError::Transport(rejection::rounds_exceeded(server)))
            }
            ExchangeEnd::Superseded(answer) => answer,
        };
        Ok(Dispatched::live(answer))
    }

    /// A token is refreshed only while the write's key is free, so that a crash meanwhile leaves
    /// nothing unknown.
    async fn write(
        &self,
        outgoing: Outgoing<'_>,
        intent: &Arc<Intent>,
    ) -> Result<Dispatched, Halt> {
        for _ in 0..MAX_NEWER_TOKENS {
            let dispatched = self.try_write(&outgoing, intent).await?;
            if !rejection::needs_newer_token(&dispatched.answer) {
                return Ok(dispatched);
            }
        }
        self.try_write(&outgoing, intent).await
    }

    /// Gets ready, and then sends the write if its key can be claimed.
    async fn try_write(
        &self,
        outgoing: &Outgoing<'_>,
        intent: &Arc<Intent>,
    ) -> Result<Dispatched, Halt> {
        let Outgoing { planned, call, upstream, pinned } = outgoing;
        loop {
            // A key that was used before needs no server.
            if !upstream.client.is_connected()
                && let Some(stored) = self.stored_answer(call).await.map_err(not_sent)?
            {
                return Ok(stored);
            }
            // All waiting comes before the claim, since a crash after it makes the write unknown.
            let in_flight = match wait_until_ready(upstream).await {
                Ok(room) => room,
                Err(rejection) => return Ok(self.stored_answer_or(call, rejection).await?),
            };
            let attempt = Attempt {
                id: Uuid::now_v7().to_string(),
                intent: intent.clone(),
                run_id: self.run.handle.as_ref().map(|handle| handle.run_id().to_owned()),
                timeout: upstream.client.server.timeout,
                output_schema: pinned.as_ref().map(|pinned| pinned.output_schema.clone()),
            };
            let write = PreparedWrite {
                unreachable: upstream.client.warm_up(&intent.tool).await.err(),
                write: WriteAttempt { ledger: self.ledger.clone(), attempt: attempt.into() },
                entry: planned.entry.clone(),
                upstream: upstream.clone(),
                pinned: pinned.clone(),
                listener: self.listener(outgoing),
                _in_flight: in_flight,
            };
            // A task of its own, so that the answer is recorded even if the run ends meanwhile.
            let task = self.writes.track_future(self.run.cpu.run_write(write.claim_and_send()));
            match self.run.shutdown.spawn(task).await.map_err(Error::from)?? {
                Some(dispatched) => return Ok(dispatched),
                None => self.run.wall_time.excluding(self.ledger.wait_while_busy(intent)).await?,
            }
        }
    }

    /// What came of a write's key before. Waiting for that does not count towards `wall_time`.
    async fn stored_answer(&self, call: &LiveCall) -> Result<Option<Dispatched>> {
        let Some(intent) = &call.intent else { return Ok(None) };
        let stored = self.run.wall_time.excluding(self.ledger.stored_answer(intent)).await?;
        Ok(stored.map(Dispatched::from_ledger))
    }

    async fn stored_answer_or(&self, call: &LiveCall, rejection: CallError) -> Result<Dispatched> {
        Ok(self.stored_answer(call).await?.unwrap_or(Dispatched::live(Err(rejection))))
    }

    /// Keeps an unknown outcome from the pack, where its server says to wait for the real one.
    fn reconciliation_wait(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
        answer: &Answer,
    ) -> Option<Wait> {
        let Err(CallError::Transport(failure)) = answer else { return None };
        let server = &self.policy.grant(planned.request.server_id()?).ok()?.server;
        let must_wait = failure.effect == Effect::Unknown
            && server.on_unknown == OnUnknown::Wait
            && self.policy.can_wait
            && self.run.decisions.outcome(&planned.entry, InterruptKind::External).is_none();
        must_wait.then(|| self.waits(planned, call).reconciliation(server, &failure.message))
    }

    /// The wait of a call that lacks a login, where its server says to wait for one.
    pub(super) fn login_wait(&self, request: &Request, entry: &Entry, how: &str) -> Option<Wait> {
        let server = &self.policy.grant(request.server_id()?).ok()?.server;
        let login = self.policy.awaited_login(server)?;
        CallWaits::new(self.run.decisions.clone(), request, entry, None).login(server, login, how)
    }

    /// A forgotten flag must not fail a resumed run for good, or send its writes elsewhere.
    fn require_ad_hoc_server(&self, request: &Request) -> Result<()> {
        match self.missing_servers.iter().find(|id| request.server_id() == Some(id)) {
            Some(id) => Err(missing_server(id)),
            None => Ok(()),
        }
    }

    /// What is agreed with the request's server, if it has been reached.
    pub(super) fn negotiation(&self, request: &Request, answer: &Answer) -> Option<Negotiation> {
        let server = &self.policy.grant(request.server_id()?).ok()?.server;
        let upstream = self.upstream(server);
        let version = match answer {
            Err(rejection) if rejection.code() == "interop_version_unsupported" => None,
            _ => Some(upstream.client.connection()?.revision.as_str().to_owned()),
        };
        Some(Negotiation {
            peer_digest: upstream.peer_digest.clone(),
            floor: server.minimum_revision.as_str().into(),
            version,
        })
    }

    fn upstream(&self, server: &Arc<Server>) -> Arc<Upstream> {
        self.upstreams.get(&self.policy.principal, server)
    }

    fn waits(&self, planned: &PlannedCall, call: &LiveCall) -> CallWaits {
        CallWaits::new(
            self.run.decisions.clone(),
            &planned.request,
            &planned.entry,
            call.ruling.arguments.clone(),
        )
    }

    fn listener(&self, outgoing: &Outgoing<'_>) -> CallListener {
        let server = outgoing.upstream.client.server.clone();
        let meets_a_person = self.policy.can_wait
            && (server.elicitation == Elicitation::Ask || outgoing.call.was_begun);
        let waits = meets_a_person.then(|| self.waits(outgoing.planned, outgoing.call));
        CallListener { run: self.run.clone(), server, waits, write: None, room: None.into() }
    }
}

/// The error for going on with a run without a server that it was given on the command line.
pub(crate) fn missing_server(id: &str) -> Error {
    error!(
        Config,
        "the run was given server `{id}` on the command line; pass the same --server or --mcp-config again"
    )
}

/// Where the server requires a pin, checks a tool call against it and gives the tool's.
async fn check_pin(
    upstream: &Upstream,
    planned: &PlannedCall,
    call: &LiveCall,
) -> Result<Option<PinnedTool>, CallError> {
    let (Some(binding), Request::CallTool(tool), Some(arguments)) =
        (&upstream.binding, &planned.request, &call.ruling.arguments)
    else {
        return Ok(None);
    };
    let not_pinned = || tool_is_not("pinned", "not-pinned", &upstream.client.server, &tool.name);
    let pinned = binding.tool(&tool.name).ok_or_else(not_pinned)?;
    let checked = pinned.check_arguments(arguments).await;
    checked.map_err(|why| CallError::refused("validation_error", "input-schema", why))?;
    Ok(Some(pinned.clone()))
}

/// Waits until the server is known to match its pin, has a good token, and has room for a call.
async fn wait_until_ready(upstream: &Upstream) -> Result<OwnedSemaphorePermit, CallError> {
    let server = &upstream.client.server;
    if let Some(binding) = &upstream.binding {
        binding.verified().await.map_err(|why| rejection::unbound(server, why))?;
    }
    // First, so that one user's slow refresh takes none of the room that the tenant's users share.
    upstream.check_login().await.map_err(|fault| rejection::harmless(server, fault.into()))?;
    upstream.client.room_for_call().await.map_err(|fault| rejection::harmless(server, fault.into()))
}
