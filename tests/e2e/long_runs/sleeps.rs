//! A long sleep parks its run.

use packhost_tests::*;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{PROBE, await_sleep, await_status, config, text};

on_both_stores! {
    a_sleeper_holds_no_slot_and_wakes_after_a_kill,
    a_host_that_was_suspended_wakes_what_is_due,
}

const HOUR_MS: u64 = 3_600_000;

fn sleep(ms: u64) -> Value {
    json!({ "sleep": ms })
}

fn a_sleeper_holds_no_slot_and_wakes_after_a_kill(database: Database) {
    let server = Scripted::plain();
    let top = "park_after = '1s'\nlimits.concurrent_runs = 1";
    let project = database.project(config(top, &server.config()));
    let host = Serving::start(&project);
    let long = host.start_run("a", PROBE, json!([sleep(HOUR_MS)]));
    await_sleep(&host, &long);
    let write = call("write", json!({}));
    let short = host.start_run("a", PROBE, json!([write, "now", sleep(4000), "now", write]));
    await_sleep(&host, &short);
    host.process.kill();

    let host = Serving::start(&project);
    let seen = await_status(&host, &short, "completed")["output"].take();
    assert!(seen[3].as_u64().unwrap() - seen[1].as_u64().unwrap() >= 4000, "{seen}");
    assert_eq!([seen[0].text(), seen[4].text()], ["call 1", "call 2"]);
    assert_eq!(host.get("a", &short).get("extensions"), None);

    let asleep = host.get("a", &format!("{long}/details"));
    assert_eq!(asleep["status"], "running");
    let listed = project.run(&["runs", "--tenant", "a"]).succeeded().stdout;
    assert_contains!(listed, &text(&asleep["wakeAt"])[..16]);
    host.send("a", &format!("POST {long}/cancel"), "{}").is(200);
    assert_eq!(await_status(&host, &long, "cancelled").get("wakeAt"), None);
}

fn a_host_that_was_suspended_wakes_what_is_due(database: Database) {
    let project = database.project(config("park_after = '1s'", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let run = host.start_run("a", PROBE, json!([sleep(2000)]));
    await_sleep(&host, &run);
    host.process.pause();
    std::thread::sleep(std::time::Duration::from_millis(2500));
    host.process.signal(Signal::CONT);
    await_status(&host, &run, "completed");
}

#[test]
fn a_caller_waits_for_a_run_only_if_it_wakes_within_its_wall_time() {
    let project = Project::new(config("park_after = '100ms'", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let invoke =
        |ms| host.send("a", &format!("POST /invoke/{PROBE}"), json!([sleep(ms)]).to_string());
    assert_eq!(invoke(300).is(200).json()["output"], json!([null]));
    let asleep = invoke(HOUR_MS).is(202).json();
    assert!(asleep["status"] == "running" && asleep["wakeAt"].is_string(), "{asleep}");

    let script = |code: &str| host.send("a", "POST /scripts", json!({ "code": code }).to_string());
    let timer = |ms| format!("await new Promise((done) => setTimeout(done, {ms})); 7");
    assert_eq!(script(&timer(300)).is(200).json()["output"], 7);
    assert!(script(&timer(HOUR_MS)).is(202).json()["wakeAt"].is_string());
}

#[test]
fn a_stopped_command_leaves_its_sleeper_for_resume() {
    let server = Scripted::plain();
    let project = Project::new(format!("park_after = '1s'\n{}", server.config()));
    let run = project.spawn_steps(json!([call("write", json!({})), sleep(3000)]), &["--json"]);
    eventually("it sleeps", || project.json(&["runs"])["runs"][0]["wakeAt"].is_string());
    run.signal(Signal::INT);
    assert_eq!(run.wait().json()["status"], "running");
    assert_eq!(project.json(&["resume"])["runs"][0]["output"][0].text(), "call 1");
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_run_has_a_lifetime_and_a_number_of_parks() {
    let project = Project::new("park_after = '10ms'\nlimits = { parks = 3, lifetime = '1h' }");
    let error =
        |steps| project.spawn_steps(steps, &["--json"]).wait().exited(1).json()["error"].take();
    assert_eq!(project.steps(json!(vec![sleep(20); 3])), json!([null, null, null]));
    let parks = error(json!(vec![sleep(20); 4]));
    assert_eq!(parks["code"], "sandbox_invocation_error");
    assert_contains!(parks["message"], "`limits.parks`");
    for ms in [HOUR_MS + 1, u64::MAX] {
        let lifetime = error(json!([sleep(ms)]));
        assert_eq!(lifetime["code"], "sandbox_timeout");
        assert_contains!(lifetime["message"], "`limits.lifetime`");
    }
}

#[test]
fn a_pack_of_the_first_release_is_parked_too() {
    let project = Project::new("park_after = '100ms'\nlimits.wall_time = '1s'");
    let pack = in_repository("tests/fixtures/0.1.0/probe.wasm").display().to_string();
    let run = project.json(&["run", &pack, "--input", &json!([sleep(1500)]).to_string()]);
    assert_eq!(run["output"], json!([null]));
    assert_eq!(project.json(&["replay", text(&run["runId"])])["output"], run["output"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_woken_although_its_caller_has_gone() {
    let project = Project::new("park_after = '100ms'");
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    let run = tenant.run_script(packhost::Script::new("await ctx.sleep(1500)"), json!({}));
    let status = async |is_reached: fn(&packhost::RunSummary) -> bool| {
        while !tenant.runs(1).await.unwrap().first().is_some_and(is_reached) {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        run = run => panic!("it did not sleep: {run:?}"),
        () = status(|run| run.wake_at.is_some()) => {}
    }
    tokio::time::timeout(PATIENCE, status(|run| run.status.has_ended())).await.unwrap();
    host.shutdown().await;
}
