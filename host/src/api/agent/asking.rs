//! Asks the person at a desktop client to decide what a run waits for, by MCP's elicitation.

use rmcp::RoleServer;
use rmcp::model::{
    ClientResult, InputRequiredResult, InputResponses, ProtocolVersion, ServerRequest,
};
use rmcp::service::{Peer, RequestContext};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::mcp_questions::{input_requests, question, take_answer, takes_forms};
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::Interrupt;

/// Clients give up on a call that asks too often.
const MAX_ROUNDS: u32 = 5;

/// How a client can be asked.
pub(super) enum Asking {
    Never,
    /// Before 2026-07-28: by a request to the client, while its call stays open.
    ByRequest(Peer<RoleServer>),
    /// By a result that has the client call again with the answers.
    ByResult,
}

impl Asking {
    pub(super) fn of(context: &RequestContext<RoleServer>) -> Self {
        if !takes_forms(context) {
            return Self::Never;
        }
        match context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28) {
            true => Self::ByResult,
            false => Self::ByRequest(context.peer.clone()),
        }
    }
}

/// The `requestState` of a call that has asked by its result.
#[derive(Serialize, Deserialize)]
pub(super) struct Round {
    pub run_id: String,
    pub number: u32,
}

impl Round {
    /// `None` if there is nothing that the client can be asked.
    pub(super) fn ask(self, interrupts: &[Interrupt]) -> Option<InputRequiredResult> {
        let requests = input_requests(interrupts);
        let state = Json::of(&self).to_string();
        (!requests.is_empty() && self.number <= MAX_ROUNDS)
            .then(|| InputRequiredResult::new(Some(requests), Some(state)))
    }
}

/// Takes the answers to a [`Round`]. False if the person has left one open.
pub(super) async fn take_answers(tenant: &TenantHost, answers: InputResponses) -> bool {
    let mut are_decided = !answers.is_empty();
    for (interrupt_id, answer) in answers {
        are_decided &= match tenant.interrupt(&interrupt_id).await {
            Ok(interrupt) => decide(tenant, &interrupt, answer).await,
            Err(_) => false,
        };
    }
    are_decided
}

/// Asks about each in turn. False if the person has left one open.
pub(super) async fn ask_by_request(
    tenant: &TenantHost,
    client: &Peer<RoleServer>,
    interrupts: &[Interrupt],
) -> bool {
    for interrupt in interrupts {
        let Some(question) = question(interrupt) else { return false };
        let Ok(ClientResult::ElicitResult(answer)) =
            client.send_request(ServerRequest::ElicitRequest(question)).await
        else {
            return false;
        };
        if !decide(tenant, interrupt, json!(answer)).await {
            return false;
        }
    }
    true
}

async fn decide(tenant: &TenantHost, interrupt: &Interrupt, answer: Value) -> bool {
    let decided = take_answer(tenant, interrupt, answer).await;
    decided
        .inspect_err(|why| tracing::warn!("the client's answer was not taken: {why}"))
        .unwrap_or(false)
}
