//! Short words for calls, results and times.

use std::time::Duration;

use crate::calls::{InterruptOutcome, Request, StateRequest, is_tool_error};
use crate::json::Json;
use crate::runs::Interrupt;
use crate::text::one_line;

/// What is said of a question that may be about any of several calls.
pub(super) const UNATTRIBUTED: &str =
    "the server does not say which of its open calls it is asking about";

/// The whole call, or what the pack itself asks, on one line, so that nothing in it can hide.
pub(super) fn call_of(interrupt: &Interrupt) -> String {
    if let Some(name) = &interrupt.signal {
        return format!("the signal `{name}`");
    }
    if interrupt.from_pack {
        return one_line(&format!("the pack's own question {}", interrupt.packs_words())).into();
    }
    if interrupt.unattributed {
        return format!("a call to `{}` ({UNATTRIBUTED})", interrupt.server_id);
    }
    let name = interrupt.tool.as_ref().or(interrupt.uri.as_ref()).map_or("", String::as_str);
    let arguments = interrupt
        .arguments
        .as_ref()
        .map(|arguments| format!(" with {arguments}"))
        .unwrap_or_default();
    one_line(&format!("`{} {name}`{arguments}", interrupt.server_id)).into()
}

/// One word for a result.
pub(super) fn describe_result(request: &Request, result: &Json) -> &'static str {
    match request {
        Request::CallTool(_) if is_tool_error(result) => "isError",
        Request::ServerHealth { .. } => {
            let state = result.field::<String>("state").unwrap_or_default();
            ["reachable", "incompatible"]
                .into_iter()
                .find(|known| *known == state)
                .unwrap_or("unreachable")
        }
        Request::Interrupt(_) => match result.parse() {
            Ok(InterruptOutcome::Declined) => "declined",
            Ok(InterruptOutcome::Expired) => "expired",
            _ => "ok",
        },
        Request::State(StateRequest::CompareAndSet { .. }) if result.as_str() == "null" => "lost",
        _ => "ok",
    }
}

pub(super) fn elapsed(took: Duration) -> String {
    match took.as_secs_f64() {
        short if short < 0.01 => format!("{:.1} ms", short * 1000.0),
        short if short < 10.0 => format!("{:.0} ms", short * 1000.0),
        long => format!("{long:.0} s"),
    }
}
