//! What runs wait for, and deciding it.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::{Call, closed};
use super::reply::{Refusal, Reply, ok};
use crate::error::ErrorKind;
use crate::json::Json;
use crate::runs::{Decision, Interrupt};

pub(super) const MAX_LISTED: u64 = 1000;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InterruptList")]
pub(super) struct List {
    interrupts: Vec<Interrupt>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Resume {
    resume_value: ResumeValue,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ResumeValue {
    interrupt_id: String,
    action: Action,
    /// The answer to a server's question.
    content: Option<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
}

pub(super) async fn list(call: Call) -> Reply {
    let (tenant, limit) = (call.tenant()?, call.number("limit", 1..=MAX_LISTED)?.unwrap_or(100));
    ok(&List { interrupts: tenant.interrupts(limit as usize).await? })
}

pub(super) async fn decide(mut call: Call) -> Reply {
    let (tenant, run_id) = (call.tenant()?, call.id_in_path()?);
    let ResumeValue { interrupt_id, action, content } =
        closed::<Resume>(&call.json().await?)?.resume_value;
    let node = tenant.run_row(&run_id).await?.node;
    if call.parts.uri.path().rsplit('/').next() != Some(&node) {
        return Err(Refusal::not_found(format!("the run's node is `{node}`")));
    }
    match tenant.interrupt(&interrupt_id).await {
        Ok(interrupt) if interrupt.run_id == run_id => {}
        Err(why) if why.kind() != ErrorKind::NotFound => return Err(why.into()),
        _ => {
            return Err(Refusal::new(
                StatusCode::CONFLICT,
                "interrupt_already_resolved",
                "the run is not waiting for this `interruptId`",
            ));
        }
    }
    let decision = match action {
        Action::Accept => content.map_or(Decision::Accept, Decision::Answer),
        Action::Decline => Decision::Decline,
    };
    let (actor, key) =
        (call.identity()?.subject.clone(), call.idempotency_key()?.map(str::to_owned));
    ok(&tenant.decide_once(&interrupt_id, decision, &actor, key.as_deref()).await?)
}
