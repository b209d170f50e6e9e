//! `input_required` is the host's business, and never reaches a pack.

use std::sync::Arc;
use std::time::Duration;

use packhost::{Decision, Elicitor, Question, QuestionAnswer, ToolCall};
use packhost_tests::*;
use serde_json::{Value, json};

pub const STATE: &str = r#""\u00e9\/ \ud83d\ude00""#;

pub fn question(required: Value) -> Act {
    let properties =
        json!({ "count": { "type": "integer", "default": 3 }, "sure": { "type": "boolean" } });
    let params = json!({ "message": "How many?", "requestedSchema": { "type": "object", "properties": properties, "required": required } });
    let requests = json!({ "q": { "method": "elicitation/create", "params": params } });
    Act::Result(format!(
        r#"{{"resultType":"input_required","inputRequests":{requests},"requestState":{STATE}}}"#
    ))
}

/// Asks once, and then answers with what it was told.
pub fn asking_server(required: Value) -> Scripted {
    Scripted::start(move |request| {
        match (request.method(), request.params().get("inputResponses")) {
            ("tools/call" | "resources/read", None) => question(required.clone()),
            (_, Some(responses)) => Act::text(&responses["q"]),
            _ => Act::Default,
        }
    })
}

#[test]
fn a_round_has_a_new_id_and_the_servers_state_byte_for_byte() {
    let server = asking_server(json!([]));
    let seen = Project::new(server.config()).steps(
        json!([call("read", json!({})), call("write", json!({ "a": 1 })), { "read": ["s", "u"] }]),
    );
    (0..3).for_each(|step| assert_eq!(seen[step].text(), r#"{"action":"decline"}"#));
    for pair in
        [server.requests("tools/call"), server.requests("resources/read")].concat().chunks(2)
    {
        assert!(pair[0].json["id"] != pair[1].json["id"] && pair[0].args() == pair[1].args());
        assert!(
            !pair[0].body.contains("requestState")
                && pair[1].body.contains(&format!("\"requestState\":{STATE}"))
        );
    }
}

#[test]
fn defaults_are_accepted_unless_a_required_field_has_none() {
    for (required, answer) in [
        ("count", r#"{"action":"accept","content":{"count":3}}"#),
        ("sure", r#"{"action":"decline"}"#),
    ] {
        let server = asking_server(json!([required]));
        assert_eq!(
            Project::new(server.config() + "elicitation = 'defaults'")
                .step(call("write", json!({})))
                .text(),
            answer
        );
    }
}

#[test]
fn rounds_have_a_ceiling() {
    for (setting, requests) in [("", 5), ("max_rounds = 1", 2)] {
        let server = Scripted::on_call(|_| {
            Act::result(json!({ "resultType": "input_required", "requestState": "more" }))
        });
        let seen = Project::new(server.config() + setting)
            .steps(json!([call("read", json!({})), call("write", json!({}))]));
        assert_eq!(seen[0].failure(), "transport mcp_mrtr_rounds_exceeded none never");
        assert_eq!(seen[1].failure(), "transport mcp_mrtr_rounds_exceeded unknown reconcile-first");
        assert_eq!([server.calls("read"), server.calls("write")], [requests; 2]);
    }
}

#[test]
fn any_failure_after_a_writes_first_round_is_unknown() {
    let sampling = json!({ "resultType": "input_required", "inputRequests": { "q": { "method": "sampling/createMessage" } } });
    let server = Scripted::on_call(move |request| match (request.tool(), request.count) {
        ("samples", _) => Act::result(sampling.clone()),
        (_, 1) => question(json!([])),
        ("throttled", _) => Act::status(429),
        _ => Act::code(request, 400, -32021),
    });
    let seen = Project::new(server.config())
        .steps(json!(["samples", "throttled", "refused"].map(|tool| call(tool, json!({})))));
    (0..3).for_each(|step| assert_eq!(seen[step].failure(), AMBIGUOUS));
}

#[test]
fn ask_prompts_on_a_terminal_and_is_dismissed_elsewhere() {
    let server = asking_server(json!(["sure"]));
    let project = Project::new(server.config() + "elicitation = 'ask'");
    let mut terminal = project.on_terminal(r#""$PACKHOST" call s write > result.json"#);
    terminal.wait_for("How many?");
    terminal.type_in("y\nmany\n\nyes\ny\n");
    let shown = terminal.wait().succeeded().stdout;
    assert!(
        shown.contains("Server `s` asks:") && shown.contains("not of type \"integer\""),
        "{shown}"
    );
    assert_contains!(
        project.read("result.json").replace('\\', ""),
        r#"{"action":"accept","content":{"count":3,"sure":true}}"#
    );

    let unattended = project.run(&["call", "s", "write"]).succeeded();
    assert!(unattended.stdout.contains("cancel") && unattended.stderr.contains("nobody to ask"));
}

#[tokio::test]
async fn the_time_that_a_person_takes_is_not_the_calls() {
    struct Slow;

    #[packhost::async_trait]
    impl Elicitor for Slow {
        async fn ask(&self, _: &str, question: &Question) -> QuestionAnswer {
            tokio::time::sleep(Duration::from_secs(4)).await;
            QuestionAnswer::Accept(json!({ "count": question.message.len() }).into())
        }
    }

    let server = asking_server(json!([]));
    let project = Project::new(
        server.config() + "elicitation = 'ask'\ntimeout = '3s'\n[limits]\nwall_time = '3s'",
    );
    let host = project.host_builder().elicitor(Arc::new(Slow)).build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    let probe = host.load_pack_file(pack("probe")).await.unwrap();
    let parked = tenant.run(&probe, "steps", json!([call("write", json!({}))])).await.unwrap();

    let result = tenant.call(ToolCall::new("s", "direct")).await.unwrap().unwrap();
    assert_contains!(
        result.as_str().replace('\\', ""),
        r#"{"action":"accept","content":{"count":9}}"#
    );
    // That took longer than the parked run's `timeout` and `wall_time` too.
    tenant.decide(&parked.interrupts[0].interrupt_id, Decision::Decline, "a test").await.unwrap();
    let output = tenant.resume(&parked.run_id).await.unwrap().output.unwrap();
    assert_eq!(output.parse::<Value>().unwrap()[0].text(), r#"{"action":"decline"}"#);
    host.shutdown().await;
}
