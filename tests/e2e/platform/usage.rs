//! `GET /usage`, and `limits.stored_bytes`.

use packhost_tests::*;
use serde_json::{Value, json};

use super::*;

on_both_stores!(
    usage_matches_the_servers_counts_across_a_kill_and_a_purge,
    past_stored_bytes_new_runs_are_refused_and_running_ones_finish,
);

/// Over all days, since a test may run at midnight.
fn total(usage: &Value, field: &str) -> u64 {
    usage["days"].as_array().unwrap().iter().map(|day| day[field].as_u64().unwrap()).sum()
}

fn usage_matches_the_servers_counts_across_a_kill_and_a_purge(database: Database) {
    let server = Scripted::plain();
    let gate = server.hold_at("held");
    let servers = server.config() + "timeout = '3s'\n";
    let project = project(&database, "", &servers);
    let host = Serving::start(&project);
    let table = json!({ "servers": { "s": { "rules": [{ "tool": "denied", "then": "deny" }] } } });
    let [key, idle] = ["acme", "idle"].map(|name| enrol(&host, name, table.clone()));
    let tool = |name| call(name, json!({}));
    for _ in 0..10 {
        let once = keyed("write", json!({}), "once");
        let steps = json!([tool("read"), batch([tool("write"), tool("read")]), once, once, tool("denied"), { "sleep": 1 }, { "count": "n" }]);
        seen(&host, &key, steps);
    }
    invoke(&host, &key, json!([tool("read"), { "approve": ["?", null] }])).is(202);
    let runs = [(); 3]
        .map(|()| host.start_run(&key, PROBE, json!([tool("read"), tool("held"), tool("write")])));
    gate.await_arrivals(3);
    host.process.kill();
    gate.open();

    let host = Serving::start(&project);
    runs.iter().for_each(|run| drop(await_output(&host, &key, run)));
    let usage = host.get(&key, "/usage");
    let counts = |usage: &Value| ["runs", "calls", "cpuMs"].map(|field| total(usage, field));
    let calls = server.requests("tools/call").len() as u64;
    assert_eq!((&counts(&usage)[..2], calls), (&[14, calls][..], 41));
    assert!(total(&usage, "cpuMs") > 0 && total(&usage, "storedBytes") > 14_000);
    assert_eq!(host.get(&idle, "/usage"), json!({ "days": [], "storedBytes": 0 }));
    host.send(&key, "GET /usage\nPackhost-User: ada", "").is(403);
    drop(host);

    project.configure(database.config(config("retention = '1ms'", &servers)));
    let purged = project.json(&["usage", "--tenant", "acme"]);
    assert_eq!(database.number("SELECT count(*) FROM runs"), 1);
    assert_eq!(counts(&purged), counts(&usage));
    assert_eq!(database.number("SELECT sum(kept_bytes) FROM packhost_usage"), 0);
}

fn past_stored_bytes_new_runs_are_refused_and_running_ones_finish(database: Database) {
    let server = Scripted::on_call(|_| Act::text("x".repeat(100_000)));
    let project = project(&database, "", &server.config());
    let host = Serving::start(&project);
    let table =
        |limit: &str| json!({ "limits": { "stored_bytes": limit }, "servers": { "s": {} } });
    let [key, other] = ["acme", "other"].map(|name| enrol(&host, name, table("1MB")));
    let read = || call("read", json!({}));
    let waiting = host.start_run(&key, PROBE, json!([{ "wait_for": ["go", null] }, read()]));
    let keyed_run = || {
        let request = format!("POST /invoke/{PROBE}\nIdempotency-Key: {}", "k".repeat(22));
        host.send(&key, &request, json!([{ "set": ["k", "v".repeat(300_000)] }]).to_string())
    };
    keyed_run().is(200);

    // Its state and its input count too, and each of these keeps a result twice.
    let accepted =
        (0..20).take_while(|_| invoke(&host, &key, json!([read()])).status == 200).count();
    assert_eq!(accepted, 1);
    let refused = invoke(&host, &key, json!([]));
    assert_eq!(refused.refusal(), "429 storage_limit_exceeded");
    assert_contains!(refused.body, "`limits.stored_bytes` is 1000000");
    host.send(&key, "PUT /packs?name=private.test.own", "return 1").is(429);
    let schedule = json!({ "every": "1h", "node": PROBE, "input": [] });
    host.send(&key, "PUT /schedules/hourly", schedule.to_string()).is(429);
    assert_eq!(host.get(&key, "/usage")["storedBytesLimit"], 1_000_000);
    keyed_run().is(200);
    seen(&host, &other, json!([]));
    host.send(&key, &format!("POST {waiting}/signals/go"), "{}").is(200);
    await_output(&host, &key, &waiting)[1].result();

    put(&host, "acme", table("2MB")).is(200);
    seen(&host, &key, json!([]));
}

#[test]
fn the_cpu_time_of_a_run_that_is_cancelled_is_counted() {
    let database = Database::sqlite();
    let project = project(&database, "limits.cpu_time = '60s'", "");
    let host = Serving::start(&project);
    host.send("root", "PUT /packs?name=private.test.spin", "for (;;) {}").is(200);
    let run = host.start_run("root", "private.test.spin.main", json!({}));
    std::thread::sleep(std::time::Duration::from_secs(2));
    host.send("root", &format!("POST {run}/cancel"), "").is(200);
    eventually("it is counted", || total(&host.get("root", "/usage"), "cpuMs") > 20);
}
