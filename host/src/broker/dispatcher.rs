//! [`Dispatcher`]: carries out the policy's ruling on one call.

use std::borrow::Cow;
use std::sync::Arc;

use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::call_waits::CallWaits;
use super::context::{Dispatched, Response, RunContext};
use super::exchange::{Exchange, ExchangeEnd};
use super::following::TaskFollower;
use super::listener::{CallListener, WriteAttempt};
use super::live_policy::LivePolicy;
use super::observer::AnswerSource;
use super::planner::{LiveCall, PlannedCall};
use super::policy::{Earlier, Permission, Ruling};
use super::readiness::{check_pin, wait_until_ready};
use super::rejection::{self, LOGIN_REQUIRED};
use super::retries::{backoff, retry_delay};
use super::write::{PreparedWrite, not_sent};
use crate::calls::{Answer, CallError, Effect, Halt, Request, Underway};
use crate::config::{Elicitation, OnUnknown, SafetyTier, Server};
use crate::error::{Error, Result, error};
use crate::journal::{Entry, Negotiation};
use crate::json::Json;
use crate::ledger::{Attempt, Intent};
use crate::mcp::{Fault, MAX_NEWER_TOKENS, Operation, TaskEnd};
use crate::store::LedgerStore;
use crate::task::Task;
use crate::telemetry::Span;
use crate::time::Deadline;
use crate::tools::{PinnedTool, Upstream, Upstreams};
use crate::waits::{InterruptKind, InterruptState, Wait};

/// How often a write's open round waits for a failing authorization server, in about an hour.
const MAX_TRIES_BETWEEN_ROUNDS: usize = 64;

/// Sends the reads and writes of one run.
pub(super) struct Dispatcher {
    pub run: Arc<RunContext>,
    pub policy: LivePolicy,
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
        match Span::of_call(&self.run.traces, self.run.trace.as_ref(), &planned.request) {
            None => self.answer_or_wait(planned, call).await,
            Some(span) => Box::pin(self.dispatch_in(span, planned, call)).await,
        }
    }

    async fn dispatch_in(
        &self,
        mut span: Span,
        planned: &PlannedCall,
        call: &LiveCall,
    ) -> Result<Dispatched, Halt> {
        let call = LiveCall { trace: Some(span.context()), ..call.clone() };
        self.server_of(planned).inspect(|server| span.set_server(server));
        if let Some(intent) = &call.intent {
            span.set("packhost.effect.id", intent.effect_id.clone());
        }
        let dispatched = self.answer_or_wait(planned, &call).await;
        match &dispatched {
            Ok(Dispatched { answer, source }) => {
                span.set_answer(answer);
                span.set("packhost.call.from_ledger", *source == AnswerSource::Ledger);
                if let Some(version) =
                    self.negotiation(&planned.request, answer).and_then(|it| it.version)
                {
                    span.set("mcp.protocol.version", version.into_owned());
                }
            }
            Err(Halt::Waiting(_) | Halt::Sleeping(_)) => span.set("packhost.call.parked", true),
            Err(Halt::Failed(error)) => span.fail(&error.code),
            Err(Halt::HostError(why)) => span.fail(why.code()),
        }
        dispatched
    }

    async fn answer_or_wait(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
    ) -> Result<Dispatched, Halt> {
        let mut dispatched = self.answer_with_retries(planned, call).await?;
        if let Err(refusal) = &dispatched.answer
            && refusal.code() == LOGIN_REQUIRED
            && let Some(wait) =
                self.login_wait(&planned.request, &planned.entry, &refusal.to_string())
        {
            return Err(Halt::Waiting(vec![wait]));
        }
        let Some(intent) = &call.intent else { return Ok(dispatched) };
        // A rejection says that nothing happened, which is not so of a write that was left in a round.
        if call.was_begun
            && let Err(rejection) = &dispatched.answer
        {
            Box::pin(self.keep_round_for_login(planned, call, intent, rejection)).await?;
            let abandon = self.ledger.abandon_open_round(intent.clone(), &self.run.run_id);
            dispatched.answer =
                self.run.wall_time.excluding(abandon).await?.unwrap_or(dispatched.answer);
        }
        match self.reconciliation_wait(planned, call, &dispatched.answer) {
            Some(wait) => Err(Halt::Waiting(vec![wait])),
            None => Ok(dispatched),
        }
    }

    /// Halts the run rather than give up a write's open round for want of a token.
    async fn keep_round_for_login(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
        intent: &Arc<Intent>,
        rejection: &CallError,
    ) -> Result<(), Halt> {
        let needs_login = rejection.code() == LOGIN_REQUIRED;
        let server = self.server_of(planned).filter(|server| server.login().is_some());
        let Some(server) =
            &server.filter(|_| needs_login || rejection::lacks_credential(rejection))
        else {
            return Ok(());
        };
        if !self.ledger.is_between_rounds(intent, &self.run.run_id).await? {
            return Ok(());
        }
        if needs_login {
            let login = self.policy.last().principal.login_on(server);
            let wait = login
                .and_then(|it| self.waits(planned, call).login(server, it, &rejection.to_string()));
            return wait.map_or(Ok(()), |wait| Err(Halt::Waiting(vec![wait])));
        }
        let underway = planned.entry.underway.clone().unwrap_or_default();
        if underway.failures >= MAX_TRIES_BETWEEN_ROUNDS {
            return Ok(());
        }
        let delay = backoff(underway.failures);
        Err(Halt::Sleeping(underway.failed_once_more(delay).into()))
    }

    /// Makes the call again after a failure that is safe, as often as its server's `retries` say.
    async fn answer_with_retries(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
    ) -> Result<Dispatched, Halt> {
        let RunContext { parking, wall_time, shutdown, .. } = &*self.run;
        let mut underway = planned.entry.underway.clone().unwrap_or_default();
        let mut call = Cow::Borrowed(call);
        loop {
            if underway.wake_at > 0 {
                wall_time.excluding(parking.wait_or_park(&underway, shutdown)).await?;
            }
            let dispatched = match self.answer(planned, &call, underway.task.take()).await? {
                Response::Final(dispatched) => dispatched,
                Response::Task(task) => {
                    Box::pin(self.follow(planned, &call, task, underway.clone())).await?
                }
                Response::Overruled(ruling) => {
                    call.to_mut().ruling = *ruling;
                    continue;
                }
            };
            let Some(server) = self.server_of(planned).filter(|server| server.retries > 0) else {
                return Ok(dispatched);
            };
            let Some(delay) = retry_delay(&server, &dispatched, underway.failures) else {
                return Ok(dispatched);
            };
            underway = underway.failed_once_more(delay);
            // A direct call has a caller who waits, and cannot be parked.
            let is_too_long = parking.park_after.is_none() && delay > server.timeout;
            if is_too_long || !parking.is_within_lifetime(underway.wake_at) {
                return Ok(dispatched);
            }
        }
    }

    /// Follows a task to its end. That of a write is in the ledger, and that of a read is journaled.
    async fn follow(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
        mut task: Task,
        mut underway: Underway,
    ) -> Result<Dispatched, Halt> {
        self.require_ad_hoc_server(&planned.request)?;
        // The ledger has a write's task as it was announced, and the journal as it was last polled.
        if let Some(polled) = planned.entry.underway.as_ref().and_then(|it| it.task.as_ref()) {
            task.keep_longer_life(polled);
        }
        if let (None, Some(handle)) = (&call.intent, &self.run.handle) {
            underway.task = Some(task.clone());
            if planned.entry.underway.as_ref().is_none_or(|known| known.task != underway.task) {
                handle.record(vec![Entry {
                    underway: Some(underway.clone()),
                    ..planned.entry.clone()
                }]);
                self.run.wall_time.excluding(handle.flush()).await?;
            }
        }
        let server = self.server_of(planned);
        let end = match &server {
            Some(server) => {
                let upstream = self.upstream(server);
                let listener = self.listener(planned, call, server);
                TaskFollower::new(&upstream.client, listener, task.clone(), underway)
                    .follow(|how| self.login_wait(&planned.request, &planned.entry, how))
                    .await?
            }
            None => TaskEnd::Lost(Fault::new(
                "not-granted",
                "it is no longer granted, so the call's task cannot be followed",
            )),
        };
        let server_id = planned.request.server_id().unwrap_or_default();
        Ok(Dispatched::live(match &call.intent {
            Some(intent) => {
                let outcome = rejection::of_task(server_id, &task, end);
                let end = self.ledger.end_task(&intent.tenant, &intent.effect_id, outcome);
                self.run.wall_time.excluding(end).await?
            }
            None => rejection::of_read_task(server_id, end),
        }))
    }

    /// `task` is set for a read that became one before the run was resumed.
    async fn answer(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
        task: Option<Task>,
    ) -> Result<Response, Halt> {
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
            Permission::Deny(refusal) => return Ok(Response::live(Err(refusal.clone()))),
            Permission::LedgerOnly(refusal) => {
                return Ok(self.stored_answer_or(call, refusal.clone()).await?);
            }
            Permission::Allow(server) | Permission::Ask(server) => server,
        };
        if let Some(task) = task.filter(|_| call.intent.is_none()) {
            return Ok(Response::Task(task));
        }
        // A server that has changed must not be reached again as it was.
        if let Some(overruled) = self.overruled(planned, call).await? {
            return Ok(overruled);
        }
        let upstream = self.upstream(server);
        let outgoing = match check_pin(&upstream, planned, call).await {
            Ok(pinned) => Outgoing { planned, call, upstream, pinned },
            Err(refusal) => return Ok(Response::live(Err(refusal))),
        };
        match (&call.ruling.permission, &call.intent) {
            (Permission::Allow(_), Some(intent)) => Box::pin(self.write(outgoing, intent)).await,
            (Permission::Allow(_), None) => self.read(outgoing).await,
            // It must be approved first.
            _ => match self.stored_answer(call).await? {
                Some(stored) => Ok(stored),
                None => {
                    let judgement = call.ruling.judgement.as_deref();
                    Err(Halt::Waiting(vec![self.waits(planned, call).approval(server, judgement)]))
                }
            },
        }
    }

    /// A request that changes nothing, and so skips the ledger.
    async fn read(&self, outgoing: Outgoing<'_>) -> Result<Response, Halt> {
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
                let health = Json::of(&Box::pin(upstream.health()).await);
                return Ok(Response::live(Ok(health)));
            }
            other => return Err(error!(Internal, "`{other}` has no server").into()),
        };
        let _in_flight = match wait_until_ready(upstream).await {
            Ok(room) => room,
            Err(rejection) => return Ok(Response::live(Err(rejection))),
        };
        if let Some(overruled) = self.overruled(planned, call).await? {
            return Ok(overruled);
        }
        let exchange = Exchange {
            client,
            operation,
            listener: Arc::new(self.listener(planned, call, server)),
            round: call.was_begun.then(|| self.run.decisions.open_round(&planned.entry)).flatten(),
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
    async fn write(&self, outgoing: Outgoing<'_>, intent: &Arc<Intent>) -> Result<Response, Halt> {
        for _ in 0..MAX_NEWER_TOKENS {
            match self.try_write(&outgoing, intent).await? {
                Response::Final(last) if rejection::needs_newer_token(&last.answer) => {}
                response => return Ok(response),
            }
        }
        self.try_write(&outgoing, intent).await
    }

    /// Gets ready, and then sends the write if its key can be claimed.
    async fn try_write(
        &self,
        outgoing: &Outgoing<'_>,
        intent: &Arc<Intent>,
    ) -> Result<Response, Halt> {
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
            if let Some(overruled) = self.overruled(planned, call).await.map_err(not_sent)? {
                return Ok(overruled);
            }
            let unreachable = match upstream.client.warm_up(&intent.tool).await {
                // Under a claim, this would end an open round that a later token can go on with.
                Err(why) if call.was_begun && why.lacks_token() => {
                    let rejection = rejection::harmless(&upstream.client.server, why);
                    return Ok(self.stored_answer_or(call, rejection).await?);
                }
                warmed => warmed.err(),
            };
            if let Some(overruled) = self.overruled(planned, call).await.map_err(not_sent)? {
                return Ok(overruled);
            }
            let attempt = Attempt {
                id: Uuid::now_v7().to_string(),
                intent: intent.clone(),
                run_id: self.run.handle.as_ref().map(|handle| handle.run_id().to_owned()),
                timeout: upstream.client.server.timeout,
                output_schema: pinned.as_ref().map(|pinned| pinned.output_schema.clone()),
            };
            let write = PreparedWrite {
                unreachable,
                write: WriteAttempt { ledger: self.ledger.clone(), attempt: attempt.into() },
                entry: planned.entry.clone(),
                upstream: upstream.clone(),
                pinned: pinned.clone(),
                listener: self.listener(planned, call, &upstream.client.server),
                _in_flight: in_flight,
            };
            // A task of its own, so that the answer is recorded even if the run ends meanwhile.
            let task = self.writes.track_future(self.run.cpu.run_write(write.claim_and_send()));
            match self.run.shutdown.spawn(task).await.map_err(Error::from)?? {
                Some(response) => return Ok(response),
                None => self.run.wall_time.excluding(self.ledger.wait_while_busy(intent)).await?,
            }
        }
    }

    /// A call may wait long for its turn, so this is asked after each wait: does its tenant now have another ruling for it?
    async fn overruled(&self, planned: &PlannedCall, call: &LiveCall) -> Result<Option<Response>> {
        let policy = self.policy.latest().await?;
        if Arc::ptr_eq(&policy, &call.policy) {
            return Ok(None);
        }
        let earlier = Earlier {
            was_write: call.intent.is_some(),
            approval: self.run.decisions.outcome(&planned.entry, InterruptKind::Approval),
        };
        let ruling = policy.rule(&planned.request, earlier);
        Ok(match (&call.ruling.permission, &ruling.permission) {
            (_, Permission::Allow(server) | Permission::Ask(server))
                if ruling.tier == SafetyTier::Write && call.intent.is_none() =>
            {
                Some(Response::Overruled(Ruling::refusing(rejection::now_a_write(server)).into()))
            }
            (Permission::Allow(old), Permission::Allow(new))
            | (Permission::Ask(old), Permission::Ask(new))
                if old.is_reached_as(new) =>
            {
                None
            }
            _ => Some(Response::Overruled(ruling.into())),
        })
    }

    /// What came of a write's key before. Waiting for that does not count towards `wall_time`.
    async fn stored_answer(&self, call: &LiveCall) -> Result<Option<Response>> {
        let Some(intent) = &call.intent else { return Ok(None) };
        let stored = self.run.wall_time.excluding(self.ledger.earlier_use(intent)).await?;
        Ok(stored.map(Into::into))
    }

    async fn stored_answer_or(&self, call: &LiveCall, rejection: CallError) -> Result<Response> {
        Ok(self.stored_answer(call).await?.unwrap_or(Response::live(Err(rejection))))
    }

    /// Keeps an unknown outcome from the pack, where its server says to wait for the real one.
    fn reconciliation_wait(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
        answer: &Answer,
    ) -> Option<Wait> {
        let Err(CallError::Transport(failure)) = answer else { return None };
        let server = self.server_of(planned)?;
        let must_wait = failure.effect == Effect::Unknown
            && server.on_unknown == OnUnknown::Wait
            && call.policy.can_wait
            && self.run.decisions.outcome(&planned.entry, InterruptKind::External).is_none();
        must_wait.then(|| self.waits(planned, call).reconciliation(&server, &failure.message))
    }

    /// The wait of a call that lacks a login, where its server says to wait for one.
    pub(super) fn login_wait(&self, request: &Request, entry: &Entry, how: &str) -> Option<Wait> {
        let policy = self.policy.last();
        let server = &policy.grant(request.server_id()?).ok()?.server;
        let login = policy.awaited_login(server)?;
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
        let policy = self.policy.last();
        let server = &policy.grant(request.server_id()?).ok()?.server;
        let upstream = self.upstream(server);
        let version = match answer {
            Err(rejection) if rejection.code() == "interop_version_unsupported" => None,
            _ => Some(upstream.client.connection()?.revision.as_str().into()),
        };
        Some(Negotiation {
            peer_digest: upstream.peer_digest.clone(),
            floor: server.minimum_revision.as_str().into(),
            version,
        })
    }

    /// If it is granted.
    fn server_of(&self, planned: &PlannedCall) -> Option<Arc<Server>> {
        Some(self.policy.last().grant(planned.request.server_id()?).ok()?.server.clone())
    }

    fn upstream(&self, server: &Arc<Server>) -> Arc<Upstream> {
        self.upstreams.get(&self.policy.last().principal, server)
    }

    fn waits(&self, planned: &PlannedCall, call: &LiveCall) -> CallWaits {
        CallWaits::new(
            self.run.decisions.clone(),
            &planned.request,
            &planned.entry,
            call.ruling.arguments.clone(),
        )
    }

    fn listener(
        &self,
        planned: &PlannedCall,
        call: &LiveCall,
        server: &Arc<Server>,
    ) -> CallListener {
        let meets_a_person =
            call.policy.can_wait && (server.elicitation == Elicitation::Ask || call.was_begun);
        let waits = meets_a_person.then(|| self.waits(planned, call));
        CallListener {
            run: self.run.clone(),
            server: server.clone(),
            trace: call.trace.clone(),
            waits,
            write: None,
            room: None.into(),
        }
    }
}

/// The error for going on with a run without a server that it was given on the command line.
pub(crate) fn missing_server(id: &str) -> Error {
    error!(
        Config,
        "the run was given server `{id}` on the command line; pass the same --server or --mcp-config again"
    )
}
