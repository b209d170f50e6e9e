//! `runs`.

use std::time::Duration;

use super::args::SearchArgs;
use super::context::Context;
use super::describe::{call_of, describe_result, elapsed};
use super::outcome::explain;
use super::run_name::find_run;
use super::status::Status;
use crate::error::Result;
use crate::runs::{CallRecord, RunSummary};
use crate::store::RunSearch;
use crate::text::shorten;
use crate::time::timestamp;

/// `--json` gives all of it.
const MAX_SOURCE_SHOWN: usize = 16 << 10;

pub(super) async fn list_runs(
    context: &Context,
    search: SearchArgs,
    limit: usize,
) -> Result<Status> {
    let SearchArgs { node, status, asleep: is_asleep, tag, since, until } = search;
    let search = RunSearch { id: None, node, status, is_asleep, tag, since, until };
    let mut runs = Vec::new();
    for tenant in context.tenants().await? {
        runs.extend(tenant.history().all_runs(&search, limit).await?);
    }
    runs.sort_by_key(|run| std::cmp::Reverse(run.created_at));
    runs.truncate(limit);
    if context.options.json {
        context.terminal.print_json_under("runs", &runs)?;
    } else if runs.is_empty() {
        context.terminal.note("There are no runs.");
    } else {
        let header = ["RUN", "STATUS", "NODE", "STARTED", "TOOK"];
        context.terminal.print_table(header, runs.into_iter().map(summary_row))?;
    }
    Ok(Status::Done)
}

pub(super) async fn show_run(context: &Context, run: &str) -> Result<Status> {
    let (tenant, id) = find_run(context, run).await?;
    let details = tenant.run_details(&id).await?;
    if context.options.json {
        return context.terminal.print_json(&details).map(|()| Status::Done);
    }
    let facts = [
        ("run", Some(id)),
        ("status", Some(details.run.status.as_str().into())),
        ("wakes", details.run.wake_at.map(timestamp)),
        ("node", Some(details.type_id)),
        ("retry of", details.retry_of),
        ("digest", Some(details.digest)),
        ("started", Some(timestamp(details.created_at))),
        ("input", Some(details.input.to_string())),
        ("output", details.run.output.map(|output| output.to_string())),
        ("error", details.run.error.map(|error| error.to_string())),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some([name.into(), shorten(&value?, 2000).into()]));
    context.terminal.print_rows(facts)?;
    if let Some(source) = &details.source {
        context.terminal.print(&format!("\n{}", shorten(source.trim_end(), MAX_SOURCE_SHOWN)))?;
    }
    if !details.calls.is_empty() {
        context.terminal.print("")?;
        let header = ["STEP", "CALL", "TOOK", "OUTCOME", "EFFECT"];
        context.terminal.print_table(header, details.calls.iter().map(call_row))?;
    }
    for decided in &details.decisions {
        let by =
            decided.decided_by.as_ref().map(|actor| format!(" by {actor}")).unwrap_or_default();
        let at = timestamp(decided.decided_at.unwrap_or_default());
        let state = decided.state.as_str();
        context.terminal.print(&format!(
            "\n{at} {} {state}{by}: {}",
            decided.kind.as_str(),
            shorten(&call_of(decided), 300)
        ))?;
    }
    for interrupt in &details.run.interrupts {
        context.terminal.print(&format!("\n{}", explain(context, interrupt)))?;
    }
    if !details.log.is_empty() {
        context.terminal.print("")?;
        context.terminal.print_rows(
            details
                .log
                .into_iter()
                .map(|line| [format!("{:?}", line.level).to_lowercase(), line.message]),
        )?;
    }
    Ok(Status::Done)
}

fn summary_row(run: RunSummary) -> [String; 5] {
    let status = match run.wake_at {
        Some(wake_at) => format!("asleep until {}", timestamp(wake_at)),
        None if run.orphaned => "orphaned".into(),
        None => run.status.as_str().into(),
    };
    let took = run
        .finished_at
        .map(|end| elapsed(Duration::from_millis(end.saturating_sub(run.created_at))));
    [run.run_id, status, run.type_id, timestamp(run.created_at), took.unwrap_or_default()]
}

fn call_row(call: &CallRecord) -> [String; 5] {
    let outcome = match (&call.result, &call.error) {
        (Some(result), _) => describe_result(&call.request, result),
        (_, Some(error)) => &error.code,
        _ => "not seen by the run",
    };
    let took =
        call.duration_ms.and_then(|ms| Duration::try_from_secs_f64(ms / 1000.0).ok()).map(elapsed);
    let effect = call
        .effect_id
        .as_ref()
        .zip(call.effect_state)
        .map(|(id, state)| format!("{id} {}", state.as_str()));
    [
        call.step.to_string(),
        call.request.to_string(),
        took.unwrap_or_default(),
        outcome.into(),
        effect.unwrap_or_default(),
    ]
}
