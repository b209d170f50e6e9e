//! A primary that dies under two hosts.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use packhost_tests::*;
use serde_json::json;

use super::{PROBE, config};

#[test]
fn no_run_is_lost_and_no_write_sent_twice_when_the_standby_is_promoted() {
    const RUNS: usize = 400;
    let primary = Postgres::start(&[]);
    let standby = primary.standby();
    primary.set("synchronous_standby_names", "*");
    let server = Scripted::plain();
    // The standby comes first, so the hosts must look further.
    let store = format!(
        "store = 'postgres://packhost@127.0.0.1:{},127.0.0.1:{}/postgres'",
        standby.port(),
        primary.port()
    );
    let project = Project::new(config(&store, &server, ""));
    let hosts = [(); 2].map(|()| Serving::start(&project));

    let next = AtomicUsize::new(0);
    let answered_at = Mutex::new(Vec::new());
    let submit = || {
        while let job @ ..RUNS = next.fetch_add(1, Ordering::SeqCst) {
            let steps = json!([
                keyed("write", json!({ "keyed": job }), &job.to_string()),
                call("write", json!({ "derived": job }))
            ]);
            let run = hosts[job % 2].send("a", &format!("POST /invoke/{PROBE}"), steps.to_string());
            assert_eq!(run.is(200).json()["status"], "completed");
            answered_at.lock().unwrap().push(Instant::now());
        }
    };
    std::thread::scope(|scope| {
        (0..16).for_each(|_| drop(scope.spawn(submit)));
        eventually("the load is under way", || next.load(Ordering::SeqCst) >= RUNS / 4);
        primary.crash();
        standby.query("SELECT pg_promote()");
    });

    let count =
        |rows| standby.query(&format!("SELECT count(*) FROM {rows}")).parse::<usize>().unwrap();
    assert_eq!([count("runs"), count("runs WHERE status = 'completed'")], [RUNS; 2]);
    let sent = server.requests("tools/call");
    let distinct: HashSet<_> = sent.iter().map(|request| request.args().to_string()).collect();
    assert_eq!(
        [sent.len(), distinct.len(), count("effects WHERE state = 'answered'")],
        [2 * RUNS; 3]
    );
    let times = answered_at.into_inner().unwrap();
    let outage = times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    println!("no run was answered for {outage:.1?}");
}
