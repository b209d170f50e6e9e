//! Where a call meets a person: the decision that its run has, or else a wait for one. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::decisions::Decisions;
use crate::calls::Request;
use crate::config::{Elicitation, Server};
use crate::journal::Entry;
use crate::json::Json;
use crate::mcp::{Question, QuestionAnswer};
use crate::rules::{Judgement, RuleAction};
use crate::tenants::LoginId;
use crate::text::shorten;
use crate::waits::{InterruptKind, InterruptState, Wait, WaitRow};

/// The most of a question's message, and of its call's arguments, that is shown.
const MAX_QUESTION_TEXT: usize = 16 << 10;

/// How often one call waits for a login, since a server can ask for new scopes without end.
const MAX_LOGINS: u64 = 3;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    login_user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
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

    pub(super) fn approval(&self, server: &Server, judgement: Option<&Judgement>) -> Wait {
        let asking = judgement.filter(|judgement| judgement.action == RuleAction::Ask);
        let subject = Subject {
            rule: asking.map(|judgement| judgement.rule.clone()),
            reason: asking.and_then(|judgement| judgement.reason.clone()),
            ..self.subject.clone()
        };
        self.wait(InterruptKind::Approval, server.wait_timeout, &subject)
    }

    /// `why` says why the write is unknown.
    pub(super) fn reconciliation(&self, server: &Server, why: &str) -> Wait {
        let subject = Subject { message: Some(why.to_owned()), ..self.subject.clone() };
        self.wait(InterruptKind::External, server.wait_timeout, &subject)
    }

    /// `how` says how to log in. `None` once the call has waited in vain, or too often.
    pub(super) fn login(&self, server: &Server, login: LoginId, how: &str) -> Option<Wait> {
        let subject = Subject {
            message: Some(how.to_owned()),
            login_user: login.user,
            ..self.subject.clone()
        };
        for round in 1..=MAX_LOGINS {
            let wait = Wait {
                id: self.decisions.wait_id(&self.entry, InterruptKind::Login, round, ""),
                login_key: Some(login.key.clone()),
                ..self.wait(InterruptKind::Login, server.wait_timeout, &subject)
            };
            match self.decisions.of(&wait) {
                None => return Some(wait),
                Some(ended) if ended.state == InterruptState::Accepted => {}
                Some(_) => break,
            }
        }
        None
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

    /// What people answered to the questions of a round, or with the round 0 of a task, by the
    /// server's keys. `Err` has the waits for those that are still to be asked.
    pub(super) fn answers(
        &self,
        server: &Server,
        round: u64,
        questions: Vec<(String, Question)>,
    ) -> Result<BTreeMap<String, Json>, Vec<Wait>> {
        let mut answers = BTreeMap::new();
        let mut waits = Vec::new();
        for (key, question) in questions {
            let wait = self.question(server, round, &key, &question);
            if let Some(decided) = self.decisions.of(&wait) {
                answers.insert(key, Json::of(&answer_of(decided)));
            } else if server.elicitation == Elicitation::Ask {
                waits.push(wait);
            }
        }
        if waits.is_empty() { Ok(answers) } else { Err(waits) }
    }

    fn wait(&self, kind: InterruptKind, timeout: Duration, subject: &Subject) -> Wait {
        Wait {
            id: self.decisions.wait_id(&self.entry, kind, 0, ""),
            kind,
            step: self.entry.step,
            slot: self.entry.slot,
            round: 0,
            effect_id: self.entry.effect_id.clone(),
            login_key: None,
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
