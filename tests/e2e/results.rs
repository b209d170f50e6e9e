//! RFC 0204 §A and §B: what a call resolves to. The expected value is what the server recorded sending.

use packhost_tests::*;
use serde_json::{Value, json};

/// Everything that a decoder and an encoder would change between them.
pub const AWKWARD: &str = r#"{"zeta":1.0,"content":[{"type":"hologram","x":{"$serde_json::private::RawValue":1E+2}},{"text":"\u00e9\/é\u0000\ud800","type":"text"}], "structuredContent" : {"n":1180591620717411303424,"n":-0.0},"_meta":{"dev.example/nonce":"c0ffee"},"alpha":1e999}"#;

fn conformance(project: &Project, input: Value) -> Output {
    project.run(&["run", &pack("conformance"), "mcp-client", "--input", &input.to_string()])
}

#[test]
fn a_result_reaches_the_pack_and_stdout_byte_for_byte() {
    let server = Scripted::on_call(|_| Act::Result(AWKWARD.into()));
    let project = Project::new(server.config());
    for tool in ["read", "write"] {
        assert_eq!(project.step(call(tool, json!({}))).raw(), AWKWARD);
        let input = json!({ "method": "callTool", "serverId": "s", "name": tool });
        assert_eq!(
            conformance(&project, input.clone()).succeeded().stdout,
            format!("{{\"result\":{AWKWARD}}}\n")
        );
        let envelope = project
            .run(&["run", &pack("conformance"), "--input", &input.to_string(), "--json"])
            .succeeded();
        assert!(envelope.stdout.ends_with(&format!(
            "\"status\":\"completed\",\"output\":{{\"result\":{AWKWARD}}}}}\n"
        )));
        assert_eq!(project.run(&["call", "s", tool]).succeeded().stdout, format!("{AWKWARD}\n"));
    }
}

#[test]
fn a_result_over_stdio_is_unaltered_too() {
    assert_eq!(
        Project::new(faulty_stdio(&[])).step(call("raw", json!({ "text": AWKWARD }))).raw(),
        AWKWARD
    );
}

#[test]
fn arguments_reach_the_server_byte_for_byte() {
    let server = Scripted::plain();
    let arguments = r#"{"z":1.0, "big":1180591620717411303425,"e":"\u00e9"}"#;
    Project::new(server.config())
        .steps(format!(r#"[{{"call":{{"server":"s","tool":"write","args":{arguments}}}}}]"#));
    assert_contains!(server.requests("tools/call")[0].body, format!(r#""arguments":{arguments},"#));
}

#[test]
fn a_result_whose_is_error_is_true_resolves() {
    let server = Scripted::on_call(|_| Act::result(json!({ "content": [], "isError": true })));
    let project = Project::new(server.config());
    for tool in ["read", "write"] {
        assert_eq!(project.step(call(tool, json!({}))).raw(), server.sent().last().unwrap());
    }
}

pub fn paged_server() -> Scripted {
    Scripted::start(|request| match (request.method(), request.params()["cursor"].as_str()) {
        ("tools/list", cursor) => {
            let (name, next) = match cursor {
                None => ("first", ""),
                Some("") => ("second", "again"),
                Some(_) => ("third", "again"),
            };
            let tool = json!({ "name": name, "inputSchema": { "x-mcp-header": "invalid" }, "annotations": { "readOnlyHint": true } });
            Act::result(
                json!({ "tools": [tool], "nextCursor": next, "ttlMs": 60000, "cacheScope": "private" }),
            )
        }
        _ => Act::Default,
    })
}

#[test]
fn a_listing_is_one_page_never_cached_merged_or_filtered() {
    let server = paged_server();
    let pages = json!([{ "list": ["s", null] }, { "list": ["s", ""] }, { "list": ["s", null] }]);
    let seen = Project::new(server.config()).steps(pages);
    assert_eq!([0, 1, 2].map(|step| seen[step].raw()), server.sent()[1..]);
    let cursors: Vec<_> = server
        .requests("tools/list")
        .iter()
        .map(|request| request.params().get("cursor").cloned())
        .collect();
    assert_eq!(cursors, [None, Some(json!("")), None]);
}

#[test]
fn the_sdks_iterator_follows_every_page_and_stops_on_a_repeated_cursor() {
    let server = paged_server();
    assert_eq!(
        Project::new(server.config()).step(json!({ "tool_names": "s" })),
        json!(["first", "second", "third"])
    );
}

#[test]
fn a_resource_is_unaltered() {
    let server = Scripted::start(|request| {
        if request.method() == "resources/read" {
            Act::Result(AWKWARD.into())
        } else {
            Act::Default
        }
    });
    assert_eq!(
        Project::new(server.config()).step(json!({ "read": ["s", "file:///é"] })).raw(),
        AWKWARD
    );
    assert_eq!(server.requests("resources/read")[0].params()["uri"], "file:///é");
}

#[test]
fn health_is_reachable_incompatible_or_unreachable() {
    let server = Scripted::plain();
    let project = Project::new(
        server.config() + "[servers.'conformance.down']\nurl = 'http://127.0.0.1:1/mcp'",
    );
    let health = |id: &str| conformance(&project, json!({ "serverId": id })).succeeded().stdout;
    let with_discover = |state| {
        format!(
            "{{\"result\":{{\"state\":\"{state}\",\"discover\":{}}}}}\n",
            server.sent().last().unwrap()
        )
    };
    assert_eq!(health("s"), with_discover("reachable"));
    server.rewrite(|_| Act::discover(json!({ "supportedVersions": ["2099-01-01"] })));
    assert_eq!(health("s"), with_discover("incompatible"));
    server.rewrite(|request| Act::code(request, 200, -32603));
    for id in ["s", "conformance.down"] {
        assert_eq!(health(id), "{\"result\":{\"state\":\"unreachable\"}}\n");
    }
}

#[test]
fn health_is_kept_for_its_ttl_and_a_failure_is_not_kept() {
    let health = json!({ "health": "s" });
    let states = |server: &Scripted, steps: Value| {
        let seen = Project::new(server.config()).steps(steps);
        let probes = seen.as_array().unwrap().iter().filter(|step| !step.is_null());
        (
            probes.map(|step| step.result()["state"].clone()).collect::<Value>(),
            server.requests("server/discover").len(),
        )
    };
    let lasting = Scripted::start(|_| Act::discover(json!({ "ttlMs": 600_000 })));
    assert_eq!(
        states(&lasting, json!([health, health, health])),
        (json!(["reachable", "reachable", "reachable"]), 1)
    );
    let flapping = Scripted::start(|request| {
        if request.count == 2 { Act::close() } else { Act::discover(json!({ "ttlMs": 20 })) }
    });
    let steps = json!([health, { "sleep": 30 }, health, health]);
    assert_eq!(states(&flapping, steps), (json!(["reachable", "unreachable", "reachable"]), 3));
}

#[test]
fn an_unknown_server_is_rejected_by_every_call() {
    let project = Project::empty();
    let steps = json!([call("t", json!({})), { "list": ["s", null] }, { "read": ["s", "u"] }, { "health": "s" }]);
    assert_eq!(project.steps(steps), json!(vec![json!({ "not_found": "s" }); 4]));
    let run = project.run(&["run", &pack("conformance"), "--json"]).exited(1).json();
    assert_eq!((&run["status"], &run["error"]["code"]), (&json!("failed"), &json!("not_found")));
    assert_eq!(run["error"]["details"]["service"], "mcp");
}

#[test]
fn the_v1_shim_picks_a_result_and_keeps_raw() {
    let server =
        Scripted::on_call(|request| Act::Result(request.args()["reply"].as_str().unwrap().into()));
    let project = Project::new(server.config());
    for (reply, result, is_error) in [
        (AWKWARD, r#"{"n":1180591620717411303424,"n":-0.0}"#, false),
        (r#"{"content":[1.0],"structuredContent":null,"isError":true}"#, "[1.0]", true),
        (r#"{"content":[],"structuredContent":false,"isError":"true"}"#, "false", false),
    ] {
        let seen = project.step(
            json!({ "invoke_v1": { "server": "s", "tool": "read", "args": { "reply": reply } } }),
        );
        assert_eq!(
            seen.raw(),
            format!(r#"{{"result":{result},"isError":{is_error},"raw":{reply}}}"#)
        );
    }
    let status = json!({ "serverId": "s", "status": "connected", "protocolVersion": "2026-07-28", "serverInfo": { "name": "scripted", "version": "1.0.0" } });
    assert_eq!(project.step(json!({ "status_v1": "s" })).result(), status);
}

#[test]
fn a_batch_is_concurrent_and_answers_in_order() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Scripted::on_call(move |request| {
        held.pass();
        Act::text(&request.args()["n"])
    });
    let project = Project::new(server.config());
    let calls = (0..32).map(|n| call(if n % 2 == 0 { "read" } else { "write" }, json!({ "n": n })));
    let run = project.spawn_steps(json!([batch(calls.chain([call("read", json!([]))]))]), &[]);
    gate.await_arrivals(32);
    gate.open();
    let seen = run.wait().succeeded().json();
    (0..32).for_each(|n| assert_eq!(seen[0][n].text(), n.to_string()));
    assert_eq!(seen[0][32]["code"], "validation_error");
}

#[test]
fn the_context_has_settings_a_log_and_a_clock_that_moves_only_across_calls() {
    let project =
        Project::new("[settings.'private.test.probe']\nwhen = 2026-12-25\nlist = [1, 2.5]");
    let steps = json!(["settings", "now", "random", "now", { "sleep": 50 }, "now", "random", "run_id", { "log": "hello" }]);
    let output = project.spawn_steps(steps, &["--json"]).wait().succeeded();
    let (run, seen) = (output.json(), output.json()["output"].take());
    assert_eq!(seen[0], r#"{"list":[1,2.5],"when":"2026-12-25"}"#);
    assert_eq!(seen[1], seen[3]);
    assert!(seen[5].as_u64() >= seen[1].as_u64().map(|start| start + 50));
    assert_ne!(seen[2], seen[6]);
    assert_ne!(seen[2], project.step(json!("random")));
    assert_eq!(seen[7], run["runId"]);
    assert_contains!(output.stderr, "| hello");
}
