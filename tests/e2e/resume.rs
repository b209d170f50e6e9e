//! A resumed run repeats itself.

use packhost_tests::*;
use serde_json::{Value, json};

on_both_stores! {
    every_prefix_of_the_journal_gives_the_same_output,
    the_clock_and_random_bytes_survive_a_kill_and_a_change_of_pack_and_config,
    a_run_that_diverges_fails_with_no_io,
    a_live_run_is_left_alone,
    a_renewal_that_crosses_the_finish_is_no_lost_lease,
    a_run_that_keeps_killing_its_host_is_failed,
}

/// Makes a finished run look like one that was killed with only this many journal entries.
pub fn reopen(database: &Database, run: &str, entries: u64) {
    database.execute(&format!(
        "UPDATE runs SET status = 'running', finished_at = NULL, outcome = NULL, lease_until = 0 WHERE id = '{run}';
         DELETE FROM journal WHERE run_id = '{run}' AND (step, slot) NOT IN
             (SELECT step, slot FROM journal WHERE run_id = '{run}' ORDER BY step, slot LIMIT {entries})"
    ));
}

fn run_id(run: &Value) -> &str {
    run["runId"].as_str().unwrap()
}

fn every_prefix_of_the_journal_gives_the_same_output(database: Database) {
    let server = Scripted::on_call(|request| match request.tool() {
        "read" => Act::text(request.args()),
        "lost" => Act::close(),
        "error" => Act::code(request, 200, -32603),
        _ => Act::Default,
    });
    let project = database.project(server.config());
    let (read, write) = (call("read", json!({ "n": 1 })), call("write", json!({})));
    let fan_out = batch([
        read.clone(),
        call("each", json!({ "n": 1 })),
        call("each", json!({ "n": 2 })),
        keyed("write", json!({}), "k"),
    ]);
    let steps = json!([
        "now", "random", read, write, write, { "health": "s" }, call("lost", json!({})), fan_out, { "sleep": 5 }, "random",
        call("error", json!({})), { "list": ["absent", null] }, write, call("lost", json!({})), "run_id",
    ]);
    let first = project.spawn_steps(steps, &["--json"]).wait().succeeded().json();
    let writes = || server.requests("tools/call").len() - server.calls("read");
    let (entries, sent) = (database.number("SELECT count(*) FROM journal"), writes());
    assert_eq!((entries, sent), (14, 8));
    for prefix in (0..=entries).rev() {
        reopen(&database, run_id(&first), prefix as u64);
        assert_eq!(project.json(&["resume", run_id(&first)]), first, "from {prefix} entries");
        assert_eq!((database.number("SELECT count(*) FROM journal"), writes()), (entries, sent));
    }
}

fn the_clock_and_random_bytes_survive_a_kill_and_a_change_of_pack_and_config(database: Database) {
    let (server, gate) = crate::ledger::holding_server();
    let project =
        database.project(server.config() + "[settings.'private.test.probe']\nfirst = true");
    project.write("p.wasm", std::fs::read(pack("probe")).unwrap());
    let report = json!({ "report": { "server": "s", "tool": "write" } });
    let steps = json!(["now", call("read", json!({})), "now", "random", { "sleep": 20 }, "now", "settings", { "log": "once" }, report, "random"]);
    let run = project.spawn(&["run", "p.wasm", "--input", &steps.to_string()]);
    gate.await_arrivals(1);
    run.kill();
    eventually("the run is listed as orphaned", || {
        project.run(&["runs"]).stdout.contains("orphaned")
    });

    // The server is no longer even configured, and the limits would not allow the run.
    project.write("p.wasm", "gone");
    project.configure(
        database.config("[limits]\ncalls = 1\n[settings.'private.test.probe']\nsecond = true"),
    );
    let resumed = project.run(&["resume", "--json"]).succeeded();
    let seen = resumed.json()["runs"][0]["output"].take();
    assert_eq!(
        seen.as_array().unwrap()[..8],
        server.requests("tools/call")[1].args()["seen"].as_array().unwrap()[..]
    );
    assert_eq!((seen[8].failure(), server.requests("tools/call").len()), (AMBIGUOUS.into(), 2));
    assert!(resumed.stderr.contains("from the journal") && !resumed.stderr.contains("| once"));
    assert_contains!(project.run(&["runs", run_id(&resumed.json()["runs"][0])]).stdout, "once");
}

fn a_run_that_diverges_fails_with_no_io(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config());
    let steps = json!([call("read", json!({ "n": 1 })), call("read", json!({ "n": 2 }))]);
    for tampering in [
        "UPDATE journal SET request = (SELECT request FROM journal WHERE step = 1 LIMIT 1) WHERE step = 0",
        "INSERT INTO journal SELECT run_id, 2, 0, effect_id, summary, clock, took_us, failed, answer, request, was_served FROM journal WHERE step = 1",
    ] {
        let run = project.spawn_steps(&steps, &["--json"]).wait().succeeded().json();
        let requests = server.received().len();
        reopen(&database, run_id(&run), 2);
        database.execute(tampering);
        assert_contains!(
            project.run(&["resume", run_id(&run)]).exited(1).stderr,
            "replay_diverged"
        );
        assert_eq!(server.received().len(), requests);
        database.execute("DELETE FROM journal");
    }
}

fn a_renewal_that_crosses_the_finish_is_no_lost_lease(database: Database) {
    let project = database.project("lease = '1ms'");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let host = project.host_builder().build().await.unwrap();
        let (tenant, probe) = (
            host.tenant("local").await.unwrap(),
            host.load_pack_file(pack("probe")).await.unwrap(),
        );
        for _ in 0..20 {
            futures_util::future::try_join_all(
                (0..16).map(|_| tenant.run(&probe, "steps", json!([]))),
            )
            .await
            .unwrap();
        }
        host.shutdown().await;
    });
}

fn a_live_run_is_left_alone(database: Database) {
    let (server, gate) = crate::ledger::holding_server();
    let project = database.project(format!("lease = '6s'\n{}", server.config()));
    let run = project.spawn_steps(json!([call("write", json!({}))]), &[]);
    gate.await_arrivals(1);
    assert_contains!(
        project.run(&["resume"]).succeeded().stderr,
        "still running in another process"
    );
    gate.open();
    assert_eq!(run.wait().succeeded().json()[0].text(), "call 1");
}

fn a_run_that_keeps_killing_its_host_is_failed(database: Database) {
    let server = Scripted::on_call(|_| Act::Hang);
    let project = database.project(format!("lease = '200ms'\n{}", server.config()));
    let mut process = project.spawn_steps(json!([call("read", json!({}))]), &[]);
    for lives in 1..=6 {
        eventually("the read arrives", || server.calls("read") == lives);
        process.kill();
        process = project.spawn(&["resume"]);
    }
    assert_contains!(process.wait().exited(1).stdout, "resume_limit_exceeded");
    assert_eq!(server.calls("read"), 6);
}

#[test]
fn a_run_whose_server_was_given_ad_hoc_waits_for_it_to_be_given_again() {
    for config in ["", "[servers.s]\nurl = 'http://127.0.0.1:1/production'"] {
        let (server, gate) = crate::ledger::holding_server();
        let (project, flag) =
            (Project::new(format!("lease = '200ms'\n{config}")), format!("s={}", server.url()));
        let run = project.spawn_steps(
            json!([call("write", json!({})), call("after", json!({}))]),
            &["--server", &flag],
        );
        gate.await_arrivals(1);
        run.kill();
        assert_contains!(project.run(&["resume"]).exited(1).stderr, "pass the same --server");
        assert_eq!(
            project.json(&["resume", "--server", &flag])["runs"][0]["output"][1].text(),
            "call 1"
        );
    }
}

#[test]
fn a_write_that_was_killed_between_input_rounds_goes_on_with_its_stored_state() {
    let server = crate::input_rounds::asking_server(json!([]));
    let project = Project::new(format!("lease = '200ms'\n{}elicitation = 'ask'", server.config()))
        .env("PACK", pack("probe"));
    project.write("in.json", json!([call("write", json!({}))]).to_string());
    let terminal =
        project.on_terminal(r#"echo $$ > pid; exec "$PACKHOST" run "$PACK" --input @in.json"#);
    terminal.wait_for("How many?");
    project.shell("kill -KILL $(cat pid)").wait().succeeded();
    assert_eq!(project.effects()[0]["state"], "awaiting_input");

    project.configure(server.config() + "elicitation = 'defaults'");
    let asked = project.json(&["waiting"])["interrupts"][0]["interruptId"].take();
    let run = project.json(&["decide", asked.as_str().unwrap(), "--answer", r#"{"count":7}"#]);
    assert_eq!(run["output"][0].text(), r#"{"action":"accept","content":{"count":7}}"#);
    let with_state = server
        .requests("tools/call")
        .iter()
        .map(|request| request.body.contains("requestState"))
        .collect::<Vec<_>>();
    assert_eq!(with_state, [false, true]);
}
