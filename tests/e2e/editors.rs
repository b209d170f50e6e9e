//! Each editor's file, read as that editor means it.

use packhost_tests::*;
use serde_json::{Value, json};

/// A server with the tools `read`, `write` and `erase`, which answer with the `Authorization` that they got.
fn server() -> Scripted {
    Scripted::start(|request| match request.method() {
        "tools/list" => {
            Act::tools(json!(["read", "write", "erase"].map(|name| json!({ "name": name }))))
        }
        "tools/call" => Act::text(request.header("authorization")),
        _ => Act::Default,
    })
}

/// A project with these files, in which `URL`, `NODE`, `SCRIPT` and `FOLDER` are filled in.
fn project(server: &Scripted, files: &[(&str, &str)]) -> Project {
    let project = Project::empty().env("MY_TOKEN", "t0ken");
    let home = project.path("home");
    let project = project.env("HOME", home.display());
    let script = in_repository("tests/peers/faulty-stdio.mjs");
    for (name, text) in files {
        let text = text
            .replace("URL", &server.url())
            .replace("NODE", node().to_str().unwrap())
            .replace("SCRIPT", script.to_str().unwrap())
            .replace("FOLDER", project.folder().to_str().unwrap());
        project.write(name, text);
    }
    project
}

#[track_caller]
fn call_text(project: &Project, file: &str, server: &str, tool: &str) -> String {
    let output = project.run(&["call", server, tool, "--quiet", "--mcp-config", file]).succeeded();
    let said = output.stderr.lines().filter(|line| !line.contains("started a new ledger"));
    assert_eq!(said.collect::<String>(), "", "{file}");
    output.json()["content"][0]["text"].as_str().unwrap().to_owned()
}

/// The catalog, as `server.tool` with spaces between.
fn listed(project: &Project, file: &str) -> String {
    let catalog = project.json(&["tools", "--mcp-config", file]);
    let ids = catalog.as_array().unwrap().iter().map(|tool| tool["toolId"].as_str().unwrap());
    ids.map(|id| id.trim_start_matches("mcp:")).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_editors_remote_server_is_reached_with_its_credential() {
    let server = server();
    for file in [
        (
            ".vscode/mcp.json",
            r#"{"inputs":[{"id":"k","default":"t0ken"}],"servers":{"s":{"type":"http","url":"URL","headers":{"Authorization":"Bearer ${input:k}"}}}}"#,
        ),
        (
            "a.code-workspace",
            r#"{"folders":[],"settings":{"mcp":{"servers":{"s":{"url":"URL","headers":{"Authorization":"Bearer ${env:MY_TOKEN}"}}}}}}"#,
        ),
        (
            ".mcp.json",
            r#"{"mcpServers":{"s":{"type":"http","url":"URL","headersHelper":"printf '{\"Authorization\":\"Bearer %s\"}' $MY_TOKEN"}}}"#,
        ),
        (
            ".claude.json",
            r#"{"numStartups":1,"mcpServers":{"s":{"command":"user's"}},"projects":{"/other":{"mcpServers":{"s":{"command":"other's"}}},"FOLDER":{"mcpServers":{"s":{"url":"URL","headers":{"Authorization":"Bearer ${MY_TOKEN}"}}}}}}"#,
        ),
        (
            ".gemini/settings.json",
            r#"{"theme":"x","mcpServers":{"s":{"httpUrl":"URL","timeout":600000,"trust":true,"headers":{"Authorization":"Bearer $MY_TOKEN"}}}}"#,
        ),
        (
            "mcp_config.json",
            r#"{"mcpServers":{"s":{"serverUrl":"URL","headers":{"Authorization":"Bearer ${file:token.txt}"}}}}"#,
        ),
        (
            "cline_mcp_settings.json",
            r#"{"mcpServers":{"s":{"type":"streamableHttp","url":"URL","timeout":60,"autoApprove":[],"disabled":false,"headers":{"Authorization":"Bearer t0ken"}}}}"#,
        ),
        (
            ".zed/settings.json",
            r#"{"context_servers":{"s":{"url":"URL","headers":{"Authorization":"Bearer t0ken"}}}}"#,
        ),
        (
            "opencode.jsonc",
            r#"{"mcp":{"s":{"type":"remote","url":"URL","enabled":true,"headers":{"Authorization":"Bearer {env:MY_TOKEN}"}}}}"#,
        ),
        (
            "crush.json",
            r#"{"mcp":{"s":{"type":"http","url":"URL","headers":{"Authorization":"Bearer $MY_TOKEN"}}}}"#,
        ),
        (
            "settings.json",
            r#"{"amp.mcpServers":{"s":{"url":"URL","headers":{"Authorization":"Bearer ${MY_TOKEN}"}}}}"#,
        ),
        (
            ".codex/config.toml",
            "model = 'x'\n[mcp_servers.s]\nurl = 'URL'\nbearer_token_env_var = 'MY_TOKEN'",
        ),
        (
            "config.yaml",
            "extensions:\n  s:\n    type: streamable_http\n    uri: URL\n    envs: {}\n    headers:\n      Authorization: Bearer ${MY_TOKEN}",
        ),
        (
            ".continue/config.yaml",
            "name: x\nmcpServers:\n  - name: s\n    url: URL\n    requestOptions:\n      headers:\n        Authorization: Bearer ${{ secrets.MY_TOKEN }}",
        ),
    ] {
        let project = project(&server, &[file, ("token.txt", "t0ken\n")]);
        assert_eq!(call_text(&project, file.0, "s", "read"), "Bearer t0ken", "{}", file.0);
    }
}

#[test]
fn each_editors_local_server_starts_in_the_project_with_its_variables() {
    let server = server();
    for file in [
        (
            ".vscode/mcp.json",
            r#"{"servers":{"s":{"command":"NODE","args":["SCRIPT"],"envFile":"${workspaceFolder}/.env"}}}"#,
        ),
        (
            ".vscode/mcp.json",
            r#"{"servers":{"s":{"command":"NODE","args":["SCRIPT"],"env":{"A":"${input:api-key}"}}}}"#,
        ),
        (
            ".cursor/mcp.json",
            r#"{"mcpServers":{"s":{"command":"NODE","args":["SCRIPT"],"envFile":"other.env","env":{"A":"t0ken"}}}}"#,
        ),
        (
            ".qwen/settings.json",
            r#"{"mcpServers":{"s":{"command":"NODE","args":["SCRIPT"],"env":{"A":"$MY_TOKEN"}}}}"#,
        ),
        (
            ".kiro/settings/mcp.json",
            r#"{"mcpServers":{"s":{"command":"NODE","args":["SCRIPT"],"env":{"A":"${MY_TOKEN}"}}}}"#,
        ),
        (
            ".zed/settings.json",
            r#"{"context_servers":{"s":{"command":{"path":"NODE","args":["SCRIPT"],"env":{"A":"t0ken"}}}}}"#,
        ),
        (
            "opencode.json",
            r#"{"mcp":{"s":{"type":"local","command":["NODE","SCRIPT"],"environment":{"A":"{env:MY_TOKEN}"}}}}"#,
        ),
        (
            "warp.json",
            r#"{"s":{"command":"NODE","args":["SCRIPT"],"env":{"A":"t0ken"},"working_directory":null}}"#,
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.s]\ncommand = 'NODE'\nargs = ['SCRIPT']\nenv_vars = ['A']\nstartup_timeout_sec = 1",
        ),
        (
            "config.yaml",
            "extensions:\n  s:\n    type: stdio\n    cmd: NODE\n    args: [SCRIPT]\n    env_keys: [A]\n    timeout: 300",
        ),
    ] {
        let env_files =
            [(".env", "\u{feff}# note\r\nexport A=\"t0ken\"\r\n"), ("other.env", "A=loses")];
        let project = project(&server, &[file, env_files[0], env_files[1]])
            .env("PACKHOST_INPUT_API_KEY", "t0ken")
            .env("A", "t0ken");
        let env: Value = call_text(&project, file.0, "s", "env").parse().unwrap();
        assert_eq!(
            [&env["A"], &env["cwd"]],
            ["t0ken", project.folder().to_str().unwrap()],
            "{}",
            file.1
        );
    }
}

#[test]
fn a_variable_of_the_entrys_own_is_left_for_the_server_to_replace() {
    let file = r#"{"mcpServers":{"s":{"command":"NODE","args":["SCRIPT","Header:${OWN}"],"env":{"OWN":"x"}}}}"#;
    let project = project(&server(), &[("mcp.json", file)]);
    assert_contains!(
        project.run(&["call", "s", "crash", "--mcp-config", "mcp.json"]).exited(1).stderr,
        "Header:${OWN}"
    );
}

#[test]
fn the_tools_that_a_file_excludes_can_be_neither_seen_nor_called() {
    let server = server();
    let plain = (".mcp.json", r#"{"mcpServers":{"s":{"url":"URL"}}}"#);
    let cases: [&[(&str, &str)]; 20] = [
        &[plain, ("home/.claude/settings.json", r#"{"permissions":{"deny":["mcp__s__erase"]}}"#)],
        &[
            (".gemini/settings.json", plain.1),
            ("home/.gemini/settings.json", r#"{"tools":{"exclude":["erase"]}}"#),
        ],
        &[(
            "settings.json",
            r#"{"amp.mcpServers":{"s":{"url":"URL"}},"amp.permissions":[{"tool":"*erase","action":"reject"},{"tool":"*","action":"allow"}]}"#,
        )],
        &[(
            "settings.json",
            r#"{"context_servers":{"s":{"url":"URL"}},"agent":{"tool_permissions":{"tools":{"mcp:s:erase":{"default":"deny"}}}}}"#,
        )],
        &[(
            "opencode.json",
            r#"{"mcp":{"s":{"url":"URL"}},"agent":{"build":{"tools":{"s_erase":false}}}}"#,
        )],
        &[(
            "config.toml",
            "[mcp_servers.s]\nurl = 'URL'\ndisabled_tools = ['erase']\ntools.write.approval_mode = 'approve'",
        )],
        &[(
            ".gemini/settings.json",
            r#"{"mcpServers":{"s":{"url":"URL","excludeTools":["erase"]}}}"#,
        )],
        &[(
            ".gemini/settings.json",
            r#"{"mcpServers":{"s":{"url":"URL","includeTools":["read","write(x)","erase"],"excludeTools":["erase"]}}}"#,
        )],
        &[(
            ".gemini/settings.json",
            r#"{"mcpServers":{"s":{"url":"URL"}},"tools":{"exclude":["s__erase","other__read"]}}"#,
        )],
        &[(".roo/mcp.json", r#"{"mcpServers":{"s":{"url":"URL","disabledTools":["erase"]}}}"#)],
        &[("mcp-config.json", r#"{"mcpServers":{"s":{"url":"URL","tools":["read","write"]}}}"#)],
        &[(
            "agent.json",
            r#"{"mcpServers":{"s":{"url":"URL"}},"tools":["erase","@s/read","@s/w*","@other"]}"#,
        )],
        &[
            plain,
            (
                ".claude/settings.local.json",
                r#"{"permissions":{"deny":["read","mcp__s__erase","mcp__other"]}}"#,
            ),
        ],
        &[(
            "opencode.json",
            r#"{"mcp":{"s":{"url":"URL"}},"tools":{"s_write":false,"s*":true,"*_erase":false}}"#,
        )],
        &[(
            "opencode.json",
            r#"{"mcp":{"s":{"url":"URL"}},"permission":{"*":"deny","s_read":"allow","s_write":"ask"}}"#,
        )],
        &[("crush.json", r#"{"mcp":{"s":{"url":"URL","disabled_tools":["erase"]}}}"#)],
        &[(
            "settings.json",
            r#"{"amp.mcpServers":{"s":{"url":"URL"}},"amp.tools.disable":["mcp__s__e*"]}"#,
        )],
        &[(
            "settings.json",
            r#"{"context_servers":{"s":{"url":"URL"}},"agent":{"profiles":{"write":{"context_servers":{"s":{"tools":{"erase":false}}}}}}}"#,
        )],
        &[(
            "config.toml",
            "[mcp_servers.s]\nurl = 'URL'\nenabled_tools = ['read', 'write', 'erase']\ndisabled_tools = ['erase']",
        )],
        &[("config.yaml", "extensions:\n  s: { uri: 'URL', available_tools: [read, write] }")],
    ];
    for files in cases {
        let project = project(&server, files);
        assert_eq!(listed(&project, files[0].0), "s.read s.write", "{files:?}");
        let refused = project.run(&["call", "s", "erase", "--mcp-config", files[0].0]).exited(1);
        assert_contains!(refused.stderr, "forbidden");
    }
    assert_eq!(server.calls("erase"), 0);
}

#[test]
fn the_servers_that_a_file_excludes_are_left_out_and_check_fails_if_none_is_left() {
    let server = server();
    let with = |more: &str| format!(r#"{{"mcpServers":{{"s":{{"url":"URL"}}}}{more}}}"#);
    for (file, text, neighbour, reason) in [
        (
            ".mcp.json",
            with(""),
            Some(("home/.claude.json", r#"{"projects":{"FOLDER":{"disabledMcpServers":["s"]}}}"#)),
            "it is in `disabledMcpServers`",
        ),
        (
            ".gemini/settings.json",
            with(r#","mcp":{"excluded":["s"]}"#),
            None,
            "it is in `mcp.excluded`",
        ),
        (
            ".gemini/settings.json",
            with(r#","mcp":{"allowed":["t"]}"#),
            None,
            "it is not in `mcp.allowed`",
        ),
        (
            ".gemini/settings.json",
            with(r#","mcp":{"excluded":"s"}"#),
            None,
            "`mcp.excluded` is not a list",
        ),
        (
            ".gemini/settings.json",
            with(""),
            Some((".gemini/mcp-server-enablement.json", r#"{"s":{"enabled":false}}"#)),
            "it is disabled in",
        ),
        (
            ".claude.json",
            with(r#","projects":{"FOLDER":{"disabledMcpServers":["s"]}}"#),
            None,
            "it is in `disabledMcpServers`",
        ),
        (
            ".mcp.json",
            with(""),
            Some((".claude/settings.json", r#"{"disabledMcpjsonServers":["s"]}"#)),
            "it is in `disabledMcpjsonServers`",
        ),
        (
            ".mcp.json",
            with(r#","deniedMcpServers":[{"serverUrl":"http://127.*"}]"#),
            None,
            "it is in `deniedMcpServers`",
        ),
        (
            "mcp.json",
            r#"{"mcpServers":{"s":{"url":"URL","excludeTools":"erase"}}}"#.into(),
            None,
            "`excludeTools` is not a list",
        ),
    ] {
        let files: Vec<_> = [(file, text.as_str())].into_iter().chain(neighbour).collect();
        let checked = project(&server, &files).run(&["check", "--mcp-config", file]).exited(1);
        assert_contains!(checked.stdout, format!("server s: left out: {reason}"));
        assert_contains!(checked.stdout, "no server is left");
    }
    assert!(server.received().is_empty());
}

#[test]
fn what_is_not_understood_gets_a_warning_that_quotes_no_value() {
    let file = r#"{"mcpServerz":{},"mcpServers":{"s":{"url":"URL","blockedTools":["hunter2"],"timeout":2000,"headers":{"A":"$MY_TOKEN"}}}}"#;
    let server = server();
    let project = project(&server, &[("mcp.json", file)]);
    let checked = project.run(&["check", "--mcp-config", "mcp.json"]).succeeded().stdout;
    let called = project.run(&["call", "s", "read", "--mcp-config", "mcp.json"]).succeeded().stderr;
    for shown in [checked, called] {
        assert_contains!(shown, "mcp.json: the key `mcpServerz` is not understood");
        assert_contains!(shown, "server `s`: the key `blockedTools` is not understood");
        assert_contains!(shown, "`timeout` is ignored");
        assert_contains!(shown, "a `$NAME` in its values is kept as it is written");
        assert!(!shown.contains("hunter2"));
    }
}

#[test]
fn names_outside_ascii_work_and_so_do_the_ids_that_they_had_before() {
    let file = r#"{"mcpServers":{"文件":{"url":"URL","includeTools":["read"]},"地图":{"url":"URL","includeTools":["write"]},"Café Noir":{"url":"URL","includeTools":["erase"]}}}"#;
    let server = server();
    let project = project(&server, &[("mcp.json", file)]);
    assert_eq!(listed(&project, "mcp.json"), "Café-Noir.erase 地图.write 文件.read");
    for (id, tool) in [("文件", "read"), ("Café-Noir", "erase"), ("Caf-Noir", "erase")] {
        call_text(&project, "mcp.json", id, tool);
    }
    project.configure("[servers.Caf-Noir.tools.erase]\nsafety_tier = 'read'");
    call_text(&project, "mcp.json", "Café-Noir", "erase");
    assert_eq!(
        project.run(&["effects", "--json", "--mcp-config", "mcp.json"]).json()["effects"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn the_flag_merges_with_tables_that_have_only_rules() {
    let server = server();
    let project = project(
        &server,
        &[(
            "mcp.json",
            r#"{"mcpServers":{"s":{"url":"URL","excludeTools":["erase"]},"t":{"url":"URL","includeTools":["write"]}}}"#,
        )],
    );
    project.configure("[servers.s.tools.read]\nsafety_tier = 'read'\n[tenants.a.servers.s]\ntools = ['read', 'erase']");
    assert_eq!(listed(&project, "mcp.json"), "s.read t.write");
    call_text(&project, "mcp.json", "s", "read");
    assert_eq!(project.json(&["effects", "--mcp-config", "mcp.json"])["effects"], json!([]));
}

#[test]
fn a_headers_helper_is_run_again_when_its_token_is_refused() {
    let server = Scripted::on_call(|request| match request.header("authorization") {
        "s 1" => Act::status(401),
        token => Act::text(token),
    });
    let helper = r#"echo >> runs; printf '{"Authorization":"%s %d"}' "$CLAUDE_CODE_MCP_SERVER_NAME" $(wc -l < runs)"#;
    let file =
        json!({ "mcpServers": { "s": { "url": "URL", "headersHelper": helper } } }).to_string();
    let project = project(&server, &[(".mcp.json", &file)]);
    assert_eq!(call_text(&project, ".mcp.json", "s", "write"), "s 2");

    project.configure("mcp_config = '.mcp.json'\n[tenants.a.servers.s]");
    assert_contains!(project.run(&["check"]).exited(2).stderr, "`headersHelper` is a credential");
}
