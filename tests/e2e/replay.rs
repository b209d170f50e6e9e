//! `packhost replay`: a recorded run again, with no network and no change to the store.

use packhost_tests::*;
use serde_json::json;

use crate::wasi::Wat;

#[test]
fn a_run_replays_to_the_same_output_without_sending_or_storing() {
    let (database, server) = (Database::sqlite(), Scripted::plain());
    let project = database.project(server.config());
    let steps = json!(["now", { "log": "again" }, call("read", json!({})), call("write", json!({})), "random", "now"]);
    let run = project.spawn_steps(steps, &["--json"]).wait().succeeded().json();
    // Old enough for any other command to purge it.
    database.execute("UPDATE runs SET finished_at = 0; UPDATE packhost_schema SET purged_at = 0");
    let Database::Sqlite(folder) = &database else { unreachable!() };
    let state =
        || (std::fs::read(folder.path().join("store.db")).unwrap(), server.received().len());
    let (before, id) = (state(), run["runId"].as_str().unwrap());
    for args in [&["replay", id, "--json"][..], &["replay", id, "--json", "--pack", &pack("probe")]]
    {
        let replayed = project.run(args).succeeded();
        assert_eq!(replayed.json(), run);
        assert_contains!(replayed.stderr, "| again");
    }
    assert!(state() == before);
}

#[test]
fn the_first_call_that_differs_is_shown() {
    let (database, server) = (Database::sqlite(), Scripted::plain());
    let project = database.project(server.config());
    let write = |n| call("write", json!({ "n": n }));
    let run =
        project.spawn_steps(json!([write(1), write(2)]), &["--json"]).wait().succeeded().json();
    let id = run["runId"].as_str().unwrap();
    for (input, expected) in [
        (
            json!([write(1), write(3)]),
            r#"at step 1 the pack asked for `s write` with {"n":3}, where the journal has `s write` with {"n":2}"#,
        ),
        (json!([write(1), write(3)]), "\n    arguments.n\n      was: 2\n      now: 3"),
        (
            json!([write(1), keyed("write", json!({ "n": 2 }), "k")]),
            "key\n      was: null\n      now: \"k\"",
        ),
        (json!([write(1)]), r#"step 1 is `s write` with {"n":2}"#),
        (
            json!([write(1), write(2), write(3)]),
            r#"at step 2 the pack asked for `s write` with {"n":3}, where the journal has no answer"#,
        ),
    ] {
        database.execute(&format!("UPDATE runs SET input = CAST('{input}' AS BLOB)"));
        assert_contains!(project.run(&["replay", id]).exited(1).stderr, expected);
    }
    let manifest = Some(r#"{"name":"p","version":"2","nodes":[{"name":"steps"}]}"#);
    project.write("new.wasm", Wat { manifest, body: "i64.const 0", ..Wat::default() }.build());
    assert_contains!(
        project.run(&["replay", id, "--pack", "new.wasm"]).exited(1).stderr,
        "ended before it had made all the calls"
    );
    assert_eq!(server.calls("write"), 2);
}
