//! Settling an unknown write, which never contacts its server.

use packhost::{ErrorKind, Reconciliation, Verdict};
use packhost_tests::*;
use serde_json::json;

on_both_stores! {
    a_result_is_what_the_key_gets_from_then_on,
    a_confirmed_failure_is_never_sent_again,
    a_race_has_one_winner_whose_receipt_outlives_a_restart,
    a_late_reply_that_lost_to_a_reconciliation_is_audited,
}

fn lose(project: &Project, key: &str) -> String {
    project.step(keyed("write", json!({}), key))["details"]["effectId"].as_str().unwrap().to_owned()
}

fn a_result_is_what_the_key_gets_from_then_on(database: Database) {
    let server = Scripted::on_call(|_| Act::close());
    let project = database.project(server.config());
    let effect = lose(&project, "k");
    let requests = server.received().len();
    for partial in [
        "{}",
        "[]",
        r#"{"content":"done"}"#,
        r#"{"content":[{"type":"text"}]}"#,
        r#"{"content":[],"resultType":"input_required"}"#,
    ] {
        assert_contains!(
            project.run(&["reconcile", &effect, "--result", partial]).exited(2).stderr,
            "not a whole CallToolResult"
        );
    }
    assert_contains!(
        project.run(&["reconcile", &effect, "--text", "x", "--attempt", "other"]).exited(1).stderr,
        "attempt is"
    );
    assert_contains!(
        project.run(&["reconcile", "local/absent", "--text", "x"]).exited(2).stderr,
        "no effect"
    );

    let request =
        ["reconcile", &effect, "--result", crate::results::AWKWARD, "--evidence", "invoice 7"];
    let receipt = project.json(&request);
    assert_eq!(project.json(&request), receipt);
    assert_contains!(
        project.run(&["reconcile", &effect, "--text", "other"]).exited(1).stderr,
        "already `answered`"
    );
    let same_id = [
        "reconcile",
        &effect,
        "--text",
        "other",
        "--event-id",
        receipt["eventId"].as_str().unwrap(),
    ];
    assert_contains!(project.run(&same_id).exited(1).stderr, "already used for another request");
    assert_eq!(project.step(keyed("write", json!({}), "k")).raw(), crate::results::AWKWARD);
    assert_contains!(
        project.run(&["effects", &effect, "--json"]).stdout,
        format!("\"audit\":[{receipt}]")
    );
    assert_eq!((&receipt["evidence"], server.received().len()), (&json!("invoice 7"), requests));
}

fn a_confirmed_failure_is_never_sent_again(database: Database) {
    let server = Scripted::on_call(|_| Act::close());
    let project = database.project(server.config());
    for effect in ["applied", "not-applied"] {
        project.run(&["reconcile", &lose(&project, effect), "--failed", effect]).succeeded();
        assert_eq!(
            project.step(keyed("write", json!({}), effect)).failure(),
            format!("transport reconciled_failure {effect} never")
        );
    }
    assert_eq!(server.calls("write"), 2);
}

fn a_race_has_one_winner_whose_receipt_outlives_a_restart(database: Database) {
    let server = Scripted::on_call(|_| Act::close());
    let project = database.project(server.config());
    let (effect, attempt) =
        (lose(&project, "k"), project.effects()[0]["attemptId"].as_str().unwrap().to_owned());
    let requests = server.received().len();
    let request = |racer: usize| {
        let verdict = match racer % 3 {
            0 => Verdict::Result(json!({ "content": [], "racer": racer }).into()),
            1 => Verdict::Applied("it broke".into()),
            _ => Verdict::NotApplied("it never came".into()),
        };
        // Pairs share an event id, which must not make two requests one.
        Reconciliation::new(&effect, &attempt, verdict, "racer")
            .event_id(uuid::Uuid::from_u128(racer as u128 / 2).to_string())
    };
    let race = || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let hosts = [
                project.host_builder().build().await.unwrap(),
                project.host_builder().build().await.unwrap(),
            ];
            let tenants =
                [hosts[0].tenant("local").await.unwrap(), hosts[1].tenant("local").await.unwrap()];
            let outcomes = futures_util::future::join_all(
                (0..24).map(|racer| tenants[racer % 2].reconcile(request(racer))),
            )
            .await;
            futures_util::future::join_all(hosts.iter().map(|host| host.shutdown())).await;
            outcomes
                .into_iter()
                .map(|outcome| outcome.map_err(|why| why.kind()))
                .collect::<Vec<_>>()
        })
    };
    let outcomes = race();
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(ErrorKind::Conflict)).count(), 23);
    assert_eq!(outcomes.iter().flatten().count(), 1);
    if let Database::Postgres(postgres) = &database {
        postgres.crash();
        postgres.resume();
    }
    assert_eq!(race(), outcomes);
    assert_eq!(
        (database.number("SELECT count(*) FROM audit"), server.received().len()),
        (1, requests)
    );
}

fn a_late_reply_that_lost_to_a_reconciliation_is_audited(database: Database) {
    let (server, gate) = crate::ledger::holding_server();
    let project = database.project(server.config());
    let slow = project.spawn(&["call", "s", "write"]);
    gate.await_arrivals(1);
    let effect = project.effects()[0]["effectId"].take();
    let settle = ["reconcile", effect.as_str().unwrap(), "--text", "by hand"];
    assert_contains!(project.run(&settle).exited(1).stderr, "still in flight");
    database.execute("UPDATE effects SET deadline = 0");
    project.run(&settle).succeeded();
    gate.open();
    assert_contains!(slow.wait().succeeded().stdout, "by hand");
    let late = project.json(&["effects", effect.as_str().unwrap()])["audit"][1].take();
    assert!(late["kind"] == "late_reply" && late["evidence"].as_str().unwrap().contains("call 1"));
}

#[test]
fn it_takes_a_current_grant_for_the_tool() {
    let server = Scripted::on_call(|_| Act::close());
    let project = Project::new(server.config() + "[tenants.acme.servers.s]");
    let effect = lose(&project, "k");
    project.configure(
        server.config() + "[tenants.acme.servers.s]\ntools = ['read']\n[tenants.other.servers.s]",
    );
    assert_contains!(
        project.run(&["reconcile", &effect, "--text", "x"]).exited(1).stderr,
        "no longer has a grant"
    );
    assert_contains!(
        project.run(&["reconcile", &effect, "--text", "x", "--tenant", "other"]).exited(2).stderr,
        "no effect"
    );
}
