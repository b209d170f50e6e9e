//! `/console`, in a real browser.

use std::time::Duration;

use packhost_tests::*;
use serde_json::json;

use super::{PROBE, serve};

const MARKUP: &str = "<img src=x onerror=pwned=1><b>bold</b><script>pwned=1</script>";

#[test]
fn an_operator_approves_answers_and_reconciles_and_markup_stays_text() {
    let server = Scripted::start(|request| match (request.method(), request.tool()) {
        ("tools/list", _) => Act::tools(
            json!([{ "name": "t", "description": format!("about {MARKUP}"), "inputSchema": { "type": "object" } }]),
        ),
        (_, "asks") if request.count == 1 => crate::input_rounds::question(json!(["sure"])),
        (_, "lost") => Act::close(),
        (_, MARKUP) => Act::text(format!("result {MARKUP}")),
        _ => Act::Default,
    });
    let rules = format!(
        "servers.s.on_unknown = 'wait'\nservers.s.elicitation = 'ask'\nservers.s.tools.'{MARKUP}'.approval = 'always'"
    );
    let (project, host) = serve(&rules, &server, "");
    let steps = json!([{ "log": format!("log {MARKUP}") }, call(MARKUP, json!({ "big": 0, "text": format!("{MARKUP}\u{202e}") })), call("asks", json!({})), call("lost", json!({})), { "approve": [format!("words {MARKUP}"), null] }, { "wait_for": ["paid", null] }]);
    let steps = steps.to_string().replace(r#""big":0"#, r#""big":1180591620717411303425"#);
    let run = host.send("a", &format!("POST /invoke/{PROBE}"), steps).is(202).json();
    let as_root = |path: &str, code: &str| {
        host.send(
            "root",
            &format!("POST {path}\nPackhost-Tenant: a"),
            json!({ "code": code }).to_string(),
        )
        .json()["runId"]
            .take()
    };
    let failed = as_root("/scripts", "throw 1").as_str().unwrap().replace('/', "~2F");
    let retry = as_root(&format!("/runs/{failed}/retry"), &format!("// source {MARKUP}"));

    let mut browser = project.command(node());
    browser
        .arg(in_repository("tests/peers/console.mjs"))
        .env("CHROMIUM", in_repository(".tools/chromium"));
    browser.args([
        &format!("http://{}", host.address),
        run["runId"].as_str().unwrap(),
        &pack("conformance"),
        MARKUP,
        retry.as_str().unwrap(),
    ]);
    Running::start(&mut browser).wait_up_to(Duration::from_secs(300)).succeeded();

    assert_eq!([MARKUP, "asks", "lost"].map(|tool| server.calls(tool)), [1, 2, 1]);
    assert_contains!(
        server.requests("tools/call")[2].body,
        r#""content":{"count":9007199254740993,"sure":true}"#
    );
    let details = host
        .send(
            "a",
            &format!("GET /runs/{}/details", run["runId"].as_str().unwrap().replace('/', "~2F")),
            "",
        )
        .is(200);
    assert_contains!(details.body, "found it");
}
