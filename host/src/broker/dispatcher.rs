//! [`Dispatcher`]: carries out the policy's ruling on one call.

use std::borrow::Cow;
use std::sync::Arc;

use tokio_util::task::TaskTracker;

use super::call_waits::CallWaits;
use super::context::{Dispatched, Response, RunContext};
use super::following::TaskFollower;
use super::live_policy::LivePolicy;
use super::observer::AnswerSource;
use super::outgoing::Outgoing;
use super::planner::{LiveCall, PlannedCall};
use super::policy::Permission;
use super::readiness::check_pin;
use super::rejection::{self, LOGIN_REQUIRED};
use super::retries::{backoff, retry_delay};
use super::ruled_call::RuledCall;
use crate::calls::{Answer, CallError, Effect, Halt, Request, Underway};
use crate::config::{OnUnknown, Server};
use crate::error::{Error, Result, error};
use crate::journal::{Entry, Negotiation};
use crate::ledger::Intent;
use crate::mcp::{Fault, TaskEnd};
use crate::store::LedgerStore;
use crate::task::Task;
use crate::telemetry::Span;
use crate::tools::{Upstream, Upstreams};
use crate::waits::{InterruptKind, InterruptState, Wait};

/// How often a write's open round waits for a failing authorization server, in about an hour.
const MAX_TRIES_BETWEEN_ROUNDS: usize = 64;

/// Takes each of a run's calls to its answer, through retries, tasks and waits for a person.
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
        if !needs_login && !rejection::lacks_credential(rejection) {
            return Ok(());
        }
        let Some(server) = &self.server_of(planned).filter(|server| server.login().is_some())
        else {
            return Ok(());
        };
        if !self.ledger.is_between_rounds(intent, &self.run.run_id).await? {
            return Ok(());
        }
        if needs_login {
            let login = self.policy.last().principal.login_on(server);
            let waits = self.ruled(planned, call).waits();
            let wait = login.and_then(|login| waits.login(server, login, &rejection.to_string()));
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
                let listener = self.ruled(planned, call).listener(server);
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
        let ruled = self.ruled(planned, call);
        // The ledger comes before today's grants, since the run may have sent this already. A
        // declined approval outranks both, even if another run has used the key since.
        let approval = self.run.decisions.outcome(&planned.entry, InterruptKind::Approval);
        if call.was_begun
            && approval != Some(InterruptState::Declined)
            && let Some(stored) = ruled.stored_answer().await?
        {
            return Ok(stored);
        }
        self.require_ad_hoc_server(&planned.request)?;
        let server = match &call.ruling.permission {
            Permission::Deny(refusal) => return Ok(Response::live(Err(refusal.clone()))),
            Permission::LedgerOnly(refusal) => {
                return Ok(ruled.stored_answer_or(refusal.clone()).await?);
            }
            Permission::Allow(server) | Permission::Ask(server) => server,
        };
        if let Some(task) = task.filter(|_| call.intent.is_none()) {
            return Ok(Response::Task(task));
        }
        // A server that has changed must not be reached again as it was.
        if let Some(overruled) = ruled.overruled().await? {
            return Ok(overruled);
        }
        let upstream = self.upstream(server);
        let outgoing = match check_pin(&upstream, planned, call).await {
            Ok(pinned) => Outgoing { ruled: &ruled, upstream, pinned, writes: &self.writes },
            Err(refusal) => return Ok(Response::live(Err(refusal))),
        };
        match (&call.ruling.permission, &call.intent) {
            (Permission::Allow(_), Some(intent)) => Box::pin(outgoing.write(intent)).await,
            (Permission::Allow(_), None) => outgoing.read().await,
            // It must be approved first.
            _ => match ruled.stored_answer().await? {
                Some(stored) => Ok(stored),
                None => {
                    let judgement = call.ruling.judgement.as_deref();
                    Err(Halt::Waiting(vec![ruled.waits().approval(server, judgement)]))
                }
            },
        }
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
        must_wait
            .then(|| self.ruled(planned, call).waits().reconciliation(&server, &failure.message))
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

    fn ruled<'a>(&'a self, planned: &'a PlannedCall, call: &'a LiveCall) -> RuledCall<'a> {
        RuledCall { run: &self.run, policy: &self.policy, ledger: &self.ledger, planned, call }
    }
}

/// The error for going on with a run without a server that it was given on the command line.
pub(crate) fn missing_server(id: &str) -> Error {
    error!(
        Config,
        "the run was given server `{id}` on the command line; pass the same --server or --mcp-config again"
    )
}
