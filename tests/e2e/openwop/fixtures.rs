//! Discovery, and the example pack that OpenWOP's scenarios start.

use std::time::SystemTime;

use packhost_tests::*;
use serde_json::{Value, json};

use super::{events, pause, payload, resume, types};
use crate::long_runs::{await_status, config, text};

#[test]
fn discovery_claims_nothing_stable_and_no_fixture_that_is_not_loaded() {
    let host = Serving::start(&Project::new(config("", &Scripted::plain().config())));
    let document = host.get("", "/.well-known/openwop");
    assert_eq!(document["fixtures"], json!([]));
    let families = document.as_object().unwrap().iter().filter(|(_, value)| value.is_object());
    let families: Vec<_> = families.collect();
    let mut names: Vec<_> = families.iter().map(|(name, _)| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["mcp", "nodePackRuntimes", "sandbox", "toolCatalog"]);
    for (_, family) in families {
        assert_eq!([&family["status"], &family["until"]], ["experimental", "3.0"]);
    }
    let reviewed = text(&document["mcp"]["refreshedAt"]);
    assert_contains!(
        std::fs::read_to_string(in_repository("host/src/api/discovery.rs")).unwrap(),
        reviewed
    );
    assert!(
        humantime::parse_rfc3339(&format!("{reviewed}T00:00:00Z")).unwrap() <= SystemTime::now()
    );
}

#[test]
fn the_five_fixtures_behave_as_the_scenarios_expect() {
    let example =
        std::fs::read_to_string(in_repository("example-packs/openwop-fixtures/packhost.toml"));
    let example = example
        .unwrap()
        .replace("../../target/packs/openwop-fixtures.wasm", &pack("openwop-fixtures"));
    let operator = format!("listen = '127.0.0.1:0'\noperators = [{{ {} }}]", key_line("a"));
    let project = Project::new(format!("{operator}\n{example}"));
    let host = Serving::start(&project);
    let names = ["approval", "cancellable", "delay", "failure", "noop"];
    assert_eq!(
        host.get("", "/.well-known/openwop")["fixtures"],
        json!(names.map(|name| format!("conformance-{name}")))
    );
    let start = |name: &str| {
        let body = json!({ "workflowId": format!("conformance-{name}") }).to_string();
        text(&host.send("a", "POST /runs", body).is(201).json()["statusUrl"]).to_owned()
    };
    let ended = |run: &str, status, last_event| -> Value {
        await_status(&host, run, status);
        payload(&events(&host, run), last_event).clone()
    };

    let noop = ended(&start("noop"), "completed", "node.completed");
    assert_eq!([&noop["nodeId"], &noop["outputs"]], [&json!("noop"), &json!({})]);
    let failure = ended(&start("failure"), "failed", "run.failed");
    assert_eq!(
        [&failure["failedNodeId"], &failure["error"]["code"]],
        ["fail", "example.conformance_failure"]
    );
    let delay = ended(&start("delay"), "completed", "node.completed");
    assert!(delay["nodeId"] == "wait" && delay["durationMs"].as_u64() >= Some(1000), "{delay}");

    let cancellable = start("cancellable");
    assert_eq!(
        host.get("a", &format!("{cancellable}/details"))["input"],
        json!({ "delayMs": 30000 })
    );
    host.send("a", &format!("POST {cancellable}/cancel"), "{}").is(200);
    ended(&cancellable, "cancelled", "run.cancelled");

    let delay = host.start_run("a", "conformance-delay", json!({ "delayMs": 15000 }));
    assert_eq!(pause(&host, &delay, "immediate").is(202).json()["status"], "paused");
    assert_eq!(pause(&host, &delay, "immediate").is(409).json()["details"]["runStatus"], "paused");
    assert_eq!(resume(&host, &delay).is(202).json()["status"], "running");
    assert_eq!(types(&events(&host, &delay))[2..], ["run.paused", "run.resumed", "node.started"]);

    for (action, status) in [("accept", "completed"), ("reject", "failed")] {
        let run = start("approval");
        await_status(&host, &run, "waiting-approval");
        assert_eq!(host.get("a", &run)["currentNodeId"], "gate");
        let body = json!({ "resumeValue": { "action": action } }).to_string();
        host.send("a", &format!("POST {run}/interrupts/gate"), body).is(200);
        let error = await_status(&host, &run, status)["error"]["code"].take();
        assert_eq!(error == "approval_rejected", action == "reject");
    }
}

#[test]
fn a_workflows_defaults_fill_only_what_is_lacking() {
    let workflow = "workflows.w = { node = 'echo.main', defaults = { a = 1, b = [2] } }";
    let project = Project::new(format!("listen = '127.0.0.1:0'\npacks = ['echo.js']\n{workflow}"));
    project.write("echo.js", "input");
    let host = Serving::start(&project);
    for (given, output) in [
        ("{ }", r#"{"a":1,"b":[2]}"#),
        (r#"{"\u0061": 1.0}"#, r#"{"\u0061": 1.0,"b":[2]}"#),
        ("[7]", "[7]"),
    ] {
        assert_contains!(
            host.send(&host.key, "POST /invoke/w", given).is(200).body,
            format!(r#""output":{output}"#)
        );
    }
}
