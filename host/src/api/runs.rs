//! OpenWOP's run routes, and `/invoke`.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{OriginalUri, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::body::JsonBody;
use super::configurable::Configurable;
use super::extract::{AsTenant, IdempotencyKey, InPath, InQuery, OwnId, Within, labels};
use super::pages::{PageWriter, Wanted, respond};
use super::reply::{Refusal, Reply, json_with, ok};
use super::state::Api;
use crate::calls::{Bounds, RunError};
use crate::error::Result as HostResult;
use crate::host::{self, TenantHost};
use crate::json::Json;
use crate::run_state::RunStatus;
use crate::runs::{DetailsReader, Labels, RunSummary, Started, Submission};
use crate::store::{self, RunRow, RunSearch};
use crate::time::{deserialize_optional_timestamp, timestamp};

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
    /// OpenWOP's options, of which `run.runTimeoutMs` and `budget.maxToolCalls` bound the run.
    #[schemars(with = "Option<Configurable>")]
    configurable: Option<Json>,
    /// If given, the key's own tenant.
    tenant_id: Option<String>,
    /// Ignored, as a tenant has no scopes within it.
    #[serde(rename = "scopeId")]
    _scope_id: Option<String>,
}

impl NewRun {
    fn check(&self, tenant: &TenantHost) -> Result<(), Refusal> {
        if self.tenant_id.as_ref().is_some_and(|named| named != tenant.name()) {
            return Err(Refusal::forbidden("`tenantId` is not the key's tenant"));
        }
        let tags = self.tags.as_deref().unwrap_or_default();
        if tags.len() > MAX_TAGS || tags.iter().any(|tag| tag.chars().count() > MAX_TAG_LENGTH) {
            return Err(Refusal::invalid(format!(
                "a run has at most {MAX_TAGS} tags of {MAX_TAG_LENGTH} characters"
            )));
        }
        Ok(())
    }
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
    workflow_id: String,
    status: RunStatus,
    owner: Value,
    event_log_schema_version: u32,
    /// Set while it waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    current_node_id: Option<String>,
    /// While it is asleep, `packhost.sleep` has its `wakeAt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    extensions: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<RunError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    configurable: Option<Json>,
}

impl Snapshot {
    fn of(row: &RunRow) -> Self {
        let labels = Labels::of(row);
        Self {
            run_id: row.id.clone(),
            workflow_id: labels.workflow_id(row),
            status: row.status(),
            owner: labels.owner(row),
            event_log_schema_version: EVENT_LOG_VERSION,
            current_node_id: row.status().is_waiting().then(|| row.node.clone()),
            extensions: row
                .wake_at()
                .map(|at| json!({ "packhost.sleep": { "wakeAt": timestamp(at) } })),
            error: row.error.clone(),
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
    /// The `cursor` of the next page, if there is one.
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

pub(super) async fn create(
    State(api): State<Arc<Api>>,
    Extension(tenant): AsTenant,
    OriginalUri(uri): OriginalUri,
    key: IdempotencyKey,
    headers: HeaderMap,
    body: JsonBody,
) -> Reply {
    let request: NewRun = body.parse()?;
    request.check(&tenant)?;
    let configurable = small_object("configurable", request.configurable.clone())?;
    let bounds = match &request.configurable {
        Some(given) => api.configurable.bounds(given).await?,
        None => Bounds::default(),
    };
    let labels = Labels {
        tags: request.tags,
        metadata: small_object("metadata", request.metadata)?,
        configurable,
        bounds,
        ..labels(&headers, "rest")
    };
    let input = body.json.member("inputs").unwrap_or_else(Json::empty_object);
    let submission =
        Submission::stored_at_once(input, labels, key.request_key(&tenant, "/runs", &body.json));
    let started = tenant.start_workflow(&request.workflow_id, submission).await?;
    // The request's own path, since an embedder may have mounted the API under a prefix.
    let status_url = format!("{}/{}", uri.path(), started.run_id.replace('/', "~2F"));
    let created = Created {
        run_id: started.run_id,
        status: "running",
        events_url: format!("{status_url}/events"),
        status_url,
    };
    Ok(replayed_if(started.execution.is_none(), json_with(StatusCode::CREATED, &created)))
}

fn small_object(name: &str, value: Option<Json>) -> Result<Option<String>, Refusal> {
    match value {
        Some(value) if !value.is_object() || value.as_str().len() > MAX_METADATA_SIZE => {
            Err(Refusal::invalid(format!("`{name}` is an object of at most 16 KiB")))
        }
        value => Ok(value.map(|value| value.to_string())),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct InvokePath {
    type_id: String,
}

pub(super) async fn invoke(
    Extension(tenant): AsTenant,
    InPath(path): InPath<InvokePath>,
    key: IdempotencyKey,
    headers: HeaderMap,
    body: JsonBody,
) -> Reply {
    let key = key.request_key(&tenant, &format!("/invoke/{}", path.type_id), &body.json);
    let submission = Submission::awaited(body.json.clone(), labels(&headers, "rest"), key);
    let started = tenant.start_workflow(&path.type_id, submission).await?;
    // The run has its own charge for the input, and may take long.
    drop(body);
    answer_with_outcome(&tenant, started).await
}

/// Answers once the run has ended, waits, or sleeps for longer than `wall_time`.
pub(super) async fn answer_with_outcome(tenant: &TenantHost, started: Started) -> Reply {
    let is_replay = started.execution.is_none();
    let run = tenant.outcome(started).await?;
    let status = if run.is_parked() { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok(replayed_if(is_replay, json_with(status, &run)))
}

fn replayed_if(is_replay: bool, mut response: Response) -> Response {
    if is_replay {
        response
            .headers_mut()
            .insert("openwop-idempotent-replay", HeaderValue::from_static("true"));
    }
    response
}

pub(super) async fn show(Extension(tenant): AsTenant, OwnId { id }: OwnId) -> Reply {
    ok(&Snapshot::of(&tenant.run_row(&id).await?))
}

pub(super) async fn details(Extension(tenant): AsTenant, OwnId { id }: OwnId) -> Reply {
    let reader = tenant.details_reader(&id).await?;
    respond(&tenant, |writer| write_details(writer, reader)).await
}

async fn write_details(
    mut writer: PageWriter,
    mut reader: DetailsReader,
) -> HostResult<PageWriter> {
    fn add<T: Serialize>(writer: &mut PageWriter, page: store::Page<T>) -> bool {
        writer.items(page.rows);
        page.has_more
    }

    let write_head = |writer: &mut PageWriter, head| {
        writer.text("{");
        Json::of(&head).for_each(|name, value| {
            let name = String::from_utf8_lossy(name.as_deref().unwrap_or_default());
            if name != "calls" && name != "decisions" {
                writer.text(&format!("\"{name}\":{value},"));
            }
        });
    };
    writer.page(reader.head(), write_head).await?;
    writer.text("\"calls\":[");
    while writer.page(reader.next_calls(), add).await? {}
    writer.text("],\"decisions\":[");
    while writer.page(reader.next_decisions(), add).await? {}
    writer.text("]}");
    Ok(writer)
}

#[derive(Deserialize)]
pub(super) struct ListQuery {
    id: Option<String>,
    node: Option<String>,
    status: Option<RunStatus>,
    #[serde(default)]
    asleep: bool,
    tag: Option<String>,
    user: Option<String>,
    #[serde(default, deserialize_with = "deserialize_optional_timestamp")]
    since: Option<u64>,
    #[serde(default, deserialize_with = "deserialize_optional_timestamp")]
    until: Option<u64>,
    limit: Option<Within<1, MAX_LISTED>>,
    cursor: Option<String>,
    view: Option<String>,
}

pub(super) async fn list(Extension(tenant): AsTenant, InQuery(query): InQuery<ListQuery>) -> Reply {
    let limit = query.limit.map_or(50, |limit| limit.0 as usize);
    let wanted = Wanted { name: "runs", cursor: query.cursor, limit, max_size: usize::MAX };
    let is_summary = query.view.as_deref() == Some("summary");
    let listed = move |row: &RunRow| match is_summary {
        true => Listed::Summary(row.into()),
        false => Listed::Snapshot(Snapshot::of(row).into()),
    };
    let history = match &query.user {
        Some(user) => tenant.for_user(user).map_err(|why| why.about("`user`"))?.history(),
        None => tenant.history(),
    };
    let ListQuery { id, node, status, asleep: is_asleep, tag, since, until, .. } = query;
    let search = RunSearch { id, node, status, is_asleep, tag, since, until };
    let read = move |cursor: Option<String>, limit| {
        let history = history.clone();
        let search = search.clone();
        async move {
            let page = history.run_rows(&search, cursor.as_deref(), limit).await?;
            let items = page.items.iter().map(listed).collect();
            Ok(host::Listed { items, next_cursor: page.next_cursor })
        }
    };
    respond(&tenant, |writer| writer.listing(wanted, read)).await
}
