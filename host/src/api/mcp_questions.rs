//! Puts what a run waits for to an MCP client as a form, and takes the answer.

use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
    InputRequests,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use crate::error::{Result, error};
use crate::host::TenantHost;
use crate::runs::{Decision, Interrupt};
use crate::text::{one_line, printable};
use crate::waits::InterruptKind;

/// For the audit, where there is no key.
const ACTOR: &str = "the person at the agent's client";
/// A person must see all that they approve, so a larger call is left to `packhost waiting`.
const MAX_SHOWN_SIZE: usize = 8000;

pub(super) fn takes_forms(context: &RequestContext<RoleServer>) -> bool {
    let capability = context.client_capabilities().and_then(|all| all.elicitation);
    // One that names no mode takes forms.
    capability.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// By the interrupts' ids.
pub(super) fn input_requests(interrupts: &[Interrupt]) -> InputRequests {
    let request =
        |it: &Interrupt| Some((it.interrupt_id.clone(), InputRequest::Elicitation(question(it)?)));
    interrupts.iter().filter_map(request).collect()
}

/// `None` for what a form cannot settle.
pub(super) fn question(interrupt: &Interrupt) -> Option<ElicitRequest> {
    let server = &interrupt.server_id;
    let no_fields = || json!({ "type": "object", "properties": {} });
    let (message, schema) = match interrupt.kind {
        InterruptKind::Approval | InterruptKind::Input if interrupt.from_pack => {
            let message = format!(
                "The pack `{}` asks, in its own words: {}",
                interrupt.type_id,
                interrupt.packs_words()
            );
            (
                one_line(&message).into_owned(),
                interrupt.schema.as_ref().map_or_else(no_fields, |it| it.to_value()),
            )
        }
        InterruptKind::Approval => {
            let arguments = interrupt.arguments.as_ref();
            let arguments =
                arguments.map_or("{}".into(), |json| json.clone().compacted().to_string());
            let tool = interrupt.tool.as_deref()?;
            // The reason comes first, so that no argument can pass for it.
            let reason =
                interrupt.reason.as_ref().map(|reason| format!("({reason}) ")).unwrap_or_default();
            let message = format!(
                "{reason}Allow the call of `{tool}` on server `{server}` with {arguments}?"
            );
            (one_line(&message).into_owned(), no_fields())
        }
        InterruptKind::Input => {
            let message =
                format!("Server `{server}` asks: {}", printable(interrupt.message.as_deref()?));
            (message, interrupt.schema.as_ref()?.to_value())
        }
        InterruptKind::External | InterruptKind::Login | InterruptKind::Signal => return None,
    };
    let requested_schema =
        serde_json::from_value(schema).ok().filter(|_| message.len() <= MAX_SHOWN_SIZE)?;
    Some(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    }))
}

/// False if the person closed the form, which decides nothing.
pub(super) async fn take_answer(
    tenant: &TenantHost,
    interrupt: &Interrupt,
    answer: Value,
) -> Result<bool> {
    let answer: ElicitResult = serde_json::from_value(answer)
        .map_err(|_| error!(Invalid, "an answer has an `action`, and maybe `content`"))?;
    let decision = match (answer.action, answer.content) {
        (ElicitationAction::Accept, Some(content)) if interrupt.kind == InterruptKind::Input => {
            Decision::Answer(content.into())
        }
        (ElicitationAction::Accept, _) => Decision::Accept,
        (ElicitationAction::Decline, _) => Decision::Decline,
        _ => return Ok(false),
    };
    let actor = tenant.principal().subject().unwrap_or(ACTOR.into());
    tenant.decide(&interrupt.interrupt_id, decision, &actor).await.map(|_| true)
}
