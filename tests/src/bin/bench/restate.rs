//! The race with Restate, each on its embedded store.

use std::net::SocketAddr;

use packhost_tests::{Database, Project, Running, Serving, eventually, in_repository, node};
use serde_json::json;

use crate::api::{Api, unused_address, write_on};
use crate::bare::client;
use crate::measure::{LONG_ROUNDS, Series, table};
use crate::{Bench, peer_program};

/// A server with its defaults, and the service that it calls.
struct Restate {
    ingress: SocketAddr,
    _server: Running,
    _service: Running,
}

impl Restate {
    async fn start(bench: &Bench, project: &Project) -> Self {
        let [ingress, admin, fabric, endpoint] = [(); 4].map(|()| unused_address());
        // Node looks for the SDK beside the file that imports it.
        let source = in_repository(".tools/bench").join("restate-service.mts");
        std::fs::copy(in_repository("tests/peers/bench/restate-service.mts"), &source).unwrap();
        let port = endpoint.port().to_string();
        let service = Running::start(
            project
                .command(node())
                .arg(source)
                .args([&bench.url, &port])
                .env("RESTATE_LOGGING", "WARN"),
        );
        let server = Running::start(
            project
                .command(peer_program("@restatedev", "restate-server"))
                .args(["--bind-ip", "127.0.0.1", "--advertised-host", "127.0.0.1"])
                .args(["--listen-mode", "tcp", "--base-dir", "restate", "--log-filter", "warn"])
                .env("DO_NOT_TRACK", "1")
                .env("RESTATE_DISABLE_TELEMETRY", "true")
                .env("RESTATE_BIND_PORT", fabric.port().to_string())
                .env("RESTATE_ADMIN__BIND_PORT", admin.port().to_string())
                .env("RESTATE_INGRESS__BIND_PORT", ingress.port().to_string()),
        );
        for address in [endpoint, admin, ingress] {
            eventually("Restate listens", || std::net::TcpStream::connect(address).is_ok());
        }
        let deployment = json!({ "uri": format!("http://{endpoint}") });
        let register = client().post(format!("http://{admin}/deployments")).json(&deployment);
        register.send().await.unwrap().error_for_status().unwrap();
        Self { ingress, _server: server, _service: service }
    }
}

pub async fn restate(bench: &Bench) {
    let database = Database::sqlite();
    let project = bench.project(&database, "");
    let host = Serving::start(&project);
    let restate = Restate::start(bench, &project).await;
    let our_run = write_on(&[Api::new(&host, &host.key)]);
    let ingress = Api::at(&restate.ingress.to_string());
    let their_run = move |_| {
        let arguments = json!({ "size": 200, "delay_ms": 0 });
        let answer = ingress.clone().send("/bench/write".into(), Some(arguments));
        async move { assert!(answer.await.as_u64() > Some(200)) }
    };
    // Until Restate has its partitions' leaders, and V8 has compiled the service.
    Series::default().crowd(64, 6400, their_run.clone()).await;
    Series::default().crowd(64, 640, our_run.clone()).await;

    let [mut ours, mut theirs] = <[Series; 2]>::default();
    for _ in 0..LONG_ROUNDS {
        ours.crowd(64, 6400, our_run.clone()).await;
        theirs.crowd(64, 1920, their_run.clone()).await;
    }
    table(
        "Runs with one write over HTTP, 64 at a time, on the embedded store",
        &[("packhost", &ours), ("Restate", &theirs)],
    );
    theirs.over(&ours).at_least("times Restate's rate", 2.0);
    ours.p99_over(&theirs).at_most("times Restate's p99", 1.0);
}
