//! What a whole run with one write costs.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use packhost_tests::{Database, Link, Postgres, Project, Serving, in_repository, pack};
use serde_json::Value;

use crate::calls::{Bare, client};
use crate::measure::{ROUNDS, Series, table, target};
use crate::{Bench, CALLS, work};

pub async fn sqlite(bench: &Bench) {
    let (database, folder) = (Database::sqlite(), tempfile::tempdir().unwrap());
    let (embedded, bare, input) =
        (bench.embed(&database, None).await, Bare::new(bench, 200), work("write", 1, 200, 0));
    let connection = rusqlite::Connection::open(folder.path().join("bare.db")).unwrap();
    connection
        .execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (payload BLOB)",
        )
        .unwrap();
    let connection = std::sync::Mutex::new(connection);
    let commit = || {
        connection
            .lock()
            .unwrap()
            .prepare_cached("INSERT INTO t VALUES (?)")
            .unwrap()
            .execute([&[0_u8; 200][..]])
            .unwrap()
    };
    let floor = || async {
        commit();
        commit();
        bare.call().await;
        commit();
    };
    let [mut ours, mut theirs] = <[Series; 2]>::default();
    for _ in 0..ROUNDS {
        ours.round(1000, || embedded.run("calls", &input)).await;
        theirs.round(1000, floor).await;
    }
    table(
        "A whole run with one write, serial, on SQLite",
        &[("packhost", &ours), ("three commits and a call", &theirs)],
    );
    target("times the floor", ours.median() / theirs.median(), 1.5);
    embedded.host.shutdown().await;
}

pub async fn postgres(bench: &Bench) {
    let database = Database::postgres();
    let Database::Postgres(server) = &database else { unreachable!() };
    let embedded = Arc::new(bench.embed(&database, None).await);
    let mut dbos = Command::new(in_repository(".tools/dbos/bin/python"));
    dbos.arg(in_repository("tests/peers/bench_dbos.py")).args([
        &bench.url,
        &server.url("127.0.0.1"),
        "1280",
    ]);
    let [mut ours, mut theirs] = <[Series; 2]>::default();
    for _ in 0..3 {
        let embedded = embedded.clone();
        let run = move |_| {
            let embedded = embedded.clone();
            async move { embedded.run("calls", &work("write", 1, 200, 0)).await }
        };
        ours.crowd(64, 12_800, run).await;
        theirs.script(&mut dbos);
    }
    table(
        "Runs with one write, 64 at a time, on PostgreSQL",
        &[("packhost", &ours), ("DBOS", &theirs)],
    );
    target("DBOS's rate over ours", ours.median() / theirs.median(), 0.1);
    embedded.host.shutdown().await;
}

/// A keep-alive client of a serving host.
#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    address: String,
    key: String,
}

impl Api {
    pub fn new(host: &Serving, key: &str) -> Self {
        Self { client: client(), address: host.address.clone(), key: key.into() }
    }

    /// For a peer, which takes no key.
    pub fn at(address: &str) -> Self {
        Self { client: client(), address: address.into(), key: "none".into() }
    }

    /// A POST if there is a body.
    pub async fn send(self, path: String, body: Option<Value>) -> Value {
        let url = format!("http://{}{path}", self.address);
        let request =
            body.map_or_else(|| self.client.get(&url), |body| self.client.post(&url).json(&body));
        let response = request.bearer_auth(&self.key).send().await.unwrap();
        assert!(response.status().is_success(), "{:?}", response.text().await);
        response.json().await.unwrap()
    }

    pub async fn invoke(self, input: Value, status: &str) {
        let run = self.send(format!("/invoke/{CALLS}"), Some(input)).await;
        assert_eq!(run["status"], status, "{run}");
    }
}

pub async fn http(bench: &Bench) {
    let databases = [Database::sqlite(), Database::postgres()];
    let projects = databases.each_ref().map(|database| bench.project(database, ""));
    let hosts = [0, 1, 1].map(|index| Serving::start(&projects[index]));
    let apis = hosts.each_ref().map(|host| Api::new(host, &host.key));
    let mut series = <[Series; 3]>::default();
    for _ in 0..3 {
        for (series, apis) in series.iter_mut().zip([&apis[..1], &apis[1..2], &apis[1..]]) {
            let apis = apis.to_vec();
            series
                .crowd(64, 6400, move |task| {
                    apis[task % apis.len()].clone().invoke(work("write", 1, 200, 0), "completed")
                })
                .await;
        }
    }
    let names = ["one host, SQLite", "one host, PostgreSQL", "two hosts, PostgreSQL"];
    table(
        "`POST /invoke` with one write, 64 at a time",
        &names.into_iter().zip(&series).collect::<Vec<_>>(),
    );
}

/// A host that reaches its PostgreSQL over a link with this round trip.
fn serve_over_link(bench: &Bench, round_trip: Duration) -> (Serving, Link, (Project, Postgres)) {
    let postgres = Postgres::start(&[]);
    let link = Link::to(postgres.port(), round_trip, f64::MAX);
    let project = Project::new(format!(
        "store = {:?}\nlisten = '127.0.0.1:0'\npacks = [{:?}]\nservers.s.url = {:?}",
        link.store_url(),
        pack("bench"),
        bench.url
    ));
    (Serving::start(&project), link, (project, postgres))
}

pub async fn distance(bench: &Bench) {
    const ROUND_TRIP: Duration = Duration::from_millis(40);
    let (host, _link, _rest) = serve_over_link(bench, ROUND_TRIP);
    let api = Api::new(&host, &host.key);
    let mut series = Series::default();
    for _ in 0..ROUNDS {
        series.round(10, || api.clone().invoke(work("write", 1, 200, 0), "completed")).await;
    }
    table("`POST /invoke` with one write, 40 ms from PostgreSQL", &[("packhost", &series)]);
    target("round trips", series.median() / ROUND_TRIP.as_secs_f64(), 4.5);
}

pub async fn silence(bench: &Bench) {
    let (host, link, _rest) = serve_over_link(bench, Duration::ZERO);
    let api = Api::new(&host, &host.key);
    let run = move |_| api.clone().invoke(work("write", 1, 200, 0), "completed");
    Series::default().crowd(64, 1280, run.clone()).await;
    link.silence();
    let start = Instant::now();
    Series::default().crowd(64, 64, run).await;
    println!("\nEvery connection to PostgreSQL dies in silence");
    target("seconds until 64 more runs have ended", start.elapsed().as_secs_f64(), 20.0);
}
