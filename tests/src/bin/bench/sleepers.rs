//! Runs that sleep: many at once, many that are due together, and one that parks often.

use std::time::{Duration, Instant};

use packhost::Script;
use packhost_tests::{Database, Serving};
use serde_json::json;

use crate::api::Api;
use crate::measure::{LONG_ROUNDS, Series, table, time};
use crate::{Bench, PROBE, STORES, work};

const UNLIMITED: &str = "limits.requests_per_second = 1000000";

/// Starts runs that all wake at this time.
async fn put_to_sleep(api: &Api, count: usize, until: Instant) {
    let api = api.clone();
    let start = move |_| {
        let left = until.saturating_duration_since(Instant::now());
        let steps = json!([{ "sleep": left.as_millis() as u64 }]);
        let api = api.clone();
        async move {
            let run = api.send(format!("/invoke/{PROBE}"), Some(steps)).await;
            assert!(run["wakeAt"].is_string(), "{run}");
        }
    };
    Series::default().crowd(20, count, start).await;
}

pub async fn sleepers(bench: &Bench) {
    let tomorrow = Instant::now() + Duration::from_secs(86_400);
    for (kind, open) in STORES {
        let mut hosts = Vec::new();
        println!("\nSleeping runs, on {kind}");
        for count in [100_000, 1000] {
            let database = open();
            let project = bench.project(&database, UNLIMITED);
            let host = Serving::start(&project);
            let api = Api::new(&host, &host.key);
            put_to_sleep(&api, count, tomorrow).await;
            println!("  {count}: {:.1} MiB resident", host.process.memory("VmRSS"));
            hosts.push((api, Series::default(), (host, project, database)));
        }
        for _ in 0..LONG_ROUNDS {
            for (api, series, _) in &mut hosts {
                series
                    .round(300, || api.clone().invoke(work("write", 1, 200, 0), "completed"))
                    .await;
            }
        }
        let [many, few] = [&hosts[0].1, &hosts[1].1];
        table("A run with one write", &[("beside 100,000 sleepers", many), ("beside 1,000", few)]);
        many.over(few).at_most("times 1,000", 1.5);
    }
}

fn runs_held(host: &Serving) -> u64 {
    let metrics = host.send(&host.key, "GET /metrics", "").body;
    let held = metrics.lines().find_map(|line| line.strip_prefix("packhost_runs_held "));
    held.unwrap().parse().unwrap()
}

pub async fn due(bench: &Bench) {
    const RUNS: usize = 10_000;
    for (kind, open) in STORES {
        let database = open();
        // So that `/invoke` does not wait for them.
        let project = bench.project(&database, &format!("{UNLIMITED}\nlimits.wall_time = '5s'"));
        let host = Serving::start(&project);
        let due_at = Instant::now() + Duration::from_secs(40);
        put_to_sleep(&Api::new(&host, &host.key), RUNS, due_at).await;
        tokio::time::sleep_until(due_at.into()).await;
        let count = |status| {
            database.number(&format!("SELECT count(*) FROM runs WHERE status = '{status}'"))
        };
        let mut most_held = 0;
        while count("running") > 0 {
            for _ in 0..20 {
                most_held = most_held.max(runs_held(&host));
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        println!(
            "\n{RUNS} runs that are due together, on {kind}: {} completed in {}, at most {most_held} held at once, peak {:.0} MiB",
            count("completed"),
            time(due_at.elapsed().as_secs_f64()),
            host.process.memory("VmHWM")
        );
    }
}

pub async fn parks(bench: &Bench) {
    const SLEEP_MS: u64 = 30;
    println!("\nOne run that parks many times, less its sleeps");
    for parks in [100, 1000] {
        let database = Database::sqlite();
        let project = bench.project(&database, "park_after = '1ms'");
        let tenant = project.host_builder().build().await.unwrap().tenant("local").await.unwrap();
        let code = format!("for (let n = 0; n < input; n++) await ctx.sleep({SLEEP_MS}); 1");
        tenant.run_script(Script::new(&code), json!(0)).await.unwrap();
        let start = Instant::now();
        let run = tenant.run_script(Script::new(code), json!(parks)).await.unwrap();
        assert!(run.output.is_some(), "{run:?}");
        let cost = (start.elapsed() - Duration::from_millis(parks * SLEEP_MS)).as_secs_f64();
        let executions = database.number("SELECT max(epoch) FROM runs");
        println!(
            "  {executions} executions: {}, or {} each",
            time(cost),
            time(cost / parks as f64)
        );
    }
}
