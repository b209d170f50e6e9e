//! Each listing, stream and adoption, at a usual size and at ten times that.

use std::time::{Duration, Instant};

use packhost_tests::{Database, Project, Serving, batch, call};
use serde_json::{Value, json};

use crate::{Bench, CALLS, PROBE, STORES, work};

const SCALES: [usize; 2] = [1, 10];

/// What one piece of work took, on a host that did nothing else.
struct Cost {
    name: &'static str,
    time: Duration,
    /// Over what the host had before it.
    peak_mib: f64,
}

pub async fn listings(bench: &Bench) {
    for (store, open) in STORES {
        println!("\nAt the usual size and at ten times that, on {store}");
        let [usual, tenfold] =
            SCALES.map(|scale| tokio::task::block_in_place(|| costs(bench, &open(), scale)));
        for (usual, tenfold) in usual.iter().zip(tenfold) {
            println!(
                "  {:42}{:>7} and {:>5} ms, {:>4.1} times{:>6.0} and {:>3.0} MiB more",
                usual.name,
                usual.time.as_millis(),
                tenfold.time.as_millis(),
                tenfold.time.div_duration_f64(usual.time),
                usual.peak_mib,
                tenfold.peak_mib
            );
        }
    }
}

fn costs(bench: &Bench, database: &Database, scale: usize) -> Vec<Cost> {
    let project = bench.project(database, "servers.s.tools.ask.approval = 'always'");
    let long_run = fill(&project, scale);
    let get = |name, path: &str| {
        cost(&project, name, |host| drop(host.send(&host.key, &format!("GET {path}"), "").is(200)))
    };
    let walk = |name, path: &str| cost(&project, name, |host| walk_pages(host, path));
    let mut costs = vec![
        walk("`/effects`, 500 of 20 kB", "/effects?limit=10000"),
        walk("`/interrupts`, 100 of 20 kB", "/interrupts?limit=1000"),
        walk("`/runs`, 100", "/runs?limit=500"),
        get("`details`, 900 results of 20 kB", &format!("{long_run}/details")),
        get("A poll of 900 calls", &format!("{long_run}/events/poll")),
        get("A stream of 900 calls", &format!("{long_run}/events")),
        cost(&project, "30 approvals in one run, by polls", |host| approve(host, 30 * scale)),
    ];
    database.execute("UPDATE waits SET expires_at = 0");
    costs.push(cost(&project, "Adopting 100 runs of 200 kB", |host| {
        database.execute("UPDATE runs SET lease_until = 0 WHERE finished_at IS NULL");
        while database.number("SELECT count(*) FROM runs WHERE finished_at IS NULL") > 0 {
            std::thread::sleep(Duration::from_millis(100));
        }
        assert_eq!(host.get(&host.key, "/runs?status=failed")["runs"], json!([]));
    }));
    costs
}

/// Stores writes, parked runs and one long run, whose URL it gives.
fn fill(project: &Project, scale: usize) -> String {
    let host = Serving::start(project);
    let invoke = |node, input: Value| {
        host.send(&host.key, &format!("POST /invoke/{node}"), input.to_string())
    };
    let large = |tool, n| call(tool, json!({ "n": n, "text": "x".repeat(20_000) }));
    for _ in 0..5 * scale {
        invoke(PROBE, json!([batch((0..100).map(|n| large("write", n)))])).is(200);
    }
    for _ in 0..100 * scale {
        invoke(PROBE, json!([call("read", json!({ "size": 200_000 })), large("ask", 0)])).is(202);
    }
    let run = invoke(CALLS, work("read", 900 * scale, 20_000, 0)).is(200).json();
    format!("/runs/{}", run["runId"].as_str().unwrap().replace('/', "~2F"))
}

fn cost(project: &Project, name: &'static str, work: impl FnOnce(&Serving)) -> Cost {
    let host = Serving::start(project);
    host.get(&host.key, "/runs?limit=1");
    let before = host.process.memory("VmHWM");
    let start = Instant::now();
    work(&host);
    Cost { name, time: start.elapsed(), peak_mib: host.process.memory("VmHWM") - before }
}

fn walk_pages(host: &Serving, first: &str) {
    let mut page = host.get(&host.key, first);
    while let Some(cursor) = page["nextCursor"].as_str() {
        page = host.get(&host.key, &format!("{first}&cursor={cursor}"));
    }
}

fn approve(host: &Serving, count: usize) {
    let run = host.start_run(&host.key, CALLS, work("ask", count, 200, 0));
    let mut poll = host.get(&host.key, &format!("{run}/events/poll"));
    while poll["isTerminal"] == false {
        let events = poll["events"].as_array().unwrap().iter();
        for event in events.filter(|event| event["type"] == "interrupt.requested") {
            let id = &event["payload"]["data"]["interruptId"];
            let accept = json!({ "resumeValue": { "interruptId": id, "action": "accept" } });
            host.send(&host.key, &format!("POST {run}/interrupts/calls"), accept.to_string())
                .is(200);
        }
        poll = host
            .get(&host.key, &format!("{run}/events/poll?afterSequence={}", poll["lastSequence"]));
    }
}
