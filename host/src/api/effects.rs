//! The ledger's routes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::{Call, closed};
use super::reply::{Refusal, Reply, ok};
use crate::effects::{EffectRecord, Reconciliation, Verdict};
use crate::json::Json;
use crate::store::EffectState;
use crate::time::timestamp;

pub(super) const MAX_LISTED: u64 = 10_000;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EffectList")]
pub(super) struct List {
    effects: Vec<EffectRecord>,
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

pub(super) async fn list(call: Call) -> Reply {
    let (tenant, state, limit) = (
        call.tenant()?,
        call.choice("state")?,
        call.number("limit", 1..=MAX_LISTED)?.unwrap_or(1000),
    );
    ok(&List { effects: tenant.effects(state, limit as usize).await? })
}

pub(super) async fn show(call: Call) -> Reply {
    let (tenant, id) = (call.tenant()?, call.id_in_path()?);
    ok(&tenant.effect(&id).await?)
}

pub(super) async fn of_run(call: Call) -> Reply {
    let (tenant, run_id) = (call.tenant()?, call.id_in_path()?);
    let run = tenant.run_row(&run_id).await?;
    let describe = |(effect, has_key): (EffectRecord, bool)| RunEffect {
        node_id: run.node.clone(),
        attempt: 0,
        keying: if has_key { "business-identity" } else { "activity-recipe" },
        state: match effect.state {
            EffectState::Sending | EffectState::AwaitingInput => "claimed",
            EffectState::Answered | EffectState::Failed => "completed",
            EffectState::NotSent => "released",
            EffectState::Unknown => "escaped",
        },
        at: timestamp(effect.updated_at),
        effect_id: effect.effect_id,
    };
    ok(&OfRun {
        effects: tenant.effects_of_run(&run).await?.into_iter().map(describe).collect(),
        run_id,
    })
}

pub(super) async fn reconcile_result(mut call: Call) -> Reply {
    let (id, body) = (call.id_in_path()?, call.json().await?);
    let WithResult { event_id, attempt_id, evidence, .. } = closed(&body)?;
    let result = body.member("result").ok_or_else(|| Refusal::invalid("`result` is missing"))?;
    reconcile(call, [id, attempt_id, event_id], Verdict::Result(result), evidence).await
}

pub(super) async fn reconcile_error(mut call: Call) -> Reply {
    let id = call.id_in_path()?;
    let WithError { event_id, attempt_id, effect, message, evidence } =
        closed(&call.json().await?)?;
    let verdict = match effect {
        Confirmed::Applied => Verdict::Applied(message),
        Confirmed::NotApplied => Verdict::NotApplied(message),
    };
    reconcile(call, [id, attempt_id, event_id], verdict, evidence).await
}

async fn reconcile(
    call: Call,
    [effect, attempt, event]: [String; 3],
    verdict: Verdict,
    evidence: Option<String>,
) -> Reply {
    let tenant = call.tenant()?;
    let mut request =
        Reconciliation::new(effect, attempt, verdict, &call.identity()?.subject).event_id(event);
    if let Some(evidence) = evidence {
        request = request.evidence(evidence);
    }
    ok(&tenant.reconcile(request).await?)
}
