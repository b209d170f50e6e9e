//! OpenWOP's core run API.

mod bounds;
mod deciding;
mod fixtures;
mod pauses;
mod shapes;
mod streams;

use packhost_tests::*;
use serde_json::{Value, json};

const STRICT: &str = "openwop = 'strict'";

fn events(host: &Serving, run: &str) -> Vec<Value> {
    host.get("a", &format!("{run}/events/poll"))["events"].as_array().unwrap().clone()
}

fn types(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect()
}

/// The payload of the first event of this type.
#[track_caller]
fn payload<'a>(events: &'a [Value], kind: &str) -> &'a Value {
    let found = events.iter().find(|event| event["type"] == kind);
    &found.unwrap_or_else(|| panic!("no {kind} among {:?}", types(events)))["payload"]
}

fn pause(host: &Serving, run: &str, policy: &str) -> Answer {
    host.send("a", &format!("POST {run}:pause"), json!({ "drainPolicy": policy }).to_string())
}

fn resume(host: &Serving, run: &str) -> Answer {
    host.send("a", &format!("POST {run}:resume"), "")
}

/// `headers` start with a line break.
fn decide(host: &Serving, run: &str, headers: &str, value: Value) -> Answer {
    let request = format!("POST {run}/interrupts/steps{headers}");
    host.send("a", &request, json!({ "resumeValue": value }).to_string())
}

fn key(number: u32) -> String {
    format!("\nIdempotency-Key: {number:030}")
}
