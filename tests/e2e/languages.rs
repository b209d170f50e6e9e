//! One set of behaviours, for a real component in each language.

use packhost_tests::*;
use serde_json::{Value, json};

use crate::results::{AWKWARD, paged_server};

macro_rules! in_each_language {
    ($($name:ident),* $(,)?) => {
        mod rust { $(#[test] fn $name() { super::$name("probe") })* }
        mod wasip2 { $(#[test] fn $name() { super::$name("probe-wasip2") })* }
        mod python { $(#[test] fn $name() { super::$name("probe-python") })* }
        mod js { $(#[test] fn $name() { super::$name("probe-js") })* }
        mod quickjs { $(#[test] fn $name() { super::$name("probe-quickjs") })* }
    };
}

in_each_language! {
    results_and_arguments_pass_through_byte_for_byte,
    a_tools_error_is_a_result,
    listings_are_paged,
    each_rejection_has_its_type_and_fails_the_node_if_uncaught,
    a_fan_out_is_concurrent_and_ordered,
    the_v1_shim_gives_result_and_raw,
    a_killed_run_repeats_its_clock_random_bytes_and_sleeps,
    a_long_sleep_is_parked_and_takes_no_wall_time,
    a_pack_asks_and_waits,
    a_pack_keeps_state,
}

fn results_and_arguments_pass_through_byte_for_byte(probe: &str) {
    let server = Scripted::start(|request| match request.method() {
        "tools/call" | "resources/read" => Act::Result(AWKWARD.into()),
        _ => Act::Default,
    });
    let arguments = r#"{"z":1.0, "big":1180591620717411303425,"e":"\u00e9é😀"}"#;
    let seen = Project::new(server.config()).probing(probe).steps(format!(
        r#"[{{"call":{{"server":"s","tool":"write","args":{arguments}}}}}, {{"read":["s","u"]}}, {{"health":"s"}}]"#
    ));
    assert_eq!([seen[0].raw(), seen[1].raw()], [AWKWARD; 2]);
    assert_contains!(server.requests("tools/call")[0].body, format!(r#""arguments":{arguments},"#));
    assert_eq!(
        seen[2].raw(),
        format!(r#"{{"state":"reachable","discover":{}}}"#, server.sent().last().unwrap())
    );
}

fn uncaught(project: &Project, step: &Value) -> Output {
    project.spawn_steps(json!([{ "uncaught": step["call"] }]), &["--json"]).wait().exited(1)
}

fn a_tools_error_is_a_result(probe: &str) {
    let result = json!({ "content": [{ "type": "text", "text": "no" }], "isError": true });
    let sent = result.clone();
    let server = Scripted::on_call(move |_| Act::result(sent.clone()));
    let project = Project::new(server.config()).probing(probe);
    assert_eq!(project.step(call("write", json!({}))).result(), result);
    assert_eq!(
        uncaught(&project, &call("write", json!({}))).json()["error"],
        json!({ "code": "tool_error", "message": "no", "details": { "result": result } })
    );
}

fn listings_are_paged(probe: &str) {
    let server = paged_server();
    let seen = Project::new(server.config())
        .probing(probe)
        .steps(json!([{ "tool_names": "s" }, { "list": ["s", ""] }]));
    assert_eq!(seen[0], json!(["first", "second", "third"]));
    assert_eq!(seen[1].raw(), server.sent().last().unwrap());
    assert_eq!(seen[1].result()["tools"][0]["name"], "second");
}

fn each_rejection_has_its_type_and_fails_the_node_if_uncaught(probe: &str) {
    const ERROR: &str = r#"{"message":"no", "code":-32602,"data":1180591620717411303425}"#;
    let server = Scripted::on_call(|request| match request.tool() {
        "error" => Act::error(request, 200, ERROR),
        "read" => Act::status(429),
        _ => Act::close(),
    });
    let project = Project::new(server.config()).probing(probe);
    let absent = json!({ "call": { "server": "absent", "tool": "t" } });
    let steps = [
        absent,
        call("error", json!({})),
        call("read", json!({})),
        call("lost", json!({})),
        call("t", json!([1])),
    ];
    let seen = project.steps(json!(steps));
    assert_eq!([&seen[0], &seen[1]], [&json!({ "not_found": "absent" }), &json!({ "mcp": ERROR })]);
    assert_eq!(
        [2, 3, 4].map(|step| seen[step].failure()),
        [UNAVAILABLE, AMBIGUOUS, "refused validation_error none never"]
    );
    assert_eq!(seen[2]["details"]["httpStatus"], 429);
    let others = project.steps(
        json!([{ "list": ["absent", null] }, { "health": "absent" }, { "read": ["s", "u"] }]),
    );
    assert!(
        others[0] == seen[0] && others[1] == seen[0] && others[2]["mcp"].is_string(),
        "{others}"
    );

    let codes = [
        "not_found",
        "mcp_error",
        "upstream_unavailable",
        "ambiguous_external_outcome",
        "validation_error",
    ];
    for (step, code) in steps.iter().zip(codes) {
        let output = uncaught(&project, step);
        let error = &output.json()["error"];
        assert_eq!([&error["code"], &error["details"]["service"]], [code, "mcp"]);
        assert_eq!(output.stdout.contains(&format!("\"error\":{ERROR}")), code == "mcp_error");
    }
}

fn a_fan_out_is_concurrent_and_ordered(probe: &str) {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Scripted::on_call(move |request| {
        held.pass();
        if request.args()["n"] == 1 { Act::status(429) } else { Act::text(&request.args()["n"]) }
    });
    let project = Project::new(server.config()).probing(probe);
    let run =
        project.spawn_steps(json!([batch((0..3).map(|n| call("read", json!({ "n": n }))))]), &[]);
    gate.await_arrivals(3);
    gate.open();
    let seen = &run.wait().succeeded().json()[0];
    assert_eq!([seen[0].text(), seen[1].failure(), seen[2].text()], ["0", UNAVAILABLE, "2"]);
}

fn the_v1_shim_gives_result_and_raw(probe: &str) {
    const PLAIN: &str = r#"{"content":[ ],"structuredContent":null,"isError":true}"#;
    let server = Scripted::on_call(|request| {
        Act::Result(if request.tool() == "read" { AWKWARD } else { PLAIN }.into())
    });
    let invoke = |tool| json!({ "invoke_v1": { "server": "s", "tool": tool } });
    let seen = Project::new(server.config())
        .probing(probe)
        .steps(json!([invoke("read"), invoke("write"), { "status_v1": "s" }]));
    assert_eq!(
        seen[0].raw(),
        format!(
            r#"{{"result":{{"n":1180591620717411303424,"n":-0.0}},"isError":false,"raw":{AWKWARD}}}"#
        )
    );
    assert_eq!(seen[1].raw(), format!(r#"{{"result":[ ],"isError":true,"raw":{PLAIN}}}"#));
    assert_eq!(
        seen[2].result(),
        json!({ "serverId": "s", "status": "connected", "protocolVersion": "2026-07-28", "serverInfo": { "name": "scripted", "version": "1.0.0" } })
    );
}

fn a_killed_run_repeats_its_clock_random_bytes_and_sleeps(probe: &str) {
    let (database, (server, gate)) = (Database::sqlite(), crate::ledger::holding_server());
    let project = database.project(server.config()).probing(probe);
    let report = json!({ "report": { "server": "s", "tool": "write" } });
    let steps = json!(["now", "native", "random", { "sleep": 40 }, "now", "native", { "log": "printed" }, report]);
    let run = project.spawn_steps(&steps, &[]);
    gate.await_arrivals(1);
    assert_contains!(run.kill().stderr, "| printed");
    let resumed = project.json(&["resume"])["runs"][0]["output"].take();
    let witnessed = server.requests("tools/call")[0].args()["seen"].clone();
    assert_eq!(resumed.as_array().unwrap()[..7], witnessed.as_array().unwrap()[..]);
    assert!(resumed[4].as_u64() >= resumed[0].as_u64().map(|before| before + 40));
    assert_eq!((resumed[7].failure(), server.calls("write")), (AMBIGUOUS.into(), 1));
    let another = project.step(json!("native"));
    let mut pairs = another.as_array().unwrap().iter().zip(resumed[1].as_array().unwrap());
    assert!(pairs.all(|(new, old)| new != old), "each run has numbers of its own");
}

#[test]
fn python_and_js_reach_no_file_socket_or_variable() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    for probe in ["probe-python", "probe-js", "probe-quickjs"] {
        let project = Project::empty().env("CANARY", "the secret").probing(probe);
        assert!(
            !project.json(&["inspect", &pack(probe)])["imports"].to_string().contains("wasi:http")
        );
        project.write("secret.js", "export default 'the secret'");
        let seen = project.step(
            json!({ "escape": [project.path("secret.js"), listener.local_addr().unwrap().port()] }),
        );
        assert_eq!(seen.as_array().unwrap().len(), 4);
        for outcome in seen.as_array().unwrap().iter().map(|outcome| outcome.as_str().unwrap()) {
            // `HOME` would show that the builder's own environment was kept in the snapshot.
            let leaks =
                ["the secret", "'HOME'", "'PATH'"].iter().any(|leak| outcome.contains(leak));
            assert!(outcome.starts_with("denied") && !leaks, "{probe}: {outcome}");
        }
    }
    assert!(listener.accept().is_err());

    // The engine has no file system to ask, so this ends the run.
    let project = Project::empty().probing("probe-js");
    project.write("secret.js", "export default 'the secret'");
    let output = project
        .spawn_steps(json!([{ "hidden_import": project.path("secret.js") }]), &["--json"])
        .wait()
        .exited(1);
    assert_eq!(output.json()["error"]["code"], "sandbox_invocation_error");
}

#[test]
fn an_exception_is_shown_with_its_message_and_source_line() {
    for (probe, file, kind, line) in [
        ("probe-python", "app.py", "ValueError", "raise ValueError("),
        ("probe-js", "index.js", "RangeError", "throw new RangeError("),
    ] {
        let source =
            std::fs::read_to_string(in_repository(&format!("tests/packs/{probe}/{file}"))).unwrap();
        let number = source.lines().position(|text| text.contains(line)).unwrap() + 1;
        let output = Project::empty()
            .probing(probe)
            .spawn_steps(json!(["odd"]), &["--json"])
            .wait()
            .exited(1);
        let error = &output.json()["error"];
        assert_eq!(error["code"], "node_failed");
        assert_contains!(
            error["message"].as_str().unwrap(),
            format!("{kind}: no step is called odd\n  at {file}:{number}: {line}")
        );
    }
}

#[test]
fn what_would_end_the_js_engine_is_explained() {
    let project = Project::empty().probing("probe-js");
    for (step, explanation) in [
        (json!("timer"), ["node_failed: SyntaxError", "at index.js:"]),
        (json!({ "import": "./late.js" }), ["give import() a fixed string", "at index.js:"]),
        (json!("stall"), ["sandbox_invocation_error", "nothing will ever settle"]),
    ] {
        let shown = project.spawn_steps(json!([step]), &[]).wait().exited(1).stderr;
        explanation.into_iter().for_each(|part| assert_contains!(shown, part));
    }
}

fn a_long_sleep_is_parked_and_takes_no_wall_time(probe: &str) {
    let database = Database::sqlite();
    let project = database.project("park_after = '1s'\nlimits.wall_time = '3s'").probing(probe);
    let seen = project.steps(json!(["now", { "sleep": 3200 }, "now"]));
    assert!(seen[2].as_u64().unwrap() - seen[0].as_u64().unwrap() >= 3200, "{seen}");
    assert!(database.number("SELECT epoch FROM runs") > 1, "it kept its instance");
}

fn a_pack_asks_and_waits(probe: &str) {
    let project = Project::empty().probing(probe);
    let step = |kind: &str| json!({ kind: ["name", null] });
    let steps = ["approve", "approve", "ask", "ask", "wait_for"].map(step);
    project.spawn_steps(json!(steps), &[]).wait().exited(3);
    let waiting = || project.json(&["waiting"])["interrupts"][0].take();
    for decision in ["--accept", "--decline", r#"--answer={"count":3}"#, "--decline"] {
        project.run(&["decide", waiting()["interruptId"].as_str().unwrap(), decision]).exited(3);
    }
    let run = waiting()["runId"].take();
    let run = project.json(&["signal", run.as_str().unwrap(), "name", "--payload", r#"{"a":[1]}"#]);
    assert_eq!(run["output"], json!([true, "declined", 3, "declined", { "a": [1] }]));

    project.spawn_steps(json!([{ "ask": ["name", 1] }]), &[]).wait().exited(3);
    assert_eq!(project.json(&["resume"])["runs"][0]["output"], json!(["expired"]));
}

fn a_pack_keeps_state(probe: &str) {
    let project = Project::empty().probing(probe);
    let count = json!({ "count": "n" });
    project.steps(json!([count, { "set": ["é/a", { "x": [null] }] }, { "set": ["é/b", 2] }]));
    let seen = project.steps(json!([count, { "delete": "é/b" }, { "entries": "é/" }]));
    assert_eq!(json!([seen[0], seen[2]]), json!([2, [["é/a", { "x": [null] }]]]));
}
