//! What a pack sees when a call has no result.

use packhost_tests::*;
use serde_json::{Value, json};

/// What a read and a write each meet, and how often the write's key is sent in two tries.
fn outcomes(
    settings: &str,
    script: impl Fn(&Received) -> Act + Send + Sync + 'static,
) -> (Value, Value, usize) {
    let server = Scripted::on_call(script);
    let write = keyed("write", json!({}), "k");
    let mut seen = Project::new(server.config() + settings).steps(json!([
        call("read", json!({})),
        write,
        write
    ]));
    assert!(!seen.to_string().contains("127.0.0.1"), "a pack saw a URL: {seen}");
    (seen[0].take(), seen[1].take(), server.calls("write"))
}

#[track_caller]
fn assert_lost(reason: &str, (read, write, sends): (Value, Value, usize)) {
    assert_eq!(
        (read.failure(), write.failure(), sends),
        (UNAVAILABLE.into(), AMBIGUOUS.into(), 1),
        "{reason}"
    );
    assert_eq!([&read["details"]["reason"], &write["details"]["reason"]], [reason; 2]);
}

#[test]
fn a_json_rpc_error_is_carried_unaltered_under_any_status() {
    const ERROR: &str = r#"{"message":"no \u00e9", "code":-32602,"data":{"$serde_json::private::RawValue":1.0},"extra":1180591620717411303425}"#;
    for (status, expected_sends) in [(200, 1), (500, 1), (403, 2), (429, 2)] {
        let (read, write, sends) = outcomes("", move |request| Act::error(request, status, ERROR));
        assert_eq!(
            (read, write, sends),
            (json!({ "mcp": ERROR }), json!({ "mcp": ERROR }), expected_sends)
        );
    }
    let server = Scripted::on_call(|request| Act::error(request, 200, ERROR));
    let input = r#"{"method":"callTool","serverId":"s","name":"read"}"#;
    let run = Project::new(server.config())
        .run(&["run", &pack("conformance"), "--input", input, "--json"])
        .exited(1);
    assert_contains!(run.stdout, r#""status":"failed","error":{"code":"mcp_error""#);
    assert_contains!(run.stdout, format!(r#""details":{{"error":{ERROR},"service":"mcp"}}"#));
}

#[test]
fn a_rate_limit_or_a_demand_for_authorization_leaves_the_key_free() {
    for (status, code) in [(429, -32000), (403, -32001), (200, -32042)] {
        let server = Scripted::on_call(move |request| match request.count {
            1 => Act::code(request, status, code),
            _ => Act::Default,
        });
        let write = keyed("write", json!({}), "k");
        let seen = Project::new(server.config()).steps(json!([write, write, write]));
        assert_contains!(seen[0]["mcp"], code);
        assert_eq!([seen[1].text(), seen[2].text()], ["call 2"; 2]);
    }
    assert_eq!(outcomes("", |request| Act::error(request, 429, r#""slow down""#)).2, 2);
    let (_, write, sends) =
        outcomes("", |request| Act::code(request, 429, -32000).header(request, "retry-after", 7));
    assert_eq!((write.failure(), sends), (UNAVAILABLE.into(), 2));
    assert_eq!(write["details"]["retryAfterMs"], 7000);
    assert_contains!(write["details"]["rpcError"], "-32000");
}

#[test]
fn a_status_that_turns_a_request_away_is_safe_to_retry() {
    for status in [401, 403, 404, 405, 406, 413, 415, 429] {
        let not_json_rpc = r#"{"error":{"code":1,"message":"from a proxy"}}"#;
        let (read, write, sends) = outcomes("", move |request| {
            Act::json(status, not_json_rpc).header(request, "retry-after", 7)
        });
        assert_eq!(
            (read.failure(), write.failure(), sends),
            (UNAVAILABLE.into(), UNAVAILABLE.into(), 2)
        );
        assert_eq!(
            write["details"],
            json!({ "reason": "http-status", "httpStatus": status, "retryAfterMs": 7000 })
        );
    }
    assert_eq!(outcomes("", |_| Act::status(400)).1.failure(), UNAVAILABLE);
}

#[test]
fn any_other_status_leaves_a_write_unknown() {
    for status in [302, 408, 409, 500, 502, 503] {
        assert_lost("http-status", outcomes("", move |_| Act::status(status)));
    }
}

#[test]
fn a_lost_reply_leaves_a_write_unknown() {
    assert_lost("connection-lost", outcomes("", |_| Act::close()));
    assert_lost(
        "connection-lost",
        outcomes("", |_| Act::CloseAfter("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{".into())),
    );
    assert_lost(
        "connection-lost",
        outcomes("", |_| Act::events("id: 1\ndata: {\"jsonrpc\":\"2.0\",\"method\":\"x\"}\n\n")),
    );
}

#[test]
fn a_late_reply_leaves_a_write_unknown() {
    assert_lost("timeout", outcomes("timeout = '2s'", |_| Act::Hang));
}

#[test]
fn a_malformed_reply_leaves_a_write_unknown() {
    let scripts: [fn(&Received) -> Act; 6] = [
        |_| Act::json(200, "<html>"),
        |_| Act::status(202),
        |_| Act::json(200, r#"{"jsonrpc":"2.0","id":999,"result":{}}"#),
        |_| Act::Result("[]".into()),
        |_| Act::Result(r#"{},"error":{"code":1}"#.into()),
        |_| Act::result(json!({ "resultType": "task" })),
    ];
    for script in scripts {
        assert_lost("malformed-reply", outcomes("", script));
    }
}

#[test]
fn a_reply_past_a_limit_fails_without_being_read_to_its_end() {
    let endless = |media_type, start: &'static str| {
        move |_: &Received| {
            let chunks =
                std::iter::once(start.into()).chain(std::iter::repeat(vec![b'x'; 1 << 16]));
            Act::Chunks { media_type, chunks: Box::new(chunks) }
        }
    };
    let limit = "max_reply_size = '64KiB'\ntimeout = '1h'";
    assert_lost("reply-too-large", outcomes(limit, |_| Act::text("x".repeat(70_000))));
    assert_lost("reply-too-large", outcomes(limit, endless("application/json", "{")));
    assert_lost("reply-too-large", outcomes(limit, endless("text/event-stream", "data: ")));
    assert_lost(
        "reply-too-deep",
        outcomes("", |_| {
            Act::Result(format!("{{\"a\":{}{}}}", "[".repeat(200_000), "]".repeat(200_000)))
        }),
    );
}

#[test]
fn a_server_that_cannot_be_reached_or_started_is_safe_to_retry() {
    for (keys, reason, log) in [
        ("url = 'http://127.0.0.1:1/secret-path'", "connect-failed", "http://127.0.0.1:1: "),
        ("command = 'no-such-program'", "spawn-failed", "`no-such-program`: No such file"),
        (
            "url = 'http://127.0.0.1:1'\nbearer.env = 'NOT_SET'",
            "credential-unavailable",
            "NOT_SET is not set",
        ),
    ] {
        let project = Project::new(format!("[servers.s]\n{keys}"));
        let output = project.spawn_steps(json!([call("write", json!({}))]), &[]).wait().succeeded();
        let seen = &output.json()[0];
        assert_eq!(
            (seen.failure(), &seen["details"]["reason"]),
            (UNAVAILABLE.into(), &json!(reason))
        );
        assert_contains!(output.stderr, log);
        assert!(!output.stdout.contains(log) && !output.stderr.contains("secret-path"));
        assert_eq!(project.effects()[0]["state"], "not_sent");
    }
}

#[test]
fn a_malformed_call_is_refused_before_anything_is_sent() {
    let server = Scripted::plain();
    let steps = json!([
        call("write", json!([1])),
        call("read", json!("text")),
        keyed("write", json!({}), ""),
        call(&"x".repeat(20_000), json!({}))
    ]);
    for seen in Project::new(server.config()).steps(steps).as_array().unwrap() {
        assert_eq!(seen.failure(), "refused validation_error none never");
    }
    assert!(server.received().is_empty());
}

#[test]
fn call_reports_a_rejection_as_a_pack_would() {
    let server = Scripted::on_call(|_| Act::close());
    let project = Project::new(server.config());
    let direct = project.run(&["call", "s", "write", "--key", "k", "--json"]).exited(1);
    let input = r#"{"method":"callTool","serverId":"s","name":"write","idempotencyKey":"k"}"#;
    let by_pack = project.run(&["run", &pack("conformance"), "--input", input, "--json"]).exited(1);
    assert_eq!(direct.json()["error"], by_pack.json()["error"]);
    assert_contains!(direct.stderr, "packhost effects local/");
    assert_eq!(project.run(&["call", "s", "write"]).exited(1).stdout, "");
}

#[test]
fn an_error_with_no_id_says_of_a_write_only_what_its_status_does() {
    const ERROR: &str =
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"gateway"}}"#;
    let (read, write, sends) = outcomes("", |_| Act::json(504, ERROR));
    assert_eq!((read["mcp"].is_string(), write.failure(), sends), (true, AMBIGUOUS.into(), 1));
    let (_, write, sends) = outcomes("", |_| Act::json(429, ERROR));
    assert_eq!((write["mcp"].is_string(), sends), (true, 2));
}
