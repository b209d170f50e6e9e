//! Runs that wait for a person, in a service.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, config};
use crate::input_rounds::{STATE, asking_server};
use crate::legacy_questions::legacy_asking_server;

on_both_stores! {
    an_approval_survives_a_kill_and_is_decided_once,
    a_question_survives_a_kill_and_its_round_goes_on,
    an_unknown_write_waits_across_a_kill_until_it_is_reconciled,
    a_batch_waits_after_its_other_calls_and_its_events_only_grow,
    a_wait_times_out_or_is_cancelled,
calls_with_one_key_share_a_question_and_cancelling_leaves_it_unknown,
    a_legacy_servers_question_is_answered_while_its_request_is_held,
}

const APPROVAL: &str = "servers.s.tools.write.approval = 'always'";

struct Waiting {
    project: Project,
    host: Serving,
    /// The run's URL.
    run: String,
}

impl Waiting {
    fn start(database: &Database, rules: &str, server: &Scripted, steps: Value) -> Self {
        let project = database.project(config(rules, server, ""));
        let host = Serving::start(&project);
        Self { run: host.start_run("a", PROBE, steps), host, project }
    }

    fn restarted(self) -> Self {
        self.host.process.kill();
        Self { host: Serving::start(&self.project), project: self.project, run: self.run }
    }

    fn interrupts(&self, status: &str) -> Vec<Value> {
        eventually(status, || self.host.get("a", &self.run)["status"] == status);
        self.host.get("a", "/interrupts")["interrupts"].as_array().unwrap().clone()
    }

    fn decide(&self, interrupt: &Value, mut value: Value) -> Answer {
        value["interruptId"] = interrupt["interruptId"].clone();
        self.host.send(
            "a-approver",
            &format!("POST {}/interrupts/steps", self.run),
            json!({ "resumeValue": value }).to_string(),
        )
    }

    fn completed(&self) -> Value {
        eventually("the run completes", || self.host.get("a", &self.run)["status"] == "completed");
        self.host.get("a", &format!("{}/details", self.run))
    }

    fn events(&self) -> Vec<Value> {
        self.host.get("a", &format!("{}/events/poll", self.run))["events"]
            .as_array()
            .unwrap()
            .clone()
    }
}

fn accept() -> Value {
    json!({ "action": "accept" })
}

fn an_approval_survives_a_kill_and_is_decided_once(database: Database) {
    let server = Scripted::plain();
    let waiting = Waiting::start(
        &database,
        APPROVAL,
        &server,
        json!(["random", { "report": { "server": "s", "tool": "write" } }]),
    );
    let asked = waiting.interrupts("waiting-approval").remove(0);
    let waiting = waiting.restarted();
    assert_eq!(
        (waiting.interrupts("waiting-approval"), server.calls("write")),
        (vec![asked.clone()], 0)
    );
    assert_eq!(waiting.host.get("b", "/interrupts")["interrupts"], json!([]));
    assert_eq!(
        waiting.decide(&asked, json!({ "action": "accept", "content": { "seen": [] } })).refusal(),
        "400 validation_error"
    );
    assert_eq!(
        waiting.decide(&json!({ "interruptId": "a/stale" }), accept()).refusal(),
        "409 interrupt_already_resolved"
    );

    let mut statuses = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| waiting.decide(&asked, accept()).status))
            .map(|racer| racer.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409]);
    let details = waiting.completed();
    assert_eq!((details["output"][1].text(), server.calls("write")), ("call 1".into(), 1));
    assert_eq!(server.requests("tools/call")[0].args(), &asked["arguments"]);
    assert_eq!(
        [&details["decisions"][0]["state"], &details["decisions"][0]["decidedBy"]],
        ["accepted", "a-approver"]
    );
    let kinds: Vec<_> =
        waiting.events().iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect();
    assert_eq!(
        kinds[2..6],
        ["interrupt.requested", "node.suspended", "interrupt.resolved", "node.resumed"]
    );
}

fn a_question_survives_a_kill_and_its_round_goes_on(database: Database) {
    let server = asking_server(json!(["sure"]));
    let steps = json!([call("write", json!({})), call("read", json!({}))]);
    let mut waiting = Waiting::start(&database, "servers.s.elicitation = 'ask'", &server, steps);
    for tool in ["write", "read"] {
        let asked = waiting.interrupts("waiting-input").remove(0);
        assert_eq!([&asked["tool"], &asked["message"]], [tool, "How many?"]);
        waiting = waiting.restarted();
        assert_eq!(
            waiting
                .decide(&asked, json!({ "action": "accept", "content": { "sure": 1 } }))
                .refusal(),
            "400 validation_error"
        );
        waiting.decide(&asked, json!({ "action": "accept", "content": { "sure": true } })).is(200);
    }
    let output = &waiting.completed()["output"];
    assert_eq!(
        [output[0].text(), output[1].text()],
        [r#"{"action":"accept","content":{"sure":true}}"#; 2]
    );
    let continued = server
        .requests("tools/call")
        .into_iter()
        .map(|request| request.body.contains(&format!("\"requestState\":{STATE}")));
    assert_eq!(continued.collect::<Vec<_>>(), [false, true, false, true]);
}

fn an_unknown_write_waits_across_a_kill_until_it_is_reconciled(database: Database) {
    let (server, gate) = crate::ledger::holding_server();
    let waiting = Waiting::start(
        &database,
        "servers.s.on_unknown = 'wait'",
        &server,
        json!([call("write", json!({}))]),
    );
    gate.await_arrivals(1);
    let waiting = waiting.restarted();
    let asked = waiting.interrupts("waiting-external").remove(0);
    let waiting = waiting.restarted();
    assert_eq!(waiting.decide(&asked, accept()).refusal(), "400 validation_error");
    let effect = &waiting.host.get("a", "/effects?state=unknown")["effects"][0];
    assert_eq!(effect["effectId"], asked["effectId"]);
    let result = json!({ "content": [{ "type": "text", "text": "found" }] });
    let body = json!({ "eventId": uuid::Uuid::new_v4().to_string(), "attemptId": effect["attemptId"], "result": result });
    let path = effect["effectId"].as_str().unwrap().replace('/', "~2F");
    waiting
        .host
        .send("a", &format!("POST /effects/{path}/reconcile-result"), body.to_string())
        .is(200);
    let details = waiting.completed();
    assert_eq!((details["output"][0].result(), server.calls("write")), (result, 1));
    assert_eq!(
        [&details["decisions"][0]["state"], &details["decisions"][0]["decidedBy"]],
        ["reconciled", "a"]
    );
}

fn a_batch_waits_after_its_other_calls_and_its_events_only_grow(database: Database) {
    let server = Scripted::plain();
    let write = |n| call("write", json!({ "n": n }));
    let steps = json!([
        batch([write(1), call("read", json!({})), write(2), call("other", json!({}))]),
        "now"
    ]);
    let waiting = Waiting::start(&database, APPROVAL, &server, steps);
    let asked = waiting.interrupts("waiting-approval");
    let mut seen = vec![waiting.events()];
    waiting.decide(&asked[1], accept()).is(200);
    seen.push(waiting.events());
    assert_eq!((waiting.interrupts("waiting-approval").len(), server.calls("write")), (1, 0));
    waiting.decide(&asked[0], json!({ "action": "decline" })).is(200);
    let details = waiting.completed();
    let answers = &details["output"][0];
    assert_eq!(
        [answers[0].failure(), answers[2].text()],
        ["refused forbidden none never", "call 1"]
    );
    assert_eq!(["read", "write", "other"].map(|tool| server.calls(tool)), [1; 3]);
    seen.push(waiting.events());
    assert!(
        seen.windows(2).all(|pair| pair[1].starts_with(&pair[0]) && pair[1].len() > pair[0].len()),
        "{seen:#?}"
    );
    assert_eq!(
        waiting.project.json(&["replay", details["runId"].as_str().unwrap()])["output"],
        details["output"]
    );
}

fn a_wait_times_out_or_is_cancelled(database: Database) {
    let server = Scripted::on_call(|request| {
        match (request.tool(), request.params().get("inputResponses")) {
            ("asks", None) => crate::input_rounds::question(json!([])),
            (_, Some(responses)) => Act::text(&responses["q"]),
            _ => Act::close(),
        }
    });
    let short = "servers.s.on_unknown = 'wait'\nservers.s.elicitation = 'ask'\nservers.s.wait_timeout = '200ms'\nservers.s.input_timeout = '200ms'";
    let steps = json!(["write", "asks", "lost"].map(|tool| call(tool, json!({}))));
    let waiting =
        Waiting::start(&database, &format!("{APPROVAL}\n{short}"), &server, steps.clone());
    let details = waiting.completed();
    let output = &details["output"];
    assert_eq!(
        [&output[0]["details"]["reason"], &json!(output[1].text()), &json!(output[2].failure())],
        ["approval-expired", r#"{"action":"cancel"}"#, AMBIGUOUS]
    );
    assert_eq!([0, 1, 2].map(|index| &details["decisions"][index]["state"]), ["expired"; 3]);
    drop(waiting);

    let waiting = Waiting::start(&database, APPROVAL, &server, steps);
    let asked = waiting.interrupts("waiting-approval").remove(0);
    waiting.host.send("a", &format!("POST {}/cancel", waiting.run), "").is(200);
    assert_eq!(waiting.decide(&asked, accept()).status, 409);
    assert_eq!((waiting.interrupts("cancelled").len(), server.calls("write")), (0, 0));
}

fn a_legacy_servers_question_is_answered_while_its_request_is_held(database: Database) {
    let server = legacy_asking_server();
    let waiting = Waiting::start(
        &database,
        "servers.s.elicitation = 'ask'",
        &server,
        json!([call("write", json!({}))]),
    );
    let asked = waiting.interrupts("waiting-input").remove(0);
    waiting.decide(&asked, accept()).is(200);
    assert_eq!(waiting.completed()["output"][0].raw(), r#"{"content":[]}"#);
    assert_eq!(
        server.received().iter().find(|request| request.json["id"] == "q").unwrap().json["result"],
        json!({ "action": "accept", "content": {} })
    );
    assert_eq!(server.calls("write"), 1);
}

fn calls_with_one_key_share_a_question_and_cancelling_leaves_it_unknown(database: Database) {
    let server = asking_server(json!([]));
    let twice = batch(vec![keyed("write", json!({}), "k"); 2]);
    let waiting = Waiting::start(
        &database,
        "servers.s.elicitation = 'ask'",
        &server,
        json!([twice, keyed("write", json!({}), "left")]),
    );
    let [asked] = &waiting.interrupts("waiting-input")[..] else { panic!("one call asks") };
    waiting.decide(asked, accept()).is(200);
    assert_eq!(waiting.interrupts("waiting-input")[0]["idempotencyKey"], "left");
    waiting.host.send("a", &format!("POST {}/cancel", waiting.run), "").is(200);
    assert_contains!(
        waiting.host.get("a", "/effects?state=unknown")["effects"][0]["reason"],
        "whose answer was never sent"
    );
    assert_eq!(server.calls("write"), 3);
}

#[test]
fn a_huge_batch_raises_its_interrupts_a_hundred_at_a_time() {
    let (database, server) = (Database::sqlite(), Scripted::plain());
    let waiting = Waiting::start(
        &database,
        APPROVAL,
        &server,
        json!([batch((0..102).map(|n| call("write", json!({ "n": n }))))]),
    );
    for count in [100, 2] {
        let asked = waiting.interrupts("waiting-approval");
        assert_eq!(database.number("SELECT count(*) FROM waits WHERE state = 'pending'"), count);
        asked.iter().for_each(|interrupt| drop(waiting.decide(interrupt, accept()).is(200)));
    }
    waiting.completed();
    assert_eq!(server.calls("write"), 102);
}

/// Far more runs wait than the host has instances, places in its queue or memory for.
#[test]
fn a_waiting_run_holds_nothing() {
    let (database, server) = (Database::sqlite(), Scripted::plain());
    let rules = format!(
        "{APPROVAL}\nmax_runs = 8\nmax_memory = '8MiB'\nlimits = {{ concurrent_runs = 2, queued_runs = 2 }}"
    );
    let project = database.project(config(&rules, &server, ""));
    let host = Serving::start(&project);
    for _ in 0..100 {
        let run = host
            .send(
                "a",
                &format!("POST /invoke/{PROBE}"),
                json!([call("write", json!({}))]).to_string(),
            )
            .is(202)
            .json();
        assert_eq!(
            [&run["status"], &run["interrupts"][0]["kind"]],
            ["waiting-approval", "approval"]
        );
    }
    let metrics = host.send("root", "GET /metrics", "").is(200).body;
    assert!(
        metrics.contains("packhost_runs_held 0")
            && metrics.contains("packhost_pending_interrupts 100"),
        "{metrics}"
    );
}
