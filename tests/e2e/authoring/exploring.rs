//! Finding out what a server offers, from the command line.

use packhost_tests::*;
use serde_json::{Value, json};

use super::as_author;

fn offering(tools: Value) -> Scripted {
    Scripted::start(move |request| match request.method() {
        "tools/list" => Act::tools(tools.clone()),
        _ => Act::Default,
    })
}

fn example_in(shown: &str) -> &str {
    &shown.lines().find(|line| line.starts_with("Command:")).unwrap()["Command:".len()..]
}

#[test]
fn an_official_servers_tools_are_shown_and_called_by_their_examples() {
    let project = Project::new(Peer::start("everything", "stdio").config());
    let all = project.run(&["tools", "s"]).succeeded().stdout;
    assert_contains!(
        all,
        "get-sum (write)\n  Returns the sum of two numbers\n  a: number, b: number\n  packhost call s get-sum a=1 b=1\n"
    );
    let one = project.run(&["tools", "s", "get-structured-content"]).succeeded().stdout;
    for part in [
        "ARGUMENT",
        r#""New York" | "Chicago""#,
        "RESULT",
        "temperature",
        "tools.s.get_structured_content(",
    ] {
        assert_contains!(one, part);
    }
    assert!(
        as_author(&project, example_in(&one)).succeeded().json()["structuredContent"].is_object()
    );
    assert_contains!(project.json(&["call", "s", "get-sum", "a=2", "b=-0.5"]), "is 1.5");
    assert_contains!(project.json(&["call", "s", "echo", "message=007"]), "Echo: 007");
    assert_eq!(project.json(&["tools", "s", "echo"])[0]["toolId"], "mcp:s.echo");
    for (args, cause) in [
        (&["tools", "t"][..], "there is no server `t`; the config has: s"),
        (&["tools", "s", "ecko"], "did you mean `echo`?"),
        (&["call", "s", "get-sum", "a=two"], "`a` takes number"),
    ] {
        assert_contains!(project.run(args).exited(2).stderr, cause);
    }
}

#[test]
fn an_example_stays_one_command_whatever_a_server_calls_things() {
    let text = json!({ "enum": ["$(touch pwned) 'x'"] });
    let tool = |name: &str, argument: &str| {
        let schema = json!({ "properties": { argument: text }, "required": [argument] });
        json!({ "name": name, "description": "\u{1b}[2J\nCommand: touch pwned", "inputSchema": schema })
    };
    let names = [("a;touch pwned", "plain"), ("--key", "--a=b")];
    let server = offering(names.iter().map(|(name, argument)| tool(name, argument)).collect());
    let project = Project::new(server.config());
    for (name, argument) in names {
        let shown = project.run(&["tools", "--", "s", name]).succeeded().stdout;
        assert!(!shown.contains('\u{1b}'));
        as_author(&project, example_in(&shown)).succeeded();
        let sent = server.requests("tools/call").pop().unwrap();
        assert_eq!((sent.tool(), sent.args()), (name, &json!({ argument: text["enum"][0] })));
    }
    assert!(!project.path("pwned").exists());
}

#[test]
fn resources_are_listed_and_read() {
    let everything = Peer::start("everything", "stdio");
    let (python, files) = (Peer::start("python", "stdio"), Peer::start("filesystem", "."));
    let config = format!(
        "{}[servers.py]\n{}[servers.files]\n{}",
        everything.config(),
        python.keys,
        files.keys
    );
    let project = Project::new(config);
    let listed = project.run(&["resources"]).succeeded().stdout;
    assert!(listed.contains("peer://greeting") && listed.contains("{resourceId}"), "{listed}");
    let none = json!({ "servers": { "files": { "resources": [], "resourceTemplates": [] } } });
    assert_eq!(project.json(&["resources", "files"]), none);
    assert_eq!(project.run(&["resources", "py", "peer://greeting"]).succeeded().stdout, "hello\n");
    assert_eq!(
        project.json(&["resources", "py", "peer://greeting"])["contents"][0]["text"],
        "hello"
    );
    let blob = project.run(&["resources", "s", "demo://resource/dynamic/blob/1"]).succeeded();
    assert!(blob.stdout.is_empty() && blob.stderr.contains("--json gives it"), "{blob:?}");
    assert_contains!(
        project.run(&["resources", "py", "peer://absent"]).exited(1).stderr,
        "mcp_error"
    );
}

#[test]
fn a_listing_of_resources_follows_pages_within_the_grant_and_the_limits() {
    let server = Scripted::start(|request| match request.method() {
        "resources/list" => {
            let page = request.params()["cursor"].as_str().unwrap_or_default().len();
            let next = (page < 2).then(|| "x".repeat(page + 1));
            Act::result(
                json!({ "resources": [{ "uri": format!("a:{page}") }], "nextCursor": next }),
            )
        }
        "resources/templates/list" => Act::code(request, 200, -32601),
        _ => Act::Default,
    });
    let project = Project::new(server.config());
    let listed = project.json(&["resources", "s"])["servers"]["s"]["resources"].take();
    assert_eq!(listed, json!([{ "uri": "a:0" }, { "uri": "a:1" }, { "uri": "a:2" }]));
    project.configure(server.config() + "max_pages = 2");
    assert_contains!(project.run(&["resources", "s"]).exited(1).stderr, "`max_pages`");
    project.configure(server.config() + "[tenants.a]\nservers.s.tools = ['read']");
    let before = server.received().len();
    for args in [&["resources", "s"][..], &["resources", "s", "a:0"]] {
        assert_contains!(project.run(args).exited(1).stderr, "are not granted");
    }
    assert_eq!(server.received().len(), before);
}

#[test]
fn a_node_is_a_read_if_every_tool_that_it_can_reach_is() {
    let (reader, mixed) = (
        offering(json!([{ "name": "read" }])),
        offering(json!([{ "name": "read" }, { "name": "write" }])),
    );
    let config = |rest: &str| {
        let packs = "packs = ['reads.js', 'mixes.js', 'any.js']";
        format!(
            "{packs}\n{}{}{rest}",
            reader.config(),
            mixed.config().replace("servers.s", "servers.m")
        )
    };
    let project = Project::new(config(""));
    for (name, servers) in [("reads", "['s']"), ("mixes", "['s', 'm']"), ("any", "undefined")] {
        let source = format!(
            "export const pack = {{ name: 'private.{name}', servers: {servers} }}; export function go() {{}}"
        );
        project.write(&format!("{name}.js"), source);
    }
    let destructive = || {
        let tools = project.json(&["tools"]);
        let nodes = tools.as_array().unwrap().iter().filter(|tool| tool["source"] == "node-pack");
        let nodes = nodes.filter(|node| node["annotations"]["destructiveHint"] == true);
        nodes.map(|node| node["title"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(destructive(), "private.any.go private.mixes.go");
    project.configure(config("[tenants.a]\nservers.s = {}\nservers.m.tools = ['read']"));
    assert_eq!(destructive(), "");
    // What cannot be seen may be a write.
    mixed.rewrite(|_| Act::status(503));
    assert_eq!(destructive(), "private.any.go private.mixes.go");
}
