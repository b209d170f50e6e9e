//! Answers a pack's own `approve`, `ask` and `wait-for`: with the decision that its run has, or
//! else with a wait for one.

use std::time::Duration;

use humantime::format_duration;
use serde::Serialize;

use super::context::RunContext;
use crate::calls::{
    Answer, Awaited, CallError, Halt, InterruptOutcome, InterruptRequest, check_signal_name,
    read_payload,
};
use crate::journal::Entry;
use crate::json::Json;
use crate::schema::Schema;
use crate::time::now_ms;
use crate::waits::{InterruptKind, InterruptState, Wait, WaitRow};

const USUAL_TIMEOUT: Duration = Duration::from_secs(7 * 86_400);
const MAX_MESSAGE_SIZE: usize = 16 << 10;

/// What a person is shown. It has no member that a tool call's has, so it cannot pass for one.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Subject {
    from_pack: bool,
    message: Option<String>,
    details: Option<Json>,
    schema: Option<Json>,
    signal: Option<String>,
}

/// An [`InterruptRequest`] that is well formed.
pub(super) struct PackInterrupt {
    kind: InterruptKind,
    subject: Subject,
    timeout: Option<Duration>,
}

impl PackInterrupt {
    pub(super) fn new(request: &InterruptRequest) -> Result<Self, String> {
        let with_message = |message: &String| match message.len() {
            1..=MAX_MESSAGE_SIZE => {
                Ok(Subject { message: Some(message.clone()), ..Subject::default() })
            }
            _ => Err("the message is from 1 byte to 16 KiB"),
        };
        let (kind, subject) = match &request.awaited {
            Awaited::Approval { message, details } => {
                let details = details.as_deref().map(|text| read_payload("`details`", text));
                let subject = Subject { details: details.transpose()?, ..with_message(message)? };
                (InterruptKind::Approval, subject)
            }
            Awaited::Answer { message, schema } => {
                let schema = Some(read_payload("the schema", schema)?);
                (InterruptKind::Input, Subject { schema, ..with_message(message)? })
            }
            Awaited::Signal { name } => {
                check_signal_name(name)?;
                (
                    InterruptKind::Signal,
                    Subject { signal: Some(name.clone()), ..Subject::default() },
                )
            }
        };
        let timeout = request.timeout_ms.map(Duration::from_millis);
        Ok(Self { kind, subject: Subject { from_pack: true, ..subject }, timeout })
    }

    /// Halts the run until its wait has ended.
    pub(super) async fn answer(&self, run: &RunContext, entry: &Entry) -> Result<Answer, Halt> {
        let life_left = run.parking.life_left();
        let wait = Wait {
            id: run.decisions.wait_id(entry, self.kind, 0, ""),
            kind: self.kind,
            step: entry.step,
            slot: entry.slot,
            round: 0,
            effect_id: None,
            login_key: None,
            timeout: self.timeout.unwrap_or(USUAL_TIMEOUT.min(life_left)),
            subject: Json::of(&self.subject),
            interim: None,
        };
        if let Some(ended) = run.decisions.of(&wait) {
            return Ok(Ok(Json::of(&outcome_of(ended))));
        }
        run.parking.check_lifetime(now_ms())?;
        if wait.timeout > life_left {
            let limit = format_duration(run.parking.lifetime);
            let why =
                format!("the time limit ends after the run's `limits.lifetime`, which is {limit}");
            return Ok(Err(malformed(why)));
        }
        if let Err(why) = self.check_schema().await {
            return Ok(Err(malformed(why)));
        }
        Err(Halt::Waiting(vec![wait]))
    }

    async fn check_schema(&self) -> Result<(), String> {
        let Some(schema) = &self.subject.schema else { return Ok(()) };
        let kind = schema.member("type");
        if !schema.is_object() || kind.is_some_and(|kind| kind.as_str() != r#""object""#) {
            return Err(r#"an answer is an object, so give a schema with "type": "object""#.into());
        }
        Schema::compile(schema)
            .await
            .map(drop)
            .map_err(|why| format!("the schema is unusable: {why}"))
    }
}

/// The rejection of a request to `interrupts` or `state`.
pub(super) fn malformed(why: String) -> CallError {
    CallError::refused("validation_error", "malformed-request", why)
}

fn outcome_of(ended: &WaitRow) -> InterruptOutcome {
    match ended.state {
        InterruptState::Accepted => {
            InterruptOutcome::Accepted(ended.content.clone().unwrap_or_else(|| Json::of(&())))
        }
        InterruptState::Declined => InterruptOutcome::Declined,
        _ => InterruptOutcome::Expired,
    }
}
