//! The HTTP+SSE transport of 2024-11-05, against the official SDKs.

use packhost_tests::*;
use serde_json::json;

fn echo(text: &str) -> serde_json::Value {
    call("echo", json!({ "text": text }))
}

#[test]
fn it_is_detected_or_named_in_the_config_or_an_editors_file() {
    for name in ["typescript-1", "python"] {
        let peer = Peer::start(name, "http+sse");
        let url = peer.keys.trim().trim_start_matches("url = ");
        for config in
            [peer.config(), peer.config() + "transport = 'sse'", "mcp_config = 'mcp.json'".into()]
        {
            let project = Project::new(&config);
            project.write(
                "mcp.json",
                format!(r#"{{"mcpServers":{{"s":{{"type":"sse","url":{url}}}}}}}"#),
            );
            assert_eq!(project.step(echo("é")).text(), "é", "{name}: {config}");
        }
        let told_otherwise = Project::new(peer.config() + "transport = 'http'");
        assert_eq!(told_otherwise.step(echo("é")).failure(), UNAVAILABLE);
    }
}

#[test]
fn a_stream_that_ends_loses_its_write_and_the_next_call_opens_another() {
    let peer = Peer::start("typescript-1", "http+sse");
    let seen = Project::new(peer.config() + "timeout = '1h'").steps(json!([
        call("hang_up", json!({})),
        echo("after"),
        call("expire_sessions", json!({})),
        echo("renewed")
    ]));
    assert_eq!(seen[0].failure(), AMBIGUOUS);
    assert_eq!([seen[1].text(), seen[3].text()], ["after", "renewed"]);
}

#[test]
fn credentials_go_to_no_endpoint_on_another_origin() {
    let elsewhere = Scripted::plain();
    let endpoint = elsewhere.url();
    let server =
        Scripted::start(move |_| Act::events(format!("event: endpoint\ndata: {endpoint}\n\n")));
    let seen = Project::new(server.config() + "transport = 'sse'").step(call("write", json!({})));
    assert_eq!(seen.failure(), UNAVAILABLE);
    assert_contains!(seen["message"], "another origin");
    assert!(elsewhere.received().is_empty());
}
