//! Searching runs, what needs attention, past decisions, and what a retry would reuse.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, bank, config};

on_both_stores!(
    a_search_finds_just_what_matches,
    attention_spans_tenants_and_keeps_to_scopes,
    decisions_and_settlements_are_paged_and_keep_to_their_user,
);

/// As the operator, for `who`: a tenant, and after a slash any user.
fn send(host: &Serving, who: &str, request: &str, body: Value) -> Answer {
    let who = who.replace('/', "\nPackhost-User: ");
    host.send("root", &format!("{request}\nPackhost-Tenant: {who}"), body.to_string())
}

fn invoke(host: &Serving, who: &str, steps: Value) -> Value {
    send(host, who, &format!("POST /invoke/{PROBE}"), steps).json()
}

fn in_path(id: &Value) -> String {
    id.as_str().unwrap().replace('/', "~2F")
}

/// Every row, read one at a time. `names` are the list's member, and its cursor's in the answer and in the query.
fn walk(read: impl Fn(&str) -> Value, [list, next, cursor]: [&str; 3]) -> Vec<Value> {
    let mut rows = Vec::new();
    let mut query = String::from("limit=1");
    loop {
        let page = read(&query);
        rows.extend(page[list].as_array().unwrap().iter().cloned());
        let Some(next) = page[next].as_str() else { return rows };
        query = format!("limit=1&{cursor}={next}");
    }
}

fn a_search_finds_just_what_matches(database: Database) {
    let server = bank();
    let project = database.project(config(&server.config(), ""));
    let host = Serving::start(&project);
    let start = |who, tags: Value, inputs: Value| {
        let body = json!({ "workflowId": PROBE, "inputs": inputs, "tags": tags, "metadata": { "x": ["lone"] } });
        let id = send(&host, who, "POST /runs", body).is(201).json()["runId"].take();
        // So that no two have the same millisecond.
        std::thread::sleep(std::time::Duration::from_millis(5));
        id.as_str().unwrap().to_owned()
    };
    let lone = start("a", json!(["lone"]), json!([]));
    let many = start("a/ada", json!(["first", "5% \"é\"", "nul\0", "last"]), json!([]));
    let asleep = start("a", json!([]), json!([{ "sleep": 3_600_000 }]));
    let others = start("b", json!(["lone"]), json!([]));
    let found = |query: &str| -> Vec<String> {
        let read = |page: &str| host.get("a", &format!("/runs?{query}&{page}"));
        let runs = walk(read, ["runs", "nextCursor", "cursor"]);
        runs.iter().map(|run| run["runId"].as_str().unwrap().to_owned()).collect()
    };
    eventually("it is asleep", || found("asleep=true") == [asleep.as_str()]);
    eventually("they have ended", || found("status=completed").len() == 2);
    let time = host.get("a", "/runs?view=summary&user=ada")["runs"][0]["createdAt"].take();
    let time = time.as_str().unwrap();
    let cases: [(String, &[&str]); 15] = [
        ("tag=lone".into(), &[&lone]),
        ("tag=first".into(), &[&many]),
        ("tag=last".into(), &[&many]),
        ("tag=5%25+%22%C3%A9%22".into(), &[&many]),
        ("tag=rest".into(), &[]),
        ("tag=lon".into(), &[]),
        ("user=ada".into(), &[&many]),
        ("node=PROBE.st&status=completed".into(), &[&many, &lone]),
        ("node=%25".into(), &[]),
        (format!("id={lone}"), &[&lone]),
        (format!("id={}", &lone[2..]), &[&lone]),
        (format!("id={}", &many[20..]), &[&many]),
        (format!("id={others}"), &[]),
        (format!("since={time}"), &[&asleep, &many]),
        (format!("until={time}"), &[&lone]),
    ];
    for (query, expected) in cases {
        assert_eq!(found(&query), expected, "{query}");
    }
    for wrong in ["since=yesterday", "node=%00", "asleep=1", "user="] {
        host.send("a", &format!("GET /runs?{wrong}"), "").is(400);
    }
    send(&host, "a/bob", "GET /runs?user=ada", json!({})).is(403);
    let listed = project.json(&[
        "runs",
        "--tenant",
        "a",
        "--tag",
        "last",
        "--status",
        "completed",
        "--since",
        time,
    ]);
    assert_eq!((&listed["runs"][0]["runId"], &listed["runs"][1]), (&json!(many), &Value::Null));
}

#[test]
fn a_search_reads_a_bounded_number_of_runs_for_each_page() {
    let (server, database) = (bank(), Database::sqlite());
    let project = database.project(config(&server.config(), ""));
    let host = Serving::start(&project);
    let body = json!({ "workflowId": PROBE, "inputs": [], "tags": ["old"] });
    let old = send(&host, "a", "POST /runs", body).is(201).json();
    host.events("a", old["statusUrl"].as_str().unwrap());
    database.execute(
        "WITH RECURSIVE later(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM later WHERE n < 100001)
         INSERT INTO runs (id, tenant, origin, pack, node, digest, journal_version, status, epoch, holder,
             lease_until, parked, crashes, journaled, created_at, finished_at, labels, terms, input)
         SELECT 'a/' || n, tenant, origin, pack, node, digest, 1, status, 1, '', 0, 0, 0, 0, created_at + n,
             finished_at + 3600000, CAST('{}' AS BLOB), x'', x'' FROM runs, later",
    );
    let first = host.get("a", "/runs?tag=old");
    assert_eq!(first["runs"], json!([]));
    let second =
        host.get("a", &format!("/runs?tag=old&cursor={}", first["nextCursor"].as_str().unwrap()));
    assert_eq!((&second["runs"][0]["runId"], &second["nextCursor"]), (&old["runId"], &Value::Null));
    let by_id = host.get("a", &format!("/runs?id={}", old["runId"].as_str().unwrap()));
    assert_eq!(by_id["runs"][0]["runId"], old["runId"]);
}

fn attention_spans_tenants_and_keeps_to_scopes(database: Database) {
    let server = bank();
    let project = database.project(config(&server.config(), "[tenants.gone]\nservers.s = {}"));
    let host = Serving::start(&project);
    for who in ["gone", "b", "a/ada", "a"] {
        invoke(
            &host,
            who,
            json!([call("lost", json!({})), call("transfer", json!({ "amount": 501 }))]),
        );
    }
    drop(host);
    project.configure(database.config(config(&server.config(), "")));
    // As if its host had died while it was sending.
    database.execute("UPDATE effects SET state = 'sending', deadline = 1 WHERE tenant = 'b'");
    let host = Serving::start(&project);

    let tenants_seen = |key: &str, headers: &str| {
        let read = |query: &str| {
            host.send(key, &format!("GET /attention?{query}{headers}"), "").is(200).json()
        };
        let tenants = |names| {
            let rows = walk(read, names);
            rows.iter().map(|row| &row["runId"].as_str().unwrap()[..1]).collect::<String>()
        };
        let waits = tenants(["interrupts", "nextInterruptsCursor", "interruptsCursor"]);
        format!("{waits} {}", tenants(["effects", "nextEffectsCursor", "effectsCursor"]))
    };
    assert_eq!(tenants_seen("root", ""), "baa baa");
    assert_eq!(tenants_seen("root", "\nPackhost-Tenant: b"), "b b");
    assert_eq!(tenants_seen("a", ""), "aa aa");
    assert_eq!(tenants_seen("a", "\nPackhost-User: ada"), "a a");
    assert_eq!(tenants_seen("approver", ""), "aa ");
    assert_eq!(tenants_seen("settler", ""), " aa");
    host.send("a", "GET /attention\nPackhost-Tenant: b", "").is(403);
    host.send("root", "GET /attention\nPackhost-User: ada", "").is(400);
    host.send("root", "GET /attention?effectsCursor=%00/1-a", "").is(400);
}

fn decisions_and_settlements_are_paged_and_keep_to_their_user(database: Database) {
    let server = bank();
    let project = database.project(config(&server.config(), ""));
    let host = Serving::start(&project);
    for (amount, who) in [(501, "a"), (502, "a/ada"), (503, "a"), (504, "b")] {
        let steps = json!([call("lost", json!({})), call("transfer", json!({ "amount": amount }))]);
        let run = in_path(&invoke(&host, who, steps)["runId"]);
        let decline = json!({ "resumeValue": { "action": "decline" } });
        send(&host, who, &format!("POST /runs/{run}/interrupts/steps"), decline).is(200);
        let write = &send(&host, who, "GET /effects?state=unknown", json!({})).json()["effects"][0];
        let verdict = json!({
            "eventId": uuid::Uuid::new_v4().to_string(), "attemptId": write["attemptId"],
            "effect": "not_applied", "message": "no", "evidence": amount.to_string(),
        });
        let route = format!("POST /effects/{}/reconcile-error", in_path(&write["effectId"]));
        send(&host, who, &route, verdict).is(200);
    }
    let listed = |who: &str, list: &str, pointer: &str| {
        let read = |query: &str| {
            send(&host, who, &format!("GET /{list}?{query}"), json!({})).is(200).json()
        };
        let rows = walk(read, [list, "nextCursor", "cursor"]);
        json!(rows.iter().map(|row| row.pointer(pointer)).collect::<Vec<_>>())
    };
    assert_eq!(listed("a", "decisions", "/arguments/amount"), json!([503, 502, 501]));
    assert_eq!(listed("a/ada", "decisions", "/decidedBy"), json!(["operator:root"]));
    assert_eq!(listed("a", "settlements", "/evidence"), json!(["503", "502", "501"]));
    assert_eq!(listed("a/ada", "settlements", "/tool"), json!(["lost"]));

    database.execute("UPDATE audit SET at = 7; UPDATE waits SET closed_at = 7");
    for list in ["decisions", "settlements"] {
        assert_eq!(listed("a", list, "/serverId"), json!(["s", "s", "s"]));
    }
    host.send("settler", "GET /decisions", "").is(403);
    host.send("approver", "GET /settlements", "").is(403);
}

#[test]
fn a_retrys_plan_says_what_the_retry_then_does() {
    let server = bank();
    let project = Project::new(config(&server.config(), ""));
    let host = Serving::start(&project);
    let last = json!({ "uncaught": { "server": "s", "tool": "fails", "args": {} } });
    let steps = json!([
        call("write", json!({})),
        call("lost", json!({})),
        keyed("fails", json!({ "n": 1 }), "k"),
        last
    ]);
    let run = invoke(&host, "a", steps);
    let path = format!("/runs/{}/retry", in_path(&run["runId"]));

    let plan = host.get("a", &path);
    let reuses: Vec<_> = plan["writes"].as_array().unwrap().iter().map(|it| &it["reuse"]).collect();
    assert_eq!(reuses, ["stored_answer", "unknown", "stored_error", "send"]);
    assert_eq!(project.json(&["retry", run["runId"].as_str().unwrap(), "--plan"]), plan);
    assert_eq!(["write", "lost", "fails"].map(|tool| server.calls(tool)), [1, 1, 2]);

    let retry = host.send("a", &format!("POST {path}"), "").is(200).json();
    assert_eq!(["write", "lost", "fails"].map(|tool| server.calls(tool)), [1, 1, 3]);
    assert_eq!(host.get("a", &path)["retriedAs"], retry["runId"]);
    let completed = in_path(&invoke(&host, "a", json!([]))["runId"]);
    host.send("a", &format!("GET /runs/{completed}/retry"), "").is(409);
}
