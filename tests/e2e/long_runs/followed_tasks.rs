//! A server answers a call with a task, and the host follows it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, await_sleep, await_status, config, text};

on_both_stores! {
    a_host_that_is_killed_while_it_follows_gets_the_result_after_its_restart,
    a_cancelled_runs_task_is_asked_to_stop_and_followed_to_its_end,
    a_tasks_question_waits_for_a_person,
}

/// Each call is the task `id`, which works until the flag is set and then ends so.
fn task_server(end: Value) -> (Scripted, Arc<AtomicBool>) {
    let has_ended = Arc::new(AtomicBool::new(false));
    let flag = has_ended.clone();
    let server = Scripted::start(move |request| match request.method() {
        "tools/call" => Act::task("id"),
        "tasks/get" if flag.load(Ordering::SeqCst) => Act::result(end.clone()),
        "tasks/get" => Act::result(json!({ "status": "working" })),
        "tasks/cancel" => Act::result(json!({})),
        _ => Act::Default,
    });
    (server, has_ended)
}

fn completed() -> Value {
    json!({ "status": "completed", "result": { "content": [{ "type": "text", "text": "done" }] } })
}

#[test]
fn the_official_servers_tasks_complete_fail_and_ask() {
    for mode in ["json", "sse", "stdio"] {
        let peer = Peer::start("tasks", mode);
        let project = Project::new(
            peer.config() + "elicitation = 'defaults'\ntools.count.safety_tier = 'read'",
        );
        let tools = ["work", "fail", "ask", "count"];
        let seen = project.steps(json!(tools.map(|tool| call(tool, json!({ "ms": 100 })))));
        assert_eq!(
            [seen[0].text(), seen[2].text(), seen[3].text()],
            ["done", "blue", "3"],
            "{mode}"
        );
        assert_contains!(seen[1]["mcp"], "it broke");
        assert!(project.effects().iter().all(|effect| effect["state"] == "answered"));
        let called = project.json(&["call", "s", "work", "--args", r#"{"ms":100}"#]);
        assert_eq!(called["content"][0]["text"], "done");
    }
}

fn a_host_that_is_killed_while_it_follows_gets_the_result_after_its_restart(database: Database) {
    // With the second, the run is parked between polls.
    for park_after in ["1h", "10ms"] {
        let peer = Peer::start("tasks", "json");
        let project =
            database.project(config(&format!("park_after = '{park_after}'"), &peer.config()));
        let host = Serving::start(&project);
        let steps = json!([call("work", json!({ "ms": 3000 })), call("count", json!({}))]);
        let run = host.start_run("a", PROBE, steps);
        eventually("the write is working", || {
            host.get("a", "/effects")["effects"][0]["state"] == "working"
        });
        host.process.kill();
        let seen = await_status(&Serving::start(&project), &run, "completed")["output"].take();
        assert_eq!([seen[0].text(), seen[1].text()], ["done", "1"]);
    }
}

fn a_cancelled_runs_task_is_asked_to_stop_and_followed_to_its_end(database: Database) {
    for (end, state) in [(completed(), "answered"), (json!({ "status": "cancelled" }), "unknown")] {
        let (server, has_ended) = task_server(end);
        let host =
            Serving::start(&database.project(config("park_after = '10ms'", &server.config())));
        let run = host.start_run("a", PROBE, json!([call("write", json!({}))]));
        await_sleep(&host, &run);
        let effect = || host.get("a", "/effects")["effects"][0].take();
        let settle = json!({
            "eventId": "00000000-0000-4000-8000-000000000001",
            "attemptId": effect()["attemptId"],
            "result": { "content": [] },
        });
        let path = format!(
            "POST /effects/{}/reconcile-result",
            text(&effect()["effectId"]).replace('/', "%2F")
        );
        assert_contains!(host.send("a", &path, settle.to_string()).is(409).body, "still working");

        host.send("a", &format!("POST {run}/cancel"), "{}").is(200);
        eventually("it is asked to stop", || !server.requests("tasks/cancel").is_empty());
        assert_eq!(effect()["state"], "working");
        has_ended.store(true, Ordering::SeqCst);
        eventually(state, || effect()["state"] == state);
        assert_eq!(server.calls("write"), 1);
    }
}

fn a_tasks_question_waits_for_a_person(database: Database) {
    let peer = Peer::start("tasks", "json");
    let project = database.project(peer.config() + "elicitation = 'ask'");
    let steps = json!([call("ask", json!({ "ms": 0 })), call("count", json!({}))]);
    assert_contains!(project.spawn_steps(steps, &[]).wait().exited(3).stderr, "Which colour?");
    let asked = project.json(&["waiting"])["interrupts"][0].take();
    let run =
        project.json(&["decide", text(&asked["interruptId"]), "--answer", r#"{"colour":"red"}"#]);
    assert_eq!([run["output"][0].text(), run["output"][1].text()], ["red", "1"]);
}

#[test]
fn a_forgotten_task_leaves_its_write_unknown_with_its_id() {
    let server = Scripted::start(|request| match (request.method(), request.count) {
        ("tools/call", _) => Act::task("task-7"),
        ("tasks/get", 1) => Act::status(503),
        ("tasks/get", 2) => Act::close(),
        ("tasks/get", _) => Act::code(request, 200, -32602),
        _ => Act::Default,
    });
    let project = Project::new(server.config());
    let seen = project.steps(json!([call("write", json!({})), call("read", json!({}))]));
    assert_eq!([seen[0].failure(), seen[1].failure()], [AMBIGUOUS, UNAVAILABLE]);
    assert_eq!(seen[0]["details"]["reason"], "task-forgotten");
    let effect = project.json(&["effects", text(&seen[0]["details"]["effectId"])]);
    assert_eq!(effect["evidence"], json!({ "taskId": "task-7" }), "{effect}");
    assert_eq!(server.requests("tasks/get")[0].header("mcp-name"), "task-7");
}

#[test]
fn a_tasks_result_is_unaltered() {
    let server = Scripted::start(|request| match request.method() {
        "tools/call" => Act::task("id"),
        "tasks/get" => {
            Act::Result(format!(r#"{{"status":"completed","result":{}}}"#, crate::results::AWKWARD))
        }
        _ => Act::Default,
    });
    let seen = Project::new(server.config())
        .step(batch(["read", "write"].map(|tool| call(tool, json!({})))));
    assert_eq!([seen[0].raw(), seen[1].raw()], [crate::results::AWKWARD; 2]);
}

#[test]
fn a_second_caller_of_a_key_gets_the_first_callers_task() {
    let (server, has_ended) = task_server(completed());
    let project = Project::new(server.config());
    let first = project.spawn(&["call", "s", "write", "--key", "k"]);
    eventually("it is followed", || !server.requests("tasks/get").is_empty());
    first.kill();
    let second = project.spawn(&["call", "s", "write", "--key", "k"]);
    has_ended.store(true, Ordering::SeqCst);
    assert_contains!(second.wait().succeeded().stdout, "done");
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_read_that_is_parked_is_not_made_again_and_is_cancelled_with_its_run() {
    let (server, _) = task_server(completed());
    let project = Project::new(config("park_after = '10ms'", &server.config()));
    let host = Serving::start(&project);
    let run = host.start_run("a", PROBE, json!([call("read", json!({}))]));
    eventually("it is polled a few times", || server.requests("tasks/get").len() >= 4);
    host.send("a", &format!("POST {run}/cancel"), "{}").is(200);
    eventually("it is asked to stop", || !server.requests("tasks/cancel").is_empty());
    assert_eq!(server.calls("read"), 1);
}

#[test]
fn a_task_that_never_ends_is_given_up_at_the_runs_lifetime() {
    let (server, _) = task_server(completed());
    let project = Project::new(format!("limits.lifetime = '1s'\n{}", server.config()));
    let seen = project.step(call("write", json!({})));
    assert_eq!(
        (seen.failure(), text(&seen["details"]["reason"])),
        (AMBIGUOUS.into(), "task-too-long")
    );
    assert_eq!(server.requests("tasks/cancel").len(), 1);
}

#[test]
fn a_task_is_polled_only_at_the_server_that_has_it() {
    let ((server, has_ended), other) = (task_server(completed()), Scripted::plain());
    let project = Project::empty();
    let [own, wrong] = [&server, &other].map(|it| format!("--server=s={}", it.url()));
    let command = project.spawn_steps(json!([call("write", json!({}))]), &[&own]);
    eventually("it is followed", || !server.requests("tasks/get").is_empty());
    command.kill();
    project.json(&["cancel", text(&project.effects()[0]["runId"]), &wrong]);
    assert_eq!((other.received().len(), text(&project.effects()[0]["state"])), (0, "working"));
    has_ended.store(true, Ordering::SeqCst);
    eventually("it is answered", || {
        project.json(&["resume", &own]);
        project.effects()[0]["state"] == "answered"
    });
}

#[test]
fn a_lengthened_life_of_a_writes_task_outlasts_parking() {
    let polls = std::sync::atomic::AtomicUsize::new(0);
    let server = Scripted::start(move |request| match request.method() {
        "tools/call" => Act::result(
            json!({ "resultType": "task", "taskId": "id", "status": "working", "ttlMs": 1, "pollIntervalMs": 50 }),
        ),
        "tasks/get" => match polls.fetch_add(1, Ordering::SeqCst) {
            0 => Act::result(json!({ "status": "working", "ttlMs": 3_600_000 })),
            1 | 2 => Act::status(503),
            _ => Act::result(completed()),
        },
        _ => Act::Default,
    });
    let project = Project::new(format!("park_after = '10ms'\n{}", server.config()));
    assert_eq!(project.step(call("write", json!({}))).text(), "done");
}
