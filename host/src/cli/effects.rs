//! `effects` and `reconcile`.

use super::args::ReconcileArgs;
use super::context::{Context, actor};
use super::input::json_argument;
use super::status::Status;
use super::verdict;
use crate::error::Result;
use crate::ledger::{EffectRecord, EffectState};
use crate::reconcile::{Reconciliation, Verdict};
use crate::text::shorten;
use crate::time::timestamp;

const HOW_TO_SETTLE: &str = "Look an unknown write up at its provider, then settle it:
packhost reconcile EFFECT --text TEXT | --result JSON | --failed applied|not-applied";

pub(super) async fn list_effects(
    context: &Context,
    state: Option<EffectState>,
    limit: usize,
) -> Result<Status> {
    let mut effects = Vec::new();
    for tenant in context.tenants().await? {
        effects.extend(tenant.effects(state, limit.saturating_add(1)).await?);
    }
    effects.sort_by_key(|effect| std::cmp::Reverse(effect.created_at));
    if effects.len() > limit {
        effects.truncate(limit);
        context.terminal.note(&format!("These are the latest {limit}; raise --limit for more."));
    }
    if context.options.json {
        return context.terminal.print_json_under("effects", &effects).map(|()| Status::Done);
    }
    if effects.is_empty() {
        context.terminal.note("There are no such writes.");
    }
    print_effects(context, &effects, 300)
}

pub(super) async fn show_effect(context: &Context, effect: &str) -> Result<Status> {
    let (tenant, id) = context.owner_of(effect).await?;
    let effect = tenant.effect(&id).await?;
    if context.options.json {
        context.terminal.print_json(&effect).map(|()| Status::Done)
    } else {
        print_effects(context, &[effect], usize::MAX)
    }
}

fn print_effects(
    context: &Context,
    effects: &[EffectRecord],
    longest_value: usize,
) -> Result<Status> {
    for (index, effect) in effects.iter().enumerate() {
        if index > 0 {
            context.terminal.print("")?;
        }
        let facts =
            facts(effect).map(|(name, value)| [name.into(), shorten(&value, longest_value).into()]);
        context.terminal.print_rows(facts)?;
    }
    if effects.iter().any(|effect| effect.state == EffectState::Unknown) {
        context.terminal.note(HOW_TO_SETTLE);
    }
    Ok(Status::Done)
}

pub(super) async fn reconcile(context: &Context, args: ReconcileArgs) -> Result<Status> {
    let verdict = match (&args.result, args.failed) {
        (Some(result), _) => Verdict::Result(json_argument("--result", result)?),
        (None, Some(how)) => verdict::failed(how, args.message),
        (None, None) => verdict::succeeded(args.text.as_deref().unwrap_or_default()),
    };
    let (tenant, id) = context.owner_of(&args.effect).await?;
    let attempt = match args.attempt {
        Some(attempt) => attempt,
        None => tenant.effect(&id).await?.attempt_id,
    };
    let mut request = Reconciliation::new(&id, attempt, verdict, actor());
    if let Some(evidence) = args.evidence {
        request = request.evidence(evidence);
    }
    if let Some(event_id) = args.event_id {
        request = request.event_id(event_id);
    }
    let receipt = tenant.reconcile(request).await?;
    if tenant.unfinished_runs().await?.iter().any(|run| run.orphaned) {
        context
            .terminal
            .note(&format!("A run can go on now: packhost resume{}", context.repeated_flags()));
    }
    if context.options.json {
        context.terminal.print_json(&receipt)?;
    } else {
        context.terminal.print(&format!(
            "{id} {} at {}, receipt {}",
            receipt.kind.as_str(),
            timestamp(receipt.at),
            receipt.event_id
        ))?;
    }
    Ok(Status::Done)
}

fn facts(effect: &EffectRecord) -> impl Iterator<Item = (&'static str, String)> {
    let facts = [
        ("effect", Some(effect.effect_id.clone())),
        ("state", Some(effect.state.as_str().into())),
        ("reason", effect.reason.clone()),
        ("tenant", Some(effect.tenant.clone())),
        ("server", Some(effect.server_id.clone())),
        ("tool", Some(effect.tool.clone())),
        ("key", effect.idempotency_key.clone()),
        ("arguments", effect.arguments.as_ref().map(ToString::to_string)),
        ("result", effect.result.as_ref().map(ToString::to_string)),
        ("time", Some(timestamp(effect.created_at))),
        ("attempt", Some(effect.attempt_id.clone())),
        ("run", effect.run_id.clone()),
        ("evidence", effect.evidence.as_ref().map(ToString::to_string)),
    ];
    let audit = effect.audit.iter().map(|event| {
        let evidence =
            event.evidence.as_ref().map(|evidence| format!(": {evidence}")).unwrap_or_default();
        (
            "audit",
            format!("{} {} by {}{evidence}", timestamp(event.at), event.kind.as_str(), event.actor),
        )
    });
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(audit)
}
