//! Bad input gets exit status 2, and an error that names the cause and the fix.

use packhost_tests::*;
use serde_json::json;

use crate::wasi::Wat;

#[track_caller]
fn refused(project: &Project, args: &[&str], expected: &[&str]) -> String {
    let output = project.run(args).exited(2);
    assert_eq!(output.stdout, "");
    expected.iter().for_each(|part| assert_contains!(output.stderr, part));
    output.stderr
}

#[test]
fn a_file_that_is_not_a_pack() {
    let other_world = r#"(component
        (import "packhost:pack/mcp@0.2.0" (instance (export "f" (func))))
        (import "wasi:http/types@0.2.0" (instance (export "f" (func)))))"#;
    let described =
        |manifest| Wat { manifest: Some(manifest), body: "i64.const 0", ..Wat::default() }.build();
    let project = Project::new("[limits]\ncpu_time = '1s'");
    refused(&project, &["run", "absent.wasm"], &["cannot read absent.wasm: No such file"]);
    for (content, expected) in [
        (Vec::new(), &["it is empty"][..]),
        ("(component)".into(), &["it is a text file"]),
        (
            wat::parse_str("(module)").unwrap(),
            &["core WebAssembly module", "wasm-tools component new"],
        ),
        (
            std::fs::read(pack("probe")).unwrap()[..5000].into(),
            &["not a component that can run here"],
        ),
        (
            wat::parse_str(other_world).unwrap(),
            &[
                "mcp@0.2.0: the host offers 0.1.0",
                "wasi:http/types@0.2.0: the host offers no version",
                "and not packhost:pack/nodes@0.1.0",
            ],
        ),
        (described("[]"), &["an object with `name`"]),
        (
            described(r#"{"name":"p","version":"1","nodes":[{"name":"a.b"}]}"#),
            &["`a.b`", "no dots"],
        ),
        (
            described(r#"{"name":"p","version":"1","nodes":[{"name":"a"},{"name":"a"}]}"#),
            &["two nodes are named `a`"],
        ),
        (
            described(
                r#"{"name":"p","version":"1","nodes":[{"name":"a","inputSchema":{"type":7}}]}"#,
            ),
            &["schema is invalid"],
        ),
        (
            Wat {
                core: "(func $spin (loop (br 0))) (start $spin)",
                body: "i64.const 0",
                ..Wat::default()
            }
            .build(),
            &["sandbox_timeout"],
        ),
    ] {
        project.write("p.wasm", content);
        refused(&project, &["run", "p.wasm"], expected);
    }
    assert_eq!(
        project.run(&["inspect", "p.wasm", "--json"]).exited(2).json()["error"]["code"],
        "pack_validation_failed"
    );
}

#[test]
fn a_node_or_an_input_that_is_wrong() {
    let (project, arithmetic) = (Project::empty(), pack("arithmetic"));
    project.write("in.json", "{}");
    for (args, expected) in [
        (&["subtract"][..], "no node `subtract`; it has: add, parse"),
        (&[], "name one of: add, parse"),
        (
            &["add", "--input", "{terms: []}"],
            "--input is not JSON: key must be a string at line 1 column 2",
        ),
        (&["add", "--input", "in.json"], "write --input @in.json"),
        (&["add", "--input", "@absent.json"], "cannot read absent.json"),
        (
            &["add", "--input", r#"{"terms":[1,"2"]}"#],
            "at /terms/1: the value is not of type \"integer\"",
        ),
        (&["add", "--server", "http://x/?a=b"], "write --server ID=URL"),
        (&["add", "--tenant", "acme"], "no tenant `acme`; the config has: local"),
        (&["add", "--config", "absent.toml"], "cannot read absent.toml"),
    ] {
        refused(&project, &[&["run", &arithmetic], args].concat(), &[expected]);
    }
    let triage = ["run", &pack("triage"), "--input", r#"{"project":"api"}"#];
    refused(
        &project,
        &triage,
        &["\"channel\" is a required property", "[settings.\"community.example.triage\"]"],
    );
    let failed = project.run(&["run", &arithmetic, "parse", "--input", "\"x\""]).exited(1);
    assert_contains!(failed.stderr, "node_failed: invalid digit");
}

#[test]
fn a_config_that_is_wrong() {
    let server = |keys: &str| format!("\n[servers.s]\n{keys}");
    let http = |keys: &str| server(&format!("url = 'https://mcp.example.com'\n{keys}"));
    for (config, expected) in [
        (
            "\n\nleese = '1s'".into(),
            "line 3: unknown key `leese`; the nearest known key is `lease`",
        ),
        (http("timout = '1s'"), "line 4: unknown key `timout`; the nearest known key is `timeout`"),
        (http("tools.t.safety_teir = 'read'"), "the nearest known key is `safety_tier`"),
        (http("bearer = { evn = 'X' }"), "the nearest known key is `env`"),
        ("[servers.conformance.down]\nurl = 'x'".into(), "needs quotes"),
        (http("tools.t.safety_tier = 'exec'"), "expected one of `pure`, `read`, `write`"),
        (http("timeout = 30"), "line 4: write a duration with its unit"),
        (http("max_rounds = 17"), "from 1 to 16"),
        ("[limits]\nmemory = 'lots'".into(), "line 2: write a size"),
        (server(""), "line 2: server `s`: give it a `url` or a `command`"),
        (server("url = 'http://mcp.example.com'"), "set `allow_insecure_http = true`"),
        (server("url = 'https://me:hunter2@mcp.example.com'"), "use `bearer`"),
        (server("command = 'x'\nbearer.env = 'X'"), "`bearer` is for a server with a `url`"),
        (http("bearer = 'hunter2'"), "keep secrets out of the config"),
        (http("headers = 'Authorization: hunter2'"), "found a string, expected"),
        (http("bearer = 'hunter2"), "line 4"),
        (http("headers.Mcp-Name = 'x'"), "is set by the host"),
        (http("bearer.env = 'X'\n[tenants.a.servers.s]"), "`shared_credential = true`"),
        (
            server("command = 'x'\nenv.API_KEY = 'hunter2'\n[tenants.a.servers.s]"),
            "`env.API_KEY` is a credential",
        ),
        ("[tenants.a.servers.s]".into(), "there is no [servers.s]"),
        (server("url = 'http://localhost:1'\nprofile = 'strict'"), "literal loopback"),
        (server("command = 'x'\nprofile = 'strict'"), "takes a `url`"),
        (http("profile = 'strict'\nelicitation = 'ask'"), "no input rounds"),
        ("store = 'mysql://me:hunter2@db'".into(), "a postgres:// URL"),
    ] {
        assert!(!refused(&Project::new(config), &["check"], &[expected]).contains("hunter2"));
    }
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let config = "[settings.'private.test.probe']\ntext = '''\na\né'''\n[limits]\nmemory = '128 mb'\ncpu_time = '30 s'\n";
    let ways: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in ways {
        let project = Project::empty().env("PACK", pack("probe"));
        project.write("packhost.toml", save(config));
        project.write("in.json", save("[\n\"settings\"\n]\n"));
        for input in ["@in.json", "- < in.json"] {
            let output = project
                .shell(&format!(r#""$PACKHOST" run "$PACK" --input {input}"#))
                .wait()
                .succeeded();
            assert_eq!(output.json(), json!([r#"{"text":"a\né"}"#]));
        }
    }
}

#[test]
fn check_names_each_problem_and_fails() {
    let server = Scripted::start(|_| Act::status(401));
    let project = Project::new(format!(
        "packs = [{:?}]\nworkflows.nightly = 'no.such.node'\n[servers.locked]\nurl = {:?}\n{}",
        pack("triage"),
        server.url(),
        faulty_stdio(&["dies-at-start"]),
    ));
    let report = project.run(&["check"]).exited(1).stdout;
    for expected in [
        "HTTP 401 Unauthorized; check its credential",
        "no such database",
        "\"channel\" is a required",
        "uses server `chat`",
        "`no.such.node`",
    ] {
        assert_contains!(report, expected);
    }
    assert_eq!(project.run(&["check", "--json"]).exited(1).json()["ok"], false);
}

#[test]
fn what_was_pasted_from_a_page_is_named() {
    for (line, cause) in [
        ("lease\u{a0}= '30s'", "no-break space"),
        ("lease = “30s”", "curly quotes"),
        (r#"cache = "C:\packs""#, "single quotes"),
    ] {
        let shown = Project::new(format!("\n{line}\n")).run(&["check"]).exited(2).stderr;
        assert!(shown.contains("line 2") && shown.contains(cause), "{shown}");
    }
}

#[test]
fn json_that_is_nearly_right_is_told_why() {
    let project = Project::empty();
    let deep = "[".repeat(1_000_000);
    for (input, cause) in [
        ("[1,] // note", "no comments or trailing commas"),
        ("```json\n[]\n```", "Markdown fence"),
        (r#"[{"call":{"server":"s"}}]"#, r#"at /0/call: "tool" is a required"#),
        (&deep, "not JSON"),
    ] {
        assert_contains!(project.spawn_steps(input, &[]).wait().exited(2).stderr, cause);
    }
}

#[test]
fn a_slip_neither_starts_an_empty_ledger_nor_hides_a_server() {
    for store in ["~/store.db", ":memory:", "postgres:/user:secret@127.0.0.1/db"] {
        let shown = Project::new(format!("store = '{store}'")).run(&["runs"]).exited(2).stderr;
        assert!(shown.contains("`store`") && !shown.contains("secret"), "{shown}");
    }
    let project = Project::new(Scripted::plain().config() + "[tenants.acme]");
    assert_contains!(project.run(&["check"]).succeeded().stdout, "server s: no tenant has it");
}
