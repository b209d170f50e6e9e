//! OpenWOP's run routes, and `/invoke`.

use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::{Call, closed};
use super::reply::{Refusal, Reply, json_with, ok};
use crate::calls::RunError;
use crate::json::Json;
use crate::runs::{Labels, RunSummary, Submission};
use crate::store::{RunRow, RunStatus};

pub(super) const EVENT_LOG_VERSION: u32 = 3;
pub(super) const MAX_LISTED: u64 = 500;
const MAX_TAGS: usize = 100;
const MAX_TAG_LENGTH: usize = 256;
const MAX_METADATA_SIZE: usize = 16 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NewRun {
    /// A node's type id, or a name under `[workflows]`.
    workflow_id: String,
    /// The node's input. `{}` if absent.
    #[serde(default, rename = "inputs")]
    #[schemars(with = "Json")]
    _inputs: serde::de::IgnoredAny,
    tags: Option<Vec<String>>,
    metadata: Option<Json>,
    /// Kept and shown, but not acted on.
    configurable: Option<Json>,
    /// If given, the key's own tenant.
    tenant_id: Option<String>,
    /// Ignored, as a tenant has no scopes within it.
    #[serde(rename = "scopeId")]
    _scope_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Created {
    run_id: String,
    status: &'static str,
    events_url: String,
    status_url: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Snapshot {
    run_id: String,
    pub workflow_id: String,
    status: RunStatus,
    pub owner: Value,
    event_log_schema_version: u32,
    /// Set while it waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    current_node_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    configurable: Option<Json>,
}

impl Snapshot {
    pub(super) fn of(row: &RunRow) -> Self {
        let labels = Labels::of(row);
        let subject = json!({
            "issuer": "urn:packhost:api-key",
            "subjectId": labels.subject.as_deref().unwrap_or("operator"),
            "tenant": row.tenant,
            "lane": "api-key",
            "kind": "workload",
        });
        Self {
            run_id: row.id.clone(),
            workflow_id: labels.workflow_id.unwrap_or_else(|| format!("{}.{}", row.pack, row.node)),
            status: row.status,
            owner: json!({ "tenant": row.tenant, "subject": subject }),
            event_log_schema_version: EVENT_LOG_VERSION,
            current_node_id: row.status.is_waiting().then(|| row.node.clone()),
            error: row.error.as_ref().and_then(RunError::read),
            tags: labels.tags,
            metadata: labels.metadata.and_then(|text| text.parse().ok()),
            configurable: labels.configurable.and_then(|text| text.parse().ok()),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page {
    runs: Vec<Listed>,
    /// The `cursor` of the next page, if there may be one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Listed {
    Snapshot(Box<Snapshot>),
    /// With `view=summary`.
    Summary(RunSummary),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancel {
    /// Written to the host's log.
    reason: Option<String>,
}

pub(super) async fn create(mut call: Call) -> Reply {
    let (tenant, body) = (call.tenant()?, call.json().await?);
    let request: NewRun = closed(&body)?;
    if request.tenant_id.is_some_and(|named| named != tenant.name()) {
        return Err(Refusal::forbidden("`tenantId` is not the key's tenant"));
    }
    if request.tags.as_ref().is_some_and(|tags| {
        tags.len() > MAX_TAGS || tags.iter().any(|tag| tag.chars().count() > MAX_TAG_LENGTH)
    }) {
        return Err(Refusal::invalid(format!(
            "a run has at most {MAX_TAGS} tags of {MAX_TAG_LENGTH} characters"
        )));
    }
    if request.configurable.as_ref().is_some_and(|set| set.field::<u64>("version") != Some(1)) {
        return Err(Refusal::invalid("`configurable` needs `version: 1`"));
    }
    let small_object = |name: &str, value: Option<Json>| match value {
        Some(value) if !value.is_object() || value.as_str().len() > MAX_METADATA_SIZE => {
            Err(Refusal::invalid(format!("`{name}` is an object of at most 16 KiB")))
        }
        value => Ok(value.map(|value| value.to_string())),
    };
    let (metadata, configurable) = (
        small_object("metadata", request.metadata)?,
        small_object("configurable", request.configurable)?,
    );
    let labels = Labels { tags: request.tags, metadata, configurable, ..call.labels("rest")? };
    let input = body.member("inputs").unwrap_or_else(Json::empty_object);
    let key = call.request_key("/runs", &body)?;
    let started = tenant
        .start(
            &request.workflow_id,
            Submission { is_awaited: false, ..Submission::awaited(input, labels, key) },
        )
        .await?;
    let status_url = format!("/runs/{}", started.run_id.replace('/', "~2F"));
    let created = Created {
        run_id: started.run_id,
        status: "running",
        events_url: format!("{status_url}/events"),
        status_url,
    };
    Ok(replayed_if(started.outcome.is_none(), json_with(StatusCode::CREATED, &created)))
}

pub(super) async fn invoke(mut call: Call) -> Reply {
    let (tenant, workflow, input) = (call.tenant()?, call.name_in_path()?, call.json().await?);
    let (labels, key) =
        (call.labels("rest")?, call.request_key(&format!("/invoke/{workflow}"), &input)?);
    let started = tenant.start(&workflow, Submission::awaited(input, labels, key)).await?;
    let (is_replay, run) = (started.outcome.is_none(), tenant.outcome(started).await?);
    let status = if run.status.is_waiting() { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok(replayed_if(is_replay, json_with(status, &run)))
}

/// A run's id without its tenant.
pub(super) fn opaque(run_id: &str) -> &str {
    run_id.rsplit('/').next().unwrap_or_default()
}

fn replayed_if(is_replay: bool, mut response: Response) -> Response {
    if is_replay {
        response
            .headers_mut()
            .insert("openwop-idempotent-replay", HeaderValue::from_static("true"));
    }
    response
}

pub(super) async fn show(call: Call) -> Reply {
    let (tenant, id) = (call.tenant()?, call.id_in_path()?);
    ok(&Snapshot::of(&tenant.run_row(&id).await?))
}

pub(super) async fn details(call: Call) -> Reply {
    let (tenant, id) = (call.tenant()?, call.id_in_path()?);
    ok(&tenant.run_details(&id).await?)
}

pub(super) async fn list(call: Call) -> Reply {
    let (tenant, status, limit) = (
        call.tenant()?,
        call.choice("status")?,
        call.number("limit", 1..=MAX_LISTED)?.unwrap_or(50) as usize,
    );
    let position = |cursor: String| {
        let (time, id) = cursor
            .split_once('-')
            .filter(|(_, id)| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
        Some((time.parse().ok()?, format!("{}/{id}", tenant.name())))
    };
    let before = call
        .query("cursor")
        .map(|cursor| {
            position(cursor)
                .ok_or_else(|| Refusal::invalid("`cursor` is not a page's `nextCursor`"))
        })
        .transpose()?;
    let rows = tenant.run_rows(status, before, limit).await?;
    let last = rows.last().filter(|_| rows.len() == limit);
    let next_cursor = last.map(|row| format!("{}-{}", row.created_at, opaque(&row.id)));
    let is_summary = call.query("view").is_some_and(|view| view == "summary");
    let listed = |row: &RunRow| {
        if is_summary {
            Listed::Summary(row.into())
        } else {
            Listed::Snapshot(Snapshot::of(row).into())
        }
    };
    ok(&Page { runs: rows.iter().map(listed).collect(), next_cursor })
}

pub(super) async fn cancel(mut call: Call) -> Reply {
    let (tenant, id) = (call.tenant()?, call.id_in_path()?);
    let reason = closed::<Cancel>(&call.json().await?)?.reason.unwrap_or_default();
    let key = call.idempotency_key()?.map(str::to_owned);
    let run = tenant.cancel_once(&id, key.as_deref()).await?;
    tracing::info!(run = id, by = call.identity()?.subject, reason = %crate::text::shorten(&reason, 500), "cancelled");
    ok(&run)
}
