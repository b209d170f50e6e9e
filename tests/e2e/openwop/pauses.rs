//! `:pause`, `:resume` and `:bulk-cancel`.

use packhost::{DrainPolicy, RunStatus, Script};
use packhost_tests::*;
use serde_json::{Value, json};

use super::{decide, events, key, pause, payload, resume, types};
use crate::legacy_questions::legacy_server_that_asks_after;
use crate::long_runs::{PROBE, await_sleep, await_status, config, text};

on_both_stores! {
    a_pause_on_another_host_lets_a_write_in_flight_end_and_stops_the_next,
    a_draining_pause_lets_the_node_end_and_holds_its_outcome,
    a_sleeper_stays_paused_past_its_time_and_across_a_kill,
}

fn writes() -> Value {
    json!([call("write", json!({})), call("after", json!({}))])
}

fn a_pause_on_another_host_lets_a_write_in_flight_end_and_stops_the_next(database: Database) {
    for is_resumed_in_flight in [false, true] {
        let server = Scripted::plain();
        let gate = server.hold_at("write");
        let project = database.project(config("", &server.config()));
        let [first, second] = [(); 2].map(|()| Serving::start(&project));
        let run = first.start_run("a", PROBE, writes());
        gate.await_arrivals(1);
        pause(&second, &run, "immediate").is(202);
        let effect = || second.get("a", "/effects")["effects"][0]["state"].clone();
        if is_resumed_in_flight {
            resume(&second, &run).is(202);
            let taken =
                format!("SELECT count(*) FROM runs WHERE epoch = 3 AND id LIKE '%{}'", &run[10..]);
            eventually("it is executed again", || database.number(&taken) == 1);
            assert_eq!(effect(), "sending");
            gate.open();
        } else {
            gate.open();
            eventually("the write is recorded", || effect() == "answered");
            assert_eq!(
                (text(&first.get("a", &run)["status"]), server.calls("after")),
                ("paused", 0)
            );
            assert_eq!(first.get("a", "/runs?status=paused")["runs"].as_array().unwrap().len(), 1);
            assert_eq!(first.get("a", "/runs?status=running")["runs"], json!([]));
            resume(&second, &run).is(202);
        }
        let seen = await_status(&second, &run, "completed")["output"].take();
        assert_eq!([seen[0].text(), seen[1].text()], ["call 1"; 2]);
        let events = events(&first, &run);
        assert_eq!(types(&events)[2..5], ["run.paused", "run.resumed", "node.started"]);
        assert_eq!(
            [&events[2]["payload"], &events[4]["payload"]["attempt"]],
            [&json!({ "drainPolicy": "immediate" }), &json!(1)]
        );
    }
}

fn a_draining_pause_lets_the_node_end_and_holds_its_outcome(database: Database) {
    let failing =
        json!([call("write", json!({})), { "uncaught": { "server": "absent", "tool": "t" } }]);
    let sleeping = json!([call("write", json!({})), { "sleep": 200 }]);
    for (steps, node_end, ending, status) in [
        (sleeping, "node.completed", ":resume", "completed"),
        (failing, "node.failed", ":resume", "failed"),
        (writes(), "node.completed", "/cancel", "cancelled"),
    ] {
        let server = Scripted::plain();
        let gate = server.hold_at("write");
        let project = database.project(config("park_after = '100ms'", &server.config()));
        let host = Serving::start(&project);
        let run = host.start_run("a", PROBE, steps);
        gate.await_arrivals(1);
        host.send("a", &format!("POST {run}:pause"), r#"{"reason":"look"}"#).is(202);
        gate.open();
        eventually("the node ends", || types(&events(&host, &run)).last() == Some(&node_end));
        let before = events(&host, &run);
        assert_eq!(
            payload(&before, "run.paused"),
            &json!({ "drainPolicy": "drain-current-node", "reason": "look" })
        );
        assert_eq!(host.get("a", &run)["status"], "paused");

        assert!(host.send("a", &format!("POST {run}{ending}"), "").status < 300);
        assert_eq!(host.get("a", &run)["status"], status);
        let after = events(&host, &run);
        assert_eq!(after[..before.len()], before);
        assert!(types(&after[before.len()..]).iter().all(|kind| kind.starts_with("run.")));
    }
}

fn a_sleeper_stays_paused_past_its_time_and_across_a_kill(database: Database) {
    let server = Scripted::plain();
    let project = database.project(config("park_after = '1s'", &server.config()));
    let host = Serving::start(&project);
    let steps = |ms| json!([{ "sleep": ms }, call("write", json!({}))]);
    let [short, long] = [3000, 3_600_000].map(|ms| host.start_run("a", PROBE, steps(ms)));
    for run in [&short, &long] {
        await_sleep(&host, run);
        pause(&host, run, "immediate").is(202);
    }
    host.process.kill();
    let host = Serving::start(&project);
    await_status(&host, &host.start_run("a", PROBE, json!([{ "sleep": 3500 }])), "completed");
    assert_eq!((text(&host.get("a", &short)["status"]), server.calls("write")), ("paused", 0));

    resume(&host, &short).is(202);
    project.run(&["resume", &long[6..].replace("~2F", "/")]).succeeded();
    await_status(&host, &short, "completed");
    await_sleep(&host, &long);
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_run_in_the_wrong_state_conflicts_and_a_key_repeats() {
    let project = Project::new(config("", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let conflict = |answer: Answer| {
        format!("{} {}", answer.refusal(), text(&answer.json()["details"]["runStatus"]))
    };
    let waiting = host.start_run("a", PROBE, json!([{ "approve": ["?", null] }]));
    await_status(&host, &waiting, "waiting-approval");
    assert_eq!(
        conflict(pause(&host, &waiting, "immediate")),
        "409 run_state_conflict waiting-approval"
    );
    host.send("a", &format!("POST {waiting}/cancel"), "").is(200);
    assert_eq!(conflict(pause(&host, &waiting, "immediate")), "409 run_terminal cancelled");
    assert_eq!(conflict(resume(&host, &waiting)), "409 run_terminal cancelled");

    let run = host.start_run("a", PROBE, json!([{ "sleep": 3_600_000 }]));
    assert_eq!(conflict(resume(&host, &run)), "409 run_state_conflict running");
    assert_eq!(pause(&host, &run, "later").refusal(), "400 validation_error");
    let keyed =
        |verb: &str| host.send("a", &format!("POST {run}:{verb}{}", key(1)), "").is(202).body;
    let first = [keyed("pause"), keyed("resume")];
    assert_eq!([keyed("pause"), keyed("resume")], first);
    assert_eq!(types(&events(&host, &run))[2..], ["run.paused", "run.resumed"]);
    assert_eq!(host.send("a", &format!("POST {run}:fork"), "").refusal(), "404 not_found");
    for (method, verb, allowed) in
        [("POST", "", "GET,HEAD"), ("PUT", "", "GET,HEAD"), ("PUT", ":pause", "POST")]
    {
        let answer = host.send("a", &format!("{method} {run}{verb}"), "").is(405);
        assert_eq!(answer.headers["allow"], allowed);
    }
}

#[test]
fn a_paused_runs_task_is_still_followed() {
    let peer = Peer::start("tasks", "json");
    let project = Project::new(config("", &peer.config()));
    let host = Serving::start(&project);
    let run = host.start_run(
        "a",
        PROBE,
        json!([call("work", json!({ "ms": 2000 })), call("count", json!({}))]),
    );
    let effect = || host.get("a", "/effects")["effects"][0]["state"].clone();
    eventually("it is a task", || effect() == "working");
    pause(&host, &run, "immediate").is(202);
    eventually("the task's end is recorded", || effect() == "answered");
    resume(&host, &run).is(202);
    let seen = await_status(&host, &run, "completed")["output"].take();
    assert_eq!([seen[0].text(), seen[1].text()], ["done", "1"]);
}

#[test]
fn the_question_of_a_write_that_a_pause_left_in_flight_is_still_asked() {
    let gate = Gate::default();
    let held = gate.clone();
    let legacy = legacy_server_that_asks_after(move || held.pass());
    let project = Project::new(config("", &(legacy.config() + "elicitation = 'ask'")));
    let host = Serving::start(&project);
    let run = host.start_run("a", PROBE, json!([call("write", json!({}))]));
    gate.await_arrivals(1);
    pause(&host, &run, "immediate").is(202);
    gate.open();
    eventually("it asks", || host.get("a", "/interrupts")["interrupts"][0].is_object());
    decide(&host, &run, "", json!({ "action": "accept" })).is(200);
    assert_eq!(host.get("a", &run)["status"], "paused");
    resume(&host, &run).is(202);
    assert_eq!(await_status(&host, &run, "completed")["output"][0].raw(), r#"{"content":[]}"#);
    let answer = legacy.received().into_iter().find(|request| request.json["id"] == "q").unwrap();
    assert_eq!(answer.json["result"]["action"], "accept");
}

#[test]
fn a_bulk_cancel_answers_for_each_id_in_order() {
    let project = Project::new(config("", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let start = |key, ms: u64| host.start_run(key, PROBE, json!([{ "sleep": ms }]));
    let runs =
        [start("a", 3_600_000), start("a", 0), start("b", 3_600_000), "/runs/a~2Fabsent".into()];
    await_status(&host, &runs[1], "completed");
    let ids = runs.each_ref().map(|run| run[6..].replace("~2F", "/"));
    let cancel = |ids: Value| {
        host.send(
            "a",
            &format!("POST /runs:bulk-cancel{}", key(1)),
            json!({ "runIds": ids }).to_string(),
        )
    };
    let results = cancel(json!(ids)).is(200).json()["results"].take();
    assert_eq!(results[0], json!({ "runId": ids[0], "ok": true, "status": "cancelled" }));
    for (index, code) in [(1, "run_terminal"), (2, "not_found"), (3, "not_found")] {
        let result = &results[index];
        assert_eq!(
            json!([result["runId"], result["ok"], result["error"]["error"]]),
            json!([ids[index], false, code])
        );
    }
    assert_eq!(cancel(json!(ids)).json()["results"], results);
    assert_eq!(host.get("b", &runs[2])["status"], "running");
    for count in [0, 101] {
        assert_eq!(cancel(json!(vec![&ids[0]; count])).is(400).json()["details"]["maxRunIds"], 100);
    }
}

#[test]
fn the_command_line_pauses_resumes_and_cancels_several() {
    let server = Scripted::plain();
    let gate = server.hold_at("write");
    let project = Project::new(server.config());
    let command = project.spawn_steps(writes(), &[]);
    gate.await_arrivals(1);
    let id = text(&project.json(&["runs"])["runs"][0]["runId"]).to_owned();
    assert_eq!(project.json(&["pause", &id])["status"], "paused");
    gate.open();
    assert_contains!(command.wait().exited(3).stderr, format!("packhost resume {id}"));
    assert_eq!((project.json(&["resume"]), server.calls("after")), (json!({ "runs": [] }), 0));
    assert_eq!(project.json(&["resume", &id])["output"][0].text(), "call 1");

    let waiting = project.run(&["eval", "await ctx.waitFor('x')", "--json"]).exited(3).json();
    let results = project.run(&["cancel", &id, text(&waiting["runId"]), "--json"]).exited(1).json();
    assert_eq!([&results["results"][0]["ok"], &results["results"][1]["ok"]], [false, true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_embedder_pauses_unpauses_and_cancels() {
    let project = Project::empty();
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    let pack = tenant.submitted_script(Script::new("await ctx.sleep(input); 7")).await.unwrap();
    let started = tenant.start(&pack, "main", json!(2000)).await.unwrap();
    let id = started.run_id().to_owned();
    assert_eq!(
        tenant.pause(&id, DrainPolicy::Immediate, None).await.unwrap().status,
        RunStatus::Paused
    );
    assert_eq!(tenant.resume(&id).await.unwrap().status, RunStatus::Paused);
    tenant.unpause(&id).await.unwrap();
    assert_eq!(tenant.resume(&id).await.unwrap().output.unwrap().as_str(), "7");

    let sleeper = tenant.run(&pack, "main", json!(3_600_000)).await.unwrap();
    let results = tenant.cancel_all(&[id, sleeper.run_id]).await;
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true]);
    host.shutdown().await;
}
