//! Tenants and keys that are kept in the store.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use packhost::{IfUnsettled, NewKey, Scope, ToolCall};
use packhost_tests::*;
use serde_json::{Value, json};

use super::*;

on_both_stores!(
    a_tenant_is_made_changed_and_audited_and_its_secret_is_never_shown,
    a_revoked_or_expired_key_ends_its_streams_on_every_host,
    a_revoked_grant_stops_a_running_packs_next_call,
);

fn with_bearer(token: &str) -> Value {
    json!({ "servers": { "s": { "bearer": { "value": token } } } })
}

fn last_authorization(server: &Scripted) -> String {
    server.requests("tools/call").last().unwrap().header("authorization").into()
}

fn a_tenant_is_made_changed_and_audited_and_its_secret_is_never_shown(database: Database) {
    let server = Scripted::plain();
    let project = project(&database, "", &server.config());
    let [one, other] = [(); 2].map(|()| Serving::start(&project));
    let read = || json!([call("read", json!({}))]);

    // The other host knows the key at once.
    let key = enrol(&one, "acme", with_bearer("first-secret"));
    seen(&other, &key, read())[0].result();
    assert_eq!(last_authorization(&server), "Bearer first-secret");

    // What is shown can be changed and put back, and the secret stays.
    let mut table = other.get("root", "/tenants/acme")["definition"].take();
    assert_eq!(table["servers"]["s"]["bearer"], json!({ "stored": true }));
    table["settings"] = json!({ "private.test.probe": { "plan": "gold" } });
    put(&other, "acme", table.clone()).is(200);
    put(&other, "acme", table.clone()).is(200);
    assert_contains!(
        seen(&other, &key, json!([call("read", json!({})), "settings"])).to_string(),
        "gold"
    );
    assert_eq!(last_authorization(&server), "Bearer first-secret");
    table["servers"]["s"]["url"] = "http://127.0.0.1:1/mcp".into();
    assert_contains!(
        put(&other, "acme", table).is(400).body,
        "no `bearer` is stored for this address"
    );

    let headers = json!({ "X-Api-Key": "second-secret", "X-Team": "blue" });
    let shown =
        put(&other, "acme", json!({ "servers": { "s": { "headers": headers } } })).is(200).body;
    assert_contains!(shown, "blue");
    eventually("the first host follows", || {
        seen(&one, &key, read());
        server.requests("tools/call").last().unwrap().header("x-api-key") == "second-secret"
    });

    let audit = one.get("root", "/tenants/acme/audit")["changes"].take();
    let line = |it: &Value| ["action", "actor", "subject"].map(|key| text(&it[key])).join(" ");
    assert_eq!(
        Vec::from_iter(audit.as_array().unwrap().iter().map(line)),
        [
            "changed operator:root servers.s, settings",
            "changed operator:root settings",
            "key-added operator:root app",
            "created operator:root servers.s",
        ]
    );
    let logs = [&one, &other].map(|host| host.process.output(None).stderr).concat();
    for place in [shown, logs, database.contents(), audit.to_string()] {
        for secret in ["first-secret", "second-secret", &key] {
            let in_hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
            assert!(!place.contains(secret) && !place.contains(&in_hex));
        }
    }
}

fn a_revoked_or_expired_key_ends_its_streams_on_every_host(database: Database) {
    let server = Scripted::plain();
    let project = project(&database, "", &server.config());
    let [one, other] = [(); 2].map(|()| Serving::start(&project));
    let key = enrol(&one, "acme", json!({}));
    let kept = issue(&one, "acme", json!({ "name": "kept", "scopes": ["runs"] }));
    let run = one.start_run(&key, PROBE, json!([{ "wait_for": ["never", null] }]));
    let streams = [&one, &other].map(|host| open_stream(host, &key, &run));
    let mut kept_stream = open_stream(&other, &kept, &run);

    one.send("root", "DELETE /tenants/acme/keys/app", "").is(204);
    assert_eq!(one.send(&key, "GET /runs", "").refusal(), "401 unauthenticated");
    // No host trusts its copy for longer, however busy the machine is.
    std::thread::sleep(Duration::from_millis(1100));
    assert_eq!(other.send(&key, "GET /runs", "").refusal(), "401 unauthenticated");
    streams.into_iter().for_each(await_end);
    one.send("root", "DELETE /tenants/acme/keys/app", "").is(404);

    let soon =
        humantime::format_rfc3339_millis(SystemTime::now() + Duration::from_secs(5)).to_string();
    let brief =
        issue(&one, "acme", json!({ "name": "app", "scopes": ["runs"], "expiresAt": soon }));
    await_end(open_stream(&other, &brief, &run));
    other.send(&brief, "GET /runs", "").is(401);

    one.send(&kept, &format!("POST {run}/cancel"), "").is(200);
    assert_contains!(std::io::read_to_string(&mut kept_stream).unwrap(), "run.cancelled");
}

fn a_revoked_grant_stops_a_running_packs_next_call(database: Database) {
    let server = Scripted::plain();
    let gate = server.hold_at("read");
    let project = project(&database, "", &(server.config() + "max_in_flight = 1"));
    let [one, other] = [(); 2].map(|()| Serving::start(&project));
    let key = enrol(&one, "acme", json!({ "servers": { "s": {} } }));
    // The first write was allowed, and waits for its turn behind the read.
    let write = |n| call("write", json!({ "n": n }));
    let steps =
        json!([batch([call("read", json!({})), write(1)]), write(2), call("other", json!({}))]);
    let run = other.start_run(&key, PROBE, steps);
    gate.await_arrivals(1);
    put(&one, "acme", json!({ "servers": { "s": { "tools": ["read", "other"] } } })).is(200);
    std::thread::sleep(Duration::from_millis(1100));
    gate.open();
    let seen = await_output(&other, &key, &run);
    assert_eq!([seen[0][1].failure(), seen[1].failure()], ["refused forbidden none never"; 2]);
    assert_eq!([server.calls("write"), server.calls("other")], [0, 1]);
}

#[test]
fn a_table_that_reaches_for_the_hosts_own_is_refused_with_its_cause() {
    let server = Scripted::plain();
    let more = format!(
        "{}[tenants.fixed]\nkeys = [{{ {}, scopes = ['runs'] }}]",
        server.config(),
        key_line("fixed")
    );
    let database = Database::sqlite();
    let project = project(&database, "", &more);
    let host = Serving::start(&project);
    let grant = |grant: Value| json!({ "servers": { "s": grant } });
    let oauth = json!({ "client_id": "c", "client_secret": { "file": "/x" } });
    for (table, problem) in [
        (grant(json!({ "bearer": { "env": "KEY" } })), "write `bearer` as"),
        (grant(json!({ "bearer": { "value": "a", "env": "KEY" } })), "write `bearer` as"),
        (grant(json!({ "bearer": "plain" })), "write `bearer` as"),
        (grant(json!({ "bearer": { "stored": true } })), "no `bearer` is stored"),
        (grant(json!({ "headers": { "X": { "command": ["id"] } } })), "write `headers.X` as"),
        (grant(json!({ "oauth": oauth })), "write `oauth.client_secret` as"),
        (grant(json!({ "oauth": ["c", { "env": "KEY" }] })), "`oauth`"),
        (grant(json!([null, { "env": "KEY" }])), "an object"),
        (grant(json!(["http://localhost:1", { "env": "KEY" }])), "an object"),
        (grant(json!({ "env": { "A": "b" } })), "can set `env`"),
        (
            grant(json!({ "url": "http://localhost:1", "shared_credential": true })),
            "to another origin",
        ),
        (grant(json!({ "args": [] })), "can set `args`"),
        (grant(json!({ "client_key": "key.pem" })), "can set `client_key`"),
        (grant(json!({ "tool": [] })), "the nearest known key is `tools`"),
        (
            grant(json!({ "rules": [{ "when": "x", "then": "ask" }] })),
            "`servers.s.rules.when`: a rule's",
        ),
        (json!({ "servers": { "absent": {} } }), "there is no [servers.absent]"),
        (json!({ "limits": { "memory": "much" } }), "`limits.memory`"),
        (json!({ "limits": null }), "has a null"),
        (json!([]), "a JSON object"),
    ] {
        assert_contains!(put(&host, "acme", table).is(400).body, problem);
    }
    host.send("root", "GET /tenants/acme", "").is(404);
    put(&host, "a%00b", json!({})).is(400);
    assert_contains!(put(&host, "fixed", json!({})).is(409).body, "comes from the config file");
    host.send("root", "DELETE /tenants/fixed", "").is(409);
    host.send("root", "POST /tenants/acme/keys", r#"{"name":"k","scopes":["runs"]}"#).is(404);

    enrol(&host, "acme", json!({}));
    for (key, status) in [
        (json!({ "name": "app", "scopes": ["runs"] }), 409),
        (json!({ "name": "k", "scopes": [] }), 400),
        (json!({ "name": "operator:root", "scopes": ["runs"] }), 400),
        (json!({ "name": "k", "scopes": ["runs"], "user": " " }), 400),
        (json!({ "name": "k", "scopes": ["runs"], "expiresAt": "2020-01-01T00:00:00Z" }), 400),
        (json!({ "name": "k", "scopes": ["runs"], "expiresAt": "tomorrow" }), 400),
    ] {
        host.send("root", "POST /tenants/acme/keys", key.to_string()).is(status);
    }
}

#[test]
fn keys_in_the_table_are_replaced_with_it_and_are_nobody_elses() {
    let database = Database::sqlite();
    let project = project(&database, "", "");
    let host = Serving::start(&project);
    let listing = |name: &str| {
        let sha256 = key_line(name).rsplit('\'').nth(1).unwrap().to_owned();
        json!({ "keys": [{ "name": name, "sha256": sha256, "scopes": ["runs"], "user": "ada" }] })
    };
    let issued = enrol(&host, "acme", listing("old"));
    assert_eq!(host.get("old", "/me")["user"], "ada");
    put(&host, "other", listing("old")).is(409);
    put(&host, "other", listing("root")).is(409);
    put(&host, "acme", listing("new")).is(200);
    let statuses = ["old", "new", &issued].map(|key| host.send(key, "GET /me", "").status);
    assert_eq!(statuses, [401, 200, 200]);

    let shown = host.get("root", "/tenants/acme")["definition"].take();
    put(&host, "acme", shown.clone()).is(200);
    host.get("new", "/me");
    host.send("root", "DELETE /tenants/acme/keys/new", "").is(204);
    assert_contains!(put(&host, "acme", shown).is(409).body, "was revoked");
    host.send("new", "GET /me", "").is(401);

    put(&host, "beta", json!({})).is(200);
    let mut names = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(query) = cursor {
        let page = host.get("root", &format!("/tenants?limit=1{query}"));
        names.extend(page["tenants"].as_array().unwrap().iter().map(|it| it["name"].clone()));
        cursor = page["nextCursor"].as_str().map(|next| format!("&cursor={next}"));
    }
    assert_eq!(names, ["local", "acme", "beta"]);
}

#[test]
fn a_tenant_that_changes_keeps_its_processes_until_it_loses_their_server() {
    let database = Database::sqlite();
    let project = project(&database, "", &faulty_stdio(&[]));
    let host = Serving::start(&project);
    let key = enrol(&host, "acme", json!({ "servers": { "s": {} } }));
    let pid = || seen(&host, &key, json!([call("pid", json!({}))]))[0].text();
    let first = pid();
    let grant = json!({ "tools": ["p*"], "rules": [{ "tool": "x", "then": "deny" }] });
    put(&host, "acme", json!({ "limits": { "calls": 5 }, "servers": { "s": grant } })).is(200);
    assert_eq!(pid(), first);
    put(&host, "acme", json!({})).is(200);
    eventually("the process ends", || !is_alive(&first));
}

#[test]
fn a_tenant_that_a_restored_backup_lacks_loses_its_keys_and_processes() {
    let database = Database::sqlite();
    let project = project(&database, "", &faulty_stdio(&[]));
    let host = Serving::start(&project);
    let key = enrol(&host, "acme", json!({ "servers": { "s": {} } }));
    let pid = seen(&host, &key, json!([call("pid", json!({}))]))[0].text();
    database.execute(
        "BEGIN IMMEDIATE; DELETE FROM packhost_tenants; DELETE FROM packhost_keys;
        DELETE FROM packhost_tenant_changes; UPDATE packhost_tenant_head SET number = 0; COMMIT",
    );
    eventually("the process ends", || !is_alive(&pid));
    host.send(&key, "GET /me", "").is(401);
}

#[test]
fn a_host_that_has_lost_the_store_does_not_go_on_trusting_a_key() {
    let database = Database::sqlite();
    let project = project(&database, "", "");
    let host = Serving::start(&project);
    let key = enrol(&host, "acme", json!({}));
    host.get(&key, "/me");
    database.execute("ALTER TABLE packhost_tenant_head RENAME TO away");
    std::thread::sleep(Duration::from_millis(1100));
    assert_eq!(
        [&key, "root", "wrong"].map(|key| host.send(key, "GET /metrics", "").status),
        [503, 200, 401]
    );
    database.execute("ALTER TABLE away RENAME TO packhost_tenant_head");
    host.get(&key, "/me");
}

#[test]
fn the_command_line_manages_tenants_beside_a_service_and_rekeys_their_secrets() {
    let server = Scripted::plain();
    let database = Database::postgres();
    let project = project(&database, "", &server.config()).env("USER", "ops");
    let host = Serving::start(&project);
    project.run(&["tenants", "put", "acme", &with_bearer("token").to_string()]).succeeded();
    let key = project.run(&["tenants", "key", "acme", "app", "--user", "ada"]).succeeded().stdout;
    assert_eq!(host.get(key.trim(), "/me")["user"], "ada");
    assert_contains!(project.run(&["tenants"]).succeeded().stdout, "acme    store    active");
    assert_contains!(project.run(&["tenants", "show", "acme"]).succeeded().stdout, "runs,tools");

    let [old, new] = ["a", "b"].map(|digit| digit.repeat(64));
    let project = project.env("KEY", &new);
    let call = ["call", "s", "read", "--tenant", "acme"];
    assert_contains!(project.run(&call).exited(1).stderr, "encrypted with another key");
    let project = project.env("KEY", format!("{new},{old}"));
    assert_eq!(project.json(&["logins", "--rekey"])["rekeyed"], 1);
    let project = project.env("KEY", new);
    project.run(&call).succeeded();
    assert_eq!(last_authorization(&server), "Bearer token");

    project.run(&["tenants", "revoke", "acme", "app"]).succeeded();
    project.run(&["tenants", "delete", "acme"]).succeeded();
    let audit = project.json(&["tenants", "audit", "acme"])["changes"].take();
    assert_eq!([&audit[0]["action"], &audit[0]["actor"]], ["deleted", "ops (command line)"]);
    assert_eq!(audit.as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn an_embedder_manages_tenants_and_one_that_it_holds_follows_their_changes() {
    let server = Scripted::plain();
    let project = Project::new(format!("encryption_key = {{ file = 'key' }}\n{}", server.config()));
    project.write("key", "a".repeat(64));
    let host = project.host_builder().build().await.unwrap();
    let tenants = host.stored_tenants();
    tenants.put("acme", json!({ "servers": { "s": {} } }), "billing").await.unwrap();
    let issued =
        tenants.issue_key("acme", NewKey::new("app", [Scope::Runs]), "billing").await.unwrap();
    assert!(!format!("{issued:?}").contains(&issued.key));
    let acme = host.tenant("acme").await.unwrap();
    let read = || acme.call(ToolCall::new("s", "read"));
    read().await.unwrap().unwrap();
    tenants.put("acme", json!({}), "billing").await.unwrap();
    assert_eq!(read().await.unwrap().unwrap_err().code(), "not_found");
    tenants.delete("acme", IfUnsettled::Refuse, "billing").await.unwrap();
    assert!(read().await.is_err());
    // A new tenant with its name lends it nothing.
    tenants.put("acme", json!({ "servers": { "s": {} } }), "billing").await.unwrap();
    assert!(read().await.is_err());
    let oauth = json!({ "client_id": "c", "client_secret": { "vault": "v" }, "token_url": "http://localhost:1/t?key=SECRET" });
    let table = json!({ "servers": { "s": { "oauth": oauth } } });
    assert!(
        !format!("{:?}", tenants.put("acme", table, "billing").await.unwrap()).contains("SECRET")
    );
    assert_eq!(host.tenants().await.unwrap().len(), 2);
    host.shutdown().await;
}

#[test]
fn a_thousand_tenants_come_and_go_on_three_hosts_and_no_other_notices() {
    let server = Scripted::plain();
    let database = Database::postgres();
    let project = project(&database, "lease = '30s'", &server.config());
    let hosts = &[(); 3].map(|()| Serving::start(&project));
    let steady = &enrol(&hosts[0], "steady", with_bearer("steady"));
    let is_over = &AtomicBool::new(false);
    let load = |host: &Serving| {
        let mut runs = 0;
        while !is_over.load(Ordering::Relaxed) {
            seen(host, steady, json!([call("steady", json!({}))]))[0].result();
            runs += 1;
            std::thread::sleep(Duration::from_millis(50));
        }
        runs
    };
    let come_and_go = |n: usize| {
        let name = format!("t{n}");
        let host = |step: usize| &hosts[(n + step) % 3];
        let key = enrol(host(0), &name, with_bearer("first"));
        seen(host(1), &key, json!([call("write", json!({}))]))[0].result();
        put(host(2), &name, with_bearer("second")).is(200);
        host(0).send("root", &format!("DELETE /tenants/{name}"), "").is(204);
        host(1).send(&key, "GET /me", "").is(401);
    };
    let runs: usize = std::thread::scope(|scope| {
        let loads = hosts.each_ref().map(|host| scope.spawn(move || load(host)));
        let work = |worker| scope.spawn(move || (worker..1000).step_by(50).for_each(come_and_go));
        let ends: Vec<_> =
            Vec::from_iter((0..50).map(work)).into_iter().map(|it| it.join()).collect();
        is_over.store(true, Ordering::Relaxed);
        assert!(ends.iter().all(Result::is_ok));
        loads.map(|load| load.join().unwrap()).iter().sum()
    });
    assert_eq!([server.calls("steady"), server.calls("write")], [runs, 1000]);
    assert_eq!(database.number("SELECT count(*) FROM effects"), runs as i64);
    assert_eq!(hosts[2].get("root", "/tenants")["tenants"].as_array().unwrap().len(), 2);
}
