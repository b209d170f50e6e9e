//! The error `replay_diverged`, which shows both calls and where they differ.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::calls::{Request, RunError};
use crate::json::{Json, difference};
use crate::text::shorten;

/// A larger request is left out of the details. The journal has all of the recorded one.
const MAX_DETAIL_SIZE: usize = 16 << 10;

/// The pack asked for `now` where the journal has `before`.
pub(super) fn diverged(step: u64, now: Option<&Request>, before: Option<&Request>) -> RunError {
    let asked = now.map_or("fewer calls".into(), describe);
    let recorded = before.map_or("no answer to it".into(), describe);
    let mut message =
        format!("at step {step} the pack asked for {asked}, where the journal has {recorded}");
    if let (Some(before), Some(now)) = (before, now) {
        message += &changes(before, now);
    }
    error(message, step, now, before)
}

/// The pack has ended, and `next` is the first call of the journal that it did not make.
pub(super) fn ended_early(step: u64, next: Option<&Request>) -> RunError {
    let mut message =
        String::from("the pack ended before it had made all the calls in the journal");
    if let Some(next) = next {
        message += &format!("; step {step} is {}", describe(next));
    }
    error(message, step, None, next)
}

fn error(message: String, step: u64, now: Option<&Request>, before: Option<&Request>) -> RunError {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Details {
        step: u64,
        /// The journal has no call in this place.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_past_end: bool,
        recorded: Option<Json>,
        requested: Option<Json>,
    }
    let detail = |request: Option<&Request>| {
        request.map(Json::of).filter(|json| json.as_str().len() <= MAX_DETAIL_SIZE)
    };
    let details = Details {
        step,
        is_past_end: before.is_none(),
        recorded: detail(before),
        requested: detail(now),
    };
    RunError { details: Some(Json::of(&details)), ..RunError::new("replay_diverged", message) }
}

fn describe(request: &Request) -> String {
    let Request::CallTool(call) = request else { return format!("`{request}`") };
    let arguments = shorten(call.arguments_text().unwrap_or("{}"), 1000);
    match call.key() {
        Some(key) => format!("`{request}` with {arguments} and the key `{}`", shorten(key, 200)),
        None => format!("`{request}` with {arguments}"),
    }
}

/// The lines that follow the first.
fn changes(before: &Request, now: &Request) -> String {
    let [before, now] = [before, now].map(parts);
    // Requests of two kinds have nothing to compare.
    if !before.keys().eq(now.keys()) {
        return String::new();
    }
    let pairs = before.iter().zip(now.values());
    let found = pairs.map(|((name, was), now)| difference(name, was, now));
    let found: Vec<_> = found.filter(|lines| !lines.is_empty()).collect();
    if found.is_empty() {
        return "\nThe arguments mean the same, but a replay needs the same text, with its members in the same order.".into();
    }
    format!("\n{}", found.join("\n"))
}

/// What a request is made of, by the names that a difference shows.
fn parts(request: &Request) -> BTreeMap<String, Json> {
    let Request::CallTool(call) = request else {
        return Json::of(request).parse().unwrap_or_default();
    };
    let text = call.arguments_text().unwrap_or("{}");
    BTreeMap::from([
        ("server".into(), Json::of(&call.server_id)),
        ("tool".into(), Json::of(&call.name)),
        ("key".into(), Json::of(&call.key())),
        ("arguments".into(), Json::new(text).unwrap_or_else(|_| Json::of(&text))),
    ])
}
