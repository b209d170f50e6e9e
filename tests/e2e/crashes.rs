//! Hosts that are killed or paused. No write is sent twice, and no accepted run is lost.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use packhost_tests::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;
use serde_json::{Value, json};

on_both_stores! {
    a_kill_at_each_boundary,
    a_kill_between_the_claim_and_the_send,
    a_paused_host_is_fenced_and_its_late_reply_is_taken,
    a_paused_host_does_not_send_past_its_deadline,
    random_kills,
    random_pauses_leave_no_write_unknown_until_hosts_are_killed_too,
}

fn a_kill_at_each_boundary(database: Database) {
    // Where the server holds the host, how often it sees the write, and whether the run learns its answer.
    for (boundary, held_at, sends, is_known) in [
        ("before the claim", "resources/read", 1, true),
        ("in the handshake", "tools/list", 1, true),
        ("after the send", "write", 1, false),
        ("before the answer's commit", "write", 1, false),
        ("after the answer's commit", "read", 1, true),
    ] {
        let server = Scripted::plain();
        let gate = server.hold_at(held_at);
        let project = database.project(server.config());
        let run = project.spawn_steps(
            json!([{ "read": ["s", "u"] }, call("write", json!({})), call("read", json!({}))]),
            &[],
        );
        gate.await_arrivals(1);
        let blocked = (boundary == "before the answer's commit").then(|| {
            let blocked = database.block_writes();
            gate.open();
            run.wait_for("trying again");
            blocked
        });
        assert_eq!(run.kill().code, None, "{boundary}");
        database.end_blocked_writes();
        drop(blocked);
        gate.open();

        let write = project.json(&["resume"])["runs"][0]["output"][1].take();
        assert_eq!(
            if is_known { write.text() } else { write.failure() },
            if is_known { "call 1" } else { AMBIGUOUS },
            "{boundary}"
        );
        assert_eq!(server.calls("write"), sends, "{boundary}");
    }
}

/// A credential is looked up after the claim. This one's third lookup, the write's, waits for the file `go`.
const HELD_BEFORE_SEND: &str = "bearer.command = ['sh', '-c', 'echo >> n; if [ $(wc -l < n) = 3 ]; then touch held; until [ -e go ]; do sleep 0.05; done; fi; echo t']\n";

fn a_kill_between_the_claim_and_the_send(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config() + HELD_BEFORE_SEND);
    let run = project.spawn_steps(json!([call("write", json!({}))]), &[]);
    eventually("it is held", || project.path("held").exists());
    run.kill();
    assert_eq!(project.json(&["resume"])["runs"][0]["output"][0].failure(), AMBIGUOUS);
    assert_eq!(server.calls("write"), 0);
}

/// A host that is paused inside a transaction holds SQLite's only lock, so the pause is made between two.
fn pause(run: &Running, database: &Database) {
    let _no_transaction = database.block_writes();
    run.pause();
}

fn a_paused_host_is_fenced_and_its_late_reply_is_taken(database: Database) {
    let (server, gate) = crate::ledger::holding_server();
    let project = database.project(server.config() + "timeout = '10m'");
    let paused =
        project.spawn_steps(json!([call("write", json!({})), call("after", json!({}))]), &[]);
    gate.await_arrivals(1);
    pause(&paused, &database);
    let seen = project.json(&["resume"])["runs"][0]["output"].take();
    assert_eq!((seen[0].failure(), seen[1].text()), (AMBIGUOUS.into(), "call 1".into()));
    let effect = seen[0]["details"]["effectId"].as_str().unwrap();
    assert_contains!(
        project.run(&["reconcile", effect, "--failed", "not-applied"]).exited(1).stderr,
        "may yet send it"
    );

    gate.open();
    paused.signal(Signal::CONT);
    assert_contains!(paused.wait().exited(1).stderr, "taken over by another process");
    let effect = project.json(&["effects", effect]);
    assert_eq!([&effect["state"], &effect["audit"][0]["kind"]], ["answered", "late_reply"]);
    assert_eq!([server.calls("write"), server.calls("after")], [1, 1]);
}

fn a_paused_host_does_not_send_past_its_deadline(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config() + HELD_BEFORE_SEND + "timeout = '6s'");
    let paused = project.spawn(&["call", "s", "write", "--key", "k"]);
    eventually("it is held", || project.path("held").exists());
    pause(&paused, &database);
    project.write("go", "");
    // A second caller waits for the first, and gives it up at its stored deadline.
    let effect = project.step(keyed("write", json!({}), "k"))["details"]["effectId"].take();
    let settle = ["reconcile", effect.as_str().unwrap(), "--failed", "not-applied"];
    eventually("a lease has passed too", || project.run(&settle).code == Some(0));
    paused.signal(Signal::CONT);
    assert_contains!(paused.wait().exited(1).stderr, "reconciled_failure");
    assert_eq!(server.calls("write"), 0);
}

/// `CRASH_KILLS` and `CRASH_SEED` make the random tests longer or different.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |set| set.parse().unwrap())
}

fn random_kills(database: Database) {
    let (wanted, mut random) =
        (setting("CRASH_KILLS", 30), ChaCha8Rng::seed_from_u64(setting("CRASH_SEED", 1)));
    let server = Scripted::start(|request| match request.method() {
        "tools/call" if request.args()["n"] == 5 => Act::task("id"),
        "tools/call" => {
            std::thread::sleep(Duration::from_millis(4));
            Act::text(request.args())
        }
        "tasks/get" if request.count % 2 == 1 => Act::result(json!({ "status": "working" })),
        "tasks/get" => Act::result(json!({ "status": "completed", "result": { "content": [] } })),
        _ => Act::Default,
    });
    let project =
        database.project(format!("lease = '50ms'\npark_after = '20ms'\n{}", server.config()));
    let steps = |job: u64| {
        let write = |n: u64| json!({ "job": job, "n": n });
        let fan_out = batch([
            call("write", write(2)),
            keyed("write", write(3), &format!("{job}-3")),
            call("read", json!({})),
        ]);
        json!([call("read", json!({})), call("write", write(0)), keyed("write", write(1), &format!("{job}-1")), fan_out, { "sleep": 2 }, { "count": "runs" }, { "sleep": 25 }, call("write", write(4)), call("write", write(5))])
    };
    let start = Instant::now();
    project.steps(steps(0));

    let (mut kills, mut accepted, mut lifetime) = (0, HashSet::new(), start.elapsed());
    let mut resumed = 0;
    for job in 1.. {
        // A run, and then up to three resumes of it, each killed at a random moment of its life.
        let mut process = project.spawn_steps(steps(job), &[]);
        for life in 0..4 {
            let (start, moment) = (Instant::now(), lifetime.mul_f64(random.random_range(0.0..1.1)));
            while start.elapsed() < moment && !process.has_ended() {
                std::thread::sleep(Duration::from_millis(1));
            }
            let ended = process.kill();
            resumed +=
                u64::from(life == 0 && ended.code.is_none() && ended.stderr.contains("run "));
            accepted.extend(
                ended.stderr.lines().filter_map(|line| Some(line.strip_prefix("run ")?.to_owned())),
            );
            kills += u64::from(ended.code.is_none());
            // Follows the machine's speed, so that kills fall on every part of a run.
            if life == 0 {
                lifetime =
                    if ended.code.is_some() { start.elapsed() } else { lifetime.mul_f64(1.05) };
            }
            process = project.spawn(&["resume"]);
            if ended.code.is_some() {
                break;
            }
        }
        process.wait().succeeded();
        if kills >= wanted {
            break;
        }
    }

    let mut sends = HashMap::<String, usize>::new();
    for request in server.requests("tools/call").iter().filter(|request| request.tool() == "write")
    {
        *sends.entry(request.args().to_string()).or_default() += 1;
    }
    assert_eq!(sends.iter().find(|(_, count)| **count > 1), None);
    // The last killed process may have had its admission on the way to the database.
    project.run(&["resume"]).succeeded();
    let runs = project.json(&["runs", "--limit", "100000"])["runs"].take();
    let completed = runs.as_array().unwrap().iter().filter(|run| run["status"] == "completed");
    let completed: HashSet<_> =
        completed.map(|run| run["runId"].as_str().unwrap().to_owned()).collect();
    assert_eq!(runs.as_array().unwrap().iter().find(|run| run["status"] != "completed"), None);
    assert_eq!(accepted.difference(&completed).next(), None, "an accepted run was lost");

    let effects = project.json(&["effects", "--limit", "100000"])["effects"].take();
    let in_state = |state: &str| {
        effects
            .as_array()
            .unwrap()
            .iter()
            .filter(|effect| effect["state"] == state)
            .collect::<Vec<&Value>>()
    };
    let (answered, unknown) = (in_state("answered"), in_state("unknown"));
    assert!(answered.iter().all(|effect| sends.contains_key(&effect["arguments"].to_string())));
    assert_eq!(answered.len() + unknown.len(), completed.len() * 6);
    assert_eq!(project.json(&["state", "private.test.probe", "runs"])["value"], completed.len());
    assert!(resumed >= kills / 20, "only {resumed} runs were hit, which proves nothing");
    println!(
        "{kills} kills; {} runs, all completed, {resumed} of them resumed; {} writes sent, none twice; {} answered, {} unknown",
        completed.len(),
        sends.len(),
        answered.len(),
        unknown.len()
    );
}

fn random_pauses_leave_no_write_unknown_until_hosts_are_killed_too(database: Database) {
    use crate::long_runs::{PROBE, await_status, config};

    let mut random = ChaCha8Rng::seed_from_u64(setting("CRASH_SEED", 1));
    let server = Scripted::on_call(|request| {
        std::thread::sleep(Duration::from_millis(40));
        Act::text(request.args())
    });
    let project =
        database.project(config("park_after = '20ms'", &(server.config() + "timeout = '10s'")));
    let mut hosts = vec![Serving::start(&project), Serving::start(&project)];
    let (mut jobs, mut pauses) = (0, 0);
    for kills in [0, setting("CRASH_KILLS", 30) / 5] {
        for round in 0..kills.max(4) {
            let runs = [(); 4].map(|()| {
                jobs += 1;
                let write = |n: u64| call("write", json!({ "job": jobs, "n": n }));
                let steps = json!([write(0), batch([write(1), write(2)]), { "count": "runs" }, { "sleep": 25 }, write(3)]);
                hosts[0].start_run("a", PROBE, steps)
            });
            for _ in 0..24 {
                std::thread::sleep(Duration::from_millis(random.random_range(0..15)));
                let (host, run) =
                    (&hosts[random.random_range(0..2)], &runs[random.random_range(0..4)]);
                let policy =
                    ["immediate", "immediate", "drain-current-node"][random.random_range(0..3)];
                let body = json!({ "drainPolicy": policy }).to_string();
                match host.send("a", &format!("POST {run}:pause"), body).status {
                    202 => pauses += 1,
                    _ => drop(host.send("a", &format!("POST {run}:resume"), "")),
                }
            }
            if round < kills {
                hosts.swap_remove(random.random_range(0..2)).process.kill();
                hosts.push(Serving::start(&project));
            }
            for run in &runs {
                hosts[0].send("a", &format!("POST {run}:resume"), "");
            }
        }
        for run in hosts[0].get("a", "/runs?status=running&limit=500")["runs"].as_array().unwrap() {
            let path = format!("/runs/{}", run["runId"].as_str().unwrap().replace('/', "~2F"));
            await_status(&hosts[0], &path, "completed");
        }
        let count = |what: &str| database.number(&format!("SELECT count(*) FROM {what}"));
        assert_eq!(count("runs WHERE status = 'completed'"), jobs);
        assert_eq!(hosts[0].get("a", "/state/private.test.probe")["entries"][0]["value"], jobs);
        assert_eq!(count("effects WHERE state IN ('answered', 'unknown')"), jobs * 4);
        assert!(kills > 0 || count("effects WHERE state = 'unknown'") == 0);
    }
    let writes = server.requests("tools/call");
    let distinct: HashSet<_> = writes.iter().map(|write| write.args().to_string()).collect();
    assert_eq!(distinct.len(), writes.len(), "a write was sent twice");
    assert!(pauses >= jobs, "only {pauses} pauses, which proves nothing");
    println!(
        "{pauses} pauses of {jobs} runs, all completed; {} writes sent, none twice",
        writes.len()
    );
}
