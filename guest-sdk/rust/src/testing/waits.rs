//! The approvals, questions and signals of a test's host.

use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;

use super::clock::Clock;
use super::recording::Recording;
use super::request::Request;
use super::rules;
use super::scripts::{Scripts, subject};
use crate::bindings::packhost::pack::interrupts as wit;
use crate::{CallError, Outcome, Raw};

const USUAL_TIMEOUT_MS: u64 = 7 * 86_400_000;

pub(super) type Waited = Result<wit::Outcome, CallError>;

pub(super) struct FakeWaits {
    recording: Rc<Recording>,
    clock: Clock,
    scripts: Scripts<wit::Outcome>,
    asked: RefCell<Vec<String>>,
}

impl FakeWaits {
    pub(super) fn new(recording: Rc<Recording>, clock: Clock) -> Self {
        Self { recording, clock, scripts: Scripts::default(), asked: RefCell::default() }
    }

    pub(super) fn script<T: Serialize>(
        &self,
        subject: String,
        outcomes: impl IntoIterator<Item = Outcome<T>>,
    ) {
        self.scripts.add(subject, outcomes.into_iter().map(scripted_outcome));
    }

    /// The messages and the signals' names so far.
    pub(super) fn asked(&self) -> Vec<String> {
        self.asked.borrow().clone()
    }

    pub(super) fn approve(&self, message: &str, details: &str, timeout_ms: Option<u64>) -> Waited {
        rules::check_message(message)?;
        rules::check_payload("`details`", details)?;
        self.asked.borrow_mut().push(message.into());
        let request = Request::new("approval").with("message", message).with("details", details);
        self.wait(subject::APPROVAL, request, timeout_ms)
    }

    pub(super) fn ask(&self, message: &str, schema: &str, timeout_ms: Option<u64>) -> Waited {
        rules::check_message(message)?;
        rules::check_payload("the schema", schema)?;
        self.asked.borrow_mut().push(message.into());
        let request = Request::new("answer").with("message", message).with("schema", schema);
        self.wait(subject::QUESTION, request, timeout_ms)
    }

    pub(super) fn wait_for(&self, name: &str, timeout_ms: Option<u64>) -> Waited {
        rules::check_signal_name(name)?;
        self.asked.borrow_mut().push(name.into());
        self.wait(&subject::signal(name), Request::new("signal").with("name", name), timeout_ms)
    }

    fn wait(&self, subject: &str, request: Request, timeout_ms: Option<u64>) -> Waited {
        let request = request.with("timeoutMs", timeout_ms);
        if let Some(recorded) = self.recording.take(&request) {
            return Ok(recorded_outcome(&recorded?));
        }
        let Some(outcome) = self.scripts.take(subject) else {
            self.recording.fail_for(subject, &request);
        };
        if matches!(outcome, wit::Outcome::Expired) {
            self.clock.advance_by(timeout_ms.unwrap_or(USUAL_TIMEOUT_MS));
        }
        Ok(outcome)
    }
}

fn scripted_outcome(outcome: Outcome<impl Serialize>) -> wit::Outcome {
    match outcome {
        Outcome::Accepted(content) => {
            let content = serde_json::to_string(&content).expect("a scripted answer is JSON");
            wit::Outcome::Accepted(content)
        }
        Outcome::Declined => wit::Outcome::Declined,
        Outcome::Expired => wit::Outcome::Expired,
    }
}

/// A journal has `"declined"`, `"expired"` or `{"accepted": …}`.
fn recorded_outcome(recorded: &Raw) -> wit::Outcome {
    match recorded.parse::<String>().as_deref() {
        Ok("declined") => wit::Outcome::Declined,
        Ok("expired") => wit::Outcome::Expired,
        _ => {
            let content = recorded.member("accepted");
            wit::Outcome::Accepted(content.map_or("null".into(), Raw::into_string))
        }
    }
}
