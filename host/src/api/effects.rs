//! The ledger's routes.

use axum::Extension;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::JsonBody;
use super::extract::{AsTenant, InQuery, OwnId, Within};
use super::pages::{Wanted, respond};
use super::reply::{Refusal, Reply, ok};
use crate::host::TenantHost;
use crate::json::Json;
use crate::ledger::{EffectRecord, EffectState};
use crate::reconcile::{Reconciliation, Verdict};
use crate::store::EffectStatus;
use crate::time::timestamp;

pub(super) const MAX_LISTED: u64 = 10_000;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EffectList")]
pub(super) struct List {
    effects: Vec<EffectRecord>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfRun {
    run_id: String,
    effects: Vec<RunEffect>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RunEffect {
    effect_id: String,
    node_id: String,
    /// Always 1, since a write is sent once.
    attempt: u32,
    keying: &'static str,
    /// OpenWOP's word: `claimed`, `completed`, `released`, or `escaped` for unknown.
    state: &'static str,
    at: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct WithResult {
    /// A UUID that the caller mints once, and repeats on a retry.
    event_id: String,
    attempt_id: String,
    /// A whole `CallToolResult`.
    #[serde(rename = "result")]
    #[schemars(with = "Json")]
    _result: serde::de::IgnoredAny,
    evidence: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct WithError {
    /// A UUID that the caller mints once, and repeats on a retry.
    event_id: String,
    attempt_id: String,
    effect: Confirmed,
    message: String,
    evidence: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Confirmed {
    Applied,
    /// As packs and the command line spell it, too.
    #[serde(alias = "not-applied")]
    NotApplied,
}

#[derive(Deserialize)]
pub(super) struct ListQuery {
    state: Option<EffectState>,
    limit: Option<Within<1, MAX_LISTED>>,
    cursor: Option<String>,
}

pub(super) async fn list(Extension(tenant): AsTenant, InQuery(query): InQuery<ListQuery>) -> Reply {
    let limit = query.limit.map_or(1000, |limit| limit.0 as usize);
    let wanted = Wanted { name: "effects", cursor: query.cursor, limit, max_size: usize::MAX };
    let own = tenant.clone();
    let read = move |cursor: Option<String>, limit| {
        let tenant = own.clone();
        async move { tenant.effects_page(query.state, cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(wanted, read)).await
}

pub(super) async fn show(Extension(tenant): AsTenant, OwnId { id }: OwnId) -> Reply {
    ok(&tenant.effect(&id).await?)
}

pub(super) async fn of_run(Extension(tenant): AsTenant, OwnId { id: run_id }: OwnId) -> Reply {
    let run = tenant.run_row(&run_id).await?;
    let describe = |effect: EffectStatus| RunEffect {
        node_id: run.node.clone(),
        attempt: 1,
        keying: if effect.explicit_key { "business-identity" } else { "activity-recipe" },
        state: match effect.state {
            EffectState::Sending | EffectState::AwaitingInput | EffectState::Working => "claimed",
            EffectState::Answered | EffectState::Failed => "completed",
            EffectState::NotSent => "released",
            EffectState::Unknown => "escaped",
        },
        at: timestamp(effect.updated_at),
        effect_id: effect.id,
    };
    ok(&OfRun {
        effects: tenant.effects_of_run(&run).await?.into_iter().map(describe).collect(),
        run_id,
    })
}

pub(super) async fn reconcile_result(
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    body: JsonBody,
) -> Reply {
    let WithResult { event_id, attempt_id, evidence, .. } = body.parse()?;
    let result =
        body.json.member("result").ok_or_else(|| Refusal::invalid("`result` is missing"))?;
    let request =
        Reconciliation::new(id, attempt_id, Verdict::Result(result), tenant.principal().actor());
    reconcile(&tenant, request.event_id(event_id), evidence).await
}

pub(super) async fn reconcile_error(
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    body: JsonBody,
) -> Reply {
    let WithError { event_id, attempt_id, effect, message, evidence } = body.parse()?;
    let verdict = match effect {
        Confirmed::Applied => Verdict::Applied(message),
        Confirmed::NotApplied => Verdict::NotApplied(message),
    };
    let request = Reconciliation::new(id, attempt_id, verdict, tenant.principal().actor());
    reconcile(&tenant, request.event_id(event_id), evidence).await
}

async fn reconcile(
    tenant: &TenantHost,
    mut request: Reconciliation,
    evidence: Option<String>,
) -> Reply {
    if let Some(evidence) = evidence {
        request = request.evidence(evidence);
    }
    ok(&tenant.reconcile(request).await?)
}
