//! Finding a server's era, and the life of a legacy session.

use packhost_tests::*;
use serde_json::json;

fn methods(server: &Scripted) -> Vec<String> {
    let posts = server.received().into_iter().filter(|request| request.verb == "POST");
    posts.map(|request| request.method().to_owned()).collect()
}

#[test]
fn every_way_of_not_understanding_the_probe_leads_to_one_initialize() {
    let ways: [fn(&Received) -> Act; 10] = [
        |request| Act::code(request, 200, -32601),
        |request| Act::code(request, 404, -32601),
        |_| {
            Act::json(
                400,
                r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"not initialized"}}"#,
            )
        },
        |_| Act::status(400),
        |_| Act::status(202),
        |_| Act::status(500),
        |_| Act::result(json!({})),
        |_| Act::close(),
        |_| Act::Hang,
        |request| {
            Act::error(
                request,
                400,
                json!({ "code": -32022, "message": "no", "data": { "supported": ["2025-06-18"] } }),
            )
        },
    ];
    for (index, way) in ways.into_iter().enumerate() {
        let server = Scripted::start(move |request| {
            if request.method() == "server/discover" { way(request) } else { Act::legacy(request) }
        });
        let write = call("write", json!({}));
        let seen = Project::new(server.config() + "timeout = '4s'").steps(json!([write, write]));
        assert_eq!(seen[1].text(), "call 2", "way {index}");
        let mut sequence = methods(&server);
        sequence.dedup_by(|a, b| a == b && a == "server/discover");
        assert_eq!(
            sequence,
            [
                "server/discover",
                "initialize",
                "notifications/initialized",
                "tools/call",
                "tools/call"
            ],
            "way {index}"
        );
    }
}

#[test]
fn so_does_every_way_over_stdio() {
    for quirk in ["legacy", "probe-ignored", "probe-unparsed", "probe-kills"] {
        let project = Project::new(faulty_stdio(&[quirk]) + "timeout = '8s'");
        let seen = project
            .steps(json!([call("pid", json!({})), call("crash", json!({})), { "health": "s" }]));
        assert!(seen[0]["ok"].is_string(), "{quirk}: {seen}");
        assert_eq!(seen[2].result(), json!({ "state": "reachable" }));
        assert_eq!(
            project.read("received.log").matches("server/discover").count(),
            1,
            "the era is remembered"
        );
    }
}

#[test]
fn a_late_error_for_the_probe_is_not_taken_for_the_answer_to_initialize() {
    let project = Project::new(faulty_stdio(&["slow-start", "probe-unparsed"]));
    let seen = project.step(call("pid", json!({})));
    assert_eq!(project.read("starts.log").trim(), seen.text());
    assert_eq!(project.read("received.log").matches(r#""initialize""#).count(), 1);
}

#[test]
fn a_passing_failure_or_a_refusal_does_not_downgrade() {
    let server = Scripted::start(|request| {
        if request.method() == "server/discover" && request.count == 1 {
            Act::status(503)
        } else {
            Act::Default
        }
    });
    let project = Project::new(server.config());
    assert_eq!(project.step(call("read", json!({}))).text(), "call 1");
    server.rewrite(|_| Act::status(429));
    assert_eq!(project.step(call("write", json!({})))["details"]["httpStatus"], 429);
    assert!(server.requests("initialize").is_empty());
    for status in [401, 403] {
        server.rewrite(move |_| Act::status(status));
        assert_eq!(project.step(call("write", json!({})))["details"]["httpStatus"], status);
    }
    assert_eq!(server.calls("write"), 0);
}

#[test]
fn a_gateway_that_refuses_only_the_probe_is_usable() {
    for status in [401, 403] {
        let server = Scripted::start(move |request| match request.method() {
            "server/discover" => Act::status(status),
            _ => Act::legacy(request),
        });
        assert_eq!(Project::new(server.config()).step(call("write", json!({}))).text(), "call 1");
    }
}

#[test]
fn a_server_is_offered_only_the_capabilities_that_its_revision_defines() {
    for (offered, capabilities) in [
        (None, json!({ "elicitation": {} })),
        (Some("2025-06-18"), json!({ "elicitation": {} })),
        (Some("2025-03-26"), json!({})),
    ] {
        let server = Scripted::start(move |request| match (request.method(), offered) {
            ("server/discover", Some(only)) => {
                Act::discover(json!({ "supportedVersions": [only] }))
            }
            _ => Act::legacy(request),
        });
        Project::new(server.config()).step(call("read", json!({}))).text();
        assert_eq!(server.requests("initialize")[0].params()["capabilities"], capabilities);
    }
}

#[test]
fn nothing_is_called_below_the_floor() {
    let server = Scripted::start(Act::legacy);
    for floor in ["2025-11-25", "2026-07-28"] {
        let project = Project::new(format!("{}minimum_revision = '{floor}'", server.config()));
        let output =
            project.spawn_steps(json!([call("write", json!({}))]), &["-v"]).wait().succeeded();
        assert_eq!(output.json()[0].failure(), "transport interop_version_unsupported none never");
        assert_contains!(output.stderr, "negotiation refused");
    }
    assert_eq!((server.requests("initialize").len(), server.calls("write")), (1, 0));
}

#[test]
fn a_modern_server_that_was_too_slow_for_the_probe_is_still_modern() {
    let server = Scripted::start(|request| match request.method() {
        "server/discover" if request.count == 1 => Act::Hang,
        "initialize" => Act::error(
            request,
            400,
            json!({ "code": -32022, "message": "no", "data": { "supported": ["2026-07-28"] } }),
        ),
        _ => Act::Default,
    });
    assert_eq!(
        Project::new(server.config() + "timeout = '4s'").step(call("write", json!({}))).text(),
        "call 1"
    );
    assert_eq!(server.requests("tools/call")[0].header("mcp-protocol-version"), "2026-07-28");
}

#[test]
fn a_session_is_opened_once_renewed_when_it_expires_and_closed_on_exit() {
    let server =
        Scripted::start(|request| match (request.tool(), request.header("mcp-session-id")) {
            ("write", "1") => {
                Act::error(request, 404, json!({ "code": -32001, "message": "Session not found" }))
            }
            _ => Act::legacy(request),
        });
    let steps = json!([batch((0..8).map(|_| call("read", json!({})))), call("write", json!({})), { "health": "s" }]);
    let seen = Project::new(server.config()).steps(steps);
    assert_eq!(
        (seen[1].text(), seen[2].result()),
        ("call 2".into(), json!({ "state": "reachable" }))
    );
    assert_eq!(
        [
            server.requests("initialize").len(),
            server.requests("server/discover").len(),
            server.requests("ping").len()
        ],
        [2, 1, 1]
    );
    let last_call = server.requests("tools/call").pop().unwrap();
    assert_eq!(
        [last_call.header("mcp-session-id"), last_call.header("mcp-protocol-version")],
        ["2", "2025-06-18"]
    );
    assert!(last_call.params().get("_meta").is_none());
    assert!(
        server
            .received()
            .iter()
            .any(|request| request.verb == "DELETE" && request.header("mcp-session-id") == "2")
    );
}

#[test]
fn a_session_that_is_dropped_with_a_400_is_renewed_but_only_a_read_is_repeated() {
    let server =
        Scripted::start(|request| match (request.tool(), request.header("mcp-session-id")) {
            ("write", "1") | ("read", "2") => Act::json(
                400,
                r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"no session"}}"#,
            ),
            _ => Act::legacy(request),
        });
    let seen = Project::new(server.config())
        .steps(json!([call("write", json!({})), call("read", json!({}))]));
    assert!(seen[0]["mcp"].is_string());
    assert_eq!((seen[1].text(), server.calls("write")), ("call 2".into(), 1));
}

#[test]
fn an_old_servers_own_use_of_the_modern_codes_causes_no_resend() {
    let server = Scripted::start(|request| {
        if request.tool() == "write" {
            Act::code(request, 200, -32022)
        } else {
            Act::legacy(request)
        }
    });
    let write = keyed("write", json!({}), "k");
    Project::new(server.config()).steps(json!([write, write]));
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_legacy_stream_is_resumed_and_its_ping_is_answered() {
    let (pinged, call_id) = (Gate::default(), std::sync::Mutex::new(None));
    let server = Scripted::start(move |request| {
        match (request.method(), request.header("last-event-id")) {
            ("tools/call", _) => {
                *call_id.lock().unwrap() = Some(request.clone());
                Act::events(
                    "id: e1\nretry: 20\ndata:\n\nid: e2\ndata: {\"jsonrpc\":\"2.0\",\"id\":\"p\",\"method\":\"ping\"}\n\n",
                )
            }
            (_, "e2") => {
                pinged.pass();
                Act::events(format!(
                    "data: {}\n\n",
                    call_id.lock().unwrap().as_ref().unwrap().answer(r#"{"late":1.0}"#)
                ))
            }
            _ if request.json == json!({ "jsonrpc": "2.0", "id": "p", "result": {} }) => {
                (pinged.open(), Act::status(202)).1
            }
            _ => Act::legacy(request),
        }
    });
    assert_eq!(
        Project::new(server.config()).step(call("write", json!({}))).raw(),
        r#"{"late":1.0}"#
    );
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_legacy_call_that_times_out_is_cancelled() {
    let server =
        Scripted::start(
            |request| if request.tool() == "read" { Act::Hang } else { Act::legacy(request) },
        );
    assert_eq!(
        Project::new(server.config() + "timeout = '2s'").step(call("read", json!({}))).failure(),
        UNAVAILABLE
    );
    assert_eq!(
        server.requests("notifications/cancelled")[0].params()["requestId"],
        server.requests("tools/call")[0].json["id"]
    );
}

#[test]
fn a_tools_own_404_or_a_relayed_code_is_an_answer_and_causes_no_resend() {
    let legacy = Scripted::start(|request| {
        if request.tool() == "write" {
            Act::code(request, 404, -32603)
        } else {
            Act::legacy(request)
        }
    });
    let relays = [(500, -32022), (200, -32020)]
        .map(|(status, code)| Scripted::on_call(move |request| Act::code(request, status, code)));
    for server in relays.iter().chain([&legacy]) {
        let write = keyed("write", json!({}), "k");
        assert!(Project::new(server.config()).steps(json!([write, write]))[1]["mcp"].is_string());
        assert_eq!(server.calls("write"), 1);
    }
}
