//! Code mode, driven by the official clients.

use std::process::Stdio;

use packhost_tests::*;
use serde_json::{Value, json};

use super::{error_of, id_of, path_of, service_config};

const CLIENTS: [&str; 2] = ["agent.mjs", "agent.py"];

struct Agent {
    client: Running,
    lines_read: usize,
    listing: Value,
}

impl Agent {
    fn start(project: &Project, script: &str, args: &[&str]) -> Self {
        let program = if script.ends_with(".py") {
            in_repository(".tools/python/bin/python")
        } else {
            node()
        };
        let mut command = project.command(program);
        command
            .arg(in_repository(&format!("tests/peers/{script}")))
            .args(args)
            .stdin(Stdio::piped());
        let mut agent =
            Self { client: Running::start(&mut command), lines_read: 0, listing: Value::Null };
        agent.listing = agent.next_line();
        agent
    }

    fn over_http(project: &Project, script: &str, host: &Serving, key: &str) -> Self {
        Self::start(project, script, &[&format!("http://{}/mcp/agent", host.address), key])
    }

    fn next_line(&mut self) -> Value {
        self.lines_read += 1;
        eventually("the client answers", || {
            self.client.output(None).stdout.matches('\n').count() >= self.lines_read
                || self.client.has_ended()
        });
        self.client.output(None).stdout.lines().nth(self.lines_read - 1).unwrap().parse().unwrap()
    }

    fn answering(&mut self, name: &str, arguments: Value, answer: Value) -> Value {
        self.client.type_in(&format!(
            "{}\n",
            json!({ "name": name, "arguments": arguments, "answer": answer })
        ));
        self.next_line()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.answering(name, arguments, json!({ "action": "accept", "content": {} }))
    }

    fn text(&mut self, name: &str, arguments: Value) -> String {
        self.call(name, arguments)["content"][0]["text"].as_str().unwrap().into()
    }

    /// A run's report, which the result has twice.
    fn report(&mut self, name: &str, arguments: Value) -> Value {
        let mut result = self.call(name, arguments);
        let report = result["structuredContent"].take();
        assert_eq!(
            result["content"][0]["text"].as_str().unwrap().parse::<Value>().unwrap(),
            report
        );
        assert_eq!(result["isError"] == true, report["status"] == "failed");
        report
    }

    fn names(&self) -> Vec<&str> {
        self.listing["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap())
            .collect()
    }
}

#[test]
fn the_official_clients_search_describe_execute_wait_and_retry() {
    for script in CLIENTS {
        let server = Peer::start("chat", "http");
        let project = Project::new(service_config(
            "",
            &(server.config() + "tools.post_message.approval = 'always'"),
        ));
        let host = Serving::start(&project);
        let mut agent = Agent::over_http(&project, script, &host, "scripts");
        assert_eq!(agent.names(), ["search", "describe", "execute", "get_run"]);

        let found = agent.text("search", json!({ "query": "posting to channels" }));
        assert_eq!(found, "s.post_message [write, needs approval] Posts a message to a channel");
        let described =
            agent.text("describe", json!({ "tools": ["s.post_message", "s.post_mesage"] }));
        for part in [
            "tools.s.post_message(args: {",
            "channel: string;",
            "id: string;",
            "needs approval",
            "did you mean `s.post_message`?",
        ] {
            assert_contains!(described, part);
        }

        let post = "const sent = await tools.s.post_message({ channel: 'c', text: input.text }); console.log('posted');";
        let request = json!({ "code": format!("{post} sent.id.a.b"), "input": { "text": "hi" }, "key": "first" });
        // Over HTTP the client is not asked, though it would accept.
        let waiting = agent.report("execute", request.clone());
        assert_eq!(waiting["status"], "waiting-approval");
        assert_contains!(waiting["next"], "get_run");
        assert_eq!(agent.report("execute", request), waiting);
        let accept = json!({ "resumeValue": { "interruptId": waiting["interrupts"][0]["interruptId"], "action": "accept" } }).to_string();
        host.send("approve", &format!("POST {}/interrupts/main", path_of(&waiting)), accept)
            .is(200);

        let failed =
            agent.report("get_run", json!({ "runId": id_of(&waiting), "waitSeconds": 40 }));
        assert_contains!(error_of(&failed), "at script:1:");
        assert_eq!(
            failed["writes"],
            json!([{ "tool": "s.post_message", "arguments": { "channel": "c", "text": "hi" }, "outcome": "succeeded" }])
        );
        assert_contains!(
            failed["next"].as_str().unwrap(),
            format!("retryOf \"{}\"", id_of(&failed))
        );

        let retried = agent.report(
            "execute",
            json!({ "code": format!("{post} sent.id"), "retryOf": id_of(&failed) }),
        );
        assert_eq!([&retried["output"], &retried["log"][0]["message"]], ["message-1", "posted"]);
        assert_contains!(
            agent.text("execute", json!({ "code": "1", "retryOf": id_of(&failed) })),
            id_of(&retried)
        );
    }
}

#[test]
fn over_stdio_the_person_is_asked_directly_in_both_eras() {
    for script in CLIENTS {
        let (server, asking) = (Scripted::plain(), Peer::start("typescript-2", "json"));
        let project = Project::new(format!(
            "{}tools.write.approval = 'always'\n[servers.q]\n{}elicitation = 'ask'",
            server.config(),
            asking.keys
        ));
        let mut agent = Agent::start(
            &project,
            script,
            &["stdio", binary("packhost").to_str().unwrap(), "agent"],
        );
        assert_eq!(agent.listing["revision"] == "2026-07-28", script == "agent.py");
        let code = |code: &str| json!({ "code": code });

        let accepted = agent.call(
            "execute",
            code("[await tools.s.write({ n: 1 }), await tools.s.write({ n: 2 })]"),
        );
        assert_eq!(accepted["structuredContent"]["output"], json!(["call 1", "call 2"]));
        assert_eq!(
            accepted["asked"][1],
            r#"Allow the call of `write` on server `s` with {"n":2}?"#
        );
        let declined =
            agent.answering("execute", code("tools.s.write()"), json!({ "action": "decline" }));
        assert_eq!(declined["structuredContent"]["error"]["code"], "forbidden");
        let answered = agent.answering(
            "execute",
            code("tools.q.confirm()"),
            json!({ "action": "accept", "content": { "colour": "red" } }),
        );
        assert_eq!(answered["structuredContent"]["output"], "red");

        // A form that is closed decides nothing, and the command line still can.
        let closed =
            agent.answering("execute", code("tools.s.write()"), json!({ "action": "cancel" }));
        let waiting = &closed["structuredContent"];
        assert_eq!((closed["asked"].as_array().unwrap().len(), server.calls("write")), (1, 2));
        project
            .run(&["decide", waiting["interrupts"][0]["interruptId"].as_str().unwrap(), "--accept"])
            .succeeded();
        assert_eq!(agent.report("get_run", json!({ "runId": id_of(waiting) }))["output"], "call 3");
    }
}

#[test]
fn nodes_have_names_and_schemas_that_every_model_takes_and_runs_alone_executes_nothing() {
    let top = format!("packs = {:?}", ["arithmetic", "triage", "probe"].map(pack));
    let project = Project::new(service_config(&top, &Scripted::plain().config()));
    let host = Serving::start(&project);
    let mut agent = Agent::over_http(&project, "agent.mjs", &host, "runs");
    assert!(!agent.names().contains(&"execute"));
    assert_contains!(agent.text("execute", json!({ "code": "1" })), "the scope `scripts`");
    let sum = agent.call("node_private_test_arithmetic_add", json!({ "terms": [1, 2] }));
    assert_eq!(sum["structuredContent"], json!({ "value": 3 }));

    for tool in Agent::over_http(&project, "agent.mjs", &host, "runs+scripts").listing["tools"]
        .as_array()
        .unwrap()
    {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        assert!(
            name.len() <= 40 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
            "{name}"
        );
        assert!(tool["description"].as_str().unwrap_or_default().len() <= 2048);
        assert!(schema["type"] == "object" && schema["properties"].is_object());
        for refused in ["Of\":[", "$ref", "additionalProperties", "\"type\":["] {
            assert!(!schema.to_string().contains(refused), "{name}: {schema}");
        }
    }
}

#[test]
fn what_is_long_is_cut_and_says_so_and_what_is_slow_is_answered_in_time() {
    let (server, gate) = crate::ledger::holding_server();
    let project = Project::new(service_config("", &(server.config() + "timeout = '5m'")));
    let host = Serving::start(&project);
    let mut agent = Agent::over_http(&project, "agent.mjs", &host, "scripts");
    let long = agent.report("execute", json!({ "code": "for (let n = 0; n < 999; n++) console.log('\\x01'.repeat(999)); '\"é'.repeat(1e5)" }));
    assert!(long.to_string().len() < 50_000);
    assert_contains!(long["truncated"], "400002 bytes");
    assert_contains!(long["log"].as_array().unwrap().last().unwrap(), "999 lines");
    let whole = host.get("scripts", &format!("{}/details", path_of(&long)));
    assert_eq!(whole["output"].as_str().unwrap().len(), 300_000);

    // The client's own time-out is 60 seconds.
    let slow = agent.report("execute", json!({ "code": "tools.s.write()" }));
    assert_eq!([&slow["status"], &slow["writes"][0]["outcome"]], ["running", "in_flight"]);
    gate.open();
    assert_eq!(agent.report("get_run", json!({ "runId": id_of(&slow) }))["output"], "call 1");
}

#[test]
fn a_run_that_a_slow_store_has_yet_to_take_is_not_called_unknown() {
    let (server, database) = (Scripted::plain(), Database::sqlite());
    let project = database.project(service_config("", &server.config()));
    let host = Serving::start(&project);
    let mut agent = Agent::over_http(&project, CLIENTS[0], &host, "scripts");
    // This has the engine compiled.
    agent.report("execute", json!({ "code": "return 0" }));

    let blocked = database.block_writes();
    let report = std::thread::scope(|scope| {
        let asking = scope.spawn(|| agent.report("execute", json!({ "code": "return 1" })));
        std::thread::sleep(std::time::Duration::from_secs(3));
        drop(blocked);
        asking.join().unwrap()
    });
    assert_eq!(report["output"], 1);
}
