//! `pause` and `cancel`.

use serde_json::json;

use super::context::Context;
use super::outcome::paused;
use super::run_name::find_run;
use super::status::Status;
use crate::error::Result;
use crate::run_state::DrainPolicy;
use crate::runs::Run;

pub(super) async fn pause(
    context: &Context,
    run: &str,
    drains: bool,
    reason: Option<&str>,
) -> Result<Status> {
    let (tenant, id) = find_run(context, run).await?;
    let policy = if drains { DrainPolicy::DrainCurrentNode } else { DrainPolicy::Immediate };
    let run = tenant.pause(&id, policy, reason).await?;
    match context.options.json {
        true => context.terminal.print_json(&run)?,
        false => context.terminal.print(&paused(context, &run))?,
    }
    Ok(Status::Done)
}

/// Of several runs, one that cannot be cancelled does not stop the others.
pub(super) async fn cancel(context: &Context, runs: &[String]) -> Result<Status> {
    if let [only] = runs {
        let run = cancel_one(context, only).await?;
        context.host.follow_stray_tasks().await?;
        if context.options.json {
            context.terminal.print_json(&run)?;
        }
        return Ok(Status::Done);
    }
    let mut results = Vec::new();
    for id in runs {
        results.push(match cancel_one(context, id).await {
            Ok(run) => json!({ "runId": run.run_id, "ok": true, "status": run.status }),
            Err(why) => {
                context.terminal.error(&why.to_string());
                let error = json!({ "error": why.code(), "message": why.to_string() });
                json!({ "runId": id, "ok": false, "error": error })
            }
        });
    }
    context.host.follow_stray_tasks().await?;
    if context.options.json {
        context.terminal.print_json(&json!({ "results": results }))?;
    }
    Ok(Status::done_if(results.iter().all(|result| result["ok"] == true)))
}

async fn cancel_one(context: &Context, run: &str) -> Result<Run> {
    let (tenant, id) = find_run(context, run).await?;
    let run = tenant.cancel(&id).await?;
    if !context.options.json {
        context.terminal.print(&format!("{id} is cancelled"))?;
    }
    Ok(run)
}
