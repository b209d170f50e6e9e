//! End users: each has their own logins, keys and runs.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{Caller, LOGIN_REQUIRED, PROBE, in_path, log_in, project, read, service_config};

const PER_USER: &str = "login.per = 'user'\n";

on_both_stores!(
    each_user_has_their_own_token_listing_and_keys,
    no_route_shows_a_user_what_is_anothers,
    a_key_that_was_used_before_per_changed_is_refused,
);

fn each_user_has_their_own_token_listing_and_keys(database: Database) {
    let hosted = Hosted::start();
    let project = project(&database, service_config(&hosted, PER_USER));
    let host = Serving::start(&project);
    let write = keyed("write", json!({}), "same");
    for name in ["ada", "Zoë / 7"] {
        let user = Caller::user(&host, name);
        assert_eq!(user.step(write.clone()).failure(), LOGIN_REQUIRED);
        user.log_in(&hosted, &name[..2]);
    }
    for name in ["ada", "Zoë / 7", "ada"] {
        let (user, person) = (Caller::user(&host, name), &name[..2]);
        assert_eq!(user.step(write.clone()).text(), person);
        let request = format!("POST /invoke/{PROBE}\nIdempotency-Key: the-same-key-for-both-users");
        assert_eq!(user.send(&request, json!([read()])).json()["output"][0].text(), person);
        let tools = user.get("/tools?source=mcp").to_string();
        assert!(tools.contains(&format!("of_{person}")) && tools.matches("s.of_").count() == 1);
    }
    assert_eq!(hosted.accounts().calls.len(), 4);
    assert_eq!(hosted.accounts().registrations, 1);

    let nobody = Caller::tenant(&host, "a");
    assert_eq!(nobody.step(write).failure(), LOGIN_REQUIRED);
    assert_eq!(nobody.get("/logins")["logins"].as_array().unwrap().len(), 2);
    assert_eq!(Caller::tenant(&host, "ada").step(read()).text(), "ad");
    let posing = Caller { host: &host, key: "ada", user: Some("Zoë / 7") };
    assert_eq!(posing.send("GET /logins", "").refusal(), "403 forbidden");
    let namesake = Caller { host: &host, key: "b", user: Some("ada") };
    assert_eq!(namesake.step(read()).failure(), LOGIN_REQUIRED);
}

fn no_route_shows_a_user_what_is_anothers(database: Database) {
    let hosted = Hosted::with_quirk(|request, usual| match request.tool() {
        "lost" => Act::close(),
        _ => usual(),
    });
    let rules = format!("{PER_USER}tools.gated.approval = 'always'");
    let project = project(&database, service_config(&hosted, &rules));
    let host = Serving::start(&project);
    let (ada, bob) = (Caller::user(&host, "ada"), Caller::user(&host, "bob"));
    ada.log_in(&hosted, "ada");
    let steps = json!([keyed("lost", json!({}), "k"), call("gated", json!({}))]);
    let run = ada.send(&format!("POST /invoke/{PROBE}"), steps).is(202).json();
    let interrupt = &run["interrupts"][0]["interruptId"];
    let effect = ada.get("/effects")["effects"][0].take();
    let ids = [&run["runId"], &effect["effectId"], interrupt].map(|id| &id.as_str().unwrap()[2..]);

    let mut tried = 0;
    for (path, operations) in host.get("", "/openapi.json")["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let is_of_one =
                ["{runId}", "{effectId}", "{serverId}"].iter().any(|it| path.contains(it));
            if operation["security"] == json!([]) || !is_of_one && method != "get" {
                continue;
            }
            let body = match path.rsplit('/').next().unwrap() {
                "{nodeId}" => {
                    json!({ "resumeValue": { "interruptId": interrupt, "action": "accept" } })
                }
                "reconcile-error" => {
                    json!({ "eventId": uuid::Uuid::nil().to_string(), "attemptId": effect["attemptId"], "effect": "applied", "message": "m" })
                }
                _ => json!({}),
            };
            let path = path
                .replace("{runId}", &in_path(&run["runId"]))
                .replace("{effectId}", &in_path(&effect["effectId"]))
                .replace("{nodeId}", "steps")
                .replace("{serverId}", "s");
            let answer = bob.send(&format!("{} {path}", method.to_uppercase()), body);
            let shows =
                ids.iter().chain(&["ada"]).any(|it| answer.body.contains(&format!("{it}\"")));
            let is_hidden = if is_of_one { [403, 404].contains(&answer.status) } else { !shows };
            assert!(is_hidden, "{method} {path}: {answer:?}");
            tried += 1;
        }
    }
    assert!(tried > 20);
    let arguments = json!({ "name": "get_run", "arguments": { "runId": run["runId"] } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments });
    let told = bob.send("POST /mcp/agent\nAccept: application/json", request).body;
    assert!(!told.contains("gated"), "{told}");
    let runs = |minute: &Value| minute["runs"].as_u64().unwrap();
    assert_eq!(bob.get("/stats")["minutes"].as_array().unwrap().iter().map(runs).sum::<u64>(), 0);

    assert_eq!(ada.get("/interrupts")["interrupts"][0]["user"], "ada");
    assert_eq!(ada.get("/effects")["effects"][0], effect);
    assert_eq!(ada.get("/logins")["logins"][0]["state"], "active");
}

fn a_key_that_was_used_before_per_changed_is_refused(database: Database) {
    let hosted = Hosted::start();
    let project = project(&database, hosted.server.config());
    let write = |key, args: &[&str]| {
        project.run(&[&["call", "s", "write", "--json", "--key", key], args].concat()).json()
    };
    let for_ada = ["--user", "ada"];
    let shared = project.read("packhost.toml");
    log_in(&project, &hosted, "team", &[]);
    assert_eq!(write("first", &for_ada)["content"][0]["text"], "team");

    project.configure(shared.clone() + PER_USER);
    log_in(&project, &hosted, "ada", &for_ada);
    assert_eq!(write("first", &for_ada)["error"]["code"], "idempotency_key_mismatch");
    assert_eq!(write("second", &for_ada)["content"][0]["text"], "ada");

    project.configure(shared);
    assert_eq!(write("second", &[])["error"]["code"], "idempotency_key_mismatch");
    assert_eq!(hosted.accounts().calls.len(), 2);
}

#[test]
fn a_forwarded_link_gives_nobody_a_token() {
    let hosted = Hosted::start();
    let project = Project::new(service_config(&hosted, PER_USER));
    let host = Serving::start(&project);
    let (sender, reader) = (Caller::user(&host, "mallory"), Caller::user(&host, "bob"));
    let page = visit(&hosted.consent(&sender.begin(), "bob"));
    assert_contains!(page.body, "Do not share it");
    let code = code_on(page);

    let namesake = Caller { host: &host, key: "b", user: Some("mallory") };
    for caller in [reader, Caller::tenant(&host, "a"), namesake] {
        assert_eq!(caller.confirm(&code).refusal(), "404 not_found");
    }
    for caller in [sender, reader] {
        assert_eq!(caller.step(read()).failure(), LOGIN_REQUIRED);
        assert_eq!(caller.get("/logins")["logins"], json!([]));
    }
}

#[test]
fn a_user_can_neither_make_nor_end_the_whole_tenants_login() {
    let hosted = Hosted::start();
    let project = Project::new(service_config(&hosted, "login = {}"));
    let host = Serving::start(&project);
    Caller::tenant(&host, "a").log_in(&hosted, "team");
    let user = Caller::user(&host, "ada");
    assert_eq!(user.send("POST /logins", json!({ "serverId": "s" })).refusal(), "403 forbidden");
    assert_eq!(user.send("DELETE /logins/s", "").refusal(), "404 not_found");
    assert_eq!(user.step(read()).text(), "team");
}

#[test]
fn a_user_header_that_cannot_be_read_is_not_taken_for_none() {
    let hosted = Hosted::start();
    let project = Project::new(service_config(&hosted, PER_USER));
    let host = Serving::start(&project);
    for header in ["", "ada\nPackhost-User: bob", &"x".repeat(257)] {
        assert_eq!(Caller::user(&host, header).send("GET /runs", "").status, 400);
    }
}

#[test]
fn only_the_latest_users_keep_a_connection() {
    let hosted = Hosted::start();
    let project = Project::new(service_config(&hosted, &format!("{PER_USER}max_user_clients = 5")));
    let host = Serving::start(&project);
    let open_files =
        || std::fs::read_dir(format!("/proc/{}/fd", host.process.id())).unwrap().count();
    let serve = |number: usize| {
        let name = format!("user{number}");
        Caller::user(&host, &name).log_in(&hosted, &name);
        assert_eq!(Caller::user(&host, &name).step(read()).text(), name);
    };
    (0..10).for_each(serve);
    let before = open_files();
    (10..60).for_each(serve);
    eventually("the others' connections are closed", || open_files() < before + 10);

    let handshakes = || hosted.server.requests("server/discover").len();
    for (name, more) in [("user59", 0), ("user0", 1)] {
        let before = handshakes();
        assert_eq!(Caller::user(&host, name).step(read()).text(), name);
        assert_eq!(handshakes(), before + more);
    }
}
