//! A database that is far away, slow, silent, read-only or unsafe.

use std::time::Duration;

use packhost_tests::*;
use serde_json::json;

use super::{project, works};

const INVOKE: &str = "POST /invoke/private.test.probe.steps";

fn serve(store: &str, server: &Scripted) -> (Project, Serving) {
    let project = Project::new(format!(
        "store = {store:?}\nlisten = '127.0.0.1:0'\npacks = [{:?}]\n{}",
        pack("probe"),
        server.config()
    ));
    let host = Serving::start(&project);
    (project, host)
}

#[track_caller]
fn write(host: &Serving, headers: &str) {
    let steps = json!([call("write", json!({}))]).to_string();
    let run = host.send(&host.key, &format!("{INVOKE}{headers}"), steps).is(200).json();
    assert_contains!(run["output"][0].text(), "call");
}

#[test]
fn a_run_with_one_write_takes_few_round_trips() {
    const RUNS: usize = 20;
    let postgres = Postgres::start(&[]);
    let link = Link::to(postgres.port(), Duration::from_millis(20), f64::MAX);
    let server = Scripted::plain();
    let (_project, host) = serve(&link.store_url(), &server);
    for has_key in [false, true] {
        let trips = (0..RUNS).map(|run| {
            let key = format!("\nIdempotency-Key: {run:030}");
            let before = link.trips();
            write(&host, if has_key { &key } else { "" });
            link.trips() - before
        });
        // The claim, the answer and the finish. A key is stored first.
        assert_eq!(trips.min().unwrap(), 3 + usize::from(has_key));
    }
}

#[test]
fn connections_that_die_in_silence_are_given_up() {
    let postgres = Postgres::start(&[]);
    let link = Link::to(postgres.port(), Duration::ZERO, f64::MAX);
    let server = Scripted::plain();
    let (_project, host) = serve(&link.store_url(), &server);
    let crowd =
        || std::thread::scope(|scope| (0..32).for_each(|_| drop(scope.spawn(|| write(&host, "")))));
    crowd();
    link.silence();
    crowd();
    assert_eq!(postgres.query("SELECT count(*) FROM effects WHERE state = 'answered'"), "64");
    assert_eq!(server.calls("write"), 64);
}

#[test]
fn a_pack_that_takes_longer_to_send_than_a_transaction_may_idle_is_stored() {
    let postgres = Postgres::start(&[]);
    let size = std::fs::metadata(pack("probe")).unwrap().len() + (4 << 20);
    let link = Link::to(postgres.port(), Duration::ZERO, size as f64 / 13.0);
    let project = project(&format!("{}?pgbouncer=false", link.store_url()), "");
    // A custom section of 4 MiB, named `x`.
    let mut component = std::fs::read(pack("probe")).unwrap();
    component.extend([0, 0x80, 0x80, 0x80, 0x02, 1, b'x']);
    component.resize(component.len() + (4 << 20) - 2, 0);
    project.write("large.wasm", component);
    project.run(&["run", "large.wasm", "--input", "[]"]).succeeded();
}

#[test]
fn a_server_that_is_read_only_for_a_while_is_waited_out() {
    let postgres = Postgres::start(&[]);
    let server = Scripted::plain();
    let (_project, host) = serve(&postgres.store_url(), &server);
    write(&host, "");
    postgres.set("default_transaction_read_only", "on");
    eventually("it is not ready", || host.send("", "GET /readyz", "").status == 503);
    std::thread::scope(|scope| {
        scope.spawn(|| write(&host, ""));
        host.process.wait_for("trying again");
        postgres.set("default_transaction_read_only", "off");
    });
    assert_eq!(server.calls("write"), 2);
}

#[test]
fn check_warns_of_each_setting_that_can_lose_a_commit() {
    let postgres = Postgres::start(&[]);
    let project = project(&postgres.store_url(), "");
    postgres.set("synchronous_commit", "local");
    assert!(!works(&project).contains("warning"));

    let _standby = postgres.standby();
    postgres.set("fsync", "off");
    postgres.query("ALTER TABLE effects SET UNLOGGED");
    let said = works(&project);
    for cause in [
        "`fsync` is off",
        "`synchronous_commit` is `local`",
        "`synchronous_standby_names` is empty",
        "`effects` is unlogged",
    ] {
        assert_contains!(said, cause);
    }
    let (_project, host) = serve(&postgres.store_url(), &Scripted::plain());
    host.process.wait_for("`synchronous_commit` is `local`");

    postgres.query("ALTER TABLE effects SET LOGGED");
    for (name, value) in
        [("fsync", "on"), ("synchronous_commit", "on"), ("synchronous_standby_names", "*")]
    {
        postgres.set(name, value);
    }
    assert!(!works(&project).contains("warning"));
}

/// The fence takes only a weak lock, and must still see a takeover that it has waited for.
#[test]
fn a_claim_that_waits_behind_a_takeover_is_refused() {
    let postgres = Postgres::start(&[]);
    let gate = Gate::default();
    let held = gate.clone();
    let server = Scripted::on_call(move |_| {
        held.pass();
        Act::Default
    });
    let project = Project::new(format!(
        "store = {:?}\nlease = '1h'\n{}",
        postgres.store_url(),
        server.config()
    ));
    let run = project.spawn_steps(json!([call("read", json!({})), call("write", json!({}))]), &[]);
    gate.await_arrivals(1);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            postgres.query(
                "BEGIN; SELECT FROM runs FOR UPDATE; UPDATE runs SET epoch = epoch + 1; SELECT pg_sleep(3); COMMIT",
            )
        });
        let sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        eventually("the takeover has the lock", || postgres.query(sleeping) == "1");
        gate.open();
    });
    assert_contains!(run.wait().exited(1).stderr, "taken over");
    assert_eq!(
        (server.calls("write"), postgres.query("SELECT count(*) FROM effects")),
        (0, "0".into())
    );
}
