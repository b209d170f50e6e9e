//! Chromium logs in through `oidc-provider`, to a server on the official SDK.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use packhost_tests::*;
use serde_json::json;

use super::{Caller, PROBE, in_path};

const SLOW: Duration = Duration::from_secs(300);

fn whoami() -> serde_json::Value {
    call("whoami", json!({}))
}

fn with_chromium(project: Project) -> Project {
    project.env("CHROMIUM", in_repository(".tools/chromium").display())
}

#[test]
fn the_command_line_opens_a_browser_refreshes_and_revokes() {
    let server = Peer::start("protected", "http");
    let project = with_chromium(Project::new(server.config()));
    let script = in_repository("tests/peers/login.mjs");
    project.write("browser", format!("#!/bin/sh\nexec {:?} {script:?} link \"$1\" ada", node()));
    std::fs::set_permissions(project.path("browser"), PermissionsExt::from_mode(0o755)).unwrap();
    let project = project.env("BROWSER", "./browser");

    project.spawn(&["login", "s"]).wait_up_to(SLOW).succeeded();
    let seen = project.steps(json!([whoami(), call("expire", json!({})), whoami()]));
    assert_eq!([seen[0].text(), seen[2].text()], ["ada", "ada"]);
    assert_eq!(project.json(&["logout", "s"])["revoked"], true);
}

#[test]
fn the_console_logs_a_waiting_user_in_and_another_out() {
    let server = Peer::start("protected", "http");
    let project = with_chromium(Project::new(format!(
        "listen = '127.0.0.1:0'\npacks = [{:?}]\n{}login = {{ per = 'user', wait = true }}",
        pack("probe"),
        server.config()
    )));
    let host = Serving::start(&project);
    let user = Caller { host: &host, key: &host.key, user: Some("Zoë") };
    let run = user.send(&format!("POST /invoke/{PROBE}"), json!([whoami()])).is(202).json();

    let mut browser = project.command(node());
    browser.arg(in_repository("tests/peers/login.mjs"));
    browser.args(["console", &format!("http://{}/console", host.address), &host.key]);
    Running::start(&mut browser).wait_up_to(SLOW).succeeded();

    let details = format!("/runs/{}/details", in_path(&run["runId"]));
    eventually("the run ends", || user.get(&details)["status"] == "completed");
    assert_eq!(user.get(&details)["output"][0].text(), "zoe");
    let logins = host.get(&host.key, "/logins")["logins"].take();
    assert_eq!((logins.as_array().unwrap().len(), &logins[0]["user"]), (1, &json!("Zoë")));
}
