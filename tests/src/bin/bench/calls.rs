//! What a call costs.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use packhost::{Event, Observer};
use packhost_tests::{Database, Serving, binary, in_repository, node, pack};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use crate::bare::{Bare, client};
use crate::measure::{LONG_ROUNDS, ROUNDS, Series, table, target};
use crate::{Bench, CALLS, work};

/// When each call began, and when the pack logged.
#[derive(Default)]
struct Moments(Mutex<Vec<Instant>>);

impl Observer for Moments {
    fn observe(&self, _: &str, event: Event<'_>) {
        if let Event::CallStarted(_) | Event::Log { .. } = event {
            self.0.lock().unwrap().push(Instant::now());
        }
    }
}

impl Moments {
    fn gaps(&self) -> Vec<f64> {
        std::mem::take(&mut *self.0.lock().unwrap())
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).as_secs_f64())
            .collect()
    }
}

pub fn typescript(bench: &Bench, count: usize) -> Command {
    let mut command = Command::new(node());
    command
        .arg(in_repository("tests/peers/bench-client.mjs"))
        .args([&bench.url, &count.to_string()]);
    command
}

pub async fn read(bench: &Bench) {
    const COUNT: usize = 2000;
    let (database, moments, bare) =
        (Database::sqlite(), Arc::new(Moments::default()), Bare::new(bench, 200));
    let embedded = bench.embed(&database, Some(moments.clone())).await;
    let transport = StreamableHttpClientTransport::with_client(
        client(),
        StreamableHttpClientTransportConfig::with_uri(bench.url.clone()),
    );
    let modern =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let rmcp = ().serve_with_lifecycle(transport, modern).await.unwrap();
    let request = CallToolRequestParams::new("read")
        .with_arguments(rmcp::object!({ "size": 200, "delay_ms": 0 }));
    let mut python = Command::new(in_repository(".tools/python/bin/python"));
    python.arg(in_repository("tests/peers/bench_client.py")).args([&bench.url, "500"]);

    let connection = tokio::sync::Mutex::new(bare.connect_hyper().await);
    let [mut ours, mut reqwest, mut hyper, mut official, mut in_node, mut in_python] =
        Default::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        embedded.run("calls", &work("read", COUNT, 200, 0)).await;
        Series::add(&mut ours, start.elapsed(), moments.gaps());
        Series::round(&mut reqwest, COUNT, || bare.call()).await;
        Series::round(&mut hyper, COUNT, || async {
            bare.call_on(&mut *connection.lock().await).await
        })
        .await;
        Series::round(&mut official, COUNT / 4, || async {
            rmcp.call_tool(request.clone()).await.unwrap()
        })
        .await;
        if round % 15 == 0 {
            Series::script(&mut in_node, &mut typescript(bench, 2000));
            Series::script(&mut in_python, &mut python);
        }
    }
    let contenders = [
        ("packhost", &ours),
        ("bare reqwest", &reqwest),
        ("bare hyper", &hyper),
        ("rmcp", &official),
        ("TypeScript SDK", &in_node),
        ("Python SDK", &in_python),
    ];
    table("A read call from a running pack, 200 B", &contenders);
    ours.over(&reqwest).at_most("times bare reqwest", 1.1);
    embedded.host.shutdown().await;
}

pub async fn fan_out(bench: &Bench) {
    let database = Database::sqlite();
    let (embedded, [mut many, mut one]) =
        (bench.embed(&database, None).await, <[Series; 2]>::default());
    let inputs = [32, 1].map(|count| work("read", count, 200, 50));
    for _ in 0..LONG_ROUNDS {
        many.round(5, || embedded.run("fan-out", &inputs[0])).await;
        one.round(5, || embedded.run("fan-out", &inputs[1])).await;
    }
    table(
        "A run with a fan-out of 32 reads at 50 ms each",
        &[("32 calls", &many), ("one call", &one)],
    );
    many.over(&one).at_most("times one call", 1.2);
    embedded.host.shutdown().await;
}

pub async fn command(bench: &Bench) {
    let database = Database::sqlite();
    let (project, [mut ours, mut script]) =
        (bench.project(&database, ""), <[Series; 2]>::default());
    let mut packhost = project.command(binary("packhost"));
    packhost.args([
        "run",
        &pack("bench"),
        "calls",
        "--input",
        &work("read", 1, 200, 0).to_string(),
    ]);
    let finish = |command: &mut Command| {
        assert!(command.output().unwrap().status.success());
        std::future::ready(())
    };
    finish(&mut packhost).await;
    for _ in 0..LONG_ROUNDS {
        ours.round(10, || finish(&mut packhost)).await;
        script.round(2, || finish(&mut typescript(bench, 0))).await;
    }
    table(
        "`packhost run` of a cached pack with one call, whole process",
        &[("packhost", &ours), ("Node and the TypeScript SDK", &script)],
    );
    ours.over(&script).at_most("times the script", 0.15);
}

pub async fn large(bench: &Bench) {
    let (database, moments) = (Database::sqlite(), Arc::new(Moments::default()));
    let embedded = bench.embed(&database, Some(moments.clone())).await;
    let mut medians = Vec::new();
    for mebibytes in [1, 10] {
        let (bare, [mut ours, mut reqwest, mut floor]) =
            (Bare::new(bench, mebibytes << 20), <[Series; 3]>::default());
        for _ in 0..ROUNDS {
            let mut waits = Vec::new();
            for _ in 0..5 {
                embedded.run("calls", &work("read", 1, mebibytes << 20, 0)).await;
                waits.extend(moments.gaps());
            }
            ours.add_times(waits);
            reqwest.round(5, || bare.call()).await;
            let mut times = Vec::new();
            for _ in 0..5 {
                times.push(bare.call_check_and_copy().await);
            }
            floor.add_times(times);
        }
        table(
            &format!("A read with a {mebibytes} MiB result, until the pack has it"),
            &[("packhost", &ours), ("bare reqwest", &reqwest), ("with a check and a copy", &floor)],
        );
        if mebibytes == 10 {
            ours.over(&reqwest).at_most("times bare reqwest", 1.8);
        }
        medians.push(ours.median());
    }
    embedded.host.shutdown().await;
    println!("  times 1 MiB, which is 10 if linear: {:.1}", medians[1] / medians[0]);

    let project = bench.project(&database, "");
    let host = Serving::start(&project);
    let invoke = |size| {
        host.send(&host.key, &format!("POST /invoke/{CALLS}"), work("read", 1, size, 0).to_string())
            .is(200)
    };
    invoke(200);
    std::fs::write(format!("/proc/{}/clear_refs", host.process.id()), "5").unwrap();
    let before = host.process.memory("VmRSS");
    invoke(10 << 20);
    target(
        "peak memory of the whole run, in payloads",
        (host.process.memory("VmHWM") - before) / 10.0,
        4.0,
    );
}
