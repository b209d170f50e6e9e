//! The example packs, as their readers would run them.

use packhost_tests::*;
use serde_json::json;

#[test]
fn triage_pages_reads_fans_out_and_posts_once() {
    ["triage", "triage-python", "triage-ts"].into_iter().for_each(triage);
}

fn triage(example: &str) {
    let (tracker, chat) = (Peer::start("tracker", "sse"), Peer::start("chat", "json"));
    let project = Project::new(format!(
        "[servers.tracker]\n{}[servers.chat]\n{}[settings.'community.example.triage']\nchannel = '#triage'",
        tracker.keys, chat.keys
    ));
    let run = |project_name| {
        project.run(&[
            "run",
            &pack(example),
            "--input",
            &json!({ "project": project_name }).to_string(),
        ])
    };
    let (first, second) = (run("api").succeeded(), run("api").succeeded());
    let digest = first.json();
    assert_eq!(
        [&digest["open"], &digest["urgent"][0]["id"], &digest["urgent"][1]["id"]],
        [5, 102, 104]
    );
    assert_eq!(second.json()["message"], "message-1");
    assert!(!first.stderr.contains("stored answer") && second.stderr.contains("stored answer"));
    assert_contains!(run("other").exited(1).stderr, "tool_error: the only project is `api`");
}

#[test]
fn morning_asks_first_and_posts_only_what_is_new() {
    let path = format!("{}:/usr/bin:/bin", binary("rmcp-peer").parent().unwrap().display());
    let config = std::fs::read_to_string(in_repository("example-packs/morning/packhost.toml"));
    let config = config.unwrap().replace("../../target/packs/morning.wasm", &pack("morning"));
    let project = Project::new(config).env("PATH", path);
    project.run(&["check"]).succeeded();
    assert_contains!(project.run(&["schedules"]).succeeded().stdout, "(Europe/Berlin)");

    let run = ["run", "community.example.morning", "--input", r#"{"project":"api"}"#];
    assert_contains!(project.run(&run).exited(3).stderr, "Post 5 new issues to #news?");
    let asked = project.json(&["waiting"])["interrupts"][0]["interruptId"].take();
    let approved = project.json(&["decide", asked.as_str().unwrap(), "--accept"]);
    assert_eq!(approved["output"], json!({ "posted": [101, 102, 103, 104, 105] }));
    assert_eq!(project.json(&run)["output"], json!({ "posted": [] }));
}

#[test]
fn the_demo_runs() {
    let target = binary("packhost").parent().unwrap().parent().unwrap().display().to_string();
    let project = Project::empty().env("CARGO_TARGET_DIR", target);
    let output =
        Running::start(&mut project.command(in_repository("scripts/demo"))).wait().succeeded();
    assert_eq!(output.stdout.matches(r#""message":"message-1""#).count(), 2);
    assert!(!output.stdout.contains("warning"));
}

#[test]
fn the_v1_port_finds_an_issue_or_says_that_there_is_none() {
    let project =
        Project::new(format!("[servers.tracker]\n{}", Peer::start("tracker", "stdio").keys));
    let lookup = |id: u64| {
        project.json(&["run", &pack("v1-port"), "--input", &json!({ "id": id }).to_string()])["output"].take()
    };
    assert_eq!(
        lookup(103),
        json!({ "found": true, "issue": { "id": 103, "title": "Add a dark theme", "labels": ["feature"] } })
    );
    assert_eq!(lookup(1), json!({ "found": false }));
}

#[test]
fn a_server_can_be_given_on_the_command_line() {
    let server = Scripted::plain();
    let flag = format!("conformance={}", server.url());
    let run = Project::empty().json(&[
        "run",
        &pack("conformance"),
        "core.conformance.mcp-client",
        "--server",
        &flag,
    ]);
    assert_eq!(run["output"]["result"]["state"], "reachable");
}

#[test]
fn inspect_shows_what_the_sdk_derived_and_stores_nothing() {
    let project = Project::empty();
    let pack = project.json(&["inspect", &pack("triage")]);
    assert_eq!(
        (&pack["name"], &pack["servers"]),
        (&json!("community.example.triage"), &json!(["tracker", "chat"]))
    );
    assert_eq!(pack["settingsSchema"]["required"], json!(["channel"]));
    let node = &pack["nodes"][0];
    assert_eq!(node["description"], "Posts a digest of a project's urgent issues.");
    assert_eq!(node["inputSchema"]["properties"]["project"]["type"], "string");
    assert!(pack["imports"].as_array().unwrap().contains(&json!("packhost:pack/batch@0.1.0")));
    assert_contains!(
        project.run(&["inspect", &packhost_tests::pack("triage")]).stdout,
        pack["digest"].as_str().unwrap()
    );
    assert!(!project.path(".packhost").exists());
}
