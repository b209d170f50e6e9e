//! `/scripts`, and retrying a run.

use axum::Extension;
use axum::http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey, OwnId, labels};
use super::reply::{Refusal, Reply, ok};
use super::runs::answer_with_outcome;
use crate::config::Scope;
use crate::json::Json;
use crate::runs::{RetryRequest, Submission};
use crate::scripts::Script;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewScript {
    /// JavaScript or TypeScript, of at most 1 MiB.
    code: String,
    /// `{}` if absent.
    #[serde(default, rename = "input")]
    #[schemars(with = "Json")]
    _input: serde::de::IgnoredAny,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Retry {
    /// Runs in place of a submitted script. It needs the scope `scripts`.
    code: Option<String>,
    /// Runs this node as it is today, in place of the version that failed. It needs the scope `runs`.
    workflow_id: Option<String>,
}

pub(super) async fn submit(
    Extension(tenant): AsTenant,
    key: IdempotencyKey,
    headers: HeaderMap,
    body: JsonBody,
) -> Reply {
    let script = Script::new(body.parse::<NewScript>()?.code);
    let input = body.json.member("input").unwrap_or_else(Json::empty_object);
    let key = key.request_key(&tenant, "/scripts", &body.json);
    let started = tenant
        .start_script(script, Submission::awaited(input, labels(&headers, "rest"), key))
        .await?;
    // The run has its own charge for them, and may take long.
    drop(body);
    answer_with_outcome(&tenant, started).await
}

pub(super) async fn retry_plan(Extension(tenant): AsTenant, OwnId { id }: OwnId) -> Reply {
    ok(&tenant.retry_plan(&id).await?)
}

pub(super) async fn retry(
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    IdempotencyKey(key): IdempotencyKey,
    headers: HeaderMap,
    body: JsonBody,
) -> Reply {
    let Retry { code, workflow_id } = body.parse()?;
    let mut request = RetryRequest {
        labels: labels(&headers, "rest"),
        key: key.map(|key| (key, body.json.clone())),
        ..RetryRequest::default()
    };
    match (code, workflow_id) {
        (Some(_), Some(_)) => {
            return Err(Refusal::invalid("give `code` or `workflowId`, not both"));
        }
        (Some(code), None) => {
            request.pack = Some(tenant.submitted_script(Script::new(code)).await?)
        }
        (None, Some(workflow)) => {
            tenant.principal().require(Scope::Runs, "`workflowId`")?;
            let (pack, node) = tenant.find_node(&workflow).await?;
            request.pack = Some(pack);
            request.node = Some(node);
            request.labels.workflow_id = Some(workflow);
        }
        (None, None) => {}
    }
    let started = tenant.start_retry(&id, request).await?;
    drop(body);
    answer_with_outcome(&tenant, started).await
}
