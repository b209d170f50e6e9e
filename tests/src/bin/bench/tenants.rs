//! What stored tenants, rules and a dead collector add to a request.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use packhost_tests::{Database, Serving, SilentCollector};
use serde_json::json;

use crate::api::Api;
use crate::measure::{ROUNDS, Series, table, time};
use crate::{Bench, STORES, work};

/// Makes tenants that have each been used, and gives the keys of ten of them.
async fn enrol(host: &Serving, count: usize) -> Vec<Api> {
    let table = json!({ "servers": { "s": {} }, "limits": { "requests_per_second": 1_000_000 } });
    let operator = Api::new(host, &host.key);
    let enrol_one = |n: usize| {
        let (operator, table) = (operator.clone(), table.clone());
        async move {
            operator.put(&format!("/tenants/t{n}"), &table).await;
            let new = json!({ "name": "app", "scopes": ["runs"] });
            let issued = operator.clone().send(format!("/tenants/t{n}/keys"), Some(new)).await;
            let tenant = operator.with_key(issued["key"].as_str().unwrap());
            tenant.clone().send("/runs".into(), None).await;
            tenant
        }
    };
    let all: Vec<_> = stream::iter(0..count).map(enrol_one).buffered(4).collect().await;
    all.into_iter().step_by(count / 10).collect()
}

pub async fn tenants(bench: &Bench) {
    for (store, open) in STORES {
        let databases = [open(), open()];
        let projects = databases.each_ref().map(|database| bench.project(database, ""));
        let hosts = projects.each_ref().map(Serving::start);
        let keys = [enrol(&hosts[0], 10_000).await, enrol(&hosts[1], 10).await];
        let [mut checks, mut runs] = <[[Series; 2]; 2]>::default();
        for _ in 0..ROUNDS {
            for (index, keys) in keys.iter().enumerate() {
                let mut keys = keys.iter().cycle().cloned();
                let mut next = || keys.next().unwrap();
                checks[index].round(1000, || next().send("/me".into(), None)).await;
                runs[index]
                    .round(100, || next().invoke(work("write", 1, 200, 0), "completed"))
                    .await;
            }
        }
        for (what, [many, few]) in [("`GET /me`", &checks), ("A run with one write", &runs)] {
            let title = format!("{what}, with stored tenants' keys, on {store}");
            table(&title, &[("10,000 tenants", many), ("10 tenants", few)]);
            many.over(few).at_most("over 10 tenants", 1.1);
        }
        let memory = hosts.each_ref().map(|host| host.process.memory("VmRSS"));
        println!("  memory: {:.0} and {:.0} MiB", memory[0], memory[1]);
        if let Database::Postgres(_) = databases[0] {
            count_lookups(&databases[0], &keys[0][0]).await;
        }
    }
}

/// By PostgreSQL's own counts, which its sessions report up to 10 seconds late.
async fn count_lookups(database: &Database, key: &Api) {
    let scans = async |tables: &str| {
        tokio::time::sleep(Duration::from_secs(11)).await;
        database.number(&format!(
            "SELECT sum(seq_scan + idx_scan) FROM pg_stat_user_tables WHERE relname IN ({tables})"
        ))
    };
    let tables = "'packhost_tenants', 'packhost_keys'";
    let before = scans(tables).await;
    let start = Instant::now();
    Series::default().round(10_000, || key.clone().send("/me".into(), None)).await;
    let took = time(start.elapsed().as_secs_f64());
    println!(
        "  reads of the tenants and keys for 10,000 requests in {took}: {}",
        scans(tables).await - before
    );
}

pub async fn rules(bench: &Bench) {
    let collector = SilentCollector::start();
    let rule = "{ when = 'args.size > 500 && args.delay_ms == 0', then = 'deny' }";
    let databases = [(); 3].map(|()| Database::sqlite());
    let projects = [
        bench.project(&databases[0], ""),
        bench.project(&databases[1], &format!("servers.s.rules = [{rule}, {rule}, {rule}]")),
        collector.collect_from(bench.project(&databases[2], "")),
    ];
    let hosts = projects.each_ref().map(Serving::start);
    let mut series = <[Series; 3]>::default();
    for _ in 0..ROUNDS {
        for (series, host) in series.iter_mut().zip(&hosts) {
            let api = Api::new(host, &host.key);
            series.round(15, || api.clone().invoke(work("read", 100, 200, 0), "completed")).await;
        }
    }
    let names = ["plain", "three rules", "a collector that never answers"];
    table("A run with 100 reads", &names.into_iter().zip(&series).collect::<Vec<_>>());
}
