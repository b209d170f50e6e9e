//! `eval`, `retry` and `types`.

use std::path::Path;

use serde_json::json;

use super::args::{TypesLanguage, WritingArgs};
use super::context::Context;
use super::input::json_argument;
use super::packs::find_replacement;
use super::run_name::find_run;
use super::status::Status;
use super::waiting::attend;
use crate::author::write_if_changed;
use crate::declarations::TypeLanguage;
use crate::error::{Result, error};
use crate::runs::PlannedWrite;
use crate::scripts::{SUBMITTED_NODE, Script};
use crate::text;

pub(super) async fn eval(
    context: &Context,
    code: String,
    input: &str,
    writing: WritingArgs,
) -> Result<Status> {
    let code = match (code.as_str(), input) {
        ("-", "-") => {
            return Err(error!(
                Invalid,
                "the code and --input cannot both be on stdin; give --input @FILE"
            ));
        }
        ("-", _) => tokio::task::block_in_place(|| text::read(std::io::stdin()))
            .map_err(|why| error!(Invalid, "the code on stdin: {why}"))?,
        (path, _) if Script::is_script_file(Path::new(path)) && Path::new(path).is_file() => {
            return Err(error!(
                Invalid,
                "`eval` takes code; to run that file, write `packhost run {path}`"
            ));
        }
        _ => code,
    };
    let input = json_argument("--input", input)?;
    let tenant = context.tenant_writing(writing).await?;
    let spinner = context.terminal.spinner("Compiling the engine, which is done once");
    let pack = tenant.submitted_script(Script::new(code)).await?;
    drop(spinner);
    attend(context, &tenant, tenant.run(&pack, SUBMITTED_NODE, input).await?).await
}

pub(super) async fn retry(context: &Context, run: &str, pack: Option<&Path>) -> Result<Status> {
    let (tenant, id) = find_run(context, run).await?;
    let pack = find_replacement(context, pack).await?;
    let status = attend(context, &tenant, tenant.retry(&id, pack.as_ref()).await?).await?;
    if status == Status::Failed && pack.is_none() {
        context.terminal.note(
            "This ran the code that failed before. If you have changed it, add `--pack PACK`.",
        );
    }
    Ok(status)
}

pub(super) async fn show_retry_plan(context: &Context, run: &str) -> Result<Status> {
    let (tenant, id) = find_run(context, run).await?;
    let plan = tenant.retry_plan(&id).await?;
    if context.options.json {
        return context.terminal.print_json(&plan).map(|()| Status::Done);
    }
    if let Some(retry) = &plan.retried_as {
        context.terminal.note(&format!("It was already retried as run {retry}."));
    }
    if plan.writes.is_empty() {
        context.terminal.note("It made no write.");
        return Ok(Status::Done);
    }
    let header = ["IN A RETRY", "SERVER", "TOOL", "ARGUMENTS"];
    let row = |it: PlannedWrite| [it.reuse.as_str().into(), it.server_id, it.tool, it.arguments];
    context.terminal.print_table(header, plan.writes.into_iter().map(row))?;
    Ok(Status::Done)
}

pub(super) async fn types(
    context: &Context,
    language: TypesLanguage,
    out: Option<&Path>,
) -> Result<Status> {
    let language = match language {
        TypesLanguage::Ts => TypeLanguage::TypeScript,
        TypesLanguage::Python => TypeLanguage::Python,
    };
    let declarations = context.tenant().await?.declarations(language).await;
    match (out, context.options.json) {
        (Some(path), as_json) => {
            write_if_changed(path, declarations.as_bytes())?;
            if as_json {
                context.terminal.print_json(&json!({ "path": path.display().to_string() }))?;
            }
        }
        (None, true) => context.terminal.print_json(&json!({ "declarations": declarations }))?,
        (None, false) => context.terminal.print(declarations.trim_end())?,
    }
    Ok(Status::Done)
}
