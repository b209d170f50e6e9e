//! `schedules`.

use super::context::Context;
use super::status::Status;
use crate::error::{Result, error};
use crate::host::Schedule;
use crate::schedules::{Firing, FiringOutcome};
use crate::time::{now_ms, timestamp};

const MAX_LISTED: usize = 100_000;
/// A service would have fired it by then.
const OVERDUE_MS: u64 = 60_000;

/// With a `name`, shows the latest firings of that one.
pub(super) async fn schedules(context: &Context, name: Option<&str>) -> Result<Status> {
    let mut schedules = Vec::new();
    for tenant in context.tenants().await? {
        schedules.extend(tenant.schedules().with_configured(MAX_LISTED).await?);
    }
    schedules.retain(|schedule| name.is_none_or(|name| schedule.name == name));
    schedules.sort_by(|a, b| (&a.tenant, &a.name, &a.user).cmp(&(&b.tenant, &b.name, &b.user)));
    if let (Some(name), []) = (name, &schedules[..]) {
        return Err(error!(NotFound, "there is no schedule `{name}`"));
    }
    if schedules.iter().any(|it| it.next_at.is_some_and(|at| at + OVERDUE_MS < now_ms())) {
        context
            .terminal
            .warning("a firing is overdue; schedules fire only while `packhost serve` runs");
    }
    if context.options.json {
        context.terminal.print_json_under("schedules", &schedules)?;
    } else if schedules.is_empty() {
        context
            .terminal
            .note("There are no schedules. Add one under [schedules] in packhost.toml.");
    } else {
        let header = ["SCHEDULE", "TENANT", "USER", "WHEN", "NODE", "NEXT", "LAST"];
        let mut rows = Vec::new();
        for schedule in &schedules {
            rows.push(row(schedule, last_firing(context, schedule).await));
        }
        context.terminal.print_table(header, rows)?;
        for schedule in schedules.iter().filter(|it| name.is_some() && !it.firings.is_empty()) {
            let lines: Vec<_> = schedule.firings.iter().map(describe).collect();
            context.terminal.print(&format!("\n{}", lines.join("\n")))?;
        }
    }
    Ok(Status::Done)
}

/// With the status of its run, so that a job that fails every day does not look healthy.
async fn last_firing(context: &Context, schedule: &Schedule) -> String {
    let Some(firing) = schedule.firings.first() else { return "-".into() };
    if let FiringOutcome::Started { run_id } = &firing.outcome
        && let Ok((tenant, id)) = context.owner_of(run_id).await
        && let Ok(run) = tenant.run_row(&id).await
    {
        return format!("{} ({})", describe(firing), run.status().as_str());
    }
    describe(firing)
}

fn row(schedule: &Schedule, last_firing: String) -> [String; 7] {
    let definition = &schedule.definition;
    let when = match (&definition.cron, &definition.every) {
        (Some(cron), _) => format!("{cron} ({})", definition.timezone.as_deref().unwrap_or("UTC")),
        (_, every) => format!("every {}", every.as_deref().unwrap_or_default()),
    };
    [
        schedule.name.clone(),
        schedule.tenant.clone(),
        schedule.user.clone().unwrap_or("-".into()),
        when,
        definition.node.clone(),
        schedule.next_at.map_or("-".into(), timestamp),
        last_firing,
    ]
}

fn describe(firing: &Firing) -> String {
    let outcome = match &firing.outcome {
        FiringOutcome::Started { run_id } => format!("started {run_id}"),
        FiringOutcome::Skipped => "skipped, since the last run had not ended".into(),
        FiringOutcome::Failed { error } => format!("failed: {error}"),
    };
    format!("{} {outcome}", timestamp(firing.at))
}
