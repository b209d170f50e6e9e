//! Replies that break the protocol. One that can mean only one thing is taken, unaltered.

use packhost_tests::*;
use serde_json::{Value, json};

const RESULT: &str = r#"{"content":[], "n":1.0}"#;
const ERROR: &str = r#"{"code":-32602, "message":"no \u00e9"}"#;

/// What a read meets when it is answered with the template, whose `ID`, `RESULT` and `ERROR` are filled in.
fn answered(media_type: &'static str, template: &'static str) -> Value {
    let server = Scripted::on_call(move |request| {
        let id = request.json["id"].to_string();
        let body = template.replace("ID", &id).replace("RESULT", RESULT).replace("ERROR", ERROR);
        Act::Http { status: 200, headers: vec![("content-type", media_type.into())], body }
    });
    Project::new(server.config()).step(call("read", json!({})))
}

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

#[test]
fn a_sloppy_result_is_taken() {
    for (media_type, template) in [
        (JSON, r#"{"id":ID,"result":RESULT}"#),
        (JSON, r#"{"jsonrpc":"2.0","id":"ID","result":RESULT,"error":null}"#),
        (JSON, r#"{"jsonrpc":"2.0","id":ID.0,"result":RESULT}"#),
        (JSON, r#"{"jsonrpc":"2.0","id":null,"result":RESULT}"#),
        (JSON, r#"{"jsonrpc":"2.0","id":ID,"method":"tools/call","result":RESULT}"#),
        (JSON, "\u{feff}[{\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":RESULT}]"),
        (
            JSON,
            "{\"jsonrpc\":\"2.0\",\"method\":\"x\"}\n{\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":RESULT}\n",
        ),
        (JSON, "data: {\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":RESULT}\n\n"),
        ("text/plain", r#"{"jsonrpc":"2.0","id":ID,"result":RESULT}"#),
        (EVENTS, r#"{"jsonrpc":"2.0","id":ID,"result":RESULT}"#),
        (EVENTS, r#"data: {"jsonrpc":"2.0","id":ID,"result":RESULT}"#),
        (EVENTS, "event: response\ndata: {\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":RESULT}\n\n"),
    ] {
        assert_eq!(answered(media_type, template), json!({ "ok": RESULT }), "{template}");
    }
}

#[test]
fn an_error_with_a_foreign_id_is_taken() {
    for (media_type, template) in [
        (JSON, r#"{"jsonrpc":"2.0","id":"server-error","error":ERROR}"#),
        (JSON, r#"{"jsonrpc":"2.0","id":0,"error":ERROR,"result":null}"#),
        (EVENTS, "data: {\"jsonrpc\":\"2.0\",\"id\":-1,\"error\":ERROR}\n\n"),
    ] {
        assert_eq!(answered(media_type, template), json!({ "mcp": ERROR }), "{template}");
    }
}

#[test]
fn an_ambiguous_reply_gets_an_error_that_says_what_was_wrong() {
    for (template, problem) in [
        (
            r#"{"jsonrpc":"2.0","id":ID,"result":RESULT,"error":ERROR}"#,
            "both a `result` and an `error`",
        ),
        (r#"{"jsonrpc":"2.0","id":ID}"#, "neither a `result` nor an `error`"),
        (r#"{"jsonrpc":"2.0","id":999,"result":RESULT}"#, "the id of another request"),
        (r#"[{"jsonrpc":"2.0","result":RESULT},{"jsonrpc":"2.0","result":{}}]"#, "several answers"),
        (r#"{"jsonrpc":"2.0","id":ID,"result":{"n":NaN}}"#, "JSON"),
        (r#"{"status":"ok"}"#, "not JSON-RPC"),
        ("", "is empty"),
    ] {
        let seen = answered(JSON, template);
        assert_eq!(seen["details"]["reason"], "malformed-reply", "{template}");
        assert_contains!(seen["message"], problem);
    }
}

#[test]
fn a_byte_that_is_not_utf_8_costs_only_its_own_event() {
    let server = Scripted::on_call(|request| {
        let reply = request.answer(r#"{"text":"?"}"#);
        let text = format!("data: {{\"jsonrpc\":\"2.0\",\"method\":\"!\"}}\n\ndata: {reply}\n\n");
        let spoilt = if request.tool() == "log" { b'!' } else { b'?' };
        let bytes = text
            .into_bytes()
            .into_iter()
            .map(move |byte| vec![if byte == spoilt { 0xE9 } else { byte }]);
        Act::Chunks { media_type: EVENTS, chunks: Box::new(bytes) }
    });
    let seen = Project::new(server.config())
        .steps(json!([call("log", json!({})), call("reply", json!({}))]));
    assert_eq!(seen[0].raw(), r#"{"text":"?"}"#);
    assert_contains!(seen[1]["message"], "is not UTF-8");
}
