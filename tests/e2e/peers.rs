//! One body of tests, over every official SDK, transport and era.

use packhost_tests::*;
use serde_json::{Value, json};

macro_rules! peers {
    ($($name:ident: $peer:literal $mode:literal $revision:literal,)*) => {
        $(#[test] fn $name() { serves_every_call($peer, $mode, $revision) })*
    };
}

peers! {
    typescript_2_json: "typescript-2" "json" "2026-07-28",
    typescript_2_sse: "typescript-2" "sse" "2026-07-28",
    typescript_2_stdio: "typescript-2" "stdio" "2026-07-28",
    typescript_1_sessions: "typescript-1" "sessions" "2025-11-25",
    typescript_1_stateless: "typescript-1" "stateless" "2025-11-25",
    typescript_1_http_sse: "typescript-1" "http+sse" "2025-11-25",
    typescript_1_stdio: "typescript-1" "stdio" "2025-11-25",
    python_http: "python" "http" "2026-07-28",
    python_stdio: "python" "stdio" "2026-07-28",
    rust_json: "common" "json" "2026-07-28",
    rust_sse: "common" "sse" "2026-07-28",
    rust_stdio: "common" "stdio" "2026-07-28",
}

fn serves_every_call(name: &str, mode: &str, revision: &str) {
    let peer = Peer::start(name, mode);
    let project =
        Project::new(peer.config() + "elicitation = 'defaults'\ntools.echo.safety_tier = 'read'");
    let text = "é \"line\"\nbreak 😀";
    let steps = json!([
        { "health": "s" },
        { "tool_names": "s" },
        call("echo", json!({ "text": text })),
        call("add", json!({ "a": 2, "b": 3 })),
        call("fail", json!({})),
        { "read": ["s", "peer://greeting"] },
        { "read": ["s", "peer://absent"] },
        batch((0..8).map(|n| call("echo", json!({ "text": n.to_string() })))),
        { "health": "s" },
        call("confirm", json!({})),
        call("locate", json!({ "region": " é " })),
    ]);
    // Pretty-printed, so that the arguments have line breaks in them.
    let seen = project.steps(format!("{steps:#}"));
    for health in [seen[0].result(), seen[8].result()] {
        assert_eq!(
            (&health["state"], health["discover"].is_object()),
            (&json!("reachable"), revision == "2026-07-28")
        );
    }
    let has = |tool: &str| seen[1].as_array().unwrap().contains(&json!(tool));
    assert!(has("echo") && has("add") && has("fail"));
    assert_eq!(seen[2].text(), text);
    assert_eq!(seen[3].result()["structuredContent"], json!({ "sum": 5 }));
    assert_eq!(seen[4].result()["isError"], true);
    assert_eq!(seen[5].result()["contents"][0]["text"], "hello");
    assert!(seen[6]["mcp"].is_string(), "{}", seen[6]);
    (0..8).for_each(|n| assert_eq!(seen[7][n].text(), n.to_string()));
    // With no session, an old server has no stream to ask on.
    if name != "common" && mode != "stateless" {
        assert_eq!(seen[9].text(), "blue");
    }
    if matches!(name, "typescript-2" | "python") {
        assert_eq!(seen[10].text(), " é ");
    }
    assert_contains!(
        project.run(&["check"]).succeeded().stdout,
        format!("server s: MCP {revision}")
    );
    crate::catalog::assert_valid_views(&project, 3);
}

#[test]
fn server_everything() {
    let project = Project::new(Peer::start("everything", "stdio").config());
    let seen = project.steps(json!([call("echo", json!({ "message": "hi" })), { "health": "s" }, call("get-tiny-image", json!({}))]));
    assert_eq!(seen[0].text(), "Echo: hi");
    assert_eq!(seen[1].result(), json!({ "state": "reachable" }));
    assert!(
        seen[2].result()["content"]
            .as_array()
            .unwrap()
            .iter()
            .any(|block| block["type"] == "image")
    );
    crate::catalog::assert_valid_views(&project, 13);
}

#[test]
fn server_filesystem() {
    let project = Project::new(
        Peer::start("filesystem", ".").config() + "tools.read_text_file.safety_tier = 'read'",
    );
    let write = keyed("write_file", json!({ "path": "note.txt", "content": "first" }), "note");
    let read = call("read_text_file", json!({ "path": "note.txt" }));
    assert_eq!(project.steps(json!([write, read]))[1].text(), "first");
    project.write("note.txt", "edited");
    assert_eq!(project.steps(json!([write, read]))[1].text(), "edited");
    crate::catalog::assert_valid_views(&project, 14);
}

#[test]
fn a_real_session_is_kept_renewed_and_closed() {
    let peer = Peer::start("typescript-1", "sessions");
    let (project, expire) = (Project::new(peer.config()), call("expire_sessions", json!({})));
    let open_sessions = |seen: &Value| seen.text();
    let seen = project.steps(json!([
        call("echo", json!({ "text": "a" })),
        expire,
        expire,
        call("echo", json!({ "text": "b" }))
    ]));
    assert_eq!([open_sessions(&seen[1]), open_sessions(&seen[2]), seen[3].text()], ["1", "1", "b"]);
    assert_eq!(open_sessions(&project.step(expire)), "1");
}
