//! What runs wait for, and deciding it.

use axum::Extension;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey, InPath, InQuery, Named, OwnId};
use super::pages::{PageQuery, respond};
use super::reply::{Refusal, Reply, ok};
use super::resume_value::Resume;
use crate::error::ErrorKind;
use crate::runs::{Interrupt, Unnamed};
use crate::text::shorten;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InterruptList")]
pub(super) struct List {
    interrupts: Vec<Interrupt>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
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
    let mut value = body.parse::<Resume>()?.resume_value;
    let feedback = value.feedback.take();
    let (decision, named) = value.decision()?;
    let run = tenant.run_row_of_any_pack(&run_id).await?;
    if path.node_id != run.node {
        return Err(Refusal::not_found(format!("the run's node is `{}`", run.node)));
    }
    let interrupt_id = match named {
        Some(id) => id,
        None => only_interrupt(tenant.unnamed_interrupt(&run, key.as_deref()).await?)?,
    };
    match tenant.interrupt(&interrupt_id).await {
        Ok(interrupt) if interrupt.run_id == run_id => {}
        Err(why) if why.kind() != ErrorKind::NotFound => return Err(why.into()),
        _ => return Err(already_resolved("the run is not waiting for this `interruptId`")),
    }
    let actor = tenant.principal().actor();
    let decided = tenant.decide_once(&interrupt_id, decision, &actor, key.as_deref()).await?;
    if let Some(feedback) = feedback {
        tracing::info!(interrupt = interrupt_id, feedback = %shorten(&feedback, 500), "feedback");
    }
    ok(&decided)
}

fn only_interrupt(found: Unnamed) -> Result<String, Refusal> {
    let (refusal, ids) = match found {
        Unnamed::Is(id) => return Ok(id),
        Unnamed::NoneOpen => {
            return Err(already_resolved(
                "the run had no open interrupt when this request first came",
            ));
        }
        Unnamed::Several(ids) => (
            Refusal::invalid("the node has several open interrupts; name one as `interruptId`"),
            ids,
        ),
        Unnamed::NeedsKey(id) => {
            let message = "an earlier interrupt of this run has ended, and this may be a repeat of its decision; \
                to decide the open one, send a new Idempotency-Key or its `interruptId`";
            (already_resolved(message), vec![id])
        }
    };
    Err(refusal.with_details(json!({ "interruptIds": ids })))
}

fn already_resolved(message: &str) -> Refusal {
    Refusal::new(StatusCode::CONFLICT, "interrupt_already_resolved", message)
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
    InPath(Named { name }): InPath<Named>,
    IdempotencyKey(key): IdempotencyKey,
    body: JsonBody,
) -> Reply {
    let run_id = tenant.signal(&id, &name, body.json.clone(), key.as_deref()).await?;
    ok(&Signalled { run_id, name })
}
