//! What each release left on users' disks still opens, whole. Nothing under `tests/fixtures` ever changes.

use std::path::PathBuf;

use packhost_tests::*;
use serde_json::json;

use crate::long_runs::text;

on_both_stores!(finished_waiting_and_unknown_work_goes_on, a_stored_tenants_work_goes_on);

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
        let id = |age: usize| text(&runs[4 - age]["runId"]);
        let interrupt = |age| project.json(&["runs", id(age)])["interrupts"][0].take();

        assert_eq!(
            project.json(&["replay", id(0)])["output"],
            project.json(&["runs", id(0)])["output"]
        );
        for age in [1, 2] {
            assert_eq!(project.json(&["decide", text(&interrupt(age)["interruptId"]), "--accept"])["output"][4].text(), "call 1");
        }
        project.json(&["reconcile", text(&interrupt(3)["effectId"]), "--text", "found"]);
        assert_eq!(project.json(&["resume", id(3)])["output"][4].text(), "found");
        assert_eq!(project.json(&["resume", id(4)])["output"][4].failure(), AMBIGUOUS);
        assert_contains!(
            project.run(&["call", "s", "done", "--key", "done"]).exited(1).stderr,
            "idempotency_key_mismatch"
        );

        let sent = server.requests("tools/call");
        assert_eq!(sent.iter().map(Received::tool).collect::<Vec<_>>(), ["guarded", "asks"]);
        assert_eq!(sent[1].params()["requestState"], "kept");
    }
}

fn a_stored_tenants_work_goes_on(database: Database) {
    // That release had no stored tenants.
    for release in releases().into_iter().filter(|release| !release.ends_with("0.1.0")) {
        let unpacked = tempfile::tempdir().unwrap();
        for name in ["sqlite.db", "postgres.sql"] {
            let file = std::fs::File::open(release.join(format!("service/{name}.zst"))).unwrap();
            std::fs::write(unpacked.path().join(name), zstd::decode_all(file).unwrap()).unwrap();
        }
        database.restore(unpacked.path());
        let server = Scripted::plain();
        let config = format!(
            "listen = '127.0.0.1:0'\noperators = [{{ {} }}]\nencryption_key.env = 'KEYS'
             retention = '3650d'\nservers.hosted.url = '{}'\n{}",
            key_line("root"),
            server.url(),
            server.config(),
        );
        let keys = ["b", "a"].map(|digit| digit.repeat(64)).join(",");
        let project = database.project(config).env("KEYS", keys);
        // The login, and the tenant's secret.
        assert_eq!(project.json(&["logins", "--rekey"]), json!({ "rekeyed": 2, "locked": 0 }));
        // A task is followed only at its own server's address, so this one can merely be read.
        let task = project.json(&["effects", "--tenant", "acme"])["effects"][0].take();
        assert_eq!([&task["tool"], &task["state"]], ["slow", "working"]);

        let host = Serving::start(&project);
        let runs = host.get("acme", "/runs")["runs"].take();
        let [asleep, paused, _following, waiting, failed] = std::array::from_fn(|place| {
            format!("/runs/{}", text(&runs[place]["runId"]).replace('/', "~2F"))
        });
        let output = |run: &str| {
            eventually("the run completes", || host.get("acme", run)["status"] == "completed");
            host.get("acme", &format!("{run}/details"))["output"].take()
        };
        assert_contains!(output(&asleep)[1].text(), "call");
        assert_eq!(host.get("acme", &paused)["status"], "paused");
        host.send("acme", &format!("POST {paused}:resume"), "").is(202);
        assert_contains!(output(&paused)[1].text(), "call");

        let accept = json!({ "resumeValue": { "action": "accept" } }).to_string();
        host.send("acme", &format!("POST {waiting}/interrupts/main"), accept).is(200);
        assert_eq!(output(&waiting), json!([true, { "amount": 5 }, 1.5]));
        let code =
            "await ctx.mcp.callTool({ serverId: 's', name: 'write', arguments: {} }); return 2;";
        let retry = json!({ "code": code }).to_string();
        assert_eq!(host.send("acme", &format!("POST {failed}/retry"), retry).json()["output"], 2);

        assert_eq!(host.get("acme", "/schedules")["schedules"][0]["name"], "rare");
        assert_eq!(host.get("root", "/tenants/acme/audit")["changes"][1]["action"], "created");
        let sent = server.requests("tools/call");
        assert!(sent.iter().all(|call| call.tool() == "read"));
        assert_eq!(sent[0].header("authorization"), "Bearer stored-secret");
    }
}
