//! The strict profile: a reviewed binding, and nothing that widens it.

use packhost::ToolCall;
use packhost_tests::*;
use serde_json::{Value, json};

const STRICT: &str = "profile = 'strict'\n";

fn tool(name: &str) -> Value {
    json!({
        "name": name,
        "inputSchema": { "type": "object", "properties": { "n": { "type": "integer", "maximum": 10 } } },
        "outputSchema": { "type": "object", "required": ["id"] },
    })
}

fn good_result() -> Value {
    json!({ "content": [{ "type": "text", "text": "ok" }], "structuredContent": { "id": 1 } })
}

fn behave(request: &Received) -> Act {
    match request.method() {
        "tools/list" => {
            Act::tools(json!([tool("read"), tool("write"), { "name": "bare", "inputSchema": {} }]))
        }
        "tools/call" => Act::result(good_result()),
        _ => Act::Default,
    }
}

fn pinned() -> (Scripted, Project) {
    let server = Scripted::start(behave);
    let project = Project::new(server.config() + STRICT);
    project.run(&["pin", "s"]).succeeded();
    (server, project)
}

fn instead(
    server: &Scripted,
    method: &'static str,
    script: impl Fn(&Received) -> Act + Send + Sync + 'static,
) {
    server.rewrite(
        move |request| if request.method() == method { script(request) } else { behave(request) },
    );
}

#[test]
fn a_binding_works_against_official_sdk_servers() {
    for (name, mode) in [("typescript-2", "json"), ("python", "http"), ("common", "json")] {
        let peer = Peer::start(name, mode);
        let project = Project::new(peer.config() + STRICT);
        assert_contains!(project.run(&["check"]).exited(1).stdout, "run `packhost pin s`");
        project.run(&["pin", "s", "add"]).succeeded();
        assert_contains!(project.run(&["check"]).succeeded().stdout, "matches its pin, 1 of");
        let seen = project.steps(json!([
            call("add", json!({ "a": 1, "b": 2 })),
            call("add", json!({ "a": "1" })),
            call("echo", json!({}))
        ]));
        assert_eq!(seen[0].result()["structuredContent"]["sum"], 3, "{name}");
        assert_eq!(
            [seen[1].failure(), seen[2].failure()],
            ["refused validation_error none never", "refused forbidden none never"]
        );
        crate::catalog::assert_valid_views(&project, 1);
    }
}

#[test]
fn pin_writes_a_stable_file_and_shows_a_change_as_a_diff() {
    let (server, project) = pinned();
    let first = project.read("packhost.lock");
    let again = project.run(&["pin", "s"]).succeeded();
    assert_eq!((again.stdout.as_str(), project.read("packhost.lock")), ("", first));
    assert_contains!(again.stderr, "`bare` cannot be pinned: it has no output schema");

    let mut mirrored = tool("mirrored");
    mirrored["inputSchema"]["properties"]["n"]["x-mcp-header"] = "N".into();
    instead(&server, "tools/list", move |_| {
        Act::Result(
            json!({ "tools": [tool("write"), mirrored], "ttlMs": 0, "cacheScope": "public" })
                .to_string()
                .replace(":10", ":11"),
        )
    });
    assert_contains!(
        project.run(&["pin", "s", "write", "mirrored"]).exited(1).stderr,
        "`mirrored` cannot be pinned: it uses `x-mcp-header`"
    );
    assert_contains!(
        project.run(&["pin", "s", "wirte"]).exited(2).stderr,
        "it has write, mirrored"
    );
    let diff = project.run(&["pin", "s"]).succeeded().stdout;
    let changed =
        |sign, text| diff.lines().any(|line| line.starts_with(sign) && line.contains(text));
    assert!(
        changed('-', "\"maximum\": 10")
            && changed('+', "\"maximum\": 11")
            && changed('-', "\"read\""),
        "{diff}"
    );
    assert_contains!(
        project.run(&["check"]).succeeded().stdout,
        "`read` is classified, but the server has no such tool"
    );

    project.write("packhost.lock", "<<<<<<< HEAD");
    assert_contains!(project.run(&["pin", "s"]).exited(2).stderr, "packhost.lock");
    assert_eq!(project.read("packhost.lock"), "<<<<<<< HEAD");
}

#[test]
fn reordered_keys_other_spellings_and_new_tools_are_no_drift() {
    let (server, project) = pinned();
    let same = |name| {
        format!(
            r#"{{"outputSchema":{{"required":["\u0069d"],"type":"object"}},"name":"{name}","description":"new",
                "inputSchema":{{"properties":{{"n":{{"maximum":10.0,"type":"integer"}}}},"type":"object"}}}}"#
        )
    };
    let listing = format!(
        r#"{{"tools":[{},{},{}],"ttlMs":0,"cacheScope":"private"}}"#,
        same("write"),
        same("new"),
        same("read")
    );
    instead(&server, "tools/list", move |_| Act::Result(listing.clone()));
    let seen = project.steps(json!([call("write", json!({ "n": 1 })), call("new", json!({}))]));
    assert_eq!((seen[0].result(), &seen[1]["code"]), (good_result(), &json!("forbidden")));
}

#[test]
fn each_drift_stops_calls_before_any_is_sent() {
    let (server, project) = pinned();
    let info = |name, version| json!({ "_meta": { "io.modelcontextprotocol/serverInfo": { "name": name, "version": version } } });
    let page = |tools: Value| json!({ "tools": tools, "ttlMs": 0, "cacheScope": "private" });
    let both = json!([tool("read"), tool("write")]);
    let edited = |from, to| page(both.to_string().replacen(from, to, 1).parse().unwrap());
    let with_cursor =
        |cursor| json!({ "tools": [], "nextCursor": cursor, "ttlMs": 0, "cacheScope": "private" });
    for (method, answer, message) in [
        (
            "server/discover",
            info("scripted", "1.0.1"),
            "its version is `1.0.1`, not the pinned `1.0.0`",
        ),
        ("server/discover", info("other", "1.0.0"), "its name is `other`"),
        ("server/discover", json!({ "_meta": {} }), "does not give its name and version"),
        ("server/discover", json!({ "capabilities": {} }), "does not offer the `tools` capability"),
        ("tools/list", edited(":10", ":11"), "the input schema of `read` changed"),
        ("tools/list", edited("\"id\"", "\"ID\""), "the output schema of `read` changed"),
        ("tools/list", edited("outputSchema", "other"), "it has no output schema"),
        (
            "tools/list",
            edited("{", r#"{"execution":{"taskSupport":"required"},"#),
            "only as a task",
        ),
        ("tools/list", page(json!([tool("write")])), "the tool `read` is gone"),
        (
            "tools/list",
            page(json!([tool("read"), tool("write"), tool("write")])),
            "has the tool `write` twice",
        ),
        ("tools/list", json!({ "tools": both }), "no `ttlMs` or `cacheScope`"),
        ("tools/list", with_cursor(""), "has an empty cursor"),
        ("tools/list", with_cursor("again"), "repeats a cursor"),
    ] {
        instead(&server, method, move |_| {
            if method == "tools/list" {
                Act::result(answer.clone())
            } else {
                Act::discover(answer.clone())
            }
        });
        let seen = project.step(call("write", json!({})));
        assert_eq!(seen.failure(), "refused binding_drift none never");
        assert_contains!(seen["message"], message);
        assert_contains!(project.run(&["check"]).exited(1).stdout, message);
    }
    assert!(server.requests("tools/call").is_empty());
}

#[test]
fn only_the_exact_revision_and_a_bounded_listing_bind() {
    let (server, project) = pinned();
    server.rewrite(Act::legacy);
    assert_eq!(
        project.step(call("write", json!({}))).failure(),
        "transport interop_version_unsupported none never"
    );
    instead(&server, "tools/list", |request| {
        Act::result(json!({ "tools": [], "nextCursor": request.count.to_string() }))
    });
    assert_contains!(
        project.step(call("write", json!({})))["message"],
        "more than `max_pages` pages"
    );
    assert!(server.requests("initialize").is_empty() && server.requests("tools/call").is_empty());
}

#[test]
fn input_and_resources_are_refused_before_anything_is_sent() {
    let (server, project) = pinned();
    let requests = server.received().len();
    assert_contains!(
        project.step(call("write", json!({ "n": 11 })))["message"],
        "at /n: the value is greater than the maximum of 10"
    );
    assert_contains!(
        project.run(&["call", "s", "write", "--args", r#"{"n":11,"n":1}"#]).exited(1).stderr,
        "a key twice"
    );
    assert_eq!(
        project.step(json!({ "read": ["s", "u"] })).failure(),
        "refused forbidden none never"
    );
    assert_eq!(server.received().len(), requests);
}

#[test]
fn a_result_outside_the_pin_or_the_profile_is_invalid_and_kept_as_evidence() {
    let (server, project) = pinned();
    let with_block =
        |kind| json!({ "content": [{ "type": kind }], "structuredContent": { "id": 1 } });
    let blocks =
        ["image", "audio", "resource", "resource_link"].map(|kind| (with_block(kind), kind));
    let others = [
        (json!({ "content": [] }), "no `structuredContent`"),
        (json!({ "content": [], "structuredContent": {} }), "\"id\" is a required property"),
        (json!({ "structuredContent": { "id": 1 } }), "no `content`"),
        (json!({ "resultType": "input_required", "requestState": "s" }), "asks for input"),
        (json!({ "resultType": "task" }), "is a task"),
        (json!({ "resultType": "partial" }), "not a complete result"),
    ];
    for (result, message) in blocks.into_iter().chain(others) {
        let sent = result.clone();
        instead(&server, "tools/call", move |_| Act::result(sent.clone()));
        let seen = project.steps(json!([call("read", json!({})), call("write", json!({}))]));
        assert_eq!(
            [seen[0].failure(), seen[1].failure()],
            [
                "transport result_invalid none never",
                "transport result_invalid unknown reconcile-first"
            ]
        );
        assert_contains!(seen[1]["message"].as_str().unwrap(), message);
        assert_eq!(project.effects()[0]["evidence"], result);
    }
    assert_eq!(server.calls("write"), 10);

    let failed = json!({ "content": [{ "type": "text", "text": "no" }], "isError": true });
    let sent = failed.clone();
    instead(&server, "tools/call", move |_| Act::result(sent.clone()));
    assert_eq!(project.step(call("write", json!({}))).result(), failed);
}

#[test]
fn the_transport_fails_closed_and_nothing_is_resent() {
    let (server, project) = pinned();
    project.configure(
        server.config()
            + STRICT
            + "max_reply_size = '64KiB'\nbearer.command = ['sh', '-c', 'echo $$']",
    );
    type Script = fn(&Received) -> Act;
    let ways: [(Script, &str); 7] = [
        (
            |request| {
                Act::events(format!("data: {}\n\n", request.answer(&good_result().to_string())))
            },
            "sse-rejected",
        ),
        (
            |request| Act::result(good_result()).header(request, "mcp-session-id", 1),
            "session-rejected",
        ),
        (|request| Act::status(307).header(request, "location", "/other"), "redirect-rejected"),
        (|_| Act::status(401), "http-status"),
        (|request| Act::code(request, 400, -32020), "refused-after-send"),
        (|request| Act::code(request, 400, -32022), "refused-after-send"),
        (|_| Act::text("x".repeat(70_000)), "reply-too-large"),
    ];
    for (sends, (way, reason)) in (1..).zip(ways) {
        instead(&server, "tools/call", way);
        let write = call("write", json!({}));
        let seen = project.steps(json!([write, write]));
        assert_eq!(
            (seen[1].failure(), &seen[1]["details"]["reason"], server.calls("write")),
            (AMBIGUOUS.into(), &json!(reason), sends)
        );
    }
    let meta = server.requests("tools/call")[0].params()["_meta"].clone();
    assert!(
        meta["io.modelcontextprotocol/clientCapabilities"] == json!({})
            && meta.get("progressToken").is_none()
    );
}

#[test]
fn a_reconciled_result_must_pass_the_schema_pinned_when_the_call_was_made() {
    let (server, project) = pinned();
    instead(&server, "tools/call", |_| Act::close());
    let effect = project.step(call("write", json!({})))["details"]["effectId"].take();
    std::fs::remove_file(project.path("packhost.lock")).unwrap();
    project.configure(server.config());
    let reconcile =
        |flag, value: &str| project.run(&["reconcile", effect.as_str().unwrap(), flag, value]);
    assert_contains!(reconcile("--text", "done").exited(2).stderr, "no `structuredContent`");
    assert_contains!(
        reconcile("--result", r#"{"content":[],"structuredContent":{}}"#).exited(2).stderr,
        "pinned output schema"
    );
    reconcile("--result", &good_result().to_string()).succeeded();
}

#[tokio::test]
async fn a_server_that_is_down_at_start_is_verified_in_the_background_and_then_never_again() {
    let ((server, project), other) = (pinned(), Scripted::plain());
    project.configure(
        server.config() + STRICT + &other.config().replace("servers.s", "servers.other"),
    );
    server.rewrite(|_| Act::close());
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    let call = async |id| tenant.call(ToolCall::new(id, "write")).await.unwrap();
    assert_eq!(call("s").await.unwrap_err().code(), "upstream_unavailable");
    call("other").await.unwrap();

    server.rewrite(behave);
    while tenant.tools().await.unwrap().is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let handshakes = server.received().len();
    instead(&server, "tools/call", |_| Act::status(400));
    call("s").await.unwrap_err();
    server.rewrite(behave);
    call("s").await.unwrap();
    assert_eq!(tenant.tools().await.unwrap().len(), 2);
    assert!(server.received()[handshakes..].iter().all(|request| request.method() == "tools/call"));
    host.shutdown().await;
}

#[test]
fn a_pin_keeps_integers_that_a_double_cannot_hold() {
    let (server, project) = pinned();
    let mut exact = tool("write");
    exact["inputSchema"]["properties"]["n"] = json!({ "enum": [1234567890123456789_u64] });
    instead(&server, "tools/list", move |_| Act::tools(json!([exact])));
    project.run(&["pin", "s"]).succeeded();
    let seen = project.steps(json!(
        [1234567890123456789_u64, 1234567890123456800].map(|n| call("write", json!({ "n": n })))
    ));
    assert_eq!((seen[0].result(), &seen[1]["code"]), (good_result(), &json!("validation_error")));
}
