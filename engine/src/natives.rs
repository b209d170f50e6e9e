//! The functions that the prelude is given. Those of the WIT keep the shapes that jco gives them,
//! so that the SDK reads them alike on either engine.

use std::collections::HashMap;

use rquickjs::function::Func;
use rquickjs::{BigInt, Ctx, Error, IntoJs, Object, Result, TypedArray, Value};

use crate::bindings::context::Level;
use crate::bindings::interrupts::Outcome;
use crate::bindings::mcp::{CallError, Effect, Failure, HealthState, Retry, ToolCall};
use crate::bindings::{context, interrupts, mcp, source, state, tools};
use crate::collation;
use crate::compile::{Mapping, compile};
use crate::place::Place;

pub(crate) fn object<'js>(js: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(js.clone())?;
    natives.set("callTools", Func::from(call_tools))?;
    natives.set("listTools", Func::from(list_tools))?;
    natives.set("readResource", Func::from(read_resource))?;
    natives.set("serverHealth", Func::from(server_health))?;
    natives.set("approve", Func::from(approve))?;
    natives.set("ask", Func::from(ask))?;
    natives.set("waitFor", Func::from(wait_for))?;
    natives.set("get", Func::from(get_state))?;
    natives.set("listEntries", Func::from(list_state))?;
    natives.set("compareAndSet", Func::from(compare_and_set))?;
    natives.set("runId", Func::from(context::run_id))?;
    natives.set("settings", Func::from(context::settings))?;
    natives.set("nowMs", Func::from(|| context::now_ms() as f64))?;
    natives.set("sleepMs", Func::from(|ms: f64| context::sleep_ms(ms as u64)))?;
    natives.set("randomBytes", Func::from(random_bytes))?;
    natives.set("log", Func::from(log))?;
    natives.set("main", Func::from(source::main))?;
    natives.set("about", Func::from(source::about))?;
    natives.set("placesOf", Func::from(places_of))?;
    natives.set("collate", Func::from(collation::compare))?;
    natives.set("runJobs", Func::from(run_jobs))?;
    Ok(natives)
}

fn call_tools<'js>(js: Ctx<'js>, calls: Vec<Object<'js>>) -> Result<Vec<Value<'js>>> {
    let read = |call: Object<'js>| {
        let named = ToolCall {
            server_id: call.get("serverId")?,
            name: call.get("name")?,
            arguments: call.get("arguments")?,
            idempotency_key: call.get("idempotencyKey")?,
        };
        Ok((named, call.get::<_, Option<bool>>("mayBeIdentifiers")? == Some(true)))
    };
    let calls: Vec<_> = calls.into_iter().map(read).collect::<Result<_>>()?;
    let settle = |answer| match answer {
        Ok(result) => tagged(&js, "ok", result),
        Err(error) => tagged(&js, "err", rejection(&js, error)?),
    };
    tools::call_tools(&calls).into_iter().map(settle).collect()
}

fn list_tools(js: Ctx<'_>, server_id: String, cursor: Option<String>) -> Result<String> {
    mcp::list_tools(&server_id, cursor.as_deref()).or_else(|error| throw(&js, error))
}

fn read_resource(js: Ctx<'_>, server_id: String, uri: String) -> Result<String> {
    mcp::read_resource(&server_id, &uri).or_else(|error| throw(&js, error))
}

fn server_health(js: Ctx<'_>, server_id: String) -> Result<Object<'_>> {
    let health = mcp::server_health(&server_id).or_else(|error| throw(&js, error))?;
    let state = match health.state {
        HealthState::Reachable => "reachable",
        HealthState::Unreachable => "unreachable",
        HealthState::Incompatible => "incompatible",
    };
    let object = Object::new(js)?;
    object.set("state", state)?;
    object.set("discover", health.discover)?;
    Ok(object)
}

fn approve<'js>(
    js: Ctx<'js>,
    message: String,
    details: Option<String>,
    timeout_ms: Option<BigInt<'js>>,
) -> Result<Value<'js>> {
    let timeout_ms = timeout_ms.map(unsigned).transpose()?;
    outcome(&js, interrupts::approve(&message, details.as_deref(), timeout_ms))
}

fn ask<'js>(
    js: Ctx<'js>,
    message: String,
    schema: String,
    timeout_ms: Option<BigInt<'js>>,
) -> Result<Value<'js>> {
    outcome(&js, interrupts::ask(&message, &schema, timeout_ms.map(unsigned).transpose()?))
}

fn wait_for<'js>(
    js: Ctx<'js>,
    name: String,
    timeout_ms: Option<BigInt<'js>>,
) -> Result<Value<'js>> {
    outcome(&js, interrupts::wait_for(&name, timeout_ms.map(unsigned).transpose()?))
}

fn outcome<'js>(
    js: &Ctx<'js>,
    answer: std::result::Result<Outcome, CallError>,
) -> Result<Value<'js>> {
    match answer.or_else(|error| throw(js, error))? {
        Outcome::Accepted(content) => tagged(js, "accepted", content),
        Outcome::Declined => tagged(js, "declined", ()),
        Outcome::Expired => tagged(js, "expired", ()),
    }
}

fn get_state(js: Ctx<'_>, key: String) -> Result<Option<Object<'_>>> {
    let found = state::get(&key).or_else(|error| throw(&js, error))?;
    found.map(|found| entry(&js, found)).transpose()
}

fn list_state(js: Ctx<'_>, prefix: String, after: Option<String>) -> Result<Object<'_>> {
    let page = state::list_entries(&prefix, after.as_deref()).or_else(|error| throw(&js, error))?;
    let entries = page.entries.into_iter().map(|found| entry(&js, found));
    let object = Object::new(js.clone())?;
    object.set("entries", entries.collect::<Result<Vec<_>>>()?)?;
    object.set("hasMore", page.has_more)?;
    Ok(object)
}

fn compare_and_set<'js>(
    js: Ctx<'js>,
    key: String,
    version: BigInt<'js>,
    value: Option<String>,
) -> Result<Option<f64>> {
    let changed = state::compare_and_set(&key, unsigned(version)?, value.as_deref());
    Ok(changed.or_else(|error| throw(&js, error))?.map(|version| version as f64))
}

fn entry<'js>(js: &Ctx<'js>, entry: state::Entry) -> Result<Object<'js>> {
    let object = Object::new(js.clone())?;
    object.set("key", entry.key)?;
    object.set("value", entry.value)?;
    object.set("version", entry.version as f64)?;
    Ok(object)
}

fn unsigned(number: BigInt<'_>) -> Result<u64> {
    number.to_i64().map(i64::cast_unsigned)
}

fn random_bytes(js: Ctx<'_>, count: u32) -> Result<TypedArray<'_, u8>> {
    TypedArray::new_copy(js, context::random_bytes(count))
}

fn log(level: String, message: String) {
    let level = match level.as_str() {
        "debug" => Level::Debug,
        "warn" => Level::Warn,
        "error" => Level::Error,
        _ => Level::Info,
    };
    context::log(level, &message);
}

/// Runs promise jobs until none is left, by waiting for a promise that nothing settles.
fn run_jobs(js: Ctx<'_>) -> Result<()> {
    let (never, ..) = js.promise()?;
    match never.finish() {
        Err(Error::WouldBlock) => Ok(()),
        ended => ended,
    }
}

/// For frames that are `{path, line, column}`, the places of those that the script's author wrote.
fn places_of(frames: Vec<Object<'_>>) -> Result<Vec<Place>> {
    let mut files = HashMap::new();
    let mut places = Vec::new();
    for frame in frames {
        let path: String = frame.get("path")?;
        let file = files.entry(path).or_insert_with_key(|path| compile(path, Mapping::Make).ok());
        if let Some(compiled) = file {
            places.extend(Place::of_frame(compiled, frame.get("line")?, frame.get("column")?));
        }
    }
    Ok(places)
}

fn tagged<'js>(js: &Ctx<'js>, tag: &str, value: impl IntoJs<'js>) -> Result<Value<'js>> {
    let object = Object::new(js.clone())?;
    object.set("tag", tag)?;
    object.set("val", value)?;
    Ok(object.into_value())
}

fn throw<T>(js: &Ctx<'_>, error: CallError) -> Result<T> {
    let thrown = Object::new(js.clone())?;
    thrown.set("payload", rejection(js, error)?)?;
    Err(js.throw(thrown.into_value()))
}

fn rejection<'js>(js: &Ctx<'js>, error: CallError) -> Result<Value<'js>> {
    match error {
        CallError::NotFound(server_id) => tagged(js, "not-found", server_id),
        CallError::Mcp(error) => tagged(js, "mcp", error),
        CallError::Transport(why) => tagged(js, "transport", failure(js, why)?),
        CallError::Refused(why) => tagged(js, "refused", failure(js, why)?),
    }
}

fn failure<'js>(js: &Ctx<'js>, failure: Failure) -> Result<Object<'js>> {
    let effect = match failure.effect {
        Effect::None => "none",
        Effect::NotApplied => "not-applied",
        Effect::Applied => "applied",
        Effect::Unknown => "unknown",
    };
    let retry = match failure.retry {
        Retry::Safe => "safe",
        Retry::Never => "never",
        Retry::ReconcileFirst => "reconcile-first",
    };
    let object = Object::new(js.clone())?;
    object.set("code", failure.code)?;
    object.set("message", failure.message)?;
    object.set("effect", effect)?;
    object.set("retry", retry)?;
    object.set("details", failure.details)?;
    Ok(object)
}
