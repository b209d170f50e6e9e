//! Hosts that are killed or paused. No write is sent twice, and no accepted run is lost.

mod at_random;

use packhost_tests::*;
use rustix::process::Signal;
use serde_json::json;

on_both_stores! {
    a_kill_at_each_boundary,
    a_kill_between_the_claim_and_the_send,
    a_paused_host_is_fenced_and_its_late_reply_is_taken,
    a_paused_host_does_not_send_past_its_deadline,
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
