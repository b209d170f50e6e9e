//! What 2026-07-28 asks of an HTTP client.

use packhost_tests::*;
use serde_json::json;

#[test]
fn a_request_carries_the_meta_keys_and_the_headers() {
    let server = Scripted::plain();
    Project::new(server.config())
        .steps(json!([call("outil é", json!({})), { "read": ["s", "file:///a b"] }]));
    for request in server.received() {
        let meta = |key: &str| &request.params()["_meta"][format!("io.modelcontextprotocol/{key}")];
        assert_eq!(
            (meta("protocolVersion"), &meta("clientInfo")["name"]),
            (&json!("2026-07-28"), &json!("packhost"))
        );
        assert_eq!(
            meta("clientCapabilities"),
            &json!({ "elicitation": { "form": {} }, "extensions": { "io.modelcontextprotocol/tasks": {} } })
        );
        assert_eq!(
            [request.header("mcp-protocol-version"), request.header("mcp-method")],
            ["2026-07-28", request.method()]
        );
        assert_eq!(
            [request.header("accept"), request.header("content-type")],
            ["application/json, text/event-stream", "application/json"]
        );
    }
    assert_eq!(server.requests("tools/call")[0].header("mcp-name"), "=?base64?b3V0aWwgw6k=?=");
    assert_eq!(server.requests("resources/read")[0].header("mcp-name"), "file:///a b");
}

#[test]
fn param_headers_follow_the_schema_and_are_refreshed_when_the_server_objects() {
    let server = Scripted::start(|request| {
        let tool = |name, kind, header| json!({ "name": name, "inputSchema": { "properties": { "r": { "type": kind, "x-mcp-header": header } } } });
        match request.method() {
            "tools/list" => Act::tools(json!([
                tool("write", "string", if request.count == 1 { "Old" } else { "New" }),
                tool("bad", "number", "N")
            ])),
            "tools/call" if request.count == 3 => Act::code(request, 400, -32020),
            _ => Act::Default,
        }
    });
    let write = call("write", json!({ "r": "eu" }));
    let seen = Project::new(server.config()).steps(json!([
        write,
        write,
        write,
        call("bad", json!({})),
        call("unlisted", json!({}))
    ]));
    let headers = |name| {
        server
            .requests("tools/call")
            .iter()
            .map(|request| request.header(name).to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(headers("mcp-param-old"), ["eu", "eu", "eu", "", ""]);
    assert_eq!(headers("mcp-param-new"), ["", "", "", "eu", ""]);
    assert_eq!(seen[3].failure(), "refused validation_error none never");
    assert_eq!((seen[4].text(), server.requests("tools/list").len()), ("call 1".into(), 2));
}

#[test]
fn a_server_that_cannot_list_is_still_called() {
    let ways: [fn(&Received) -> Act; 3] = [
        |request| Act::code(request, 404, -32601),
        |_| Act::Hang,
        |request| Act::result(json!({ "tools": [], "nextCursor": request.count.to_string() })),
    ];
    for way in ways {
        let server = Scripted::start(move |request| {
            if request.method() == "tools/list" { way(request) } else { Act::Default }
        });
        assert_eq!(
            Project::new(server.config() + "timeout = '4s'").step(call("write", json!({}))).text(),
            "call 1"
        );
    }
}

#[test]
fn only_a_same_origin_307_or_308_is_followed() {
    let elsewhere = Scripted::plain();
    let other_origin = elsewhere.url();
    let server = Scripted::on_call(move |request| {
        let redirect = |status, to: &str| Act::status(status).header(request, "location", to);
        match (request.tool(), request.path.as_str()) {
            ("moved", "/mcp") => redirect(307, "/a"),
            ("moved", "/a") => redirect(308, "b?c"),
            ("loop", _) => redirect(307, "/mcp"),
            ("away", _) => redirect(307, &other_origin),
            ("found", "/mcp") => redirect(302, "/a"),
            _ => Act::text(format!("{} {}", request.path, request.header("authorization"))),
        }
    });
    let project = Project::new(server.config() + "bearer.env = 'TOKEN'").env("TOKEN", "t");
    let seen =
        project.steps(json!(["moved", "loop", "away", "found"].map(|tool| call(tool, json!({})))));
    assert_eq!(seen[0].text(), "/b?c Bearer t");
    assert_eq!([1, 2, 3].map(|step| seen[step].failure()), [UNAVAILABLE, AMBIGUOUS, AMBIGUOUS]);
    assert_eq!((server.calls("found"), elsewhere.received().len()), (1, 0));
}

#[test]
fn a_call_that_times_out_is_cancelled_by_hanging_up() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Scripted::on_call(move |request| {
        if request.count == 1 { Act::Hang } else { (held.pass(), Act::Default).1 }
    });
    let project = Project::new(server.config() + "timeout = '2s'");
    let _run = project.spawn_steps(
        json!([call("read", json!({})), call("read", json!({})), { "sleep": 600_000 }]),
        &[],
    );
    gate.await_arrivals(1);
    eventually("the server sees the hang-up", || server.hang_ups() == 1);
    assert!(server.requests("notifications/cancelled").is_empty());
}

#[test]
fn calls_in_flight_are_limited_and_connections_are_reused() {
    let server = Scripted::plain();
    let seen = Project::new(server.config() + "max_in_flight = 1")
        .step(batch((0..20).map(|_| call("read", json!({})))));
    assert!(seen.as_array().unwrap().iter().all(|answer| answer["ok"].is_string()));
    // A connection may come back to the pool a moment after its reply.
    assert!(server.received().iter().all(|request| request.connection < 10));
}

#[test]
fn a_proxy_is_used_for_a_remote_server_and_never_for_loopback() {
    let (proxy, local) = (Scripted::plain(), Scripted::plain());
    let remote = "[servers.remote]\nurl = 'http://mcp.invalid/mcp'\nallow_insecure_http = true";
    let project = Project::new(local.config() + remote)
        .env("HTTP_PROXY", proxy.url())
        .env("ALL_PROXY", proxy.url());
    project.run(&["call", "s", "read"]).succeeded();
    assert!(proxy.received().is_empty());
    project.run(&["call", "remote", "read"]).succeeded();
    assert_eq!(proxy.requests("tools/call")[0].path, "http://mcp.invalid/mcp");

    // Nothing authenticates that peer, so its floor is the newest revision.
    proxy.rewrite(Act::legacy);
    assert_contains!(
        project.run(&["call", "remote", "read"]).exited(1).stderr,
        "interop_version_unsupported"
    );
}
