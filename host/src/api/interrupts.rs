//! What runs wait for, and deciding it.

use axum::Extension;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey, InPath, InQuery, OwnId};
use super::pages::{PageQuery, respond};
use super::reply::{Refusal, Reply, ok};
use crate::error::ErrorKind;
use crate::json::Json;
use crate::runs::{Decision, Interrupt};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InterruptList")]
pub(super) struct List {
    interrupts: Vec<Interrupt>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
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
    /// The answer to a question, or a signal's payload.
    content: Option<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
}

pub(super) async fn list(Extension(tenant): AsTenant, InQuery(query): InQuery<PageQuery>) -> Reply {
    let own = tenant.clone();
    let read = move |cursor: Option<String>, limit| {
        let tenant = own.clone();
        async move { tenant.interrupts_page(cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(query.wanted("interrupts"), read)).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NodePath {
    node_id: String,
}

pub(super) async fn decide(
    Extension(tenant): AsTenant,
    OwnId { id: run_id }: OwnId,
    InPath(path): InPath<NodePath>,
    IdempotencyKey(key): IdempotencyKey,
    body: JsonBody,
) -> Reply {
    let ResumeValue { interrupt_id, action, content } = body.parse::<Resume>()?.resume_value;
    let node = tenant.run_row(&run_id).await?.node;
    if path.node_id != node {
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
    let actor = tenant.principal().actor();
    ok(&tenant.decide_once(&interrupt_id, decision, &actor, key.as_deref()).await?)
}

#[derive(Deserialize)]
pub(super) struct SignalPath {
    name: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Signalled {
    /// The run that has the signal, which is the latest retry of the one that was named.
    run_id: String,
    name: String,
}

/// The body is the payload.
pub(super) async fn signal(
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    InPath(SignalPath { name }): InPath<SignalPath>,
    IdempotencyKey(key): IdempotencyKey,
    body: JsonBody,
) -> Reply {
    let run_id = tenant.signal(&id, &name, body.json.clone(), key.as_deref()).await?;
    ok(&Signalled { run_id, name })
}
