//! Several hosts on one PostgreSQL.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use packhost_tests::*;
use serde_json::json;

use super::{PROBE, config};

#[test]
fn any_host_runs_reports_and_cancels_what_another_accepted() {
    let (database, (server, gate)) = (Database::postgres(), crate::ledger::holding_server());
    let projects = [(); 2].map(|()| database.project(config("cache = 'cache'", &server, "")));
    let [first, second] = projects.each_ref().map(Serving::start);
    first.send("a", "PUT /packs", std::fs::read(pack("arithmetic")).unwrap()).is(200);
    assert_eq!(
        second.send("a", "POST /invoke/private.test.arithmetic.add", r#"{"terms":[2,3]}"#).json()["output"],
        5
    );

    let run =
        first.start_run("a", PROBE, json!([call("write", json!({})), call("after", json!({}))]));
    gate.await_arrivals(1);
    second.send("a", &format!("POST {run}/cancel"), r#"{"reason":"enough"}"#).is(200);
    gate.open();
    eventually("the write is recorded", || {
        second.get("a", &format!("{run}/effects"))["effects"][0]["state"] == "completed"
    });
    assert_eq!(first.events("a", &run), second.events("a", &run));
    assert_eq!(
        (&first.events("a", &run).pop().unwrap()["type"], server.calls("after")),
        (&json!("run.cancelled"), 0)
    );
}

#[test]
fn three_hosts_finish_two_thousand_runs_while_they_are_killed_and_restarted() {
    const RUNS: usize = 2000;
    let (database, server) = (Database::postgres(), Scripted::plain());
    let project = database.project(config(
        "lease = '2s'",
        &server,
        "[tenants.a.limits]\nqueued_runs = 2000\nrequests_per_second = 100000",
    ));
    let mut hosts: Vec<_> = (0..3).map(|_| Serving::start(&project)).collect();
    let addresses = Mutex::new(hosts.iter().map(|host| host.address.clone()).collect::<Vec<_>>());
    let (next, accepted) = (AtomicUsize::new(0), Mutex::new(HashSet::new()));
    let submit = || {
        while let job @ ..RUNS = next.fetch_add(1, Ordering::SeqCst) {
            let steps = json!([
                keyed("write", json!({ "keyed": job }), &job.to_string()),
                call("write", json!({ "derived": job }))
            ]);
            let (request, body) = (
                format!("POST /runs\nIdempotency-Key: {job:030}"),
                json!({ "workflowId": PROBE, "inputs": steps }).to_string(),
            );
            let mut tries = job;
            eventually("a host accepts the run", || {
                tries += 1;
                let address = addresses.lock().unwrap()[tries % 3].clone();
                let answer = Answer::fetch(&address, "a", &request, body.as_bytes())
                    .ok()
                    .filter(|answer| answer.status == 201);
                answer
                    .and_then(|answer| answer.body.parse::<serde_json::Value>().ok())
                    .inspect(|run| accepted.lock().unwrap().extend([run["runId"].to_string()]))
                    .is_some()
            });
        }
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(submit)));
        for kill in 0..9 {
            eventually("more runs are in", || {
                next.load(Ordering::SeqCst) >= (kill + 1) * RUNS / 10
            });
            hosts.remove(kill % 3).process.kill();
            hosts.insert(kill % 3, Serving::start(&project));
            addresses.lock().unwrap()[kill % 3] = hosts[kill % 3].address.clone();
        }
    });
    let mut unfinished = i64::MAX;
    while unfinished > 0 {
        eventually("more runs end", || {
            std::thread::sleep(Duration::from_millis(200));
            let before = std::mem::replace(
                &mut unfinished,
                database.number("SELECT count(*) FROM runs WHERE finished_at IS NULL"),
            );
            unfinished < before
        });
    }

    let count = |condition| database.number(&format!("SELECT count(*) FROM {condition}")) as usize;
    assert_eq!(
        [accepted.lock().unwrap().len(), count("runs"), count("runs WHERE status = 'completed'")],
        [RUNS; 3],
        "{}",
        hosts[0].get("a", "/runs?status=failed")
    );
    let sent = server.requests("tools/call");
    assert_eq!(
        sent.iter().map(|request| request.args().to_string()).collect::<HashSet<_>>().len(),
        sent.len()
    );
    let (resumed, unknown) =
        (count("runs WHERE epoch > 1"), count("effects WHERE state = 'unknown'"));
    assert!(
        resumed > 0
            && sent.len() >= count("effects WHERE state = 'answered'")
            && sent.len() + unknown >= 2 * RUNS
    );
    println!(
        "{RUNS} runs, {resumed} resumed; {} writes sent, none twice; {unknown} unknown",
        sent.len()
    );
}
