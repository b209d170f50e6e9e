//! What runs wait for, and deciding it.

use axum::Extension;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey, InPath, InQuery, OwnId, Within};
use super::pages::{Wanted, respond};
use super::reply::{Refusal, Reply, ok};
use crate::error::ErrorKind;
use crate::json::Json;
use crate::runs::{Decision, Interrupt};

pub(super) const MAX_LISTED: u64 = 1000;
/// The console asks for the list again and again, so a page ends once it has this many bytes.
const MAX_PAGE_SIZE: usize = 16 << 20;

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
    /// The answer to a server's question.
    content: Option<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
}

#[derive(Deserialize)]
pub(super) struct ListQuery {
    limit: Option<Within<1, MAX_LISTED>>,
    cursor: Option<String>,
}

pub(super) async fn list(Extension(tenant): AsTenant, InQuery(query): InQuery<ListQuery>) -> Reply {
    let limit = query.limit.map_or(100, |limit| limit.0 as usize);
    let wanted =
        Wanted { name: "interrupts", cursor: query.cursor, limit, max_size: MAX_PAGE_SIZE };
    let own = tenant.clone();
    let read = move |cursor: Option<String>, limit| {
        let tenant = own.clone();
        async move { tenant.interrupts_page(cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(wanted, read)).await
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
