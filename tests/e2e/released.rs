//! What each release left on users' disks still opens, whole. Nothing under `tests/fixtures` ever changes.

use std::path::PathBuf;

use packhost_tests::*;
use serde_json::{Value, json};

on_both_stores!(finished_waiting_and_unknown_work_goes_on);

fn releases() -> Vec<PathBuf> {
    let folders: Vec<_> = in_repository("tests/fixtures")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!folders.is_empty());
    folders
}

#[test]
fn a_built_pack_runs() {
    for release in releases() {
        let server = Scripted::plain();
        let steps = json!([call("write", json!({})), batch([call("read", json!({}))]), { "health": "s" }, { "list": ["s", null] }, { "sleep": 1 }]);
        let pack = release.join("probe.wasm").display().to_string();
        let seen = Project::new(server.config()).json(&[
            "run",
            &pack,
            "--input",
            &steps.to_string(),
        ])["output"]
            .take();
        assert_eq!([seen[0].text(), seen[1][0].text()], ["call 1"; 2]);
        assert_eq!(
            [&seen[2].result()["state"], &seen[3].result()["tools"]],
            [&json!("reachable"), &json!([])]
        );
    }
}

#[test]
fn a_config_with_every_key_loads() {
    for release in releases() {
        let config = packhost::Config::load(release.join("packhost.toml")).unwrap();
        assert!(config.skipped_servers().is_empty());
    }
}

fn finished_waiting_and_unknown_work_goes_on(database: Database) {
    for release in releases() {
        database.restore(&release);
        let server = Scripted::plain();
        let project = database.project(format!("retention = '3650d'\n{}", server.config()));
        let runs = project.json(&["runs"])["runs"].take();
        let statuses: Vec<_> =
            runs.as_array().unwrap().iter().rev().map(|run| &run["status"]).collect();
        assert_eq!(
            statuses,
            ["completed", "waiting-approval", "waiting-input", "waiting-external", "running"]
        );
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let id = |age: usize| text(&runs[4 - age]["runId"]);
        let interrupt = |age| project.json(&["runs", &id(age)])["interrupts"][0].take();

        assert_eq!(
            project.json(&["replay", &id(0)])["output"],
            project.json(&["runs", &id(0)])["output"]
        );
        for age in [1, 2] {
            assert_eq!(project.json(&["decide", &text(&interrupt(age)["interruptId"]), "--accept"])["output"][4].text(), "call 1");
        }
        project.json(&["reconcile", &text(&interrupt(3)["effectId"]), "--text", "found"]);
        assert_eq!(project.json(&["resume", &id(3)])["output"][4].text(), "found");
        assert_eq!(project.json(&["resume", &id(4)])["output"][4].failure(), AMBIGUOUS);
        assert_contains!(
            project.run(&["call", "s", "done", "--key", "done"]).exited(1).stderr,
            "idempotency_key_mismatch"
        );

        let sent = server.requests("tools/call");
        assert_eq!(sent.iter().map(Received::tool).collect::<Vec<_>>(), ["guarded", "asks"]);
        assert_eq!(sent[1].params()["requestState"], "kept");
    }
}
