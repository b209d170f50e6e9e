//! Agents see a tenant's nodes as MCP tools.

use packhost_tests::*;
use serde_json::{Value, json};

fn project() -> Project {
    Project::new(format!(
        "listen = '127.0.0.1:0'\npacks = {:?}",
        ["arithmetic", "conformance"].map(pack)
    ))
}

fn client(project: &Project, script: &str, args: &[&str]) -> Value {
    let program =
        if script.ends_with(".py") { in_repository(".tools/python/bin/python") } else { node() };
    let seen = Running::start(
        project.command(program).arg(in_repository(&format!("tests/peers/{script}"))).args(args),
    )
    .wait()
    .succeeded()
    .json();
    let (reaches_mcp, pure) = (&seen["tools"][0], &seen["tools"][1]);
    assert_eq!(
        [&reaches_mcp["name"], &pure["name"]],
        ["core.conformance.mcp-client", "private.test.arithmetic.add"]
    );
    assert_eq!(
        [&reaches_mcp["annotations"]["readOnlyHint"], &pure["annotations"]["readOnlyHint"]],
        [false, true]
    );
    assert_eq!(seen["result"]["structuredContent"], json!({ "value": 3 }));
    seen
}

#[test]
fn the_official_clients_list_and_call_a_pack_in_both_eras() {
    let project = project();
    let host = Serving::start(&project);
    let url = format!("http://{}/mcp", host.address);
    client(&project, "client.mjs", &[&url, &host.key]);
    assert_eq!(client(&project, "client.py", &[&url, &host.key])["revision"], "2026-07-28");

    let caller = Project::new(format!("[servers.s]\nurl = {url:?}\nbearer.env = 'KEY'"))
        .env("KEY", &host.key);
    let parse = |text| call("private.test.arithmetic.parse", json!({ "value": text }));
    let seen = caller.steps(json!([
        parse("9007199254740993"),
        parse("x"),
        call("absent.node", json!({}))
    ]));
    assert_eq!(
        (seen[0].text(), &seen[1].result()["isError"]),
        ("9007199254740993".into(), &json!(true))
    );
    assert_contains!(seen[2]["mcp"], "-32602");
}

#[test]
fn a_desktop_client_can_use_stdio() {
    client(
        &project(),
        "client.mjs",
        &["stdio", binary("packhost").to_str().unwrap(), "serve", "--stdio"],
    );
}

#[test]
fn a_client_may_add_a_slash_and_accept_only_json() {
    let project = project();
    let host = Serving::start(&project);
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }).to_string();
    for request in ["POST /mcp/\nAccept: application/json", "POST /mcp\nAccept: */*", "POST /mcp"] {
        let listed = host.send(&host.key, request, &list).is(200).json();
        let tools = listed["result"]["tools"].as_array().unwrap();
        assert!(
            !tools.is_empty()
                && tools.iter().all(|tool| tool["inputSchema"]["properties"].is_object())
        );
    }
    assert_eq!(host.send("wrong", "POST /mcp/", &list).status, 401);
}
