//! Where a call meets a person: their decision if the run has it, and otherwise a wait for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::journal::Journal;
use super::observer::AnswerSource;
use super::plan::Slot;
use super::session::Session;
use crate::calls::{Answer, CallError, Effect, Halt, Request, ToolCall, Writes};
use crate::config::{Approval, Elicitation, OnUnknown, Server};
use crate::hash::hash_parts;
use crate::json::Json;
use crate::mcp::{Question, QuestionAnswer, questions};
use crate::store::{InterruptState, WaitRow};
use crate::text::shorten;
use crate::waits::{InterruptKind, Wait};

/// The most of a question's message, and of its call's arguments, that is shown.
const MAX_QUESTION_TEXT: usize = 16 << 10;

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
    fn wait_id(&self, kind: InterruptKind, round: u64, name: &str) -> String {
        let place = [self.step, self.slot, round].map(u64::to_be_bytes).concat();
        let run_id = self.journal.lease.run_id.as_bytes();
        let hash =
            hash_parts(&[b"wait", run_id, &place, kind.as_str().as_bytes(), name.as_bytes()]);
        format!("{}/{}", self.tenant, hex::encode(&hash[..16]))
    }

    /// How the call's one wait of this kind ended, if it has.
    fn decided(&self, kind: InterruptKind) -> Option<InterruptState> {
        self.journal.decision(&self.wait_id(kind, 0, "")).map(|decided| decided.state)
    }

    fn wait(&self, kind: InterruptKind, timeout: Duration, subject: Subject<'_>) -> Wait {
        Wait {
            id: self.wait_id(kind, 0, ""),
            kind,
            step: self.step,
            slot: self.slot,
            round: 0,
            effect_id: self.effect_id.clone(),
            timeout,
            subject: Json::of(&subject),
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
        // One call may have many questions, and it is not its arguments that are decided on.
        let arguments =
            self.arguments.as_ref().filter(|all| all.as_str().len() <= MAX_QUESTION_TEXT);
        let message = shorten(&question.message, MAX_QUESTION_TEXT);
        let subject = Subject {
            arguments,
            message: Some(&message),
            schema: Some(&question.schema),
            ..self.subject()
        };
        Wait {
            id: self.wait_id(InterruptKind::Input, round, name),
            round,
            ..self.wait(InterruptKind::Input, timeout, subject)
        }
    }

    fn subject(&self) -> Subject<'_> {
        let call = Subject {
            server_id: self.request.server_id(),
            arguments: self.arguments.as_ref(),
            ..Subject::default()
        };
        match &self.request {
            Request::CallTool(tool) => Subject {
                tool: Some(&tool.name),
                idempotency_key: tool.idempotency_key.as_deref(),
                ..call
            },
            Request::ReadResource { uri, .. } => Subject { uri: Some(uri), ..call },
            _ => call,
        }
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

    /// A refusal is the call's answer, even if another run has used its key since.
    pub(super) fn was_declined(&self, slot: &Slot) -> bool {
        self.gate(slot).and_then(|gate| gate.decided(InterruptKind::Approval))
            == Some(InterruptState::Declined)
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
        let gate = self.gate(slot);
        let (reason, why) =
            match gate.as_ref().and_then(|gate| gate.decided(InterruptKind::Approval)) {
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
                    match (writes, &gate) {
                        (Writes::Refuse, _) => {
                            ("writes-refused", "is a write, and this run's writes are refused")
                        }
                        (_, Some(gate)) => {
                            return Err(Halt::Waiting(vec![gate.wait(
                                InterruptKind::Approval,
                                server.wait_timeout,
                                gate.subject(),
                            )]));
                        }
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
            && gate.decided(InterruptKind::External).is_none()
        {
            let subject = Subject { message: Some(&failure.message), ..gate.subject() };
            return Err(Halt::Waiting(vec![gate.wait(
                InterruptKind::External,
                grant.server.wait_timeout,
                subject,
            )]));
        }
        Ok(())
    }
}
