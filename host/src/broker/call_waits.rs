//! Where a call meets a person: the decision that its run has, or else a wait for one. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::calls::{Halt, Request};
use crate::config::{Elicitation, Server};
use crate::hash::hash_parts;
use crate::journal::Entry;
use crate::json::Json;
use crate::ledger::OpenRound;
use crate::mcp::{Question, QuestionAnswer};
use crate::text::shorten;
use crate::waits::{InterruptKind, InterruptState, Wait, WaitRow};

/// The most of a question's message, and of its call's arguments, that is shown.
const MAX_QUESTION_TEXT: usize = 16 << 10;

/// The waits of one run that had ended when it was resumed.
pub(super) struct Decisions {
    tenant: String,
    run_id: String,
    by_id: HashMap<String, WaitRow>,
}

impl Decisions {
    pub(super) fn new(tenant: &str, run_id: &str, waits: Vec<WaitRow>) -> Self {
        let ended = waits.into_iter().filter(|wait| wait.closed_at.is_some());
        Self {
            tenant: tenant.to_owned(),
            run_id: run_id.to_owned(),
            by_id: ended.map(|wait| (wait.id.clone(), wait)).collect(),
        }
    }

    /// How the call's one wait of this kind ended, if it has.
    pub(super) fn outcome(&self, call: &Entry, kind: InterruptKind) -> Option<InterruptState> {
        if self.by_id.is_empty() {
            return None;
        }
        self.by_id.get(&self.wait_id(call, kind, 0, "")).map(|wait| wait.state)
    }

    /// The round at which a read was left. A write's is in the ledger.
    pub(super) fn open_round(&self, call: &Entry) -> Option<OpenRound> {
        let own =
            self.by_id.values().filter(|wait| wait.step == call.step && wait.slot == call.slot);
        let rounds = own.filter_map(|wait| {
            Some(OpenRound { number: wait.round, interim: wait.interim.clone()? })
        });
        rounds.max_by_key(|round| round.number)
    }

    /// The same whenever the run comes to this point. `name` tells the wait from the call's others
    /// of its kind and round.
    fn wait_id(&self, call: &Entry, kind: InterruptKind, round: u64, name: &str) -> String {
        let place = [call.step, call.slot, round].map(u64::to_be_bytes).concat();
        let hash = hash_parts(&[
            b"wait",
            self.run_id.as_bytes(),
            &place,
            kind.as_str().as_bytes(),
            name.as_bytes(),
        ]);
        format!("{}/{}", self.tenant, hex::encode(&hash[..16]))
    }
}

/// Makes the waits of one call.
pub(super) struct CallWaits {
    decisions: Arc<Decisions>,
    entry: Entry,
    subject: Subject,
}

/// What a person is shown.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    server_id: Option<String>,
    tool: Option<String>,
    uri: Option<String>,
    arguments: Option<Json>,
    idempotency_key: Option<String>,
    message: Option<String>,
    schema: Option<Json>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unattributed: bool,
}

impl CallWaits {
    pub(super) fn new(
        decisions: Arc<Decisions>,
        request: &Request,
        entry: &Entry,
        arguments: Option<Json>,
    ) -> Self {
        let mut subject = Subject {
            server_id: request.server_id().map(Into::into),
            arguments,
            ..Subject::default()
        };
        match request {
            Request::CallTool(call) => {
                subject.tool = Some(call.name.clone());
                subject.idempotency_key.clone_from(&call.idempotency_key);
            }
            Request::ReadResource { uri, .. } => subject.uri = Some(uri.clone()),
            _ => {}
        }
        Self { decisions, entry: entry.clone(), subject }
    }

    pub(super) fn approval(&self, server: &Server) -> Wait {
        self.wait(InterruptKind::Approval, server.wait_timeout, &self.subject)
    }

    /// `why` says why the write is unknown.
    pub(super) fn reconciliation(&self, server: &Server, why: &str) -> Wait {
        let subject = Subject { message: Some(why.to_owned()), ..self.subject.clone() };
        self.wait(InterruptKind::External, server.wait_timeout, &subject)
    }

    /// `name` tells the question from the round's others.
    pub(super) fn question(
        &self,
        server: &Server,
        round: u64,
        name: &str,
        question: &Question,
    ) -> Wait {
        let mut subject = if question.unattributed {
            Subject {
                server_id: self.subject.server_id.clone(),
                unattributed: true,
                ..Subject::default()
            }
        } else {
            self.subject.clone()
        };
        // One call may have many questions, and it is not its arguments that are decided on.
        subject.arguments.take_if(|arguments| arguments.as_str().len() > MAX_QUESTION_TEXT);
        subject.message = Some(shorten(&question.message, MAX_QUESTION_TEXT).into());
        subject.schema = Some(question.schema.clone());
        Wait {
            id: self.decisions.wait_id(&self.entry, InterruptKind::Input, round, name),
            round,
            effect_id: self.entry.effect_id.clone().filter(|_| !question.unattributed),
            ..self.wait(InterruptKind::Input, server.input_timeout, &subject)
        }
    }

    /// What people answered to a round's questions, by the server's keys. Halts the run while any
    /// is still to be asked.
    pub(super) fn answers(
        &self,
        server: &Server,
        round: &OpenRound,
        questions: Vec<(String, Question)>,
    ) -> Result<BTreeMap<String, Json>, Halt> {
        let mut answers = BTreeMap::new();
        let mut waits = Vec::new();
        for (key, question) in questions {
            let wait = self.question(server, round.number, &key, &question);
            if let Some(decided) = self.decisions.by_id.get(&wait.id) {
                answers.insert(key, Json::of(&answer_of(decided)));
            } else if server.elicitation == Elicitation::Ask {
                waits.push(wait);
            }
        }
        let Some(first) = waits.first_mut() else { return Ok(answers) };
        first.interim = self.entry.effect_id.is_none().then(|| round.interim.clone());
        Err(Halt::Waiting(waits))
    }

    fn wait(&self, kind: InterruptKind, timeout: Duration, subject: &Subject) -> Wait {
        Wait {
            id: self.decisions.wait_id(&self.entry, kind, 0, ""),
            kind,
            step: self.entry.step,
            slot: self.entry.slot,
            round: 0,
            effect_id: self.entry.effect_id.clone(),
            timeout,
            subject: Json::of(subject),
            interim: None,
        }
    }
}

/// What the server is told of a question whose wait has ended.
pub(super) fn answer_of(decided: &WaitRow) -> QuestionAnswer {
    match decided.state {
        InterruptState::Accepted => {
            QuestionAnswer::Accept(decided.content.clone().unwrap_or_else(Json::empty_object))
        }
        InterruptState::Declined => QuestionAnswer::Decline,
        _ => QuestionAnswer::Cancel,
    }
}
