//! `waiting`, `decide` and `signal`, and what becomes of a run that needs a person.

use super::args::DecideArgs;
use super::browser_login::{Browser, log_in};
use super::context::{Context, actor};
use super::input::json_argument;
use super::mismatch::show_mismatch_of_run;
use super::outcome::{asleep, explain, show_interrupts, show_outcome};
use super::prompt::Response;
use super::run_name::find_run;
use super::status::Status;
use crate::error::{ErrorKind, Result};
use crate::host::TenantHost;
use crate::reconcile::Reconciliation;
use crate::runs::{Decision, Run};

/// Waits through the run's sleeps, and on a terminal asks for each decision and goes on. The run is
/// parked meanwhile, so nothing is lost if the command is stopped.
pub(super) async fn attend(context: &Context, tenant: &TenantHost, mut run: Run) -> Result<Status> {
    loop {
        run = sleep_through(context, tenant, run).await?;
        let (Some(prompt), Some(interrupt)) = (&context.prompt, run.interrupts.first()) else {
            break;
        };
        let taken = match prompt.respond(interrupt).await {
            Some(Response::Decision(decision)) => {
                tenant.decide(&interrupt.interrupt_id, decision, &actor()).await.map(drop)
            }
            Some(Response::Verdict(verdict)) => {
                let effect =
                    tenant.effect(interrupt.effect_id.as_deref().unwrap_or_default()).await?;
                let request =
                    Reconciliation::new(effect.effect_id, effect.attempt_id, verdict, actor());
                tenant.reconcile(request).await.map(drop)
            }
            Some(Response::LogIn) => {
                let mut owner = context.host.tenant(tenant.name()).await?;
                if let Some(user) = &interrupt.login_user {
                    owner = owner.for_user(user)?;
                }
                log_in(context, &owner.logins(), &interrupt.server_id, Browser::Open)
                    .await
                    .map(drop)
            }
            None => break,
        };
        match taken {
            Err(why)
                if matches!(
                    why.kind(),
                    ErrorKind::Conflict | ErrorKind::Busy | ErrorKind::Invalid
                ) =>
            {
                context.terminal.warning(&why.to_string())
            }
            taken => taken?,
        }
        run = tenant.resume(&run.run_id).await?;
    }
    let status = show_outcome(context, &run);
    show_mismatch_of_run(context, tenant, &run).await;
    status
}

pub(super) async fn decide(context: &Context, args: DecideArgs) -> Result<Status> {
    let decision = match (args.answer, args.decline) {
        (Some(answer), _) => Decision::Answer(json_argument("--answer", &answer)?),
        (None, true) => Decision::Decline,
        (None, false) => Decision::Accept,
    };
    let (tenant, id) = context.owner_of(&args.interrupt).await?;
    let decided = tenant.decide(&id, decision, &actor()).await?;
    context.terminal.note(&format!("{id} is {}.", decided.state.as_str()));
    if tenant.is_parked_here(&decided.run_id).await? {
        return attend(context, &tenant, tenant.resume(&decided.run_id).await?).await;
    }
    goes_on_elsewhere(context, &tenant, &decided.run_id).await
}

pub(super) async fn goes_on_elsewhere(
    context: &Context,
    tenant: &TenantHost,
    run_id: &str,
) -> Result<Status> {
    context.terminal.note(&format!("Run {run_id} goes on in the host that has it."));
    show_as_json(context, tenant, run_id).await
}

pub(super) async fn signal(
    context: &Context,
    run: &str,
    name: &str,
    payload: &str,
    key: Option<&str>,
) -> Result<Status> {
    let (tenant, id) = find_run(context, run).await?;
    let id = tenant.signal(&id, name, json_argument("--payload", payload)?, key).await?;
    context.terminal.note(&format!("Run {id} has the signal `{name}`."));
    let row = tenant.run_row(&id).await?;
    if row.lifecycle.is_parked() && tenant.must_resume(&row) {
        return attend(context, &tenant, tenant.resume(&id).await?).await;
    }
    if row.status().is_waiting() {
        show_interrupts(context, &tenant.standing(&id).await?);
    }
    show_as_json(context, &tenant, &id).await
}

async fn show_as_json(context: &Context, tenant: &TenantHost, run_id: &str) -> Result<Status> {
    if context.options.json {
        context.terminal.print_json(&tenant.standing(run_id).await?)?;
    }
    Ok(Status::Done)
}

async fn sleep_through(context: &Context, tenant: &TenantHost, run: Run) -> Result<Run> {
    // A service's run is shown as it stands.
    if run.wake_at.is_none() || !tenant.is_parked_here(&run.run_id).await? {
        return Ok(run);
    }
    context.terminal.note(&format!(
        "{} If you stop this command, `packhost resume {}{}` goes on with it.",
        asleep(&run),
        run.run_id,
        context.repeated_flags()
    ));
    tenant.sleep_through(run).await
}

pub(super) async fn list_waiting(context: &Context, limit: usize) -> Result<Status> {
    let mut interrupts = Vec::new();
    for tenant in context.tenants().await? {
        interrupts.extend(tenant.interrupts(limit).await?);
    }
    interrupts.sort_by_key(|interrupt| interrupt.created_at);
    interrupts.truncate(limit);
    if context.options.json {
        context.terminal.print_json_under("interrupts", &interrupts)?;
    } else if interrupts.is_empty() {
        context.terminal.note("No run is waiting.");
    } else {
        context.terminal.print(
            &interrupts.iter().map(|it| explain(context, it)).collect::<Vec<_>>().join("\n\n"),
        )?;
    }
    Ok(Status::Done)
}
