//! A write is sent at most once for each key. The oracle is the server's own count.

use packhost::ToolCall;
use packhost_tests::*;
use rustix::process::Signal;
use serde_json::{Value, json};

on_both_stores! {
    a_key_gets_its_stored_answer_and_refuses_other_arguments,
    a_lost_reply_stays_unknown_however_often_the_pack_retries,
    a_derived_key_lets_a_retry_follow_an_answer,
    a_refusal_that_proves_nothing_ran_frees_the_key,
    twenty_four_processes_race_on_one_key_and_an_empty_store,
    twenty_four_tasks_race_on_one_key,
    a_run_that_ends_does_not_abandon_its_write,
    a_signal_lets_the_write_be_recorded_and_the_run_be_resumed,
    awkward_bytes_round_trip,
    retention_keeps_what_must_be_kept,
}

/// A server that holds each `write` at the gate.
pub fn holding_server() -> (Scripted, Gate) {
    let server = Scripted::plain();
    let gate = server.hold_at("write");
    (server, gate)
}

fn a_key_gets_its_stored_answer_and_refuses_other_arguments(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config());
    let write = |tool, args| project.run(&["call", "s", tool, "--key", "k", "--args", args]);
    let first = write("write", r#"{"a":9007199254740993,"b":"é"}"#).succeeded();
    let again = write("write", r#"{ "b": "\u00e9", "a": 9007199254740993 }"#).succeeded();
    assert_eq!(again.stdout, first.stdout);
    assert_contains!(again.stderr, "stored answer");
    assert_contains!(
        write("write", r#"{"a":9007199254740992,"b":"é"}"#).exited(1).stderr,
        "idempotency_key_mismatch"
    );
    let by_pack = keyed("write", json!({ "b": "é", "a": 9007199254740993_u64 }), "k");
    assert_eq!(project.step(batch([by_pack]))[0].raw(), first.stdout.trim());
    assert_eq!(server.calls("write"), 1);

    // A key belongs to one tool, and a read has no use for one.
    for tool in ["other", "read", "read"] {
        write(tool, "{}").succeeded();
    }
    assert_eq!((server.calls("other"), server.calls("read"), project.effects().len()), (1, 2, 2));
}

fn a_lost_reply_stays_unknown_however_often_the_pack_retries(database: Database) {
    let server = Scripted::on_call(|request| match request.tool() {
        "closed" => Act::close(),
        "reset" => Act::Reset,
        _ => Act::Default,
    });
    let project = database.project(server.config());
    for tool in ["closed", "reset"] {
        let write = call(tool, json!({ "to": "ada" }));
        let seen = project.steps(json!([call("read", json!({})), write, write, { "sleep": 1 }, write, batch([write.clone()])]));
        assert_eq!([&seen[1], &seen[2], &seen[4], &seen[5][0]].map(Seen::failure), [AMBIGUOUS; 4]);
        assert_eq!(server.calls(tool), 1);
        let requests = server.received();
        let (sent, earlier) = requests.split_last().unwrap();
        assert!(
            earlier.iter().any(|request| request.connection == sent.connection),
            "the connection was a reused one"
        );
    }
    let listed = project.json(&["effects", "--state", "unknown"])["effects"][0].take();
    assert_eq!(
        [&listed["tenant"], &listed["serverId"], &listed["tool"], &listed["arguments"]["to"]],
        ["local", "s", "reset", "ada"]
    );
    assert!(
        listed["createdAt"].is_string()
            && listed["runId"].is_string()
            && listed["attemptId"].is_string()
    );
}

fn a_derived_key_lets_a_retry_follow_an_answer(database: Database) {
    let server = Scripted::on_call(|request| match request.count {
        1 => Act::result(json!({ "content": [], "isError": true })),
        2 => Act::code(request, 200, -32603),
        _ => Act::Default,
    });
    let (project, write) = (database.project(server.config()), call("write", json!({})));
    let seen = project.steps(json!([write, write, write, batch([write.clone(), write.clone()])]));
    assert_eq!((seen[2].text(), server.calls("write")), ("call 3".into(), 5));
    assert_eq!(project.step(write).text(), "call 6", "another run has other keys");
}

fn a_refusal_that_proves_nothing_ran_frees_the_key(database: Database) {
    let server = Scripted::on_call(|request| match request.count {
        1 => Act::code(request, 400, -32021),
        2 => Act::code(request, 401, -32000),
        3 => Act::status(429),
        4 => Act::code(request, 400, -32022),
        _ => Act::Default,
    });
    let write = keyed("write", json!({}), "k");
    let seen = database.project(server.config()).steps(json!([write, write, write, write, write]));
    assert!(
        seen[0]["mcp"].is_string()
            && seen[1]["mcp"].is_string()
            && seen[2].failure() == UNAVAILABLE
    );
    assert_eq!(
        (seen[3].text(), seen[4].text(), server.calls("write")),
        ("call 5".into(), "call 5".into(), 5)
    );
}

fn twenty_four_processes_race_on_one_key_and_an_empty_store(database: Database) {
    let (server, gate) = holding_server();
    let project = database.project(server.config());
    let racers: Vec<_> =
        (0..24).map(|_| project.spawn(&["call", "s", "write", "--key", "k"])).collect();
    gate.await_arrivals(1);
    gate.open();
    for racer in racers {
        assert_contains!(racer.wait().succeeded().stdout, "call 1");
    }
    assert_eq!(server.calls("write"), 1);
}

fn twenty_four_tasks_race_on_one_key(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let hosts = [
            project.host_builder().build().await.unwrap(),
            project.host_builder().build().await.unwrap(),
        ];
        for round in 1..=10 {
            let mut racers = tokio::task::JoinSet::new();
            for racer in 0..24 {
                let tenant = hosts[racer % 2].tenant("local").await.unwrap();
                racers.spawn(async move {
                    tenant
                        .call(ToolCall::new("s", "write").idempotency_key(round.to_string()))
                        .await
                });
            }
            for answer in racers.join_all().await {
                assert_contains!(answer.unwrap().unwrap(), format!("call {round}\""));
            }
        }
        futures_util::future::join_all(hosts.iter().map(|host| host.shutdown())).await;
    });
    assert_eq!(server.calls("write"), 10);
}

fn a_run_that_ends_does_not_abandon_its_write(database: Database) {
    for (limits, ending) in
        [("[limits]\nwall_time = '3s'", "sandbox_timeout"), ("", "was cancelled")]
    {
        let (server, gate) = holding_server();
        let project = database.project(server.config() + limits);
        let run =
            project.spawn_steps(json!([call("write", json!({})), call("after", json!({}))]), &[]);
        gate.await_arrivals(1);
        if limits.is_empty() {
            project.run(&["cancel", project.effects()[0]["runId"].as_str().unwrap()]).succeeded();
        } else {
            run.wait_for(ending);
        }
        gate.open();
        assert_contains!(run.wait().exited(1).stderr, ending);
        assert_eq!(
            (&project.effects()[0]["state"], server.calls("after")),
            (&json!("answered"), 0)
        );
    }
}

fn a_signal_lets_the_write_be_recorded_and_the_run_be_resumed(database: Database) {
    for signal in [Signal::INT, Signal::TERM] {
        let (server, gate) = holding_server();
        // The lease is given up, so resuming does not wait for it.
        let project = database.project(format!("lease = '1h'\n{}", server.config()));
        let run =
            project.spawn_steps(json!([call("write", json!({})), call("after", json!({}))]), &[]);
        gate.await_arrivals(1);
        run.signal(signal);
        run.wait_for("Stopping");
        gate.open();
        assert_contains!(run.wait().exited(1).stderr, "`packhost resume` finishes it");
        assert_eq!(
            (&project.effects()[0]["state"], server.calls("after")),
            (&json!("answered"), 0)
        );
        assert_eq!(project.json(&["resume"])["runs"][0]["output"][0].text(), "call 1");
        assert_eq!([server.calls("write"), server.calls("after")], [1, 1]);
    }
}

fn awkward_bytes_round_trip(database: Database) {
    let huge = format!(r#"{{"content":[],"x":"{}"}}"#, "é".repeat(5 << 20));
    let error =
        r#"{"code":1,"message":"\u0000\udc00","data":{"$serde_json::private::RawValue":1}}"#;
    let result = huge.clone();
    let server = Scripted::on_call(move |request| match request.tool() {
        "huge" => Act::Result(result.clone()),
        "error" => Act::error(request, 200, error),
        _ => Act::Result(crate::results::AWKWARD.into()),
    });
    let project = database.project(server.config());
    let steps = json!([keyed("nul\0", json!({ "a": "\0" }), "\0key"), keyed("error", json!({}), "k"), { "log": "\0" }]);
    for _source in ["the server", "the ledger"] {
        let seen = project.steps(&steps);
        assert_eq!(
            (seen[0].raw(), &seen[1]["mcp"]),
            (crate::results::AWKWARD, &Value::from(error))
        );
        assert!(
            project.run(&["call", "s", "huge", "--key", "k"]).succeeded().stdout.trim() == huge
        );
    }
    assert_eq!(server.requests("tools/call").len(), 3);
    assert!(
        project
            .effects()
            .iter()
            .any(|effect| effect["tool"] == "nul\0" && effect["idempotencyKey"] == "\0key")
    );
    let run = project.json(&["runs"])["runs"][0]["runId"].take();
    let journal = project.run(&["runs", run.as_str().unwrap(), "--json"]).succeeded().stdout;
    assert!(journal.contains(crate::results::AWKWARD) && journal.contains(error));
}

fn retention_keeps_what_must_be_kept(database: Database) {
    let server =
        Scripted::on_call(
            |request| if request.tool() == "lost" { Act::close() } else { Act::Default },
        );
    let project = database.project(server.config());
    let explicit = keyed("explicit", json!({ "private": 1 }), "k");
    project.steps(json!([explicit, call("derived", json!({})), keyed("lost", json!({}), "k")]));
    let unfinished = project.spawn_steps(
        json!([call("needed", json!({})), { "log": "asleep" }, { "sleep": 3000 }]),
        &[],
    );
    unfinished.wait_for("| asleep");
    unfinished.kill();
    assert_eq!(project.effects().len(), 4);

    let a_month = 30 * 86_400_000_i64;
    database.execute(&format!(
        "UPDATE effects SET updated_at = updated_at - {a_month}; UPDATE packhost_schema SET purged_at = 0;
         UPDATE runs SET created_at = created_at - {a_month}, finished_at = finished_at - {a_month}"
    ));
    let kept: Vec<_> = project
        .effects()
        .iter()
        .map(|effect| (effect["tool"].clone(), effect["arguments"].is_object()))
        .collect();
    assert_eq!(kept, [(json!("needed"), true), (json!("lost"), true), (json!("explicit"), false)]);
    assert_eq!(project.json(&["runs"])["runs"].as_array().unwrap().len(), 1);
    assert_eq!(project.step(explicit).failure(), "refused idempotency_key_expired none never");
    assert_eq!(project.json(&["resume"])["runs"][0]["output"][0].text(), "call 1");
    assert_eq!(server.requests("tools/call").len(), 4);
}

#[test]
fn an_interrupted_call_still_prints_the_answer_of_its_write() {
    let (server, gate) = holding_server();
    let project = Project::new(server.config());
    let call = project.spawn(&["call", "s", "write"]);
    gate.await_arrivals(1);
    call.signal(Signal::INT);
    call.wait_for("Stopping");
    gate.open();
    assert_contains!(call.wait().succeeded().stdout, "call 1");
}

#[test]
fn a_4xx_frees_a_key_only_if_its_body_cannot_have_been_an_answer() {
    let begun = r#"{"jsonrpc":"2.0","id":3,"resu"#;
    for (head, body, state) in [
        ("content-type: application/json\r\ncontent-length: 500", begun, "unknown"),
        ("content-type: application/json\r\ncontent-length: 500", "", "unknown"),
        ("content-type: application/json\r\nconnection: close", begun, "unknown"),
        ("content-type: application/json\r\nconnection: close", "", "unknown"),
        ("content-type: application/json\r\ncontent-length: 0", "", "not_sent"),
        (
            "content-type: application/json\r\ntransfer-encoding: chunked",
            "5\r\n{\"jso\r\n",
            "unknown",
        ),
        ("content-type: text/html\r\ncontent-length: 500", "<html>Too many", "not_sent"),
        ("content-type: application/json\r\ncontent-length: 16", r#"{"error":"slow"}"#, "not_sent"),
    ] {
        for status in ["400 Bad Request", "429 Too Many Requests"] {
            let response = format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}");
            let sent = response.clone();
            let server = Scripted::on_call(move |_| Act::CloseAfter(sent.clone()));
            let project = Project::new(server.config());
            project.run(&["call", "s", "write", "--key", "k"]);
            assert_eq!(project.effects()[0]["state"], state, "{response}");
            assert_eq!(server.calls("write"), 1, "{response}");
        }
    }
}
