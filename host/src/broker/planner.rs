//! Lays out a step before anything is sent: matches it with the journal, has the policy rule on
//! what is new, and names its writes. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use super::decisions::Decisions;
use super::policy::{Earlier, Permission, Policy, Ruling};
use crate::calls::{Halt, Request};
use crate::config::SafetyTier;
use crate::journal::{Entry, Recorded, Replayed, Replayer};
use crate::ledger::{DerivedKeys, Intent, explicit_id};
use crate::waits::InterruptKind;

/// One request of a step, on its way to an answer.
pub(super) struct PlannedCall {
    pub request: Request,
    /// Its line in the journal, without the answer.
    pub entry: Entry,
    pub plan: Plan,
}

pub(super) enum Plan {
    Replay(Recorded),
    Sleep { ms: u64 },
    Dispatch(LiveCall),
}

/// A request for a server, which the journal has no answer to.
pub(super) struct LiveCall {
    pub ruling: Ruling,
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
    policy: Arc<Policy>,
    decisions: Arc<Decisions>,
    keys: DerivedKeys,
}

impl Planner {
    pub(super) fn new(
        run_id: &str,
        replayer: Replayer,
        policy: Arc<Policy>,
        decisions: Arc<Decisions>,
    ) -> Self {
        let keys = DerivedKeys::new(&policy.principal.tenant.name, run_id);
        Self { replayer, policy, decisions, keys }
    }

    pub(super) fn plan(&mut self, requests: Vec<Request>) -> Result<Vec<PlannedCall>, Halt> {
        let (step, slots) = self.replayer.step(&requests)?;
        let effect_id = |replayed: &Replayed| match replayed {
            Replayed::Answered(entry, _) | Replayed::Begun(entry) => entry.effect_id.clone(),
            Replayed::New => None,
        };
        let taken_ids = slots.iter().filter_map(effect_id).collect();
        let mut calls = Vec::with_capacity(requests.len());
        for ((slot, request), replayed) in (0..).zip(requests).zip(slots) {
            let (entry, plan) = match (replayed, &request) {
                (Replayed::Answered(entry, recorded), _) => (entry, Plan::Replay(recorded)),
                (_, &Request::Sleep { ms }) => {
                    (Entry::new(step, slot, &request), Plan::Sleep { ms })
                }
                (Replayed::Begun(entry), _) => {
                    let earlier = Earlier {
                        was_write: entry.effect_id.is_some(),
                        approval: self.decisions.outcome(&entry, InterruptKind::Approval),
                    };
                    let ruling = self.policy.rule(&request, earlier);
                    self.plan_call(&request, entry, ruling, true, &taken_ids)
                }
                (Replayed::New, _) => {
                    // It is checked before it is copied, and what is refused is not copied whole.
                    let ruling = self.policy.rule(&request, Earlier::default());
                    let entry = match ruling.permission {
                        Permission::Deny(_) => Entry::refused(step, slot, &request),
                        _ => Entry::new(step, slot, &request),
                    };
                    self.plan_call(&request, entry, ruling, false, &taken_ids)
                }
            };
            calls.push(PlannedCall { request, entry, plan });
        }
        Ok(calls)
    }

    fn plan_call(
        &mut self,
        request: &Request,
        mut entry: Entry,
        ruling: Ruling,
        was_begun: bool,
        taken_ids: &HashSet<String>,
    ) -> (Entry, Plan) {
        let intent = self.name_write(request, &ruling, &mut entry, taken_ids);
        (entry, Plan::Dispatch(LiveCall { ruling, intent, was_begun }))
    }

    /// Ends a step, given the ids of its writes that got a result or a JSON-RPC error.
    pub(super) fn end_step(&mut self, answered: impl IntoIterator<Item = String>) {
        self.keys.end_step(answered);
    }

    /// Gives a write's entry its effect id, unless the journal has one. `None` for any other call.
    fn name_write(
        &mut self,
        request: &Request,
        ruling: &Ruling,
        entry: &mut Entry,
        taken_ids: &HashSet<String>,
    ) -> Option<Arc<Intent>> {
        let (Request::CallTool(call), SafetyTier::Write, Some(arguments)) =
            (request, ruling.tier, &ruling.arguments)
        else {
            return None;
        };
        let tenant = &self.policy.principal.tenant.name;
        let digest = arguments.digest();
        let effect_id = entry.effect_id.get_or_insert_with(|| match call.key() {
            Some(key) => explicit_id(tenant, &call.server_id, &call.name, key),
            None => self.keys.next(&call.server_id, &call.name, &digest, taken_ids),
        });
        Some(Arc::new(Intent {
            effect_id: effect_id.clone(),
            tenant: tenant.clone(),
            server_id: call.server_id.clone(),
            tool: call.name.clone(),
            key: call.idempotency_key.clone(),
            arguments: arguments.clone(),
            digest,
        }))
    }
}
