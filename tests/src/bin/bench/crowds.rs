//! A serving host with many runs: in flight, parked, spinning or stored.

use std::time::Duration;

use packhost_tests::{Database, Serving};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::api::Api;
use crate::bare::client;
use crate::measure::{LONG_ROUNDS, Series, table, target};
use crate::{Bench, CALLS, STORES, tenant, work};

pub async fn slow_server(bench: &Bench) {
    let input = |_, delay_ms| work("read", 1, 200, delay_ms);
    let each = memory_of_waiting_runs(bench, "runs", &format!("/invoke/{CALLS}"), input).await;
    target("MiB each", each, 1.0);
}

pub async fn slow_scripts(bench: &Bench) {
    let script = |number, delay_ms| json!({ "code": format!("const text: string = await tools.s.read({{ size: 200, delay_ms: {delay_ms} }});\nreturn text + {number};") });
    target("MiB each", memory_of_waiting_runs(bench, "scripts", "/scripts", script).await, 1.5);
}

/// In MiB for each. `body` is given the run's number, and how long the server is to take.
async fn memory_of_waiting_runs(
    bench: &Bench,
    what: &str,
    path: &str,
    body: fn(usize, u64) -> Value,
) -> f64 {
    const RUNS: usize = 2000;
    let raised = format!(
        "max_runs = {RUNS}\nlimits.concurrent_runs = {RUNS}\nservers.s.max_in_flight = {RUNS}"
    );
    let database = Database::sqlite();
    let project = bench.project(&database, &raised);
    let host = Serving::start(&project);
    let api = Api::new(&host, &host.key);
    api.clone().send(path.into(), Some(body(0, 0))).await;
    let arrived = || async {
        client()
            .get(format!("{}/delayed", bench.url))
            .send()
            .await
            .unwrap()
            .json::<usize>()
            .await
            .unwrap()
    };
    let (idle, before) = (host.process.memory("VmRSS"), arrived().await);
    let mut requests = JoinSet::new();
    for number in 0..RUNS {
        requests.spawn(api.clone().send(path.into(), Some(body(number, 25_000))));
        // Or they would overflow the listener's queue.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    while arrived().await < before + RUNS {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let busy = host.process.memory("VmRSS");
    println!(
        "\n{RUNS} {what} waiting on a slow server: {idle:.0} MiB resident idle, {busy:.0} MiB then"
    );
    (busy - idle) / RUNS as f64
}

pub async fn parked(bench: &Bench) {
    let database = Database::sqlite();
    let project = bench.project(&database, "servers.s.tools.write.approval = 'always'");
    let host = Serving::start(&project);
    let api = Api::new(&host, &host.key);
    println!("\nRuns waiting for approval");
    for thousands in [1, 11, 21].into_iter().zip([1, 10, 10]) {
        let api = api.clone();
        Series::default()
            .crowd(8, thousands.1 * 1000, move |_| {
                api.clone().invoke(work("write", 1, 200, 0), "waiting-approval")
            })
            .await;
        println!("  {},000: {:.1} MiB resident", thousands.0, host.process.memory("VmRSS"));
    }
}

pub async fn spinning(bench: &Bench) {
    let database = Database::sqlite();
    let project = bench.project(&database, &(tenant("quiet", &["s"]) + &tenant("noisy", &["s"])));
    let host = Serving::start(&project);
    let [quiet, noisy] = ["quiet", "noisy"].map(|key| Api::new(&host, key));
    // The pause keeps it under `requests_per_second`, and lets the spinners have both cores again.
    let round = async |series: &mut Series| {
        let mut times = Vec::new();
        for _ in 0..300 {
            tokio::time::sleep(Duration::from_millis(2)).await;
            let start = std::time::Instant::now();
            quiet.clone().invoke(work("read", 1, 200, 0), "completed").await;
            times.push(start.elapsed().as_secs_f64());
        }
        series.add(Duration::from_secs_f64(times.iter().sum()), times);
    };
    let [mut crowded, mut alone] = <[Series; 2]>::default();
    for _ in 0..3 {
        round(&mut alone).await;
        let mut spinning = Vec::new();
        for _ in 0..64 {
            let body =
                json!({ "workflowId": "private.test.bench.spin", "inputs": work("", 0, 0, 0) });
            spinning.push(noisy.clone().send("/runs".into(), Some(body)).await);
        }
        round(&mut crowded).await;
        for run in spinning {
            noisy
                .clone()
                .send(format!("{}/cancel", run["statusUrl"].as_str().unwrap()), Some(json!({})))
                .await;
        }
    }
    table(
        "A quiet tenant's run with one read",
        &[("while another spins 64 packs", &crowded), ("alone", &alone)],
    );
    target("ms more at p99", (crowded.p99() - alone.p99()) * 1e3, 10.0);
}

/// Copies the store's one run, with its journal and its write, into the past.
fn fill(database: &Database, count: usize) {
    let (scattered, finish) = match database {
        Database::Sqlite(_) => ("lower(hex(randomblob(16)))", ""),
        Database::Postgres(_) => ("md5(CAST(i AS TEXT))", "ANALYZE; CHECKPOINT"),
    };
    let run = "tenant, origin, pack, node, digest, journal_version, status, epoch, holder, lease_until, parked, crashes, journaled, labels, terms, input, outcome, log";
    let effect = "tenant, server_id, state, attempt_id, deadline, vanished, rounds, explicit_key, digest, tool, idempotency_key, failed, output_schema, arguments, answer, evidence";
    database.execute(&format!(
        "CREATE TEMP TABLE copies AS WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < {count})
             SELECT {count} - i + 1 AS age, 'local/00' || (100000000000000000 + i) || '000000000000' AS run, 'local/' || {scattered} AS effect FROM numbers;
         INSERT INTO runs (id, created_at, finished_at, {run}) SELECT run, created_at - age, finished_at - age, {run} FROM (SELECT * FROM runs LIMIT 1) AS one, copies;
         INSERT INTO journal SELECT run, step, slot, effect, summary, clock, took_us, failed, answer, request, was_served FROM (SELECT * FROM journal LIMIT 1) AS one, copies;
         INSERT INTO effects (id, run_id, created_at, updated_at, {effect})
             SELECT effect, run, created_at - age, updated_at - age, {effect} FROM (SELECT * FROM effects LIMIT 1) AS one, copies;
         {finish}"
    ));
}

pub async fn stored(bench: &Bench) {
    for (kind, open) in STORES {
        let mut stores = Vec::new();
        for count in [1_000_000, 10_000] {
            let database = open();
            let project = bench.project(&database, "");
            project.json(&[
                "run",
                "private.test.bench",
                "calls",
                "--input",
                &work("write", 1, 200, 0).to_string(),
            ]);
            fill(&database, count);
            let host = Serving::start(&project);
            stores.push((
                Api::new(&host, &host.key),
                <[Series; 3]>::default(),
                (host, project, database),
            ));
        }
        for _ in 0..LONG_ROUNDS {
            for (api, [start, list, poll], _) in &mut stores {
                start
                    .round(300, || api.clone().invoke(work("write", 1, 200, 0), "completed"))
                    .await;
                list.round(200, || api.clone().send("/runs".into(), None)).await;
                let latest = api.clone().send("/runs?limit=1".into(), None).await;
                let path = format!(
                    "/runs/{}/events/poll",
                    latest["runs"][0]["runId"].as_str().unwrap().replace('/', "~2F")
                );
                poll.round(500, || api.clone().send(path.clone(), None)).await;
            }
        }
        for (index, work) in
            ["A run with one write", "Listing runs", "Polling a run"].into_iter().enumerate()
        {
            let [many, few] = [0, 1].map(|store| &stores[store].1[index]);
            table(
                &format!("{work} over HTTP, on {kind}"),
                &[("1,000,000 runs stored", many), ("10,000", few)],
            );
            many.over(few).at_most("times 10,000", 1.5);
        }
    }
}
