//! Refreshing, against refresh tokens that work once, as Notion's and Linear's do.

use std::sync::atomic::{AtomicUsize, Ordering};

use packhost_tests::*;
use serde_json::json;

use super::{Caller, LOGIN_REQUIRED, log_in, project, read, service_config};

on_both_stores!(a_kill_in_mid_refresh_at_worst_asks_for_a_new_login);

fn is_refresh(request: &Received) -> bool {
    request.body.contains("grant_type=refresh_token")
}

/// Each refresh takes effect, and its reply then waits at the gate.
fn hold_refreshes(hosted: &Hosted) -> Gate {
    let gate = Gate::default();
    let held = gate.clone();
    hosted.set_quirk(move |request, usual| {
        let reply = usual();
        if is_refresh(request) {
            held.pass();
        }
        reply
    });
    gate
}

fn logged_in(hosted: &Hosted, settings: &str) -> Project {
    let project = Project::new(hosted.server.config() + settings);
    log_in(&project, hosted, "ada", &[]);
    project
}

#[test]
fn hosts_on_postgres_refresh_once_for_each_expiry() {
    three_hosts_and_64_callers_cross_100_expiries(Database::postgres());
}

#[test]
fn hosts_on_sqlite_refresh_once_for_each_expiry() {
    three_hosts_and_64_callers_cross_100_expiries(Database::sqlite());
}

fn three_hosts_and_64_callers_cross_100_expiries(database: Database) {
    let hosted = Hosted::start();
    let config = format!("lease = '30s'\n{}", service_config(&hosted, "login = {}"));
    let project = project(&database, config);
    let hosts = [(); 3].map(|()| Serving::start(&project));
    Caller::tenant(&hosts[0], "a").log_in(&hosted, "ada");

    // In rounds, since a call that is slow enough to meet two expiries is rightly refused.
    for _ in 0..100 {
        hosted.accounts().expire_tokens();
        std::thread::scope(|scope| {
            for n in 0..64 {
                let caller = Caller::tenant(&hosts[n % 3], "a");
                let step = call(["read", "write"][n % 2], json!({}));
                scope.spawn(move || assert_eq!(caller.step(step).text(), "ada"));
            }
        });
    }
    let accounts = hosted.accounts();
    assert_eq!((accounts.refreshes, accounts.reuses, accounts.live_logins()), (100, 0, 1));
    assert_eq!(accounts.calls.len(), 100 * 64);
}

fn a_kill_in_mid_refresh_at_worst_asks_for_a_new_login(database: Database) {
    let hosted = Hosted::start();
    let project = project(&database, hosted.server.config());
    log_in(&project, &hosted, "ada", &[]);
    let gate = hold_refreshes(&hosted);
    // The write is the first request to meet the expiry.
    hosted.accounts().expire_at("write");
    let write = keyed("write", json!({}), "k");
    let running = project.spawn_steps(json!([write]), &[]);
    gate.await_arrivals(1);
    running.kill();
    gate.open();

    assert_eq!(project.step(write.clone()).failure(), LOGIN_REQUIRED);
    assert_eq!(project.json(&["effects", "--state", "unknown"])["effects"], json!([]));
    log_in(&project, &hosted, "ada", &[]);
    assert_eq!(project.step(write).text(), "ada");
    assert_eq!(hosted.accounts().calls.len(), 1);
}

#[test]
fn commands_that_start_together_share_one_refresh() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "");
    for round in 1..=3 {
        hosted.accounts().expire_tokens();
        let commands = [(); 8].map(|()| project.spawn(&["call", "s", "write"]));
        for command in commands {
            assert_contains!(command.wait().succeeded().stdout, "ada");
        }
        assert_eq!(hosted.accounts().refreshes, round);
    }
}

#[test]
fn a_failing_token_endpoint_is_no_logout_and_leaves_no_write_unknown() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "");
    let write = keyed("write", json!({}), "k");
    hosted.accounts().expire_tokens();
    let faults: [fn() -> Act; 3] = [|| Act::status(503), Act::close, || Act::json(200, "<html>")];
    for fault in faults {
        hosted.set_quirk(move |request, usual| if is_refresh(request) { fault() } else { usual() });
        assert_eq!(project.step(write.clone()).failure(), UNAVAILABLE);
    }
    hosted.set_quirk(|_, usual| usual());
    assert_eq!(project.step(write).text(), "ada");
    assert_eq!(hosted.accounts().calls.len(), 1);
}

#[test]
fn a_dead_refresh_token_is_sent_once() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "");
    hosted.accounts().revoke_all();
    for _ in 0..3 {
        assert_eq!(project.step(read()).failure(), LOGIN_REQUIRED);
    }
    assert_eq!(hosted.server.received().iter().filter(|it| is_refresh(it)).count(), 1);
}

#[test]
fn a_server_that_refuses_every_token_causes_no_storm_of_refreshes() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "");
    hosted.set_quirk(|request, usual| match request.method() {
        "tools/call" => Act::status(401),
        _ => usual(),
    });
    for seen in project.steps(json!(vec![read(); 5])).as_array().unwrap() {
        assert_eq!(seen.failure(), LOGIN_REQUIRED);
    }
    assert_eq!(hosted.accounts().refreshes, 1);
}

#[test]
fn a_token_is_renewed_before_it_expires_and_a_refresh_token_that_is_not_replaced_is_kept() {
    let hosted = Hosted::start();
    hosted.accounts().expires_in = Some(1.0);
    let project = logged_in(&hosted, "");
    let kept = hosted.accounts().secrets.last().unwrap().clone();
    hosted.set_quirk(|request, _| match is_refresh(request) {
        true => Act::json(200, json!({ "access_token": "new", "expires_in": 1 })),
        false => Act::Default,
    });
    project.steps(json!([{ "sleep": 1000 }, read(), { "sleep": 1000 }, read()]));
    let refreshes: Vec<_> = hosted.server.received().into_iter().filter(is_refresh).collect();
    assert!(refreshes.len() >= 2 && refreshes.iter().all(|it| it.form()["refresh_token"] == kept));
    let calls = hosted.server.requests("tools/call");
    assert!(calls.iter().all(|call| call.header("authorization") == "Bearer new"));
}

#[test]
fn a_write_that_meets_an_expired_token_is_sent_again_unless_its_server_is_strict() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "");
    hosted.accounts().expire_at("write");
    assert_eq!(project.step(call("write", json!({}))).text(), "ada");
    assert_eq!((hosted.server.calls("write"), hosted.accounts().calls.len()), (2, 1));

    project.configure(hosted.server.config() + "profile = 'strict'");
    project.run(&["pin", "s"]).succeeded();
    hosted.accounts().expire_at("write");
    let seen = project.step(call("write", json!({})));
    assert!(seen["kind"].is_string(), "{seen}");
    assert_eq!((hosted.server.calls("write"), hosted.accounts().calls.len()), (3, 1));
    assert_eq!(project.step(call("write", json!({}))).text(), "ada");
}

#[test]
fn a_401_after_a_round_of_input_leaves_the_write_unknown_and_unrepeated() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "");
    hosted.set_quirk(|request, usual| match (request.tool(), request.count) {
        ("write", 1) => Act::result(json!({ "resultType": "input_required", "requestState": "1" })),
        ("write", _) => Act::status(401),
        _ => usual(),
    });
    let write = keyed("write", json!({}), "k");
    assert_eq!(project.step(write.clone()).failure(), AMBIGUOUS);
    let sent = hosted.server.calls("write");
    assert_eq!(project.step(write).failure(), AMBIGUOUS);
    assert_eq!(hosted.server.calls("write"), sent);
    let first_rounds = hosted.server.requests("tools/call").into_iter();
    assert_eq!(first_rounds.filter(|it| it.params()["requestState"].is_null()).count(), 1);
}

#[test]
fn a_store_that_stalls_for_longer_than_the_lease_costs_no_second_refresh() {
    let (hosted, database) = (Hosted::start(), Database::sqlite());
    let project = project(&database, hosted.server.config());
    log_in(&project, &hosted, "ada", &[]);
    let gate = hold_refreshes(&hosted);
    hosted.accounts().expire_tokens();
    let first = project.spawn(&["call", "s", "read"]);
    gate.await_arrivals(1);

    // As after a stall: the lease has lapsed, and another process is the first to see that.
    first.pause();
    database.execute("UPDATE packhost_logins SET lease_until = 1");
    let second = project.spawn(&["call", "s", "read"]);
    eventually("it has seen that", || {
        database.number("SELECT lease_until FROM packhost_logins") != 1
    });
    first.signal(rustix::process::Signal::CONT);
    gate.open();
    for command in [first, second] {
        command.wait().succeeded();
    }
    assert_eq!(hosted.accounts().reuses, 0);
}

#[test]
fn a_person_who_must_come_back_is_asked_for_a_login() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "");
    hosted.accounts().expire_tokens();
    hosted.set_quirk(|request, usual| match is_refresh(request) {
        true => Act::json(400, json!({ "error": "interaction_required" })),
        false => usual(),
    });
    assert_eq!(project.step(read()).failure(), LOGIN_REQUIRED);
}

#[test]
fn a_write_between_input_rounds_outlasts_a_failing_token_endpoint() {
    let hosted = Hosted::start();
    let project = logged_in(&hosted, "elicitation = 'ask'");
    let failures = AtomicUsize::new(0);
    hosted.set_quirk(move |request, usual| match (request.tool(), request.count) {
        ("write", 1) => crate::input_rounds::question(json!([])),
        _ if is_refresh(request) && failures.fetch_add(1, Ordering::SeqCst) == 0 => {
            Act::status(503)
        }
        _ => usual(),
    });
    let parked =
        project.spawn_steps(json!([call("write", json!({}))]), &["--json"]).wait().exited(3).json();
    hosted.accounts().expire_tokens();
    let id = parked["interrupts"][0]["interruptId"].as_str().unwrap();
    assert_eq!(project.json(&["decide", id, "--answer", "{}"])["output"][0].text(), "ada");
    assert_eq!(hosted.accounts().calls.len(), 1);
}
