//! Every kind of run against OpenWOP's closed shapes.

use std::collections::BTreeSet;

use packhost_tests::*;
use serde_json::{Value, json};

use super::{STRICT, events, pause, resume};
use crate::input_rounds::question;
use crate::long_runs::{PROBE, await_sleep, await_status, config, text};

/// `keys` are all that the object may have, and those without `?` it must have. None is null.
#[track_caller]
fn assert_closed(object: &Value, keys: &str) {
    let allowed: Vec<_> = keys.split_whitespace().map(|key| key.trim_end_matches('?')).collect();
    for (key, value) in object.as_object().unwrap() {
        assert!(allowed.contains(&key.as_str()) && !value.is_null(), "`{key}` in {object}");
    }
    for key in keys.split_whitespace().filter(|key| !key.ends_with('?')) {
        assert!(object.get(key).is_some_and(|value| value != ""), "no `{key}` in {object}");
    }
}

fn keys_of_payload(kind: &str) -> &'static str {
    match kind {
        "run.started" => "workflowId owner inputs? transport? tags? metadata?",
        "node.started" => "nodeId typeId attempt?",
        "node.completed" => "nodeId outputs? durationMs?",
        "node.failed" => "nodeId error attempts?",
        "run.completed" => "outputs durationMs?",
        "run.failed" => "error failedNodeId? durationMs?",
        "run.cancelled" => "reason? cancelledBy? durationMs?",
        "run.paused" => "drainPolicy reason?",
        "run.resumed" => "",
        "node.suspended" => "nodeId interruptId kind? key? reason?",
        "node.resumed" => "nodeId interruptId? resumeValue?",
        "interrupt.requested" => "kind key data resumeSchema? timeoutMs?",
        "interrupt.resolved" => "nodeId interruptId kind? reason? action? decision?",
        "cap.breached" => "kind limit observed",
        "negotiation.decided" => {
            "protocol outcome at version? requested? floor? peerDigest? reason?"
        }
        "tool.session-opened" => "sessionId toolId",
        "tool.session-closed" => "sessionId toolId outcome",
        other => panic!("OpenWOP has no event `{other}`"),
    }
}

fn assert_interrupt(payload: &Value) {
    let data = &payload["data"];
    match text(&payload["kind"]) {
        "approval" => {
            assert_closed(data, "artifactId artifactType title actions description? artifactData?");
            assert_eq!(data["actions"], json!(["accept", "reject"]));
        }
        "clarification" => {
            assert_closed(data, "questions contextType?");
            assert_closed(&data["questions"][0], "id question schema?");
        }
        "external-event" => {
            assert_closed(data, "eventType correlation");
            assert!(data["correlation"]["interruptId"].is_string());
        }
        other => panic!("OpenWOP has no interrupt `{other}`"),
    }
}

/// Gives the types of its events.
fn assert_run(host: &Serving, run: &str) -> Vec<String> {
    let snapshot = host.get("a", run);
    assert_closed(
        &snapshot,
        "runId workflowId status owner eventLogSchemaVersion error? currentNodeId? tags? metadata? configurable? extensions?",
    );
    assert_closed(&snapshot["owner"], "tenant workspace? subject");
    assert_closed(&snapshot["owner"]["subject"], "issuer subjectId tenant lane kind");
    assert_closed(
        &host.get("a", &format!("{run}/events/poll")),
        "runId events lastSequence status isTerminal",
    );
    let effects = host.get("a", &format!("{run}/effects"));
    assert_closed(&effects, "runId effects");
    for effect in effects["effects"].as_array().unwrap() {
        assert_closed(effect, "effectId nodeId attempt keying state at");
    }
    let events = events(host, run);
    for (sequence, event) in events.iter().enumerate() {
        assert_closed(event, "eventId runId type payload timestamp sequence schemaVersion nodeId?");
        assert_eq!(event["sequence"], sequence);
        let payload = &event["payload"];
        assert_closed(payload, keys_of_payload(text(&event["type"])));
        if event["type"] == "interrupt.requested" {
            assert_interrupt(payload);
        }
        for error in [payload, &snapshot].iter().filter_map(|it| it.get("error")) {
            assert_closed(error, "code message details?");
        }
    }
    events.iter().map(|event| text(&event["type"]).into()).collect()
}

#[test]
fn the_bodies_and_events_of_every_kind_of_run_fit() {
    let server = Scripted::on_call(|request| match request.tool() {
        "asks" => question(json!([])),
        "lost" => Act::close(),
        _ => Act::Default,
    });
    let hosted = Hosted::start();
    let rules = "tools.guarded.approval = 'always'\nelicitation = 'ask'\non_unknown = 'wait'";
    let login = format!("[servers.hosted]\nurl = '{}/mcp'\nlogin.wait = true", hosted.origin());
    let config = config(STRICT, &format!("{}{rules}\n{login}", server.config()));
    let project =
        Project::new(config.replace("servers.s = {}", "servers = { s = {}, hosted = {} }"));
    let host = Serving::start(&project);
    let tool = |name| call(name, json!({}));
    let mut seen = BTreeSet::new();
    for (step, status) in [
        (tool("write"), "completed"),
        (json!({ "uncaught": { "server": "absent", "tool": "t" } }), "failed"),
        (json!({ "approve": ["Sure?", 1] }), "completed"),
        (tool("guarded"), "waiting-approval"),
        (json!({ "approve": ["Sure?", null] }), "waiting-approval"),
        (tool("asks"), "waiting-input"),
        (json!({ "ask": ["How many?", null] }), "waiting-input"),
        (tool("lost"), "waiting-external"),
        (json!({ "wait_for": ["paid", null] }), "waiting-external"),
        (json!({ "call": { "server": "hosted", "tool": "t" } }), "waiting-external"),
    ] {
        let run = host.start_run("a", PROBE, json!([step]));
        await_status(&host, &run, status);
        seen.extend(assert_run(&host, &run));
        let cancelled = host.send("a", &format!("POST {run}/cancel"), "");
        assert_closed(
            &cancelled.json(),
            if cancelled.status == 200 { "runId status" } else { "error message details?" },
        );
        seen.extend(assert_run(&host, &run));
    }

    let bounded = json!({ "version": 1, "run": { "runTimeoutMs": 4000 } });
    let body =
        json!({ "workflowId": PROBE, "inputs": [{ "sleep": 3_600_000 }], "configurable": bounded });
    let created = host.send("a", "POST /runs", body.to_string()).is(201).json();
    assert_closed(&created, "runId status eventsUrl statusUrl?");
    let run = text(&created["statusUrl"]);
    await_sleep(&host, run);
    assert_run(&host, run);
    assert_closed(&pause(&host, run, "immediate").is(202).json(), "runId status pausedAt?");
    assert_run(&host, run);
    assert_closed(&resume(&host, run).is(202).json(), "runId status resumedAt?");
    await_status(&host, run, "failed");
    seen.extend(assert_run(&host, run));
    assert_eq!(seen.len(), 17, "some type of event was not checked: {seen:?}");
}
