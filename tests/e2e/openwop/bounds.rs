//! `configurable`.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{STRICT, events, pause, payload, resume, types};
use crate::long_runs::{PROBE, await_sleep, await_status, config, text};

on_both_stores!(a_run_ends_at_its_timeout_whatever_it_is_doing);

fn create(host: &Serving, workflow: &str, inputs: &Value, mut configurable: Value) -> Answer {
    configurable.as_object_mut().unwrap().entry("version").or_insert(1.into());
    let body = json!({ "workflowId": workflow, "inputs": inputs, "configurable": configurable });
    host.send("a", "POST /runs", body.to_string())
}

fn start(host: &Serving, steps: Value, configurable: Value) -> String {
    text(&create(host, PROBE, &steps, configurable).is(201).json()["statusUrl"]).into()
}

#[test]
fn a_bound_is_enforced_or_refused_and_strict_refuses_what_is_unknown() {
    let valid = [
        json!({ "run": { "runTimeoutMs": 1e4, "recursionLimit": 1, "maxLoopIterations": 1, "escalationThreshold": 0 } }),
        json!({ "run": { "runTimeoutMs": u64::MAX }, "budget": { "maxToolCalls": 1, "onExhaustion": "fail" } }),
        json!({ "ai": { "model": "m", "temperature": 0.5 }, "extensions": { "my-org": { "any": 1 } } }),
    ];
    let only_strictly_invalid = [
        json!({ "unknownKey": 1 }),
        json!({ "ai.provider": "x" }),
        json!({ "ai": { "ai.provider": "x" } }),
        json!({ "ai": { "provider": "x" } }),
        json!({ "ai": { "temperature": 3 } }),
        json!({ "run": { "other": 1 } }),
        json!({ "run": { "escalationThreshold": 0.7 } }),
        json!({ "extensions": { "My Org": {} } }),
    ];
    let invalid = [
        json!({ "version": 2 }),
        json!({ "run": 5 }),
        json!({ "run": { "runTimeoutMs": 0 } }),
        json!({ "run": { "runTimeoutMs": "5" } }),
        json!({ "run": { "recursionLimit": 0 } }),
        json!({ "budget": { "maxToolCalls": 1.5 } }),
        json!({ "budget": { "maxCostUsd": 1 } }),
        json!({ "budget": { "maxTokens": 1 } }),
        json!({ "budget": { "maxRetries": 1 } }),
        json!({ "budget": { "modelDeny": ["m"] } }),
        json!({ "budget": { "onExhaustion": "interrupt" } }),
        json!({ "ai": { "maxTokens": 1 } }),
        json!({ "distillation": { "tokenBudget": 1 } }),
    ];
    for (top, if_unknown) in [("", 201), (STRICT, 400)] {
        let project = Project::new(config(top, &Scripted::plain().config()));
        let host = Serving::start(&project);
        for (cases, status) in
            [(&valid[..], 201), (&only_strictly_invalid, if_unknown), (&invalid, 400)]
        {
            for case in cases {
                let answer = create(&host, PROBE, &json!([]), case.clone());
                assert_eq!(answer.status, status, "{top} {case}: {}", answer.body);
            }
        }
        await_status(&host, &start(&host, json!([{ "sleep": 1 }]), valid[1].clone()), "completed");
    }
}

fn a_run_ends_at_its_timeout_whatever_it_is_doing(database: Database) {
    let server = Scripted::plain();
    let gate = server.hold_at("write");
    let project = database.project(config("", &server.config()));
    let host = Serving::start(&project);
    let timeout = json!({ "run": { "runTimeoutMs": 3000 } });
    let doings = [
        json!({ "sleep": 9000 }),
        json!({ "sleep": 3_600_000 }),
        json!({ "approve": ["?", null] }),
        call("write", json!({})),
    ];
    let steps = |step| json!([{ "log": "before" }, step, call("after", json!({}))]);
    let paused = start(&host, steps(json!({ "sleep": 3_600_000 })), timeout.clone());
    await_sleep(&host, &paused);
    pause(&host, &paused, "immediate").is(202);
    for run in doings.map(|step| start(&host, steps(step), timeout.clone())) {
        let details = await_status(&host, &run, "failed");
        assert_eq!(
            [&details["error"]["code"], &details["log"][0]["message"]],
            ["run_timeout", "before"]
        );
        let events = events(&host, &run);
        assert!(types(&events).ends_with(&["cap.breached", "node.failed", "run.failed"]));
        let breach = payload(&events, "cap.breached");
        assert_eq!(json!([breach["kind"], breach["limit"]]), json!(["run-duration", 3000]));
        assert!(breach["observed"].as_u64() > Some(3000));
    }
    assert_eq!(host.get("a", &paused)["status"], "paused");
    resume(&host, &paused).is(202);
    await_status(&host, &paused, "failed");

    gate.open();
    eventually("the write is recorded", || {
        host.get("a", "/effects")["effects"][0]["state"] == "answered"
    });
    assert_eq!(server.calls("after"), 0);
}

#[test]
fn no_call_is_made_past_the_budget_across_a_park_or_in_a_retry() {
    let server = Scripted::plain();
    let project = Project::new(config("park_after = '10ms'", &server.config()));
    let host = Serving::start(&project);
    let budget = json!({ "budget": { "maxToolCalls": 3 } });
    let read = || call("read", json!({}));
    let within = json!([read(), { "sleep": 20 }, { "count": "n" }, batch([read(), read()])]);
    await_status(&host, &start(&host, within, budget.clone()), "completed");

    let run =
        start(&host, json!([read(), read(), { "sleep": 20 }, batch([read(), read()])]), budget);
    assert_eq!(await_status(&host, &run, "failed")["error"]["code"], "budget_exhausted");
    assert_eq!(
        payload(&events(&host, &run), "cap.breached"),
        &json!({ "kind": "budget-tool-calls", "limit": 3, "observed": 4 })
    );
    let retry = host.send("a", &format!("POST {run}/retry"), "{}").is(200).json();
    assert_eq!((text(&retry["error"]["code"]), server.calls("read")), ("budget_exhausted", 5));
}
