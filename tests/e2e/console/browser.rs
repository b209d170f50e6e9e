//! The scenarios are in `tests/peers/console`. Here are their hosts, and what their servers must have seen.

use std::time::Duration;

use packhost_tests::*;
use serde_json::{Value, json};

use super::servers::Troubled;
use super::{MARKUP, bank, config};

/// Runs each `fn name(screen: &str)` at a desktop's width and at a phone's.
macro_rules! on_both_screens {
    ($($name:ident),* $(,)?) => {
        mod desktop {
            $(#[test] fn $name() { super::$name("desktop") })*
        }
        mod phone {
            $(#[test] fn $name() { super::$name("phone") })*
        }
    };
}

on_both_screens!(
    clicks_in_one_place_approve_one_call,
    a_card_names_its_tenant_and_rule_and_hides_nothing,
    every_kind_of_card_is_decided_and_markup_stays_text,
    a_silent_host_is_not_all_well,
    tenants_that_come_and_go_are_followed,
    servers_show_their_true_state,
    the_catalog_is_searched_and_the_packs_stay_fresh,
    runs_are_searched_in_the_store,
    every_unknown_write_has_a_form_and_the_ledger_says_who_decided,
    every_link_survives_a_reload_and_a_sign_in,
    a_question_has_titles_and_plain_errors,
    a_nodes_form_follows_references_and_starts_one_run,
    an_upload_shows_progress_and_says_what_to_do,
    a_script_fails_at_a_line_and_is_retried_without_writing_twice,
    a_retry_is_not_started_on_a_plan_that_has_changed,
    schedules_and_sleeping_runs_are_managed,
    an_operator_manages_tenants_and_keys,
);

fn drive(project: &Project, scenario: &str, screen: &str, url: &str, given: &Value) {
    let mut browser = project.command(node());
    browser.arg(in_repository("tests/peers/console/run.mjs"));
    browser.args([scenario, screen, url, &given.to_string()]);
    browser.env("CHROMIUM", in_repository(".tools/chromium"));
    Running::start(&mut browser).wait_up_to(Duration::from_secs(600)).succeeded();
}

/// Plays a scenario against one host, and gives its server.
fn play(scenario: &str, screen: &str) -> Scripted {
    play_with("", scenario, screen)
}

/// `settings` are more keys of the server's.
fn play_with(settings: &str, scenario: &str, screen: &str) -> Scripted {
    let server = bank();
    let project = Project::new(config(&(server.config() + settings), ""));
    let host = Serving::start(&project);
    let given = json!({ "markup": MARKUP, "pid": host.process.id() });
    drive(&project, scenario, screen, &format!("http://{}", host.address), &given);
    server
}

fn clicks_in_one_place_approve_one_call(screen: &str) {
    let sent = play("clicksInOnePlace", screen).requests("tools/call");
    assert_eq!(sent.iter().map(Received::args).collect::<Vec<_>>(), [&json!({ "amount": 601 })]);
}

fn a_card_names_its_tenant_and_rule_and_hides_nothing(screen: &str) {
    play("wholeCards", screen);
}

fn every_kind_of_card_is_decided_and_markup_stays_text(screen: &str) {
    let server = play_with("on_unknown = 'wait'\n", "everyKindOfCard", screen);
    assert_eq!([MARKUP, "lost"].map(|tool| server.calls(tool)), [1, 1]);
}

fn a_silent_host_is_not_all_well(screen: &str) {
    play("silentHost", screen);
}

fn tenants_that_come_and_go_are_followed(screen: &str) {
    play("tenantsComeAndGo", screen);
}

fn servers_show_their_true_state(screen: &str) {
    let troubled = Troubled::start();
    let url = format!("http://{}", troubled.host.address);
    drive(&troubled.project, "servers", screen, &url, &json!({}));
}

fn the_catalog_is_searched_and_the_packs_stay_fresh(screen: &str) {
    play("catalogAndPacks", screen);
}

fn runs_are_searched_in_the_store(screen: &str) {
    play("search", screen);
}

fn every_unknown_write_has_a_form_and_the_ledger_says_who_decided(screen: &str) {
    let server = play("ledger", screen);
    assert_eq!(["lost", "transfer"].map(|tool| server.calls(tool)), [53, 0]);
}

fn every_link_survives_a_reload_and_a_sign_in(screen: &str) {
    play("links", screen);
}

fn a_question_has_titles_and_plain_errors(screen: &str) {
    let server = bank();
    let project = Project::new(config(&server.config(), ""));
    let host = Serving::start(&project);
    drive(&project, "questionForm", screen, &format!("http://{}", host.address), &json!({}));
    eventually("the answer is sent", || server.calls("asks") == 2);
    assert_contains!(
        server.requests("tools/call")[1].body,
        r#""content":{"amount":9007199254740993,"notify":["m"],"speed":"f","sure":true}"#
    );
}

fn a_nodes_form_follows_references_and_starts_one_run(screen: &str) {
    play("nodeForm", screen);
}

fn an_upload_shows_progress_and_says_what_to_do(screen: &str) {
    play("uploads", screen);
}

fn a_script_fails_at_a_line_and_is_retried_without_writing_twice(screen: &str) {
    assert_eq!(play("scriptAndRetry", screen).calls("write"), 1);
}

fn a_retry_is_not_started_on_a_plan_that_has_changed(screen: &str) {
    assert_eq!(play("changedPlan", screen).calls("lost"), 1);
}

fn schedules_and_sleeping_runs_are_managed(screen: &str) {
    play("schedulesAndSleepers", screen);
}

fn an_operator_manages_tenants_and_keys(screen: &str) {
    play("tenantsAndKeys", screen);
}

#[test]
fn a_real_servers_question_is_answered_through_a_proxy_before_two_hosts() {
    let server = Peer::start("typescript-2", "json");
    let database = Database::postgres();
    let project = database.project(config(&server.config(), ""));
    let hosts = [(); 2].map(|()| Serving::start(&project));
    let proxy = Nginx::balancing(&[&hosts[0].address, &hosts[1].address], &Authority::default());
    let url = format!("https://localhost:{}", proxy.port());
    drive(&project, "behindProxy", "desktop", &url, &json!({}));
    for host in &hosts {
        assert_contains!(host.send("root", "GET /metrics", "").body, "/attention");
    }
}
