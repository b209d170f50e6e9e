//! Where a call meets a person: their decision if the run has it, and otherwise a wait for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::plan::Slot;
use super::{AnswerSource, Journal, Session};
use crate::base::call::{Answer, CallError, Effect, Halt, Request, ToolCall};
use crate::base::hash_parts;
use crate::base::json::Json;
use crate::base::text::shorten;
use crate::base::wait::{InterruptKind, Wait, Writes};
use crate::config::{Approval, Elicitation, OnUnknown, Server};
use crate::mcp::{Question, QuestionAnswer, questions};
use crate::store::{InterruptState, WaitRow};

/// One request of a run, as its waits know it.
#[derive(Clone)]
pub(super) struct Gate {
    pub journal: Arc<Journal>,
    pub tenant: String,
    step: u64,
    slot: u64,
    pub effect_id: Option<String>,
    request: Request,
    arguments: Option<Json>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Subject<'a> {
    server_id: Option<&'a str>,
    tool: Option<&'a str>,
    uri: Option<&'a str>,
    arguments: Option<&'a Json>,
    idempotency_key: Option<&'a str>,
    message: Option<&'a str>,
    schema: Option<&'a Json>,
}

impl Gate {
    /// `name` tells it from the call's other waits of its kind and round.
    pub(super) fn wait(
        &self,
        kind: InterruptKind,
        round: u64,
        name: &str,
        timeout: Duration,
    ) -> Wait {
        let place = [self.step, self.slot, round].map(u64::to_be_bytes).concat();
        let run_id = self.journal.lease.run_id.as_bytes();
        let hash =
            hash_parts(&[b"wait", run_id, &place, kind.as_str().as_bytes(), name.as_bytes()]);
        Wait {
            id: format!("{}/{}", self.tenant, hex::encode(&hash[..16])),
            kind,
            step: self.step,
            slot: self.slot,
            round,
            effect_id: self.effect_id.clone(),
            timeout,
            subject: self.subject(None, None),
            interim: None,
        }
    }

    pub(super) fn question(
        &self,
        round: u64,
        name: &str,
        question: &Question,
        timeout: Duration,
    ) -> Wait {
        let subject = self.subject(Some(&question.message), Some(&question.schema));
        Wait { subject, ..self.wait(InterruptKind::Input, round, name, timeout) }
    }

    fn subject(&self, message: Option<&str>, schema: Option<&Json>) -> Json {
        let (server_id, arguments) = (self.request.server_id(), self.arguments.as_ref());
        let mut subject = Subject { server_id, arguments, message, schema, ..Subject::default() };
        match &self.request {
            Request::CallTool(call) => {
                (subject.tool, subject.idempotency_key) =
                    (Some(call.name.as_str()), call.idempotency_key.as_deref())
            }
            Request::ReadResource { uri, .. } => subject.uri = Some(uri),
            _ => {}
        }
        Json::of(&subject)
    }

    /// What people answered in this round, by the server's keys.
    pub(super) fn answers(
        &self,
        server: &Server,
        interim: &Json,
        round: u64,
    ) -> Result<BTreeMap<String, Json>, Halt> {
        let (mut answers, mut waits) = (BTreeMap::new(), Vec::new());
        for (key, question) in questions(server, interim) {
            let wait = self.question(round, &key, &question, server.input_timeout);
            match self.journal.decision(&wait.id) {
                Some(decided) => drop(answers.insert(key, Json::of(&answer_of(decided)))),
                None if server.elicitation == Elicitation::Ask => waits.push(wait),
                None => {}
            }
        }
        let Some(first) = waits.first_mut() else { return Ok(answers) };
        first.interim = self.effect_id.is_none().then(|| interim.clone());
        Err(Halt::Waiting(waits))
    }

    /// The round at which a read was left, and the result that asked for it.
    pub(super) fn left_at(&self) -> Option<(u64, Json)> {
        let own = self
            .journal
            .decisions()
            .filter(|wait| (wait.step, wait.slot) == (self.step, self.slot));
        own.filter_map(|wait| Some((wait.round, wait.interim.clone()?)))
            .max_by_key(|(round, _)| *round)
    }
}

pub(super) fn answer_of(decided: &WaitRow) -> QuestionAnswer {
    match decided.state {
        InterruptState::Accepted => {
            QuestionAnswer::Accept(decided.content.clone().unwrap_or_else(Json::empty_object))
        }
        InterruptState::Declined => QuestionAnswer::Decline,
        _ => QuestionAnswer::Cancel,
    }
}

impl Session {
    /// `None` for a direct call, which is no run and so cannot wait.
    pub(super) fn gate(&self, slot: &Slot) -> Option<Gate> {
        Some(Gate {
            journal: self.journal.clone()?,
            tenant: self.scope.tenant.name.clone(),
            step: slot.entry.step,
            slot: slot.entry.slot,
            effect_id: slot.entry.effect_id.clone(),
            request: slot.request.clone(),
            arguments: slot.arguments.clone().and_then(Result::ok),
        })
    }

    /// `None` if the call may be sent. The journal holds it while it waits, and a resumed run
    /// that asks for anything else diverges, so what is sent is what was approved.
    pub(super) async fn withhold(
        &self,
        server: &Server,
        call: &ToolCall,
        slot: &Slot,
    ) -> Result<Option<(Answer, AnswerSource)>, Halt> {
        let writes = if slot.intent.is_some() { self.scope.writes } else { Writes::Send };
        let is_guarded =
            writes != Writes::Send || server.rules(&call.name).approval == Approval::Always;
        // A refusal stands even if the config no longer asks for approval.
        if !is_guarded && !slot.is_stored {
            return Ok(None);
        }
        let wait = self
            .gate(slot)
            .map(|gate| gate.wait(InterruptKind::Approval, 0, "", server.wait_timeout));
        let decided = self
            .journal
            .as_ref()
            .zip(wait.as_ref())
            .and_then(|(journal, wait)| journal.decision(&wait.id));
        let (reason, why) = match decided.map(|decided| decided.state) {
            Some(InterruptState::Accepted) => return Ok(None),
            Some(InterruptState::Declined) => ("approval-declined", "was declined"),
            Some(_) => ("approval-expired", "was not approved within `wait_timeout`"),
            None if !is_guarded => return Ok(None),
            None => {
                if let Some(intent) = &slot.intent
                    && let Some(answer) = self.recall(intent).await?
                {
                    return Ok(Some((answer, AnswerSource::Ledger)));
                }
                match (writes, wait) {
                    (Writes::Refuse, _) => {
                        ("writes-refused", "is a write, and this run's writes are refused")
                    }
                    (_, Some(wait)) => return Err(Halt::Waiting(vec![wait])),
                    (_, None) => (
                        "approval-required",
                        "needs approval, which only a pack's run can wait for",
                    ),
                }
            }
        };
        let message =
            format!("the call of `{}` on server `{}` {why}", shorten(&call.name, 128), server.id);
        Ok(Some((Err(CallError::refused("forbidden", reason, message)), AnswerSource::Live)))
    }

    /// Keeps an unknown outcome from the pack, where its server says to wait for the real one.
    pub(super) fn await_reconciliation(&self, slot: &Slot, answer: &Answer) -> Result<(), Halt> {
        if let Err(CallError::Transport(failure)) = answer
            && failure.effect == Effect::Unknown
            && let Some(Ok(grant)) =
                slot.intent.as_ref().map(|intent| self.grant(&intent.server_id))
            && grant.server.on_unknown == OnUnknown::Wait
            && let Some(gate) = self.gate(slot)
            && let wait = gate.wait(InterruptKind::External, 0, "", grant.server.wait_timeout)
            && gate.journal.decision(&wait.id).is_none()
        {
            let subject = gate.subject(Some(&failure.message), None);
            return Err(Halt::Waiting(vec![Wait { subject, ..wait }]));
        }
        Ok(())
    }
}
