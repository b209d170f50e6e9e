//! What came of each idempotency key, by the rules of a host's ledger.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;

use super::Answer;
use super::json::{canonical, shortened};
use crate::bindings::packhost::pack::mcp as wit;
use crate::{CallError, Effect, Failure, Raw, Retry};

/// The writes of all runs of one host.
#[derive(Default)]
pub(super) struct Ledger {
    rows: HashMap<Key, Row>,
    /// For each distinct call with no key, a number below which all are answered.
    floors: HashMap<Unkeyed, u64>,
}

/// An explicit key belongs to a tool, and a derived one to a run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Explicit { server_id: String, name: String, key: String },
    Derived { call: Unkeyed, number: u64 },
}

/// The same for a run's equal calls that have no key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Unkeyed {
    run: u64,
    server_id: String,
    name: String,
    arguments: String,
}

/// Calls that a run makes together. Equal ones with no key are separate writes.
pub(super) struct Batch {
    run: u64,
    /// For each distinct call, the number after the last one given out.
    cursors: HashMap<Unkeyed, u64>,
}

impl Batch {
    pub(super) fn of_run(run: u64) -> Self {
        Self { run, cursors: HashMap::new() }
    }
}

struct Row {
    arguments: String,
    state: EffectState,
    answer: Answer,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum EffectState {
    Answered,
    NotSent,
    Unknown,
    Failed,
}

impl Ledger {
    /// A call with no key gets the lowest number that has not been answered. So a retry follows a
    /// tool's error with a new send, but meets the same write again after a lost reply.
    pub(super) fn key_of(&mut self, call: &wit::ToolCall, batch: &mut Batch) -> Key {
        let server_id = call.server_id.clone();
        let name = call.name.clone();
        if let Some(key) = call.idempotency_key.clone() {
            return Key::Explicit { server_id, name, key };
        }
        let call = Unkeyed { run: batch.run, server_id, name, arguments: arguments_of(call) };
        let cursor = batch.cursors.get(&call);
        let mut number = cursor.or(self.floors.get(&call)).copied().unwrap_or(0);
        while self.is_answered(&Key::Derived { call: call.clone(), number }) {
            number += 1;
        }
        if cursor.is_none() {
            self.floors.insert(call.clone(), number);
        }
        batch.cursors.insert(call.clone(), number + 1);
        Key::Derived { call, number }
    }

    /// What the call gets without being sent. `None` if it is to be sent.
    pub(super) fn look_up(&self, key: &Key, call: &wit::ToolCall) -> Option<Answer> {
        let row = self.rows.get(key)?;
        let arguments = arguments_of(call);
        if row.arguments != arguments {
            return Some(Err(mismatch(row, &arguments)));
        }
        (row.state != EffectState::NotSent).then(|| row.answer.clone())
    }

    /// Keeps what came of a call that was to be sent.
    pub(super) fn settle(&mut self, key: Key, call: &wit::ToolCall, answer: &Answer) {
        let state = match answer {
            Ok(_) | Err(CallError::Mcp(_)) => EffectState::Answered,
            // A host finds that it has no such server before it claims the key.
            Err(CallError::NotFound(_)) => return,
            Err(CallError::Transport(failure) | CallError::Refused(failure)) => {
                match failure.effect {
                    Effect::None => EffectState::NotSent,
                    Effect::Unknown => EffectState::Unknown,
                    Effect::Applied | Effect::NotApplied => EffectState::Failed,
                }
            }
        };
        self.rows.insert(key, Row { arguments: arguments_of(call), state, answer: answer.clone() });
    }

    fn is_answered(&self, key: &Key) -> bool {
        self.rows.get(key).is_some_and(|row| row.state == EffectState::Answered)
    }
}

fn arguments_of(call: &wit::ToolCall) -> String {
    canonical(call.arguments.as_deref().unwrap_or("{}"))
}

fn mismatch(row: &Row, arguments: &str) -> CallError {
    let message = format!(
        "this idempotency key was used before with other arguments; use a new key for a new operation\
         \n  before: {}\
         \n  now:    {}",
        shortened(&row.arguments),
        shortened(arguments),
    );
    let details = json!({ "reason": "other-arguments", "effectState": row.state });
    CallError::Refused(Failure {
        code: "idempotency_key_mismatch".into(),
        message,
        effect: Effect::None,
        retry: Retry::Never,
        details: Raw::encode(&details).ok(),
    })
}
