//! [`RuledCall`].

use std::sync::Arc;

use super::call_waits::CallWaits;
use super::context::{Response, RunContext};
use super::listener::CallListener;
use super::live_policy::LivePolicy;
use super::planner::{LiveCall, PlannedCall};
use super::policy::{Earlier, Permission, Ruling};
use super::rejection;
use crate::calls::CallError;
use crate::config::{Elicitation, SafetyTier, Server};
use crate::error::Result;
use crate::store::LedgerStore;
use crate::waits::InterruptKind;

/// A call that has its ruling, and what can still settle it before it is sent: a newer policy, the
/// ledger or a person.
pub(super) struct RuledCall<'a> {
    pub run: &'a Arc<RunContext>,
    pub policy: &'a LivePolicy,
    pub ledger: &'a LedgerStore,
    pub planned: &'a PlannedCall,
    pub call: &'a LiveCall,
}

impl RuledCall<'_> {
    /// A call may wait long for its turn, so this is asked after each wait: does its tenant now have another ruling for it?
    pub(super) async fn overruled(&self) -> Result<Option<Response>> {
        let policy = self.policy.latest().await?;
        if Arc::ptr_eq(&policy, &self.call.policy) {
            return Ok(None);
        }
        let earlier = Earlier {
            was_write: self.call.intent.is_some(),
            approval: self.run.decisions.outcome(&self.planned.entry, InterruptKind::Approval),
        };
        let ruling = policy.rule(&self.planned.request, earlier);
        Ok(match (&self.call.ruling.permission, &ruling.permission) {
            (_, Permission::Allow(server) | Permission::Ask(server))
                if ruling.tier == SafetyTier::Write && self.call.intent.is_none() =>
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
    pub(super) async fn stored_answer(&self) -> Result<Option<Response>> {
        let Some(intent) = &self.call.intent else { return Ok(None) };
        let stored = self.run.wall_time.excluding(self.ledger.earlier_use(intent)).await?;
        Ok(stored.map(Into::into))
    }

    pub(super) async fn stored_answer_or(&self, rejection: CallError) -> Result<Response> {
        Ok(self.stored_answer().await?.unwrap_or(Response::live(Err(rejection))))
    }

    pub(super) fn waits(&self) -> CallWaits {
        CallWaits::new(
            self.run.decisions.clone(),
            &self.planned.request,
            &self.planned.entry,
            self.call.ruling.arguments.clone(),
        )
    }

    pub(super) fn listener(&self, server: &Arc<Server>) -> CallListener {
        let meets_a_person = self.call.policy.can_wait
            && (server.elicitation == Elicitation::Ask || self.call.was_begun);
        let waits = meets_a_person.then(|| self.waits());
        CallListener {
            run: self.run.clone(),
            server: server.clone(),
            trace: self.call.trace.clone(),
            waits,
            write: None,
            room: None.into(),
        }
    }
}
