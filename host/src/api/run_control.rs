//! Pausing, resuming and cancelling runs.

use axum::Extension;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::body::JsonBody;
use super::extract::{AsTenant, IdempotencyKey, OwnId};
use super::reply::{Refusal, Reply, json_with, ok};
use crate::error::{Error, ErrorKind};
use crate::host::TenantHost;
use crate::run_state::{DrainPolicy, PauseStep, RunStatus};
use crate::runs::Run;
use crate::text::shorten;
use crate::time::timestamp;

const MAX_RUN_IDS: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WithReason {
    /// Written to the host's log.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct PauseRequest {
    /// Shown in `run.paused`.
    reason: Option<String>,
    #[serde(default)]
    drain_policy: DrainPolicy,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Paused {
    run_id: String,
    status: RunStatus,
    paused_at: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Resumed {
    run_id: String,
    status: RunStatus,
    resumed_at: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct BulkCancel {
    #[schemars(length(min = 1, max = 100))]
    run_ids: Vec<String>,
    /// Written to the host's log.
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct BulkResults {
    /// In the order of `runIds`.
    results: Vec<BulkResult>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct BulkResult {
    run_id: String,
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<RunStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Refusal>,
}

pub(super) async fn pause(
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    IdempotencyKey(key): IdempotencyKey,
    body: JsonBody,
) -> Reply {
    let run_id = id.trim_end_matches(":pause").to_owned();
    let PauseRequest { reason, drain_policy } = body.parse()?;
    let step = PauseStep::Paused { policy: drain_policy, reason };
    let paused_at = take_step(&tenant, &run_id, step, key).await?;
    Ok(json_with(StatusCode::ACCEPTED, &Paused { run_id, status: RunStatus::Paused, paused_at }))
}

pub(super) async fn resume(
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    IdempotencyKey(key): IdempotencyKey,
    body: JsonBody,
) -> Reply {
    let run_id = id.trim_end_matches(":resume").to_owned();
    let WithReason { reason } = body.parse()?;
    let resumed_at = take_step(&tenant, &run_id, PauseStep::Resumed, key).await?;
    log(&tenant, &run_id, reason.as_deref(), "resumed");
    Ok(json_with(StatusCode::ACCEPTED, &Resumed { run_id, status: RunStatus::Running, resumed_at }))
}

/// Gives the step's time.
async fn take_step(
    tenant: &TenantHost,
    run_id: &str,
    step: PauseStep,
    key: Option<String>,
) -> Result<String, Refusal> {
    match tenant.take_pause_step(run_id, step, key.as_deref()).await {
        Ok(at) => Ok(timestamp(at)),
        Err(why) if why.kind() == ErrorKind::Conflict => {
            let status = tenant.run_row(run_id).await?.status();
            Err(Refusal::from(why).with_details(json!({ "runStatus": status })))
        }
        Err(why) => Err(why.into()),
    }
}

pub(super) async fn cancel(
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    IdempotencyKey(key): IdempotencyKey,
    body: JsonBody,
) -> Reply {
    let WithReason { reason } = body.parse()?;
    ok(&cancel_one(&tenant, &id, key.as_deref(), reason.as_deref()).await?)
}

pub(super) async fn bulk_cancel(
    Extension(tenant): AsTenant,
    IdempotencyKey(key): IdempotencyKey,
    body: JsonBody,
) -> Reply {
    let BulkCancel { run_ids, reason } = body.parse()?;
    if !(1..=MAX_RUN_IDS).contains(&run_ids.len()) {
        let refusal = Refusal::invalid(format!("`runIds` has from 1 to {MAX_RUN_IDS} ids"));
        return Err(refusal.with_details(json!({ "maxRunIds": MAX_RUN_IDS })));
    }
    let mut results = Vec::new();
    for run_id in run_ids {
        let cancelled = cancel_one(&tenant, &run_id, key.as_deref(), reason.as_deref()).await;
        results.push(BulkResult {
            run_id,
            ok: cancelled.is_ok(),
            status: cancelled.as_ref().ok().map(|run| run.status),
            error: cancelled.err().map(Refusal::from),
        });
    }
    ok(&BulkResults { results })
}

async fn cancel_one(
    tenant: &TenantHost,
    run_id: &str,
    key: Option<&str>,
    reason: Option<&str>,
) -> Result<Run, Error> {
    let run = tenant.cancel_once(run_id, key).await?;
    log(tenant, run_id, reason, "cancelled");
    Ok(run)
}

fn log(tenant: &TenantHost, run_id: &str, reason: Option<&str>, what: &str) {
    let reason = shorten(reason.unwrap_or_default(), 500);
    tracing::info!(run = run_id, by = tenant.principal().actor(), %reason, "{what}");
}
