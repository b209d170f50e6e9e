//! `call`.

use super::args::CallArgs;
use super::context::Context;
use super::input::json_argument;
use super::mismatch::show_mismatch_of_call;
use super::outcome::show_rejection;
use super::server_tools::{list_tools, pick_tool};
use super::status::Status;
use crate::calls::ToolCall;
use crate::declarations::{Outline, read_pairs};
use crate::error::{Result, error};
use crate::json::Json;

/// A result whose `isError` is true is still a result, so the exit status is 0.
pub(super) async fn call(context: &Context, args: CallArgs) -> Result<Status> {
    let arguments = arguments_of(context, &args).await?;
    let mut call = ToolCall::new(args.server, args.tool).arguments(arguments.clone());
    if args.explain {
        return explain(context, call, args.pack.as_deref()).await;
    }
    if let Some(key) = args.key {
        call = call.idempotency_key(key);
    }
    let tenant = context.tenant().await?;
    match tenant.call(call).await? {
        Ok(result) => context.terminal.print_raw(&result).map(|()| Status::Done),
        Err(rejection) => {
            let error = rejection.into();
            let status = show_rejection(context, &error);
            show_mismatch_of_call(context, &tenant, &error, &arguments).await;
            status
        }
    }
}

async fn arguments_of(context: &Context, args: &CallArgs) -> Result<Json> {
    if args.pairs.is_empty() {
        return json_argument("--args", &args.args);
    }
    let tools = list_tools(context, &args.server).await?;
    let tool = pick_tool(tools, &args.server, &args.tool)?;
    let outline = Outline::of(tool.descriptor.input_schema.as_ref());
    read_pairs(&outline, &args.pairs).map_err(|why| error!(Invalid, "{why}"))
}

async fn explain(context: &Context, call: ToolCall, pack: Option<&str>) -> Result<Status> {
    let explanation = context.tenant().await?.explain(call, pack);
    if context.options.json {
        return context.terminal.print_json(&explanation).map(|()| Status::Done);
    }
    let decision = format!("{:?}", explanation.decision).to_lowercase();
    let mut lines = vec![format!("{decision}: {}", explanation.message)];
    lines.extend(explanation.when.map(|when| format!("when:   {when}")));
    lines.extend(explanation.reason.map(|reason| format!("reason: {reason}")));
    context.terminal.print(&lines.join("\n")).map(|()| Status::Done)
}
