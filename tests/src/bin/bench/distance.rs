//! What it costs when PostgreSQL is far away, or gone.

use std::time::{Duration, Instant};

use packhost_tests::{Link, Postgres, Project, Serving, pack};

use crate::api::{Api, write_on};
use crate::measure::{LONG_ROUNDS, Series, table, target};
use crate::{Bench, work};

/// Hosts that reach their PostgreSQL over a link.
struct Remote {
    apis: Vec<Api>,
    link: Link,
    _hosts: Vec<Serving>,
    _project: Project,
    _postgres: Postgres,
}

impl Remote {
    fn start(bench: &Bench, round_trip: Duration, hosts: usize) -> Self {
        let postgres = Postgres::start(&[]);
        let link = Link::to(postgres.port(), round_trip, f64::MAX);
        let project = Project::new(format!(
            "store = {:?}\nlisten = '127.0.0.1:0'\npacks = [{:?}]\nservers.s.url = {:?}",
            link.store_url(),
            pack("bench"),
            bench.url
        ));
        let hosts: Vec<_> = (0..hosts).map(|_| Serving::start(&project)).collect();
        let apis = hosts.iter().map(|host| Api::new(host, &host.key)).collect();
        Self { apis, link, _hosts: hosts, _project: project, _postgres: postgres }
    }
}

pub async fn distance(bench: &Bench) {
    const ROUND_TRIP: Duration = Duration::from_millis(40);
    let remote = Remote::start(bench, ROUND_TRIP, 1);
    let run = || remote.apis[0].clone().invoke(work("write", 1, 200, 0), "completed");
    let mut series = Series::default();
    for _ in 0..LONG_ROUNDS {
        series.round(10, run).await;
    }
    table("`POST /invoke` with one write, 40 ms from PostgreSQL", &[("packhost", &series)]);
    target("round trips", series.median() / ROUND_TRIP.as_secs_f64(), 4.5);
}

pub async fn nearby(bench: &Bench) {
    const COUNT: usize = 3200;
    let remote = Remote::start(bench, Duration::from_millis(1), 3);
    Series::default().crowd(64, 640, write_on(&remote.apis)).await;
    let mut series = <[Series; 2]>::default();
    let mut trips = [0; 2];
    for _ in 0..LONG_ROUNDS {
        for (index, hosts) in [1, 3].into_iter().enumerate() {
            let before = remote.link.trips();
            series[index].crowd(64, COUNT, write_on(&remote.apis[..hosts])).await;
            trips[index] += remote.link.trips() - before;
        }
    }
    table(
        "`POST /invoke` with one write, 64 at a time, 1 ms from PostgreSQL",
        &[("one host", &series[0]), ("three hosts", &series[1])],
    );
    let [one, three] = trips.map(|trips| trips as f64 / (LONG_ROUNDS * COUNT) as f64);
    println!("  round trips on the link, over the runs that shared them: {one:.2} and {three:.2}");
}

pub async fn silence(bench: &Bench) {
    let remote = Remote::start(bench, Duration::ZERO, 1);
    Series::default().crowd(64, 1280, write_on(&remote.apis)).await;
    remote.link.silence();
    let start = Instant::now();
    Series::default().crowd(64, 64, write_on(&remote.apis)).await;
    println!("\nEvery connection to PostgreSQL dies in silence");
    target("seconds until 64 more runs have ended", start.elapsed().as_secs_f64(), 20.0);
}
