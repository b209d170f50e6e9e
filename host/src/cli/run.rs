//! `run`, `resume` and `replay`.

use std::path::Path;

use futures_util::{StreamExt, stream};

use super::args::RunArgs;
use super::context::Context;
use super::input::json_argument;
use super::outcome::{show_interrupts, show_outcome};
use super::packs::{build_pack, find_pack, find_replacement};
use super::run_name::find_run;
use super::status::Status;
use super::waiting::{attend, goes_on_elsewhere};
use crate::calls::RunError;
use crate::error::{ErrorKind, Result};
use crate::json::Json;
use crate::run_state::RunStatus;
use crate::runs::Run;
use crate::scripts::{SCRIPT_INVALID, Script};

/// How many runs `resume` waits for and works on at once.
const RESUMES_AT_ONCE: usize = 8;

pub(super) async fn run(context: &Context, args: RunArgs) -> Result<Status> {
    let tenant = context.tenant_writing(args.writing).await?;
    let input = json_argument("--input", &args.input)?;
    let found = match args.target {
        Some(_) => build_pack(context, &args.pack, args.target).await,
        None => find_pack(context, &args.pack).await,
    };
    let run = match found {
        // It fails as a run, as it does wherever else a script is given to be run.
        Err(why) if why.code() == SCRIPT_INVALID && Script::is_script_file(&args.pack) => {
            tenant.run_script(Script::read(&args.pack)?, input).await?
        }
        found => {
            let pack = found?;
            tenant.run(&pack, pack.node(args.node.as_deref())?.name(), input).await?
        }
    };
    attend(context, &tenant, run).await
}

pub(super) async fn resume_one(context: &Context, run: &str) -> Result<Status> {
    let (tenant, id) = find_run(context, run).await?;
    let row = tenant.run_row(&id).await?;
    if row.status() == RunStatus::Paused {
        let run = tenant.unpause(&id).await?;
        if !run.status.has_ended() && !tenant.is_parked_here(&id).await? {
            return goes_on_elsewhere(context, &tenant, &id).await;
        }
    }
    attend(context, &tenant, tenant.resume(&id).await?).await
}

pub(super) async fn resume_all(context: &Context) -> Result<Status> {
    context.host.follow_stray_tasks().await?;
    let mut unfinished = Vec::new();
    for tenant in context.tenants().await? {
        unfinished.extend(
            tenant.unfinished_runs().await?.into_iter().map(|run| (tenant.clone(), run.run_id)),
        );
    }
    let is_idle = unfinished.is_empty();
    let resumes: Vec<_> = unfinished
        .into_iter()
        .map(|(tenant, id)| async move { tenant.resume(&id).await })
        .collect();
    let mut outcomes = stream::iter(resumes).buffered(RESUMES_AT_ONCE);
    let mut runs = Vec::new();
    let mut all_well = true;
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok(run) => runs.push(run),
            Err(why) if why.kind() == ErrorKind::Busy => context.terminal.note(&why.to_string()),
            Err(why) => {
                context.terminal.error(&why.to_string());
                all_well = false;
            }
        }
    }
    if context.options.json {
        context.terminal.print_json_under("runs", &runs)?;
    } else if !runs.is_empty() {
        let outcome = |run: &Run| {
            run.output.as_ref().map(Json::to_string).or(run.error.as_ref().map(RunError::to_string))
        };
        let row = |run: &Run| {
            [run.run_id.clone(), run.status.as_str().into(), outcome(run).unwrap_or_default()]
        };
        context.terminal.print_rows(runs.iter().map(row))?;
    } else if is_idle {
        context.terminal.note("There is no run to resume.");
    }
    runs.iter().for_each(|run| show_interrupts(context, run));
    all_well &= runs.iter().all(|run| run.status != RunStatus::Failed);
    Ok(if all_well && runs.iter().any(Run::is_parked) {
        Status::Waiting
    } else {
        Status::done_if(all_well)
    })
}

pub(super) async fn replay(context: &Context, run: &str, pack: Option<&Path>) -> Result<Status> {
    let (tenant, id) = find_run(context, run).await?;
    let pack = find_replacement(context, pack).await?;
    let replayed = tenant.replay(&id, pack.as_ref()).await?;
    let recorded = tenant.run_details(&id).await?.run;
    if recorded.output.is_none() && recorded.error.is_none() {
        context.terminal.note(&format!(
            "The run is {}, so its journal ends before it does.",
            recorded.status.as_str()
        ));
    } else if replayed.output.is_some() && replayed.output != recorded.output {
        context
            .terminal
            .warning(&format!("this is not the recorded outcome; see `packhost runs {id}`"));
    }
    let status = show_outcome(context, &replayed)?;
    if recorded.status == RunStatus::Failed && has_outrun_journal(&replayed) {
        context.terminal.note(&format!(
            "It got past where the run failed, and a replay makes no new call. To go on, run `packhost retry {id} --pack PACK`."
        ));
    }
    Ok(status)
}

/// Whether a replay made a call where the journal has none.
fn has_outrun_journal(replayed: &Run) -> bool {
    let diverged = replayed.error.as_ref().filter(|error| error.code == "replay_diverged");
    let details = diverged.and_then(|error| error.details.as_ref());
    details.is_some_and(|details| details.field("isPastEnd") == Some(true))
}
