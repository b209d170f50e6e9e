//! [`Report`].

use serde::Serialize;

use crate::calls::{Level, LogLine, RunError};
use crate::config::Scope;
use crate::error::Result;
use crate::host::TenantHost;
use crate::json::Json;
use crate::ledger::{ChainWrite, WriteOutcome};
use crate::run_state::RunStatus;
use crate::runs::{Interrupt, Run, RunDetails};
use crate::text::{counted, shorten};
use crate::time::timestamp;
use crate::waits::InterruptKind;

/// In bytes. Together they stay under the 50,000 characters at which some clients cut a result.
const MAX_OUTPUT_SIZE: usize = 24_000;
const MAX_LOG_SIZE: usize = 8000;
const MAX_MESSAGE_SIZE: usize = 4000;
const MAX_PART_SIZE: usize = 1000;
const MAX_WRITES_SIZE: usize = 12_000;
const MAX_ARGUMENTS_SIZE: usize = 200;
const MAX_INTERRUPTS: usize = 5;
/// What a line or a write takes beside its texts.
const ITEM_OVERHEAD: usize = 50;

/// What a model is told of a run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    #[serde(flatten)]
    pub run: Run,
    /// Says that `output` is only the start of the output's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<String>,
    log: Vec<LogLine>,
    /// Also those of the runs that it retries.
    writes: Vec<Write>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writes_left_out: Option<usize>,
    /// What to do now, unless it has completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Write {
    /// `server.tool`.
    tool: String,
    /// JSON, or the start of it as a string.
    arguments: Json,
    outcome: WriteOutcome,
    /// Set for one that a person may have to settle.
    #[serde(skip_serializing_if = "Option::is_none")]
    effect_id: Option<String>,
}

impl Report {
    pub(super) async fn read(tenant: &TenantHost, run_id: &str) -> Result<Self> {
        let quota = tenant.quota();
        let _turn = quota.share.memory.turn_to_read().await;
        let row = tenant.run_row(run_id).await?;
        let RunDetails { mut run, log, .. } =
            tenant.details_reader_of(row.clone()).outcome().await?;
        let chain = tenant.chain_writes(row).await?;
        let sent: Vec<_> =
            chain.all().iter().filter(|write| write.outcome != WriteOutcome::NotSent).collect();

        let next = next_step(&run, &sent, tenant.principal().has_scope(Scope::Scripts));
        let truncated = cut_output(&mut run);
        run.error = run.error.map(brief_error);
        run.interrupts =
            run.interrupts.into_iter().take(MAX_INTERRUPTS).map(brief_interrupt).collect();
        let writes = brief_writes(&sent);
        let writes_left_out = Some(sent.len() - writes.len()).filter(|count| *count > 0);
        Ok(Self { run, truncated, log: brief_log(log), writes, writes_left_out, next })
    }
}

fn next_step(run: &Run, writes: &[&ChainWrite], can_execute: bool) -> Option<String> {
    let id = &run.run_id;
    let count = |outcomes: &[WriteOutcome]| {
        writes.iter().filter(|write| outcomes.contains(&write.outcome)).count()
    };
    Some(match run.status {
        RunStatus::Completed => return None,
        RunStatus::Paused => format!(
            "Someone has paused it. Do not send it again: once it is resumed, call get_run with runId \"{id}\"."
        ),
        RunStatus::Running => match run.wake_at.map(timestamp) {
            Some(time) => format!(
                "It is asleep until {time}. Do not send it again: after that, call get_run with runId \"{id}\"."
            ),
            None => format!(
                "It is still running. Do not send it again: call get_run with runId \"{id}\"."
            ),
        },
        RunStatus::Failed
            if run.error.as_ref().is_some_and(|why| why.code == "login_required")
                && can_execute =>
        {
            format!(
                "The script is not at fault: the user must log in, as `error` says. After that, call execute with only retryOf \"{id}\"."
            )
        }
        RunStatus::Failed | RunStatus::Cancelled => {
            let made = match count(&[WriteOutcome::Succeeded]) {
                0 => "No write is known to have succeeded.".into(),
                made => format!("{} succeeded: see `writes`.", counted(made, "write")),
            };
            let unknown = match count(&[WriteOutcome::Unknown, WriteOutcome::InFlight]) {
                0 => String::new(),
                unknown => format!(
                    " {} may or may not have happened, which only a person can settle; tell the user.",
                    counted(unknown, "write")
                ),
            };
            let again = match can_execute {
                true => format!(
                    "To go on, call execute with the whole corrected script and retryOf \"{id}\", which does not repeat those writes"
                ),
                false => format!("To go on without writing twice, the user can retry run {id}"),
            };
            format!("{made}{unknown} {again}. A new run would make them all again.")
        }
        _ if run.interrupts.iter().all(|it| it.kind == InterruptKind::Login) => format!(
            "It waits for the user to log in. Tell them what `interrupts` says. Do not send it again: once they have \
             logged in, call get_run with runId \"{id}\"."
        ),
        _ if run.interrupts.iter().all(|it| it.kind == InterruptKind::Signal) => format!(
            "It waits for the signal that `interrupts` names, which `packhost signal` or a webhook sends. Do not send it \
             again: once that has come, call get_run with runId \"{id}\"."
        ),
        _ => format!(
            "It waits for a person, who decides in the console or with `packhost waiting`. Tell the user what \
             `interrupts` asks for. Do not send it again: once they have decided, call get_run with runId \"{id}\"."
        ),
    })
}

/// Gives the note that says so, if it cuts.
fn cut_output(run: &mut Run) -> Option<String> {
    let output = run.output.as_mut().filter(|output| !fits(output, MAX_OUTPUT_SIZE))?;
    let size = output.as_str().len();
    *output = start_of(output.as_str(), MAX_OUTPUT_SIZE);
    Some(format!(
        "The output has {size} bytes of JSON, and is cut to a string of at most {MAX_OUTPUT_SIZE}. It is whole in the \
         details of run {}. To read more of it here, return less at a time.",
        run.run_id
    ))
}

/// Clients' parsers give up on what is nested deeply.
fn fits(json: &Json, size: usize) -> bool {
    json.as_str().len() <= size && !json.is_deeper_than(64)
}

fn start_of(text: &str, size: usize) -> Json {
    Json::of(&start_within(text, size))
}

/// As much of the text as takes `size` bytes as a JSON string, with its escapes.
fn start_within(text: &str, size: usize) -> String {
    let mut kept = size;
    while kept > 0 && Json::of(&shorten(text, kept)).as_str().len() > size {
        kept = kept * 9 / 10;
    }
    shorten(text, kept).into()
}

fn brief(json: Json) -> Json {
    if fits(&json, MAX_PART_SIZE) { json } else { start_of(json.as_str(), MAX_PART_SIZE) }
}

fn brief_error(error: RunError) -> RunError {
    RunError {
        message: start_within(&error.message, MAX_MESSAGE_SIZE),
        details: error.details.map(brief),
        ..error
    }
}

fn brief_interrupt(interrupt: Interrupt) -> Interrupt {
    Interrupt {
        arguments: interrupt.arguments.map(brief),
        schema: interrupt.schema.map(brief),
        details: interrupt.details.map(brief),
        message: interrupt.message.map(|message| start_within(&message, MAX_PART_SIZE)),
        ..interrupt
    }
}

fn brief_log(log: Vec<LogLine>) -> Vec<LogLine> {
    let total = log.len();
    let mut lines = Vec::new();
    let mut room = MAX_LOG_SIZE;
    for line in log {
        let size = Json::of(&line.message).as_str().len() + ITEM_OVERHEAD;
        if size > room {
            lines.push(LogLine { message: start_within(&line.message, room), ..line });
            let message = format!(
                "The log is cut at {MAX_LOG_SIZE} bytes; the run has {}.",
                counted(total, "line")
            );
            lines.push(LogLine { level: Level::Warn, message });
            break;
        }
        room -= size;
        lines.push(line);
    }
    lines
}

/// Those that need a person come first, since the list may be cut.
fn brief_writes(sent: &[&ChainWrite]) -> Vec<Write> {
    let mut sent = sent.to_vec();
    sent.sort_by_key(|write| write.outcome != WriteOutcome::Unknown);
    let mut size = 0;
    let writes = sent.iter().map(|write| {
        let whole =
            Json::new(write.arguments.as_str()).ok().filter(|json| fits(json, MAX_ARGUMENTS_SIZE));
        Write {
            tool: format!("{}.{}", write.operation.server_id, shorten(&write.operation.tool, 128)),
            arguments: whole.unwrap_or_else(|| start_of(&write.arguments, MAX_ARGUMENTS_SIZE)),
            outcome: write.outcome,
            effect_id: (write.outcome == WriteOutcome::Unknown).then(|| write.effect_id.clone()),
        }
    });
    let has_room = |write: &Write| {
        size += write.tool.len() + write.arguments.as_str().len() + ITEM_OVERHEAD;
        size <= MAX_WRITES_SIZE
    };
    writes.take_while(has_room).collect()
}
