//! Explains `idempotency_key_mismatch`. The pack is not told the earlier arguments, but whoever has
//! the command line can read the ledger.

use super::context::Context;
use crate::calls::{Request, RunError};
use crate::host::TenantHost;
use crate::json::{Json, difference};
use crate::runs::{CallRecord, Run};
use crate::text::{one_line, shorten};
use crate::time::timestamp;

pub(super) const MISMATCH: &str = "idempotency_key_mismatch";

/// Says nothing unless the run has failed with that.
pub(super) async fn show_mismatch_of_run(context: &Context, tenant: &TenantHost, run: &Run) {
    if run.error.as_ref().is_none_or(|error| error.code != MISMATCH) {
        return;
    }
    let Ok(details) = tenant.run_details(&run.run_id).await else { return };
    let Some((error, arguments)) = details.calls.iter().rev().find_map(mismatched) else { return };
    show_mismatch_of_call(context, tenant, error, &arguments).await;
    context.terminal.note(
        "While you develop, --throwaway-ledger gives a run keys of its own, and so sends its writes again. \
         In a pack, `call_tool_unless_used` or `callToolUnlessUsed` skips a write whose key was used.",
    );
}

pub(super) async fn show_mismatch_of_call(
    context: &Context,
    tenant: &TenantHost,
    error: &RunError,
    arguments: &Json,
) {
    let details = error.details.as_ref().filter(|_| error.code == MISMATCH);
    let Some(id) = details.and_then(|details| details.field::<String>("effectId")) else { return };
    let Ok(earlier) = tenant.effect(&id).await else { return };
    let key = earlier.idempotency_key.unwrap_or_default();
    let changes = match &earlier.arguments {
        Some(before) => difference("arguments", before, arguments),
        None => "Its arguments are past `retention`.".into(),
    };
    context.terminal.note(&format!(
        "The key `{}` was used at {} for the write {id}, which is {}.\n{changes}",
        one_line(&shorten(&key, 200)),
        timestamp(earlier.created_at),
        earlier.state.as_str(),
    ));
}

fn mismatched(record: &CallRecord) -> Option<(&RunError, Json)> {
    let error = record.error.as_ref().filter(|error| error.code == MISMATCH)?;
    let Request::CallTool(call) = &record.request else { return None };
    Some((error, Json::new(call.arguments_text().unwrap_or("{}")).ok()?))
}
