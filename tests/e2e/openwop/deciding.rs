//! OpenWOP's body for a decision, which names no interrupt.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{STRICT, decide, events, key, payload};
use crate::long_runs::{PROBE, await_status, config, text};

on_both_stores!(a_resent_body_never_approves_the_next_call);

const APPROVAL: &str = "tools.write.approval = 'always'";

fn accept() -> Value {
    json!({ "action": "accept" })
}

fn a_resent_body_never_approves_the_next_call(database: Database) {
    let server = Scripted::plain();
    let project = database.project(config("", &(server.config() + APPROVAL)));
    let host = Serving::start(&project);
    let run =
        host.start_run("a", PROBE, json!([1, 2, 3].map(|n| call("write", json!({ "n": n })))));
    let await_call = |n: u32| {
        eventually("it asks", || {
            host.get("a", "/interrupts")["interrupts"][0]["arguments"]["n"] == n
        });
    };
    await_call(1);
    let decided =
        decide(&host, &run, "", json!({ "action": "accept", "feedback": "ok", "decidedBy": "x" }));
    assert_eq!([&decided.is(200).json()["decidedBy"]], ["a"]);
    await_call(2);
    let resent = decide(&host, &run, "", accept());
    assert_eq!(resent.refusal(), "409 interrupt_already_resolved");
    assert_contains!(resent.body, "Idempotency-Key");

    let second = decide(&host, &run, &key(1), accept()).is(200).json();
    await_call(3);
    assert_eq!(decide(&host, &run, &key(1), accept()).is(200).json(), second);
    assert_eq!(decide(&host, &run, &key(1), json!({ "action": "reject" })).status, 409);
    decide(&host, &run, &key(2), json!({ "action": "reject" })).is(200);
    await_status(&host, &run, "completed");
    assert_eq!(decide(&host, &run, &key(3), accept()).refusal(), "409 interrupt_already_resolved");
    assert_eq!(server.calls("write"), 2);
    assert_eq!(host.get("a", &format!("{run}/effects"))["effects"][0]["attempt"], 1);
}

#[test]
fn a_key_that_was_refused_never_decides_a_later_interrupt() {
    let server = Scripted::plain();
    let gate = server.hold_at("read");
    let project = Project::new(config("", &server.config()));
    let host = Serving::start(&project);
    let ask = json!({ "approve": ["?", null] });
    let run = host.start_run("a", PROBE, json!([ask, call("read", json!({})), ask]));
    await_status(&host, &run, "waiting-approval");
    let send = |number, value| decide(&host, &run, &key(number), value).status;
    let malformed = json!({ "action": "accept", "content": 1 });
    assert_eq!([send(1, malformed), send(2, accept()), send(3, accept())], [400, 200, 409]);
    gate.open();
    await_status(&host, &run, "waiting-approval");
    assert_eq!([1, 2, 3].map(|number| send(number, accept())), [409, 200, 409]);
    assert_eq!(host.get("a", &run)["status"], "waiting-approval");
}

#[test]
fn it_is_refused_where_it_could_mean_several_things_or_none() {
    let server = Scripted::plain();
    let project = Project::new(config("", &(server.config() + APPROVAL)));
    let host = Serving::start(&project);
    let run = host.start_run(
        "a",
        PROBE,
        json!([batch([1, 2].map(|n| call("write", json!({ "n": n }))))]),
    );
    let open = await_status(&host, &run, "waiting-approval")["interrupts"].take();
    let refused = decide(&host, &run, &key(1), accept()).is(400).json();
    assert_eq!(
        refused["details"]["interruptIds"],
        json!([open[0]["interruptId"], open[1]["interruptId"]])
    );
    for action in ["timeout", "refine", "edit-accept", "ask"] {
        let value = json!({ "interruptId": open[0]["interruptId"], "action": action });
        assert_eq!(decide(&host, &run, "", value).refusal(), "400 validation_error");
    }
    assert_eq!(decide(&host, &run, "", json!({})).refusal(), "400 validation_error");
    let body = json!({ "resumeValue": accept() }).to_string();
    for path in
        [format!("{run}/interrupts/other"), "/runs/a~2F0000000000000000/interrupts/steps".into()]
    {
        assert_eq!(host.send("a", &format!("POST {path}"), &body).refusal(), "404 not_found");
    }
    host.send("a", &format!("POST {run}/cancel"), "").is(200);
    assert_eq!(decide(&host, &run, "", accept()).refusal(), "409 interrupt_already_resolved");
    assert_eq!(server.calls("write"), 0);
}

#[test]
fn a_question_is_answered_by_its_id_and_an_event_by_its_payload() {
    let project = Project::new(config(STRICT, &Scripted::plain().config()));
    let host = Serving::start(&project);
    let run = host.start_run(
        "a",
        PROBE,
        json!([{ "ask": ["How many?", null] }, { "wait_for": ["paid", null] }]),
    );
    await_status(&host, &run, "waiting-input");
    let question =
        payload(&events(&host, &run), "interrupt.requested")["data"]["questions"][0].clone();
    let answer = |count: Value| {
        decide(&host, &run, "", json!({ "answers": { text(&question["id"]): { "count": count } } }))
    };
    assert_eq!(answer(json!("x")).refusal(), "400 validation_error");
    answer(json!(3)).is(200);
    await_status(&host, &run, "waiting-external");
    decide(&host, &run, &key(1), json!({ "eventPayload": [1] })).is(200);
    assert_eq!(await_status(&host, &run, "completed")["output"], json!([3, [1]]));
}

#[test]
fn an_approvals_end_has_its_action_and_decision() {
    for (top, timed_out) in [("", "expired"), (STRICT, "timeout")] {
        let project = Project::new(config(top, &Scripted::plain().config()));
        let host = Serving::start(&project);
        for (action, expected) in [
            ("accept", ["accept", "granted", "accepted"]),
            ("reject", ["reject", "rejected", "declined"]),
            ("", ["timeout", "rejected", timed_out]),
        ] {
            let run = host.start_run(
                "a",
                PROBE,
                json!([{ "approve": ["?", action.is_empty().then_some(1)] }]),
            );
            if !action.is_empty() {
                await_status(&host, &run, "waiting-approval");
                decide(&host, &run, "", json!({ "action": action })).is(200);
            }
            await_status(&host, &run, "completed");
            let events = events(&host, &run);
            let resolved = payload(&events, "interrupt.resolved");
            assert_eq!([&resolved["action"], &resolved["decision"], &resolved["reason"]], expected);
            let data = &payload(&events, "interrupt.requested")["data"];
            assert_eq!(data.get("interruptId"), top.is_empty().then_some(&resolved["interruptId"]));
        }
    }
}
