//! The host agrees with the test kits, which run the same cases in their own tests.

use packhost_tests::*;
use serde_json::{Value, json};

use super::as_author;

fn replying(replies: Vec<Value>) -> Scripted {
    Scripted::on_call(move |request| {
        match replies[request.count.min(replies.len()) - 1].as_str().unwrap() {
            "result" => Act::Default,
            "toolError" => Act::result(json!({ "content": [], "isError": true })),
            "rpcError" => Act::code(request, 200, -32000),
            "unavailable" => Act::status(429),
            "lost" => Act::close(),
            other => panic!("no reply is called {other}"),
        }
    })
}

fn probe_step(step: &Value) -> Value {
    let call = |call: &Value| {
        let tool = call["tool"].as_str().unwrap_or("write");
        json!({ "server": "s", "tool": tool, "text": call["arguments"], "key": call["key"] })
    };
    match (step.get("call"), step["batch"].as_array()) {
        (Some(one), _) => json!({ "call": call(one) }),
        (_, Some(several)) => json!({ "batch": several.iter().map(call).collect::<Value>() }),
        _ => json!({ "unless_used": call(&step["unlessUsed"]) }),
    }
}

fn summary(seen: &Value) -> Value {
    match seen {
        Value::Array(batch) => batch.iter().map(summary).collect(),
        Value::String(_) => seen.clone(),
        _ if seen.get("mcp").is_some() => "mcp".into(),
        _ if seen.get("kind").is_some() => seen.failure().into(),
        _ if seen.result()["isError"] == true => "toolError".into(),
        _ => seen.text().into(),
    }
}

fn the_host_agrees_with_the_kits(probe: &str) {
    let cases = std::fs::read_to_string(in_repository("guest-sdk/kit-cases.json")).unwrap();
    for case in serde_json::from_str::<Vec<Value>>(&cases).unwrap() {
        let server = replying(case["replies"].as_array().unwrap().clone());
        let project = Project::new(server.config()).probing(probe);
        for run in case["runs"].as_array().unwrap() {
            let steps = || run.as_array().unwrap().iter();
            let seen = project.steps(steps().map(probe_step).collect::<Value>());
            let expected: Value = steps().map(|step| step["gets"].clone()).collect();
            assert_eq!(summary(&seen), expected, "{}", case["name"]);
        }
        assert_eq!(server.requests("tools/call").len(), case["sent"], "{}", case["name"]);
    }
}

#[test]
fn the_host_agrees_with_the_rust_kit() {
    the_host_agrees_with_the_kits("probe");
}

#[test]
fn the_host_agrees_with_the_python_kit() {
    the_host_agrees_with_the_kits("probe-python");
}

#[test]
fn the_host_agrees_with_the_js_kit() {
    the_host_agrees_with_the_kits("probe-quickjs");
}

const RUST_TEST: &str = r#"
#[test]
fn the_failure() {
    let host = packhost_sdk::testing::FakeHost::from_run("../run.json");
    let error = greet(&host.context(), host.input()).err().unwrap();
    assert_eq!(error.code(), "ambiguous_external_outcome");
}
"#;
const PYTHON_TEST: &str = r#"
def test_the_failure():
    import pytest
    from packhost_sdk import TransportError

    host = FakeHost.from_run("../run.json")
    with pytest.raises(TransportError, match="may or may not"):
        host.run(greet, host.input)
"#;
const JS_TEST: &str = r#"
test("the failure", async () => {
  const host = FakeHost.fromRun("../run.json");
  await assert.rejects(greet(host.context(), host.input), { code: "ambiguous_external_outcome" });
});
"#;

#[test]
fn a_failed_run_becomes_a_test_in_each_kit() {
    let server = Scripted::on_call(|_| Act::close());
    let project = Project::new(format!("[servers.chat]\nurl = {:?}", server.url()));
    for language in ["rust", "python", "js"] {
        project.run(&["new", &format!("recorded-{language}"), "--lang", language]).succeeded();
    }
    let input = r##"{"name": "Ada", "channel": "#c"}"##;
    project.run(&["run", "recorded-js", "--input", input]).exited(1);
    project.write("run.json", project.run(&["runs", "last", "--json"]).succeeded().stdout);
    for (folder, file, added, command) in [
        ("recorded-rust", "src/lib.rs", RUST_TEST, "cargo test"),
        ("recorded-python", "test_app.py", PYTHON_TEST, "pytest"),
        ("recorded-js", "index.test.js", JS_TEST, "node --test"),
    ] {
        let path = format!("{folder}/{file}");
        project.write(&path, project.read(&path) + added);
        let shown = as_author(&project, &format!("cd {folder}; {command}")).succeeded().stdout;
        assert!(shown.contains("2 passed") || shown.contains("pass 2"), "{shown}");
    }
}
