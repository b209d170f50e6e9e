//! OpenWOP's shapes, and the legs of its RFC 0204 scenarios.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, serve};

#[test]
fn the_rfc_0204_legs_pass_with_only_the_pack_its_workflow_and_its_servers() {
    let tool = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } });
    let server = Scripted::start(move |request| {
        match (request.method(), request.tool(), request.params().get("cursor")) {
            ("tools/list", _, None) => Act::result(
                json!({ "tools": [tool("structured-echo")], "nextCursor": "2", "ttlMs": 0, "cacheScope": "private" }),
            ),
            ("tools/list", ..) => Act::tools(json!([tool("conformance_readonly_claim_1")])),
            (_, "always-error", _) => Act::result(json!({ "content": [], "isError": true })),
            (_, "structured-echo", _) => Act::result(
                json!({ "resultType": "complete", "content": [], "structuredContent": request.args(), "_meta": { "a/b": 1 } }),
            ),
            _ => Act::Default,
        }
    });
    let project = Project::new(format!(
        "listen = '127.0.0.1:0'\npacks = [{:?}]\nworkflows.conformance-mcp-client = 'core.conformance.mcp-client'
         servers.conformance.url = {:?}\nservers.'conformance.down'.url = 'http://127.0.0.1:1'",
        pack("conformance"),
        server.url()
    ));
    let host = Serving::start(&project);
    let discovery = host.send("", "GET /.well-known/openwop", "").is(200);
    assert_eq!(
        (&discovery.json()["fixtures"], &discovery.json()["mcp"]["client"]),
        (&json!(["conformance-mcp-client"]), &json!(true))
    );
    host.send(
        "",
        &format!("GET /.well-known/openwop\nIf-None-Match: {}", discovery.headers["etag"]),
        "",
    )
    .is(304);

    let leg = |inputs: Value| {
        let events = host.events(
            &host.key,
            &host.start_run(&host.key, "conformance-mcp-client", inputs).replace("~2F", "%2F"),
        );
        let ended = events
            .into_iter()
            .find(|event| event["type"] == "node.completed" || event["type"] == "node.failed")
            .unwrap();
        assert_eq!(ended["payload"]["nodeId"], "mcp-client");
        ended["payload"].clone()
    };
    for inputs in [
        json!({ "method": "callTool", "name": "structured-echo", "arguments": { "nonce": "c0ffee" } }),
        json!({ "method": "callTool", "name": "always-error", "arguments": {} }),
        json!({ "method": "listTools" }),
        json!({ "method": "listTools", "cursor": "2" }),
    ] {
        assert_eq!(leg(inputs)["outputs"]["result"].to_string(), *server.sent().last().unwrap());
    }
    assert_eq!(
        leg(json!({}))["outputs"]["result"],
        json!({ "state": "reachable", "discover": server.sent().last().unwrap().parse::<Value>().unwrap() })
    );
    assert_eq!(
        leg(json!({ "serverId": "conformance.down" }))["outputs"]["result"],
        json!({ "state": "unreachable" })
    );
    assert_eq!(
        leg(json!({ "method": "callTool", "name": "echo", "serverId": "no-such" }))["error"]["code"],
        "not_found"
    );

    assert_eq!(host.get(&host.key, "/tools"), crate::catalog::assert_valid_views(&project, 3));
    assert_eq!(
        host.get(&host.key, "/tools/mcp%3Aconformance.conformance_readonly_claim_1?view=compact")["safetyTier"],
        "write"
    );
    assert_eq!(
        host.get(&host.key, "/tools?source=node-pack&view=compact")["tools"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(host.send(&host.key, "GET /tools/absent", "").refusal(), "404 not_found");
    assert_eq!(
        host.send(&host.key, "GET /tools\nOpenWOP-Version: 1", "").refusal(),
        "406 protocol_version_unsupported"
    );
}

#[test]
fn events_are_content_free_and_can_be_polled_streamed_and_resumed() {
    let (server, gate) = crate::ledger::holding_server();
    let (_project, host) = serve("", &server, "");
    let run = host.start_run(
        "a",
        PROBE,
        json!([call("read", json!({ "private": 1 })), call("write", json!({}))]),
    );
    gate.await_arrivals(1);
    let early = host.get("a", &format!("{run}/events/poll"));
    assert_eq!((&early["lastSequence"], &early["isTerminal"]), (&json!(4), &json!(false)));
    assert_eq!(
        host.get("a", &format!("{run}/events/poll?afterSequence=4&timeout=1"))["events"],
        json!([])
    );
    let streamed = std::thread::scope(|scope| {
        let stream = scope.spawn(|| {
            host.send("a", &format!("GET {run}/events\nLast-Event-ID: 3"), "").is(200).body
        });
        gate.open();
        stream.join().unwrap()
    });

    let events = host.events("a", &run);
    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let call = ["tool.session-opened", "tool.session-closed"];
    assert_eq!(
        types,
        [
            &["run.started", "node.started", "negotiation.decided"][..],
            &call,
            &call,
            &["node.completed", "run.completed"]
        ]
        .concat()
    );
    assert_eq!(early["events"].as_array().unwrap()[..], events[..5]);
    let data: Vec<Value> =
        streamed.lines().filter_map(|line| line.strip_prefix("data: ")?.parse().ok()).collect();
    assert!(data == events[4..] && streamed.contains("id: 8\nevent: run.completed\n"));
    assert_eq!(
        [
            &events[2]["payload"]["outcome"],
            &events[2]["payload"]["version"],
            &events[3]["payload"]["toolId"]
        ],
        ["accepted", "2026-07-28", "mcp:s.read"]
    );
    assert!(
        ["private\"", "127.0.0.1", "call 1"]
            .iter()
            .all(|content| !json!(events[2..7]).to_string().contains(content))
    );
    assert_eq!(events[8]["payload"]["outputs"]["value"][1].text(), "call 1");
    assert_eq!(events[0]["payload"]["owner"], host.get("a", &run)["owner"]);
}

#[test]
fn an_idempotency_key_starts_one_run() {
    let server = Scripted::plain();
    let (_project, host) = serve("", &server, "");
    let steps = json!([call("write", json!({}))]);
    for (path, body) in [
        ("/runs".into(), json!({ "workflowId": PROBE, "inputs": steps })),
        (format!("/invoke/{PROBE}"), steps.clone()),
    ] {
        let request = format!("POST {path}\nIdempotency-Key: 0123456789012345678901");
        let answers: Vec<_> = std::thread::scope(|scope| {
            let twins: Vec<_> = (0..8)
                .map(|_| scope.spawn(|| host.send("a", &request, body.to_string())))
                .collect();
            twins.into_iter().map(|twin| twin.join().unwrap()).collect()
        });
        assert!(answers.iter().all(|answer| answer.status < 300 && answer.body == answers[0].body));
        assert_eq!(
            answers
                .iter()
                .filter(|answer| answer.headers.contains_key("openwop-idempotent-replay"))
                .count(),
            7
        );
        assert_eq!(
            host.send("a", &request, body.to_string().replace("write", "other")).refusal(),
            "409 idempotency_key_mismatch"
        );
        assert_ne!(
            host.send("b", &request, body.to_string()).json()["runId"],
            answers[0].json()["runId"]
        );
    }
    eventually("all four have written", || server.calls("write") == 4);
    assert_eq!(
        host.send("a", "POST /runs\nIdempotency-Key: short", "{}").refusal(),
        "400 idempotency_key_invalid"
    );
}

#[test]
fn runs_are_listed_a_page_at_a_time_with_their_labels() {
    let (_project, host) = serve("", &Scripted::plain(), "");
    for n in 0..3 {
        let body = json!({ "workflowId": "private.test.hostile.misbehave", "inputs": "panic", "tags": ["t"], "metadata": { "n": n } });
        host.events(
            "a",
            host.send("a", "POST /runs", body.to_string()).is(201).json()["statusUrl"]
                .as_str()
                .unwrap(),
        );
    }
    let first = host.get("a", "/runs?limit=2&status=failed");
    let second =
        host.get("a", &format!("/runs?limit=2&cursor={}", first["nextCursor"].as_str().unwrap()));
    assert_eq!(
        [&first["runs"][0], &first["runs"][1], &second["runs"][0]]
            .map(|run| run["metadata"]["n"].clone()),
        [2, 1, 0]
    );
    assert_eq!(
        (&second["runs"][0]["error"]["code"], second.get("nextCursor")),
        (&json!("sandbox_invocation_error"), None)
    );
}

#[test]
fn a_cancel_and_an_mcp_call_can_be_repeated_with_their_key() {
    let server = Scripted::plain();
    let (_project, host) = serve("", &server, "");
    let key = |n: u8| format!("Idempotency-Key: {n:030}");
    let run = host.start_run("a", PROBE, json!([{ "sleep": 600_000 }]));
    assert_eq!(
        [1, 1, 2].map(|n| host.send("a", &format!("POST {run}/cancel\n{}", key(n)), "").status),
        [200, 200, 409]
    );

    let params = json!({ "name": PROBE, "arguments": { "value": [call("write", json!({}))] } });
    let body =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    for _ in 0..2 {
        let request = format!("POST /mcp\nAccept: application/json, text/event-stream\n{}", key(1));
        assert_contains!(host.send("a", &request, &body).is(200).body, "call 1");
    }
    assert_eq!(server.calls("write"), 1);
}
