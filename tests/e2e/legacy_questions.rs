//! Servers from before 2026-07-28, which ask their questions while a request is open.

use std::time::Duration;

use packhost_tests::*;
use serde_json::{Value, json};

on_both_stores! {
    a_write_stays_in_flight_while_the_terminal_prompts,
}

/// Asks `Sure?` on a call's stream, and gives the result once it has any answer.
pub fn legacy_asking_server() -> Scripted {
    legacy_server_that_asks_after(|| {})
}

pub fn legacy_server_that_asks_after(wait: impl Fn() + Send + Sync + 'static) -> Scripted {
    let gate = Gate::default();
    let answered = gate.clone();
    Scripted::start(move |request| match request.method() {
        "tools/call" => {
            wait();
            let params = json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } });
            let question = json!({ "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": params });
            let (answered, result) = (answered.clone(), request.answer(r#"{"content":[]}"#));
            let events = [question.to_string(), result].into_iter().enumerate().map(
                move |(index, message)| {
                    if index == 1 {
                        answered.pass()
                    }
                    format!("data: {message}\n\n").into_bytes()
                },
            );
            Act::Chunks { media_type: "text/event-stream", chunks: Box::new(events) }
        }
        "" if request.json["id"] == "q" => {
            answered.open();
            Act::Default
        }
        _ => Act::legacy(request),
    })
}

fn a_write_stays_in_flight_while_the_terminal_prompts(database: Database) {
    let server = legacy_asking_server();
    let project = database
        .project(format!("lease = '1s'\n{}elicitation = 'ask'\ntimeout = '3s'", server.config()));
    let mut call = project.on_terminal("$PACKHOST call s write --key k");
    call.wait_for("[y/N]");

    // Past the write's `timeout`, the ledger's margin and a `lease`.
    std::thread::sleep(Duration::from_millis(6500));
    let effect = project.effects().remove(0);
    let refused = project.run(&[
        "reconcile",
        effect["effectId"].as_str().unwrap(),
        "--failed",
        "not-applied",
    ]);
    assert_contains!(refused.stderr, "still in flight");

    call.type_in("y\n");
    call.wait().succeeded();
    assert_eq!(project.effects()[0]["state"], "answered");
}

#[test]
fn a_host_that_was_paused_at_its_prompt_cannot_apply_a_write_that_was_reconciled() {
    let database = Database::sqlite();
    let server = legacy_asking_server();
    let project = database.project(server.config() + "elicitation = 'ask'");
    let mut call = project.on_terminal("$PACKHOST call s write --key k");
    call.wait_for("[y/N]");

    database.execute("UPDATE effects SET deadline = 0");
    let effect = project.effects().remove(0);
    project
        .run(&["reconcile", effect["effectId"].as_str().unwrap(), "--failed", "not-applied"])
        .succeeded();
    call.type_in("y\n");
    call.wait();

    let answer = server.received().into_iter().find(|request| request.json["id"] == "q").unwrap();
    assert_eq!(answer.json["result"], json!({ "action": "cancel" }));
}

/// What an approver sees of the question that a stdio server asks once `count` calls are open.
fn question_among(count: usize) -> Value {
    let project = Project::new(faulty_stdio(&["legacy"]) + "\nelicitation = 'ask'");
    let calls =
        (0..count).map(|n| keyed("confirm", json!({ "count": count, "n": n }), &n.to_string()));
    let run = project.spawn_steps(json!([batch(calls)]), &[]);
    run.wait_for("packhost decide");
    let [question] =
        project.json(&["waiting"])["interrupts"].as_array().unwrap().clone().try_into().unwrap();
    let shown = project.run(&["waiting"]).succeeded().stdout;
    assert_eq!(shown.contains("does not say which"), question["unattributed"] == true, "{shown}");

    project.run(&["decide", question["interruptId"].as_str().unwrap(), "--accept"]).succeeded();
    let answers = run.wait().succeeded().json()[0].as_array().unwrap().clone();
    assert_eq!(answers.iter().map(Seen::text).collect::<Vec<_>>(), vec!["accept"; count]);
    question
}

#[test]
fn a_question_names_its_call_only_if_it_can_be_about_no_other() {
    let certain = question_among(1);
    assert_eq!(certain["arguments"], json!({ "count": 1, "n": 0 }));
    assert_eq!(certain["unattributed"], Value::Null);

    let uncertain = question_among(2);
    for member in ["tool", "arguments", "idempotencyKey", "effectId"] {
        assert_eq!(uncertain[member], Value::Null, "{uncertain}");
    }
    assert_eq!(uncertain["unattributed"], true);
}

#[test]
fn a_question_that_may_be_about_a_lost_write_is_cancelled() {
    let project = Project::new(faulty_stdio(&["legacy"]) + "\nelicitation = 'ask'\ntimeout = '2s'");
    let confirm = |key| keyed("confirm", json!({ "count": 2 }), key);

    let seen = project.steps(json!([confirm("times out"), confirm("is open")]));

    assert_eq!(seen[0].failure(), AMBIGUOUS);
    assert_eq!(seen[1].text(), "cancel");
}
