//! Shows where a run stands, and what to do about it.

use serde_json::json;

use super::context::Context;
use super::describe::call_of;
use super::status::Status;
use crate::calls::RunError;
use crate::error::Result;
use crate::run_state::RunStatus;
use crate::runs::{Interrupt, Run};
use crate::tenants::tenant_of_id;
use crate::text::one_line;
use crate::time::timestamp;
use crate::waits::InterruptKind;

pub(super) fn show_outcome(context: &Context, run: &Run) -> Result<Status> {
    match (&run.output, &run.error) {
        (_, Some(error)) => show_error(context, error),
        (Some(output), _) if !context.options.json => context.terminal.print_raw(output)?,
        (Some(_), _) => {}
        (None, None) if run.is_parked() => show_interrupts(context, run),
        (None, None) => {
            context.terminal.error(&format!("run {} is {}", run.run_id, run.status.as_str()))
        }
    }
    if context.options.json {
        context.terminal.print_json(run)?;
    }
    Ok(if run.is_parked() {
        Status::Waiting
    } else {
        Status::done_if(run.status == RunStatus::Completed)
    })
}

pub(super) fn show_interrupts(context: &Context, run: &Run) {
    run.interrupts.iter().for_each(|interrupt| context.terminal.note(&explain(context, interrupt)));
    if run.wake_at.is_some() {
        context.terminal.note(&asleep(run));
    }
    if run.status == RunStatus::Paused {
        context.terminal.note(&paused(context, run));
    }
}

pub(super) fn paused(context: &Context, run: &Run) -> String {
    let id = &run.run_id;
    format!("Run {id} is paused, until `packhost resume {id}{}`.", context.repeated_flags())
}

pub(super) fn asleep(run: &Run) -> String {
    format!("Run {} is asleep until {}.", run.run_id, timestamp(run.wake_at.unwrap_or_default()))
}

/// For a request that is no run.
pub(super) fn show_rejection(context: &Context, error: &RunError) -> Result<Status> {
    show_error(context, error);
    if context.options.json {
        context.terminal.print_json_under("error", error)?;
    }
    Ok(Status::Failed)
}

fn show_error(context: &Context, error: &RunError) {
    context.terminal.error(&error.to_string());
    let details = error.details.clone().unwrap_or_else(|| json!({}).into());
    let is_unknown = details.field::<String>("effect").is_some_and(|effect| effect == "unknown");
    if let Some(effect) = details.field::<String>("effectId").filter(|_| is_unknown) {
        context.terminal.note(&format!(
            "To settle it, see `packhost effects {effect}`. Its key is not sent again, but if it had none, repeating this command is a new write."
        ));
    } else if error.code == "not_found" && details.member("serverId").is_some() {
        context.terminal.note(
            "Name the server in packhost.toml and grant it to the tenant, if any; or pass --server ID=URL or --mcp-config FILE. If the pack has a `servers` list, it must be there too.",
        );
    } else if let Some(answer) = details.member("error").filter(|_| error.code == "mcp_error") {
        context.terminal.note(&crate::text::shorten(answer.as_str(), 2000));
    }
}

/// What is needed, and the commands that decide it.
pub(super) fn explain(context: &Context, interrupt: &Interrupt) -> String {
    let Interrupt { interrupt_id: id, run_id, .. } = interrupt;
    let flags = context.repeated_flags();
    let effect = interrupt.effect_id.as_deref().unwrap_or_default();
    let (need, yes) = match interrupt.kind {
        InterruptKind::Approval => {
            let need = if interrupt.from_pack { "a yes or no to" } else { "approval of" };
            (need, format!("packhost decide {id}{flags} --accept"))
        }
        InterruptKind::Input => {
            let need = if interrupt.from_pack { "an answer to" } else { "an answer during" };
            (need, format!("packhost decide {id}{flags} --answer JSON"))
        }
        InterruptKind::Signal => {
            let name = interrupt.signal.as_deref().unwrap_or_default();
            (
                "a program to send",
                format!("packhost signal {run_id}{flags} --payload JSON -- {name}"),
            )
        }
        InterruptKind::External => (
            "the outcome of",
            format!(
                "packhost reconcile {effect}{flags} --text TEXT | --result JSON | --failed applied|not-applied"
            ),
        ),
        InterruptKind::Login => {
            let tenant = tenant_of_id(run_id);
            let user = interrupt.login_user.as_deref();
            ("a login before", context.login_command(tenant, user, &interrupt.server_id))
        }
    };
    let mut lines = vec![format!("Run {run_id} waits for {need} {}", call_of(interrupt))];
    let message = interrupt.message.as_ref().filter(|_| !interrupt.from_pack);
    lines.extend(message.into_iter().chain(&interrupt.reason).map(|text| one_line(text).into()));
    lines.extend(
        interrupt.schema.iter().map(|schema| format!("Schema: {}", one_line(schema.as_str()))),
    );
    lines.push(format!("Until {}, decide with one of:", timestamp(interrupt.expires_at)));
    lines.extend([format!("  {yes}"), format!("  packhost decide {id}{flags} --decline")]);
    lines.join("\n")
}
