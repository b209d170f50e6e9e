//! One try at a write, as its sender knows it.

use std::sync::Arc;
use std::time::Duration;

use super::chain::Operation;
use crate::calls::{Answer, CallError, Failure};
use crate::json::Json;
use crate::task::Task;

/// A write that someone wants to make.
#[derive(Debug)]
pub(crate) struct Intent {
    pub effect_id: String,
    pub tenant: String,
    /// The end user for whom it is made.
    pub user: Option<String>,
    /// Where its key is its user's own: the id that the same key has as the tenant's.
    pub tenants_id: Option<String>,
    pub server_id: String,
    pub tool: String,
    /// `None` if it was derived.
    pub key: Option<String>,
    pub arguments: Json,
    /// Of the arguments.
    pub digest: [u8; 32],
}

impl Intent {
    pub(crate) fn operation(&self) -> Operation {
        Operation {
            server_id: self.server_id.clone(),
            tool: self.tool.clone(),
            digest: self.digest,
        }
    }
}

/// One try at a write. It may send once the ledger has granted its claim.
#[derive(Debug)]
pub(crate) struct Attempt {
    pub id: String,
    pub intent: Arc<Intent>,
    /// `None` for a direct call.
    pub run_id: Option<String>,
    /// For each request that it sends.
    pub timeout: Duration,
    /// The schema that is pinned for the tool's results.
    pub output_schema: Option<Json>,
}

/// A call's latest `input_required` result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OpenRound {
    /// Counts from 1.
    pub number: u64,
    pub interim: Json,
}

/// Where an attempt is in its input rounds.
#[derive(Clone, Debug)]
pub(crate) enum Stage {
    /// The server has asked for input.
    AwaitingInput(OpenRound),
    /// The answers are about to be sent.
    Sending,
}

/// What became of an attempt.
#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    /// A result, or a JSON-RPC error.
    Answered(Answer),
    /// Its server goes on with it in the background.
    Working(Task),
    /// It provably never ran.
    NotSent(CallError),
    /// `evidence` is a reply that could not be used.
    Unknown { failure: Failure, evidence: Option<Json> },
}
