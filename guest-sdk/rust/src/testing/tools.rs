//! The way of a tool call through a test's host: the rules, the recording, the ledger, the script.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::Value;

use super::ledger::{Batch, Ledger};
use super::recording::Recording;
use super::request::Request;
use super::scripts::{Scripts, subject};
use super::{Answer, rules};
use crate::bindings::packhost::pack::mcp as wit;
use crate::{CallError, Raw};

/// A tool call that a node made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The server.
    pub server_id: String,
    /// The tool.
    pub name: String,
    /// Null if it had none.
    pub arguments: Value,
    /// Its key.
    pub idempotency_key: Option<String>,
}

/// Makes an answer from a call's arguments.
pub(super) type Responder = Rc<dyn Fn(Raw) -> Answer>;

/// The pretended servers' tools, behind the rules and the ledger of a host.
pub(super) struct FakeTools {
    recording: Rc<Recording>,
    scripts: Scripts<Responder>,
    ledger: RefCell<Ledger>,
    calls: RefCell<Vec<Call>>,
    sent: RefCell<Vec<Call>>,
}

impl FakeTools {
    pub(super) fn new(recording: Rc<Recording>) -> Self {
        Self {
            recording,
            scripts: Scripts::default(),
            ledger: RefCell::default(),
            calls: RefCell::default(),
            sent: RefCell::default(),
        }
    }

    pub(super) fn script(&self, server_id: &str, name: &str, responder: Responder) {
        self.scripts.add(subject::tool(server_id, name), [responder]);
    }

    pub(super) fn calls(&self) -> Vec<Call> {
        self.calls.borrow().clone()
    }

    pub(super) fn sent(&self) -> Vec<Call> {
        self.sent.borrow().clone()
    }

    pub(super) fn call(&self, call: &wit::ToolCall, batch: &mut Batch) -> Answer {
        self.calls.borrow_mut().push(decoded(call));
        rules::check_call(call)?;
        let request = Request::call_tool(call);
        let recorded = self.recording.take(&request);
        if let Some(Err(refusal @ (CallError::Refused(_) | CallError::NotFound(_)))) = recorded {
            return Err(refusal);
        }
        let key = self.ledger.borrow_mut().key_of(call, batch);
        if let Some(stored) = self.ledger.borrow().look_up(&key, call) {
            return recorded.unwrap_or(stored);
        }
        self.sent.borrow_mut().push(decoded(call));
        let answer = recorded.unwrap_or_else(|| self.scripted_answer(call, &request));
        self.ledger.borrow_mut().settle(key, call, &answer);
        answer
    }

    fn scripted_answer(&self, call: &wit::ToolCall, request: &Request) -> Answer {
        let subject = subject::tool(&call.server_id, &call.name);
        let Some(respond) = self.scripts.take(&subject) else {
            self.recording.fail_for(&subject, request);
        };
        respond(Raw::from_host(call.arguments.as_deref().unwrap_or("{}").into()))
    }
}

fn decoded(call: &wit::ToolCall) -> Call {
    let wit::ToolCall { server_id, name, arguments, idempotency_key } = call.clone();
    let arguments = arguments.and_then(|text| text.parse().ok()).unwrap_or_default();
    Call { server_id, name, arguments, idempotency_key }
}
