//! What one tenant, user or server must not get of another's through logins.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use packhost_tests::*;
use serde_json::{Value, json};

use super::{Begun, Caller, PROBE, in_path, project, service_config};

fn serve(config: String) -> (Serving, (Project, Database)) {
    let database = Database::sqlite();
    let project = project(&database, config);
    (Serving::start(&project), (project, database))
}

/// Gives the tenant `b` a server of its own under the same id.
fn with_own_server(config: &str, url: &str) -> String {
    let (before, after) = config.rsplit_once("servers.s = {}").unwrap();
    format!("{before}servers.s.url = {url:?}{after}")
}

#[test]
fn a_tenants_own_server_does_not_get_a_code_that_was_sent_to_the_shared_callback() {
    let (honest, own) = (Hosted::start(), Hosted::start());
    let (host, _rest) = serve(with_own_server(&service_config(&honest, ""), &own.server.url()));
    let [shared_link, own_link] = ["a", "b"].map(|key| Caller::tenant(&host, key).begin());
    let [shared, of_b] = [&shared_link, &own_link].map(|link| query_of(link));
    assert_ne!(shared["redirect_uri"], of_b["redirect_uri"]);

    let mixed_up = shared_link.replace(&shared["state"], &of_b["state"]);
    assert_eq!(visit(&honest.consent(&mixed_up, "ada")).status, 400);
    assert!(own.requests_to("/token").is_empty());
    Caller::tenant(&host, "b").log_in(&own, "bob");
}

#[test]
fn a_client_secret_stays_with_its_issuer_and_its_origin_for_every_tenant() {
    let (hosted, other) = (Hosted::start(), Hosted::start());
    let config =
        service_config(&hosted, "login = { client_id = 'ours', client_secret.file = 'key' }");
    let (host, _rest) = serve(config.clone());
    Caller::tenant(&host, "a").begin();
    let elsewhere = other.origin();
    hosted.set_quirk(move |request, usual| match request.path.contains("protected-resource") {
        true => usual().edit(|json| json["authorization_servers"] = json!([elsewhere])),
        false => usual(),
    });
    let first_of_b = host.send("root", "POST /logins\nPackhost-Tenant: b", r#"{"serverId":"s"}"#);
    assert_contains!(first_of_b.body, "set `login.issuer`");

    let moved = packhost::Config::from_toml(&with_own_server(&config, &other.server.url()), ".");
    assert_contains!(moved.err().unwrap().to_string(), "login.client_secret");
}

#[test]
fn a_server_with_no_metadata_cannot_speak_for_a_stated_issuer() {
    let issuer = Hosted::start();
    let stated = issuer.origin();
    let server = Hosted::with_quirk(move |request, usual| match &request.path {
        path if path.contains("protected-resource") => Act::status(404),
        path if path.ends_with("-server") => usual().edit(|json| json["issuer"] = json!(stated)),
        _ => Act::status(401),
    });
    let project =
        Project::new(format!("{}login.issuer = {:?}", server.server.config(), issuer.origin()));
    assert_eq!(query_of(&Begun::new(&project, &[]).link)["resource"], server.server.url());

    issuer.set_quirk(|_, _| Act::status(404));
    let refused = project.run(&["login", "s", "--no-browser"]).exited(1);
    assert_contains!(refused.stderr, "publishes no metadata");
}

#[test]
fn an_end_user_cannot_change_the_packs_that_others_run() {
    let hosted = Hosted::start();
    let (host, _rest) = serve(service_config(&hosted, "").replace("'logins',", "'packs',"));
    Caller::tenant(&host, "a").send("PUT /packs?name=report", "1").json()["digest"]
        .as_str()
        .unwrap();
    for ada in [Caller::user(&host, "ada"), Caller::tenant(&host, "ada")] {
        ada.send("PUT /packs?name=report", "2").is(403);
        ada.send("DELETE /packs/report", "").is(403);
        assert_eq!(ada.send("POST /invoke/report.main", "{}").json()["output"], 1);
    }
}

#[test]
fn a_key_for_scripts_and_approvals_decides_a_packs_interrupt() {
    let hosted = Hosted::start();
    let config = service_config(&hosted, "tools.write.approval = 'always'");
    let (before, after) = config.split_once("tenants.a = { keys = [").unwrap();
    let key = format!("{{ {}, scopes = ['scripts', 'approve'] }}", key_line("approver"));
    let (host, _rest) = serve(format!("{before}tenants.a = {{ keys = [{key}, {after}"));
    let steps = json!([call("write", json!({}))]);
    let run =
        Caller::tenant(&host, "a").send(&format!("POST /invoke/{PROBE}"), steps).is(202).json();
    let value = json!({ "interruptId": run["interrupts"][0]["interruptId"], "action": "decline" });
    let path = format!("POST /runs/{}/interrupts/steps", in_path(&run["runId"]));
    Caller::tenant(&host, "approver").send(&path, json!({ "resumeValue": value })).is(200);
}

#[test]
fn a_run_waits_for_a_login_that_ends_while_it_follows_a_task() {
    let has_ended = Arc::new(AtomicBool::new(false));
    let flag = has_ended.clone();
    let hosted = Hosted::with_quirk(move |request, usual| match (usual(), request.method()) {
        (refusal @ Act::Http { .. }, _) => refusal,
        (_, "tools/call") => Act::task("id"),
        (_, "tasks/get") if flag.load(SeqCst) => {
            Act::result(json!({ "status": "completed", "result": { "content": [] } }))
        }
        (_, "tasks/get") => Act::result(json!({ "status": "working" })),
        (usual, _) => usual,
    });
    let (host, _rest) = serve(service_config(&hosted, "login.wait = true"));
    let tenant = Caller::tenant(&host, "a");
    tenant.log_in(&hosted, "ada");
    let run = host.start_run("a", PROBE, json!([call("write", json!({}))]));
    let state = || -> Value { tenant.get("/effects")["effects"][0]["state"].clone() };
    eventually("the write is working", || state() == "working");
    hosted.accounts().revoke_all();
    eventually("it waits", || tenant.get("/interrupts")["interrupts"][0]["kind"] == "login");

    tenant.log_in(&hosted, "ada");
    has_ended.store(true, SeqCst);
    eventually("it completes", || tenant.get(&run)["status"] == "completed");
    assert_eq!((state(), hosted.accounts().calls.len()), (json!("answered"), 1));
}
