//! The many ways in which older servers say that a session is gone.

use packhost_tests::*;
use serde_json::json;

fn error(request: &Received, status: u16, message: &str) -> Act {
    Act::error(request, status, json!({ "code": -32000, "message": message }))
}

#[test]
fn however_a_session_ends_at_most_one_call_fails_and_no_write_is_sent_twice() {
    let ways: [fn(&Received) -> Act; 14] = [
        |_| Act::status(404),
        |request| error(request, 404, "Order created, but checkout session 1 was not found"),
        |_| Act::json(404, r#"{"jsonrpc":"2.0","id":9999,"result":{}}"#),
        |_| Act::json(404, r#"{"jsonrpc":"2.0","id":9999,"error":{"code":1,"message":"no"}}"#),
        |_| Act::status(400),
        |_| Act::status(403),
        |_| Act::status(410),
        |_| Act::status(500),
        |_| Act::json(200, "Bad session"),
        |request| error(request, 200, "Session not found"),
        |request| error(request, 200, "Please connect again"),
        |request| error(request, 403, "Forbidden"),
        |request| error(request, 404, "Not found"),
        |_| {
            Act::result(
                json!({ "isError": true, "content": [{ "type": "text", "text": "Session expired" }] }),
            )
        },
    ];
    for (index, way) in ways.into_iter().enumerate() {
        let server = Scripted::start(move |request| {
            let is_first_call = request.method() == "tools/call" && request.count == 1;
            let is_request = !request.json["id"].is_null();
            match request.header("mcp-session-id") {
                "1" if is_request && !is_first_call => way(request),
                _ => Act::legacy(request),
            }
        });
        let writes = [0, 1, 2, 3].map(|n| call("write", json!({ "n": n })));
        let seen = Project::new(server.config()).steps(json!(writes));
        for step in [0, 2, 3] {
            assert!(seen[step].text().starts_with("call "), "way {index}: {seen}");
        }
        // Only the specification's own 404 proves that the write did not run.
        assert_eq!(server.calls("write"), if index == 0 { 5 } else { 4 }, "way {index}");
        assert_eq!(server.requests("initialize").len(), 2, "way {index}");
    }
}

#[test]
fn an_ordinary_error_leaves_the_session_and_what_the_server_keeps_in_it() {
    let server = Scripted::start(|request| match request.tool() {
        "fail" => error(request, 200, "No such ticket"),
        "attach" => error(request, 200, "Session not found"),
        _ => Act::legacy(request),
    });
    let seen = Project::new(server.config()).steps(json!([
        call("fail", json!({})),
        call("attach", json!({ "session": "a browser's" })),
        call("write", json!({}))
    ]));
    assert_eq!((seen[2].text(), server.requests("initialize").len()), ("call 1".into(), 1));
}
