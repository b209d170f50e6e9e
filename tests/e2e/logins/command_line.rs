//! `login`, `logins` and `logout`.

use packhost_tests::*;
use serde_json::json;

use super::{Begun, LOGIN_REQUIRED, log_in, read};

#[test]
fn a_server_with_only_a_url_is_logged_in_to_listed_and_logged_out_of() {
    let hosted = Hosted::start();
    let project = Project::new(hosted.server.config());
    assert_eq!(project.step(read()).failure(), LOGIN_REQUIRED);

    let link = query_of(&log_in(&project, &hosted, "ada", &[]));
    assert_eq!([&link["resource"], &link["scope"]], [&hosted.server.url(), "basic"]);
    assert_eq!(hosted.requests_to("/register")[0].json["application_type"], "native");
    assert_eq!(project.step(read()).text(), "ada");
    let listed = &project.json(&["logins"])["logins"][0];
    assert_eq!([&listed["serverId"], &listed["state"], &listed["scope"]], ["s", "active", "basic"]);

    assert_eq!(project.json(&["logout", "s"])["revoked"], true);
    assert_eq!(hosted.accounts().live_logins(), 0);
    assert_eq!(project.json(&["logins"])["logins"], json!([]));
    assert_eq!(project.step(read()).failure(), LOGIN_REQUIRED);
    assert_contains!(project.run(&["logout", "s"]).stderr, "no login to server `s`");
}

#[test]
fn every_command_that_meets_a_401_names_the_command_to_run() {
    let hosted = Hosted::start();
    let project = Project::empty();
    let server = format!("s={}", hosted.server.url());
    let script = "return await tools.s.write({})";
    for command in [&["call", "s", "write"][..], &["eval", script], &["tools"], &["check"]] {
        let output = project.run(&[command, &["--server", &server]].concat());
        assert_contains!(output.stderr, "To log in to `s`, run: packhost login s --server ");
    }
    assert!(hosted.accounts().calls.is_empty());
}

#[test]
fn a_pasted_address_ends_a_login_and_a_slip_or_a_stray_visit_does_not() {
    let hosted = Hosted::start();
    let project = Project::new(hosted.server.config());
    let Begun { mut process, link } = Begun::new(&project, &[]);
    let address = hosted.consent(&link, "ada");
    assert_eq!(visit(&address.replace("state=", "state=other")).status, 400);
    process.type_in(&format!("what I had copied before\n{link}\n"));
    process.wait_for("not the whole address");
    process.type_in(&format!("  \"{address}\"\r\n"));
    process.wait().succeeded();
    assert_eq!(project.step(read()).text(), "ada");
}

#[test]
fn a_refusal_in_the_browser_fails_the_command_and_keeps_the_earlier_login() {
    let hosted = Hosted::start();
    let project = Project::new(hosted.server.config());
    log_in(&project, &hosted, "ada", &[]);
    let Begun { process, link } = Begun::new(&project, &[]);
    let query = query_of(&link);
    let page = visit(&format!(
        "{}?error=access_denied&error_description=%3Cb%3Eno%1B&state={}",
        query["redirect_uri"], query["state"]
    ));
    assert!(!page.body.contains("<b>"), "{}", page.body);
    let output = process.wait();
    assert_ne!(output.code, Some(0));
    assert_contains!(output.stderr, "access_denied");
    assert!(!output.stderr.contains('\x1b'));
    assert_eq!(project.step(read()).text(), "ada");
}

#[test]
fn an_editors_entry_needs_no_config_and_gives_its_client() {
    let hosted = Hosted::start();
    let project = Project::empty().env("SECRET", "hush");
    let oauth = json!({ "clientId": "editor", "clientSecret": "${SECRET}", "scopes": ["a", "b"] });
    let entry = json!({ "type": "http", "url": hosted.server.url(), "oauth": oauth });
    project.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    let args = ["--mcp-config", "mcp.json"];

    let link = query_of(&log_in(&project, &hosted, "ada", &args));
    assert_eq!([&link["client_id"], &link["scope"]], ["editor", "a b"]);
    assert_eq!(hosted.requests_to("/token")[0].header("authorization"), "Basic ZWRpdG9yOmh1c2g=");
    assert_eq!(hosted.accounts().registrations, 0);
    let result = project.json(&[&["call", "s", "read"][..], &args].concat());
    assert_eq!(result["content"][0]["text"], "ada");
}

#[test]
fn a_call_for_more_scopes_is_kept_for_the_next_login() {
    let hosted = Hosted::start();
    let project = Project::new(hosted.server.config());
    log_in(&project, &hosted, "ada", &[]);
    let admin = keyed("admin", json!({}), "k");
    let refused = project.step(admin.clone());
    assert_eq!(refused.failure(), LOGIN_REQUIRED);
    assert_contains!(refused["details"], "insufficient-scope");
    assert_eq!(project.json(&["logins"])["logins"][0]["state"], "challenged");
    assert_eq!(project.step(read()).text(), "ada");

    assert_eq!(query_of(&log_in(&project, &hosted, "ada", &[]))["scope"], "basic admin");
    assert_eq!(project.step(admin).text(), "ada");
}

#[test]
fn a_token_does_not_follow_its_server_to_another_url() {
    let (hosted, other) = (Hosted::start(), Hosted::start());
    let project = Project::new(hosted.server.config());
    log_in(&project, &hosted, "ada", &[]);
    project.configure(other.server.config());
    assert_eq!(project.step(read()).failure(), LOGIN_REQUIRED);
    assert!(other.server.received().iter().all(|it| it.header("authorization").is_empty()));
    assert_contains!(project.run(&["login", "s"]).exited(1).stderr, "`packhost logout s` first");
}

#[test]
fn a_running_host_notices_a_login_to_a_server_that_also_serves_strangers() {
    let hosted = Hosted::with_quirk(|request, usual| {
        let is_stranger = request.path == "/mcp" && request.header("authorization").is_empty();
        if is_stranger { Act::Default } else { usual() }
    });
    let project = Project::new(super::service_config(&hosted, ""));
    let host = Serving::start(&project);
    let caller = super::Caller::tenant(&host, "a");
    assert_eq!(caller.step(read()).text(), "call 1");
    log_in(&project, &hosted, "ada", &["--tenant", "a"]);
    eventually("its calls carry the login", || caller.step(read()).text() == "ada");
}

#[test]
fn a_rotated_key_in_a_header_is_tried_before_a_login_is_asked_for() {
    let hosted = Hosted::start();
    let header =
        "headers.X-Api-Key = { command = ['sh', '-c', 'echo >> n; wc -l < n'], ttl = '1h' }";
    let project = Project::new(hosted.server.config() + header);
    hosted.set_quirk(|request, usual| match (request.tool(), request.header("x-api-key")) {
        ("write", "1") => usual(),
        _ => Act::Default,
    });
    let output = project.run(&["call", "s", "write"]).succeeded();
    assert!(!output.stderr.contains("To log in"), "{}", output.stderr);
}

#[test]
fn a_configured_client_is_not_taken_to_another_issuer() {
    let (hosted, other) = (Hosted::start(), Hosted::start());
    let project = Project::new(hosted.server.config() + "login.client_id = 'ours'");
    log_in(&project, &hosted, "ada", &[]);
    let elsewhere = other.origin();
    hosted.set_quirk(move |request, usual| match request.path.contains("protected-resource") {
        true => usual().edit(|json| json["authorization_servers"] = json!([elsewhere])),
        false => usual(),
    });
    let output = project.run(&["login", "s", "--no-browser"]).exited(1);
    assert_contains!(output.stderr, "set `login.issuer`");
}

#[test]
fn a_login_page_that_is_no_web_page_is_never_shown() {
    let hosted = Hosted::with_quirk(|request, usual| match request.path.ends_with("-server") {
        true => usual().edit(|json| json["authorization_endpoint"] = "javascript:go()".into()),
        false => usual(),
    });
    let output = Project::new(hosted.server.config()).run(&["login", "s", "--no-browser"]);
    assert!(!output.exited(1).stderr.contains("code_challenge"));
}

#[test]
fn mistakes_in_a_login_table_name_their_fix() {
    for (line, expected) in [
        ("login.per = 'person'", "`tenant` or `user`"),
        ("login.client_secret.env = 'X'", "needs its `login.client_id`"),
        ("login.parameters.state = 'x'", "sets `state` itself"),
        ("login.redirect_uri = 'https://example.com/'", "http://localhost:8080/callback"),
        ("login = {}\nbearer.env = 'X'", "login"),
    ] {
        let project = Project::new(Scripted::plain().config() + line);
        assert_contains!(project.run(&["logins"]).exited(2).stderr, expected);
    }
}

#[test]
fn a_login_whose_server_is_not_given_is_unused_and_is_not_dropped_unrevoked() {
    let hosted = Hosted::start();
    let project = Project::empty();
    let server = format!("s={}", hosted.server.url());
    log_in(&project, &hosted, "ada", &["--server", &server]);
    assert_eq!(project.json(&["logins"])["logins"][0]["state"], "unused");
    assert_contains!(project.run(&["logout", "s"]).exited(1).stderr, "cannot be revoked");
    assert_eq!(project.json(&["logout", "s", "--server", &server])["revoked"], true);
}
