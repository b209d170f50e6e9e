//! The `mcp.json` files that users already have.

use packhost_tests::*;
use serde_json::Value;

fn project(server: &Scripted) -> Project {
    let script = in_repository("tests/peers/faulty-stdio.mjs");
    let project =
        Project::empty().env("TOKEN", "t").env("NODE", node().display()).env("URL", server.url());
    let servers = format!(
        r#"{{
            // Each editor has its own habits.
            "Local Tools": {{ "command": "${{NODE}}", "args": [{script:?},], "env": {{ "A": "${{env:TOKEN}}-${{UNSET:-x}}", "PORT": 80 }} }},
            "remote": {{ "type": "http", "url": "${{URL}}", "headers": {{ "Authorization": "Bearer ${{TOKEN}}" }}, "alwaysAllow": [] }},
            /* These cannot be used. */
            "socket": {{ "type": "ws", "url": "wss://example.com" }},
            "asks": {{ "command": "x", "env": {{ "KEY": "${{input:key}}" }} }},
            "unset": {{ "command": "${{UNSET}}" }},
            "off": {{ "command": "x", "disabled": true }},
            "plain": {{ "url": "http://example.com/mcp" }},
            "odd": 7,
        }}"#
    );
    project.write(
        "claude.json",
        format!("\u{feff}{{\"mcpServers\": {servers}}}").replace('\n', "\r\n"),
    );
    project.write(".vscode/mcp.json", format!("{{\"inputs\": [], \"servers\": {servers},}}"));
    project
}

#[test]
fn usable_entries_work_and_the_others_are_named_with_their_reasons() {
    let server = Scripted::plain();
    let project = project(&server);
    for file in ["claude.json", ".vscode/mcp.json"] {
        let output = project.run(&["call", "Local-Tools", "env", "--mcp-config", file]).succeeded();
        let env: Value = output.json()["content"][0]["text"].as_str().unwrap().parse().unwrap();
        assert_eq!(
            [&env["A"], &env["PORT"], &env["cwd"]],
            ["t-x", "80", project.folder().to_str().unwrap()]
        );
        for reason in [
            "`socket` is left out: its type `ws` is not",
            "${input:key}",
            "UNSET is not set",
            "`off` is left out: it is disabled",
            "plain HTTP",
            "`odd`",
        ] {
            assert_contains!(output.stderr, reason);
        }
        project.run(&["call", "remote", "t", "--mcp-config", file]).succeeded();
    }
    assert!(server.received().iter().all(|request| request.header("authorization") == "Bearer t"));
}

#[test]
fn the_config_can_name_the_file_and_classify_its_tools() {
    let server = Scripted::plain();
    let project = project(&server);
    project.configure("mcp_config = 'claude.json'\n[servers.remote.tools.look]\nsafety_tier = 'read'\n[servers.off]\ntimeout = '1s'");
    project.run(&["call", "remote", "look"]).succeeded();
    assert!(project.effects().is_empty());
    assert_eq!(server.received()[0].header("authorization"), "Bearer t");
    assert_contains!(project.run(&["check"]).exited(1).stdout, "error    server off: left out");
    project.configure("mcp_config = 'claude.json'\n[tenants.a.servers.Local-Tools]");
    assert_contains!(project.run(&["check"]).exited(2).stderr, "is a credential");
}

#[test]
fn a_file_that_is_not_one_is_an_error() {
    for (text, problem) in [
        ("{\n\"servers\": {", "line 2"),
        ("[]", "no `mcpServers` or `servers`"),
        ("", "no `mcpServers`"),
        (&"[".repeat(100_000), "mcp.json"),
    ] {
        let project = Project::empty();
        project.write("mcp.json", text);
        assert_contains!(
            project.run(&["check", "--mcp-config", "mcp.json"]).exited(2).stderr,
            problem
        );
    }
}
