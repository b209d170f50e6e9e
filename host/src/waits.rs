//! What a run can wait for. "Interrupt" is the public name for a wait, as in OpenWOP.
//!
//! A run is parked for most waits. A **held** wait is one that its process sits out, with the
//! instance and the lease, because a legacy server has a request open.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::json::Json;

/// What a person is needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InterruptKind {
    /// To approve a call before it is sent, or what a pack says that it is about to do.
    Approval,
    /// To answer a server's or a pack's question.
    Input,
    /// To find out what became of an unknown write.
    External,
    /// To log in to a server.
    Login,
    /// To send the run a signal, which is usually a program's to do.
    Signal,
}

impl InterruptKind {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approval => "approval",
            Self::Input => "input",
            Self::External => "external",
            Self::Login => "login",
            Self::Signal => "signal",
        }
    }
}

/// One thing that a call needs before it can go on.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    /// The same whenever the run comes to this point.
    pub id: String,
    pub kind: InterruptKind,
    pub step: u64,
    pub slot: u64,
    /// Which input round of the call, from 1.
    pub round: u64,
    pub effect_id: Option<String>,
    /// The key of the login that it is for.
    pub login_key: Option<String>,
    pub timeout: Duration,
    /// What the person is shown, which [`Interrupt`](crate::Interrupt) reads.
    pub subject: Json,
    /// The `input_required` result that a read goes on from. A write's is in the ledger.
    pub interim: Option<Json>,
}

impl Wait {
    /// The name of the signal that it is for.
    pub(crate) fn signal(&self) -> Option<String> {
        if self.kind == InterruptKind::Signal { self.subject.field("signal") } else { None }
    }
}

/// Where an interrupt stands. It leaves `pending` once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InterruptState {
    /// It waits for a person.
    Pending,
    /// The call was approved, the question answered, the person has logged in, or the signal came.
    Accepted,
    /// A person said no.
    Declined,
    /// The unknown write was settled.
    Reconciled,
    /// Nobody decided in time.
    Expired,
    /// Its run was cancelled.
    Cancelled,
}

impl InterruptState {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Accepted => "accepted",
            Self::Declined => "declined",
            Self::Reconciled => "reconciled",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
        }
    }
}

/// A [`Wait`] as it is stored.
#[derive(Clone, Debug)]
pub(crate) struct WaitRow {
    pub id: String,
    pub run_id: String,
    pub type_id: String,
    /// The end user of its run.
    pub user: Option<String>,
    pub kind: InterruptKind,
    pub state: InterruptState,
    pub step: u64,
    pub slot: u64,
    pub round: u64,
    pub effect_id: Option<String>,
    /// How many answers, raisings and closings the run had before this was raised.
    pub raised_mark: u64,
    pub created_at: u64,
    pub expires_at: u64,
    pub closed_at: Option<u64>,
    pub actor: Option<String>,
    /// Names the request that decided it.
    pub token: Option<String>,
    pub subject: Json,
    pub content: Option<Json>,
    pub interim: Option<Json>,
}

/// How a wait ends.
#[derive(Clone, Debug)]
pub(crate) struct Closing {
    pub state: InterruptState,
    pub actor: Option<String>,
    pub token: Option<String>,
    pub content: Option<Json>,
}

impl From<InterruptState> for Closing {
    fn from(state: InterruptState) -> Self {
        Self { state, actor: None, token: None, content: None }
    }
}

impl WaitRow {
    /// Whether a signal of this name would end it.
    pub(crate) fn takes_signal(&self, name: &str, now: u64) -> bool {
        self.kind == InterruptKind::Signal
            && self.check_open(now).is_ok()
            && self.subject.field::<String>("signal").as_deref() == Some(name)
    }

    /// Whether this very decision ended it.
    pub(crate) fn was_closed_by(&self, decision: &Closing) -> bool {
        self.token == decision.token
            && self.state == decision.state
            && self.content == decision.content
    }

    /// Fails unless it can still be decided.
    pub(crate) fn check_open(&self, now: u64) -> Result<()> {
        let why = match (self.state, &self.actor) {
            (InterruptState::Pending, _) if now < self.expires_at => return Ok(()),
            (InterruptState::Pending, _) => "has timed out".into(),
            (state, Some(actor)) => format!("is already {} by {actor}", state.as_str()),
            (state, None) => format!("is already {}", state.as_str()),
        };
        Err(error!(Conflict, "interrupt {} {why}", self.id).with_code("interrupt_already_resolved"))
    }
}
