//! Lays out a step before anything is sent: matches it with the journal, has the policy rule on
//! what is new, and names its writes. No I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::decisions::Decisions;
use super::naming::{Misnamed, name_as_before};
use super::pack_interrupts::{PackInterrupt, malformed};
use super::pack_state::{StatePlan, retry_conflict};
use super::policy::{Earlier, Permission, Policy, Ruling};
use super::rejection;
use crate::calls::{Answer, CallError, Halt, Request, StateChange, StateRequest, Writes};
use crate::config::SafetyTier;
use crate::journal::{
    EarlierAnswer, Entry, Precedent, Recorded, Repeat, Replayed, Replayer, StateHistory,
};
use crate::json::Json;
use crate::ledger::{
    Intent, Operation, Path, Precedence, WriteNamer, answer_purged, explicit_id, owned_id,
};
use crate::mcp::TraceContext;
use crate::tenants::Principal;
use crate::waits::InterruptKind;

/// One request of a step, on its way to an answer.
pub(super) struct PlannedCall {
    pub request: Request,
    /// Its line in the journal, without the answer.
    pub entry: Entry,
    pub plan: Plan,
    /// In a retry, the time after this call in the run that it follows.
    pub earlier_clock: Option<u64>,
}

pub(super) enum Plan {
    /// The run's own journal has the answer.
    Replay(Recorded),
    /// The run that it retries had the answer, which is journaled again.
    Inherit(Recorded),
    Sleep {
        ms: u64,
    },
    Dispatch(LiveCall),
    /// A wait of the pack's own.
    Interrupt(Box<PackInterrupt>),
    State(Box<StatePlan>),
    /// A request for no server, whose answer is known at once.
    Known(Answer),
}

impl Plan {
    /// Whether the journal has its answer by the end of its step.
    pub(super) fn is_journaled(&self) -> bool {
        match self {
            Self::State(plan) => matches!(**plan, StatePlan::Change { .. }),
            other => matches!(other, Self::Replay(_)),
        }
    }
}

/// A request for a server, which the journal has no answer to.
#[derive(Clone)]
pub(super) struct LiveCall {
    pub ruling: Ruling,
    /// The policy that first ruled on it.
    pub policy: Arc<Policy>,
    /// Its own place in the trace, if it has a span.
    pub trace: Option<TraceContext>,
    /// Set for a write.
    pub intent: Option<Arc<Intent>>,
    /// The run made it before it was stopped, so it may have been sent.
    pub was_begun: bool,
}

impl PlannedCall {
    pub(super) fn intent(&self) -> Option<&Intent> {
        match &self.plan {
            Plan::Dispatch(call) => call.intent.as_deref(),
            _ => None,
        }
    }
}

pub(super) struct Planner {
    pub replayer: Replayer,
    /// In a retry, one for each earlier run of its chain, newest first.
    pub precedents: Vec<Precedent>,
    pub policy: Arc<Policy>,
    pub decisions: Arc<Decisions>,
    pub namer: WriteNamer,
    /// Set while a retry has changes of the state left to repeat.
    pub state_history: Option<StateHistory>,
    /// The last step had a call that failed in the run that this one follows.
    pub is_after_failure: bool,
}

impl Planner {
    pub(super) fn plan(
        &mut self,
        requests: Vec<Request>,
        mut misnamed: Misnamed,
    ) -> Result<Vec<PlannedCall>, Halt> {
        let (step, slots) = self.replayer.step(&requests)?;
        let earlier_answers = self.follow_precedents(&requests);
        let has_failure = earlier_answers.iter().flatten().any(|earlier| !earlier.has_succeeded);
        // A sleep after a failure is a back-off, which the call that is made again needs too.
        let skips_sleep = !std::mem::replace(&mut self.is_after_failure, has_failure);
        self.recall_writes(&requests, &slots);

        let mut calls = Vec::with_capacity(requests.len());
        for (((slot, request), replayed), earlier) in
            (0..).zip(requests).zip(slots).zip(earlier_answers)
        {
            let is_followed = earlier.as_ref().is_some_and(|earlier| earlier.is_followed);
            let path = if is_followed { Path::Followed } else { Path::Own };
            let (entry, plan) = match (replayed, &request) {
                (Replayed::Answered(entry, recorded), _) => (entry, Plan::Replay(recorded)),
                (Replayed::Begun(entry), &Request::Sleep { ms }) => (entry, Plan::Sleep { ms }),
                (_, &Request::Sleep { ms }) => {
                    (Entry::new(step, slot, &request), Plan::Sleep { ms })
                }
                (_, Request::Interrupt(interrupt)) => {
                    let plan = PackInterrupt::new(interrupt).map(|it| Plan::Interrupt(it.into()));
                    with_entry(step, slot, &request, plan.map_err(malformed))
                }
                (_, Request::State(state)) => {
                    with_entry(step, slot, &request, self.plan_state(state))
                }
                (Replayed::Begun(entry), _) => {
                    let earlier = Earlier {
                        was_write: entry.effect_id.is_some(),
                        approval: self.decisions.outcome(&entry, InterruptKind::Approval),
                    };
                    let ruling = self.policy.rule(&request, earlier);
                    self.plan_call(&request, entry, ruling, true, path)
                }
                (Replayed::New, _) => {
                    // It is checked before it is copied, and what is refused is not copied whole.
                    let ruling = match misnamed.remove(&(slot as usize)) {
                        Some(refusal) => Ruling::refusing(refusal),
                        None => self.policy.rule(&request, Earlier::default()),
                    };
                    let entry = match ruling.permission {
                        Permission::Deny(_) => Entry::refused(step, slot, &request),
                        _ => Entry::new(step, slot, &request),
                    };
                    self.plan_call(&request, entry, ruling, false, path)
                }
            };
            let mut call = PlannedCall { request, entry, plan, earlier_clock: None };
            if let Some(earlier) = earlier {
                inherit(&mut call, earlier, skips_sleep);
            }
            calls.push(call);
        }
        if !self.precedents.is_empty() {
            calls.iter_mut().for_each(|call| self.guard_earlier_writes(call));
            if calls.iter().any(|call| self.outdates_reads(call)) {
                self.precedents.iter_mut().for_each(Precedent::part_ways);
                calls.iter_mut().for_each(|call| call.earlier_clock = None);
            }
        }
        Ok(calls)
    }

    /// Gives calls the exact names that the journals have for them, and leaves in `unresolved` the
    /// slots whose names must be looked up.
    pub(super) fn name_from_journals(
        &self,
        requests: &mut [Request],
        unresolved: &mut BTreeSet<usize>,
    ) -> Result<(), Halt> {
        let earlier = self.precedents.iter().flat_map(|precedent| precedent.journal.next_entries());
        // A name that was refused in an earlier run may stand for something by now.
        let answered =
            earlier.filter(|entry| entry.recorded.as_ref().is_some_and(|it| it.answer.is_ok()));
        for entry in self.replayer.next_entries().chain(answered) {
            let slot = entry.slot as usize;
            if let Some(Request::CallTool(call)) = requests.get_mut(slot)
                && unresolved.contains(&slot)
                && name_as_before(call, entry.request()?)
            {
                unresolved.remove(&slot);
            }
        }
        if !self.replayer.takes_new_requests() {
            unresolved.clear();
        }
        Ok(())
    }

    /// Ends a step, given the ids of its writes that got a result or a JSON-RPC error.
    pub(super) fn end_step(&mut self, answered: impl IntoIterator<Item = String>) {
        self.namer.end_step(answered);
    }

    /// Takes note of an answer about the state, wherever it came from.
    pub(super) fn observe_state(&mut self, request: &StateRequest, answer: &Answer) {
        if let Some(history) = &mut self.state_history {
            history.observe(request, answer);
        }
        self.state_history.take_if(|history| !history.is_ahead());
    }

    fn plan_state(&self, request: &StateRequest) -> Result<Plan, CallError> {
        let history = self.state_history.as_ref();
        let plan = match (request, request.check().map_err(malformed)?) {
            (_, Some(_)) if self.policy.writes == Writes::Refuse => {
                let why = "a change of the state is a write, and this run's writes are refused";
                return Err(CallError::refused("forbidden", "writes-refused", why));
            }
            (_, Some(change)) => match history.map_or(Repeat::No, |it| it.change(&change)) {
                Repeat::No => StatePlan::Change { change, is_replacement: false },
                Repeat::Replace { version } => StatePlan::Change {
                    change: StateChange { version, ..change },
                    is_replacement: true,
                },
                Repeat::Answer(answer) => return Ok(Plan::Known(Ok(answer))),
                Repeat::Conflict => return Err(retry_conflict(&change.key)),
            },
            (StateRequest::List { prefix, after }, None) => {
                let rewound = history.map(|history| history.rewound(prefix)).unwrap_or_default();
                StatePlan::List { prefix: prefix.clone(), after: after.clone(), rewound }
            }
            (StateRequest::Get { key } | StateRequest::CompareAndSet { key, .. }, None) => {
                match history.and_then(|history| history.read(key)) {
                    Some(entry) => return Ok(Plan::Known(Ok(Json::of(entry)))),
                    None => StatePlan::Get { key: key.clone() },
                }
            }
        };
        Ok(Plan::State(plan.into()))
    }

    /// An older run may still match where a newer one, with a mistake in it, did not.
    fn follow_precedents(&mut self, requests: &[Request]) -> Vec<Option<EarlierAnswer>> {
        let mut newest = vec![None; requests.len()];
        for precedent in &mut self.precedents {
            for (found, answer) in newest.iter_mut().zip(precedent.follow(requests)) {
                *found = found.take().or(answer);
            }
        }
        newest
    }

    fn recall_writes(&mut self, requests: &[Request], slots: &[Replayed]) {
        for (request, replayed) in requests.iter().zip(slots) {
            if let (Request::CallTool(call), Replayed::Answered(entry, _) | Replayed::Begun(entry)) =
                (request, replayed)
                && let Some(effect_id) = &entry.effect_id
            {
                self.namer.take(effect_id, self.policy.id_of_key(call));
            }
        }
    }

    fn plan_call(
        &mut self,
        request: &Request,
        mut entry: Entry,
        ruling: Ruling,
        was_begun: bool,
        path: Path,
    ) -> (Entry, Plan) {
        let intent = self.name_write(request, &ruling, &mut entry, path);
        let call = LiveCall { ruling, policy: self.policy.clone(), trace: None, intent, was_begun };
        (entry, Plan::Dispatch(call))
    }

    /// Gives a write's entry its effect id, unless the journal has one. `None` for any other call.
    fn name_write(
        &mut self,
        request: &Request,
        ruling: &Ruling,
        entry: &mut Entry,
        path: Path,
    ) -> Option<Arc<Intent>> {
        let (Request::CallTool(call), SafetyTier::Write, Some(arguments)) =
            (request, ruling.tier, &ruling.arguments)
        else {
            return None;
        };
        let operation = Operation::of(call, arguments);
        let effect_id = entry
            .effect_id
            .get_or_insert_with(|| self.namer.name(&operation, self.policy.id_of_key(call), path));
        let Principal { tenant, user, .. } = &self.policy.principal;
        let tenants_id =
            call.key().map(|key| explicit_id(&tenant.name, &call.server_id, &call.name, key));
        let is_users = |id: &String| {
            id != effect_id && owned_id(&tenant.name, user.as_deref(), id.clone()) == *effect_id
        };
        Some(Arc::new(Intent {
            effect_id: effect_id.clone(),
            tenant: tenant.name.clone(),
            user: user.clone(),
            tenants_id: tenants_id.filter(is_users),
            server_id: operation.server_id,
            tool: operation.tool,
            key: call.idempotency_key.clone(),
            arguments: arguments.clone(),
            digest: operation.digest,
        }))
    }

    /// It also looks at a replayed write, so that a resumed retry parts ways where it did before.
    fn outdates_reads(&self, planned: &PlannedCall) -> bool {
        let (Request::CallTool(call), Some(effect_id)) =
            (&planned.request, &planned.entry.effect_id)
        else {
            return false;
        };
        let chain = self.namer.chain();
        let Ok(arguments) = Json::new(call.arguments_text().unwrap_or("{}")) else { return false };
        !chain.answers(effect_id) && chain.outdates_reads(&Operation::of(call, &arguments))
    }

    /// Keeps a retry from sending what its chain has written, in the same words or in others.
    fn guard_earlier_writes(&self, planned: &mut PlannedCall) {
        let Plan::Dispatch(call) = &mut planned.plan else { return };
        let Some(intent) = call.intent.as_ref().filter(|_| !call.was_begun) else { return };
        match self.namer.chain().precedence(
            &intent.effect_id,
            &intent.operation(),
            intent.key.is_some(),
        ) {
            Precedence::Free => {}
            Precedence::Settled => {
                if let Permission::Allow(_) | Permission::Ask(_) = call.ruling.permission {
                    call.ruling.permission = Permission::LedgerOnly(answer_purged());
                }
            }
            Precedence::Conflict(earlier) => {
                call.ruling = Ruling::refusing(rejection::retry_conflict(intent, earlier));
                // With no id it is no write of the chain, so the next retry meets the same conflict.
                call.intent = None;
                planned.entry.effect_id = None;
            }
        }
    }
}

/// What is refused is not journaled whole.
fn with_entry(
    step: u64,
    slot: u64,
    request: &Request,
    plan: Result<Plan, CallError>,
) -> (Entry, Plan) {
    match plan {
        Ok(plan) => (Entry::new(step, slot, request), plan),
        Err(refusal) => (Entry::refused(step, slot, request), Plan::Known(Err(refusal))),
    }
}

/// Gives a call the earlier run's clock, and its answer too if it is a read or a sleep that
/// succeeded. A write's answer is the ledger's to give.
fn inherit(call: &mut PlannedCall, earlier: EarlierAnswer, skips_sleep: bool) {
    if earlier.has_succeeded || earlier.is_followed {
        call.earlier_clock = Some(earlier.recorded.clock);
    }
    let can_inherit = match &call.plan {
        Plan::Dispatch(LiveCall { ruling, intent, was_begun, .. }) => {
            let is_denied = matches!(ruling.permission, Permission::Deny(_));
            let is_in_ledger = intent.is_some() && earlier.was_write;
            !(is_denied || is_in_ledger || *was_begun)
        }
        Plan::Sleep { .. } => skips_sleep && call.entry.underway.is_none(),
        Plan::Interrupt(_) => true,
        // A change is the state's history's to repeat.
        Plan::State(_) | Plan::Known(Ok(_)) => {
            !matches!(call.request, Request::State(StateRequest::CompareAndSet { .. }))
        }
        Plan::Known(Err(_)) | Plan::Replay(_) | Plan::Inherit(_) => false,
    };
    if can_inherit && earlier.has_succeeded {
        call.entry.effect_id = None;
        call.plan = Plan::Inherit(earlier.recorded);
    }
}
