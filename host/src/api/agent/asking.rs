//! Asks the person at a desktop client to decide what a run waits for, by MCP's elicitation.

use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    InputRequest, InputRequiredResult, InputResponses, ProtocolVersion, ServerRequest,
};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::{Decision, Interrupt};
use crate::text::{one_line, printable};
use crate::waits::InterruptKind;

/// For the audit.
const ACTOR: &str = "the person at the agent's client";
/// A person must see all that they approve, so a larger call is left to `packhost waiting`.
const MAX_SHOWN_SIZE: usize = 8000;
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
        let capability = context.client_capabilities().and_then(|all| all.elicitation);
        // One that names no mode takes forms.
        if !capability.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()) {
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
        let request = |it: &Interrupt| {
            Some((it.interrupt_id.clone(), InputRequest::Elicitation(question(it)?)))
        };
        let requests: std::collections::BTreeMap<_, _> =
            interrupts.iter().filter_map(request).collect();
        let state = Json::of(&self).to_string();
        (!requests.is_empty() && self.number <= MAX_ROUNDS)
            .then(|| InputRequiredResult::new(Some(requests), Some(state)))
    }
}

/// Takes the answers to a [`Round`]. False if the person has left one open.
pub(super) async fn take_answers(tenant: &TenantHost, answers: InputResponses) -> bool {
    let mut are_decided = !answers.is_empty();
    for (interrupt_id, answer) in answers {
        are_decided &= match (tenant.interrupt(&interrupt_id).await, serde_json::from_value(answer))
        {
            (Ok(interrupt), Ok(answer)) => decide(tenant, &interrupt, answer).await,
            _ => false,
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
        if !decide(tenant, interrupt, answer).await {
            return false;
        }
    }
    true
}

/// `None` for what a form cannot settle.
fn question(interrupt: &Interrupt) -> Option<ElicitRequest> {
    let server = &interrupt.server_id;
    let (message, schema) = match interrupt.kind {
        InterruptKind::Approval => {
            let arguments = interrupt
                .arguments
                .as_ref()
                .map_or("{}".into(), |json| json.clone().compacted().to_string());
            let tool = interrupt.tool.as_deref()?;
            let message = one_line(&format!(
                "Allow the call of `{tool}` on server `{server}` with {arguments}?"
            ))
            .into_owned();
            (message, json!({ "type": "object", "properties": {} }))
        }
        InterruptKind::Input => {
            let message =
                format!("Server `{server}` asks: {}", printable(interrupt.message.as_deref()?));
            (message, interrupt.schema.as_ref()?.to_value())
        }
        InterruptKind::External | InterruptKind::Login => return None,
    };
    let requested_schema =
        serde_json::from_value(schema).ok().filter(|_| message.len() <= MAX_SHOWN_SIZE)?;
    Some(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    }))
}

/// Closing the form decides nothing.
async fn decide(tenant: &TenantHost, interrupt: &Interrupt, answer: ElicitResult) -> bool {
    let decision = match (answer.action, answer.content) {
        (ElicitationAction::Accept, Some(content)) if interrupt.kind == InterruptKind::Input => {
            Decision::Answer(content.into())
        }
        (ElicitationAction::Accept, _) => Decision::Accept,
        (ElicitationAction::Decline, _) => Decision::Decline,
        _ => return false,
    };
    let decided = tenant.decide(&interrupt.interrupt_id, decision, ACTOR).await;
    decided.inspect_err(|why| tracing::warn!("the client's answer was not taken: {why}")).is_ok()
}
