//! The payloads of `interrupt.requested` and `interrupt.resolved`.

use serde_json::{Value, json};

use super::interrupt::Interrupt;
use super::labels::opaque;
use crate::config::OpenWop;
use crate::store::ClosedWait;
use crate::tools::mcp_tool_id;
use crate::waits::{InterruptKind, InterruptState, WaitRow};

/// Like every event, it holds no arguments: `GET /interrupts` has those.
pub(super) fn requested(wait: &WaitRow, mode: OpenWop) -> Value {
    let interrupt = Interrupt::from(wait.clone());
    let mut data = data_of(&interrupt);
    if let (OpenWop::Compatible, Value::Object(data), Value::Object(facts)) =
        (mode, &mut data, facts_of(&interrupt))
    {
        data.extend(facts);
    }
    let timeout_ms = wait.expires_at.saturating_sub(wait.created_at);
    json!({ "kind": name_of(wait.kind), "key": opaque(&wait.id), "data": data, "timeoutMs": timeout_ms })
}

/// Only what OpenWOP's schema allows for the kind.
fn data_of(interrupt: &Interrupt) -> Value {
    let Interrupt { interrupt_id: id, server_id, from_pack, .. } = interrupt;
    let message = interrupt.message.as_deref().filter(|message| !message.is_empty());
    let asker = match &interrupt.tool {
        _ if *from_pack => "pack".into(),
        Some(tool) => mcp_tool_id(server_id, tool),
        None => format!("mcp:{server_id}"),
    };
    let event = |kind: &str| json!({ "eventType": kind, "correlation": facts_of(interrupt) });
    match interrupt.kind {
        InterruptKind::Approval => {
            let mut data = json!({
                "artifactId": id, "artifactType": "tool-call", "title": format!("Allow a call of {asker}?"),
                "actions": ["accept", "reject"], "artifactData": facts_of(interrupt),
            });
            if *from_pack {
                data["artifactType"] = "pack-question".into();
                data["title"] =
                    format!("The pack {} asks, in its own words", interrupt.type_id).into();
                data["description"] = message.unwrap_or_default().into();
            } else if let Some(reason) = &interrupt.reason {
                data["description"] = reason.as_str().into();
            }
            data
        }
        InterruptKind::Input => {
            let mut question =
                json!({ "id": id, "question": message.unwrap_or("Fill in the form.") });
            if let Some(schema) = interrupt.schema.as_ref().filter(|schema| schema.is_object()) {
                question["schema"] = schema.to_value();
            }
            json!({ "questions": [question], "contextType": asker })
        }
        InterruptKind::External => event("packhost.reconciliation"),
        InterruptKind::Login => event("packhost.login"),
        InterruptKind::Signal => event("packhost.signal"),
    }
}

/// packhost's own.
fn facts_of(interrupt: &Interrupt) -> Value {
    let Interrupt { interrupt_id, server_id, tool, effect_id, signal, .. } = interrupt;
    match interrupt.from_pack {
        true => json!({ "interruptId": interrupt_id, "fromPack": true, "signal": signal }),
        false => {
            json!({ "interruptId": interrupt_id, "serverId": server_id, "tool": tool, "effectId": effect_id })
        }
    }
}

pub(super) fn resolved(node: &str, wait: &ClosedWait, mode: OpenWop) -> Value {
    let reason = match (wait.state, mode) {
        (InterruptState::Expired, OpenWop::Strict) => "timeout",
        (state, _) => state.as_str(),
    };
    let mut payload = json!({ "nodeId": node, "interruptId": wait.id, "kind": name_of(wait.kind), "reason": reason });
    let (action, decision) = match (wait.kind, wait.state) {
        (InterruptKind::Approval, InterruptState::Accepted) => ("accept", "granted"),
        (InterruptKind::Approval, InterruptState::Declined) => ("reject", "rejected"),
        (InterruptKind::Approval, InterruptState::Expired) => ("timeout", "rejected"),
        _ => return payload,
    };
    payload["action"] = action.into();
    payload["decision"] = decision.into();
    payload
}

/// OpenWOP's.
fn name_of(kind: InterruptKind) -> &'static str {
    match kind {
        InterruptKind::Approval => "approval",
        InterruptKind::Input => "clarification",
        InterruptKind::External | InterruptKind::Login | InterruptKind::Signal => "external-event",
    }
}
