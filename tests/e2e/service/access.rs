//! Nobody learns anything of a tenant without its key and the scope.

use std::sync::Arc;

use packhost::{Config, Scope, Service, Tenant, TenantKey, Tenants};
use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, serve};

/// Walks the OpenAPI document, so that a new route cannot be left out.
#[test]
fn on_every_route_another_tenant_another_user_a_key_without_the_scope_and_no_key_learn_nothing() {
    let server = Scripted::start(|request| match request.method() {
        "tools/list" => Act::tools(json!([{ "name": "private-tool" }])),
        "tools/call" => Act::close(),
        _ => Act::Default,
    });
    let (_project, host) = serve("", &server, "");
    // All that is private belongs to the user `ada` of the stored tenant `t`.
    let root = |request: &str, body: Value| host.send("root", request, body.to_string()).json();
    let issue = |tenant: &str, key: Value| {
        root(&format!("POST /tenants/{tenant}/keys"), key)["key"].as_str().unwrap().to_owned()
    };
    let scopes = host.get("root", "/me")["scopes"].take();
    root("PUT /tenants/t", json!({ "servers": { "s": {} } }));
    root("PUT /tenants/other", json!({ "servers": { "s": { "tools": ["read"] } } }));
    root("PUT /tenants/private.test.arithmetic", json!({}));
    let [ada, eve] = ["ada", "eve"]
        .map(|user| issue("t", json!({ "name": user, "scopes": scopes, "user": user })));
    let [approver, signaller] =
        ["approve", "signals"].map(|scope| issue("t", json!({ "name": scope, "scopes": [scope] })));
    let stranger = issue("other", json!({ "name": "stranger", "scopes": scopes }));
    let uploader = issue("t", json!({ "name": "uploader", "scopes": ["packs"] }));
    host.send(&uploader, "PUT /packs", std::fs::read(pack("arithmetic")).unwrap()).is(200);
    let schedule = json!({ "every": "1h", "node": PROBE, "input": [{ "log": "private-input" }] });
    host.send(&ada, "PUT /schedules/private.test.arithmetic", schedule.to_string()).is(200);
    let steps = json!([{ "count": "private-input" }, call("private-tool", json!({ "a": "private-input" }))]);
    let run = host.start_run(&ada, PROBE, steps);
    host.events(&ada, &run);
    let effect = host.get(&ada, "/effects")["effects"][0].take();
    let real =
        [&run[10..], &effect["effectId"].as_str().unwrap()[2..], "arithmetic", "private-tool"];
    let unreal = ["0000000000000000", "0000000000000000", "absent", "absent"];
    // A tenant's users share its packs and its tools.
    let not_adas = [unreal[0], unreal[1], real[2], real[3]];
    let reconciliation = json!({ "eventId": uuid::Uuid::nil().to_string(), "attemptId": effect["attemptId"], "effect": "applied", "message": "m" });

    let mut guarded = 0;
    for (path, operations) in host.get("", "/openapi.json")["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let ask = |key: &str, [run, effect, pack, tool]: [&str; 4], owner: &str| {
                let path = path
                    .replace("{runId}", &format!("{owner}%2F{run}"))
                    .replace("{effectId}", &format!("{owner}%2F{effect}"));
                let path = path
                    .replace("{nodeId}", "steps")
                    .replace("{serverId}", "s")
                    .replace("{keyName}", "ada")
                    .replace("{name}", &format!("private.test.{pack}"))
                    .replace("{typeId}", &format!("private.test.{pack}.add"));
                let body = match path.rsplit('/').next().unwrap() {
                    "runs" => json!({ "workflowId": format!("private.test.{pack}.add") }),
                    "mcp" | "agent" => json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }),
                    "reconcile-error" => reconciliation.clone(),
                    _ => json!({}),
                };
                let request = format!(
                    "{} {}\nAccept: application/json, text/event-stream",
                    method.to_uppercase(),
                    path.replace("{toolId}", &format!("mcp:s.{tool}"))
                );
                let answer = host.send(key, &request, body.to_string());
                (
                    answer.status,
                    [run, effect, pack].iter().fold(answer.body.clone(), |body, asked| {
                        if answer.status >= 400 { body.replace(asked, "") } else { body }
                    }),
                )
            };
            let is_public = operation["security"] == json!([]);
            guarded += usize::from(!is_public);
            let security = operation["security"].to_string();
            let lacking = if security.contains("approve") { &signaller } else { &approver };
            let for_operators = security.contains("operator").then_some(403);
            for (key, owner, status) in [
                ("", "t", Some(401)),
                ("wrong", "t", Some(401)),
                (lacking, "t", Some(if path == "/me" { 200 } else { 403 })),
                ("b", "t", for_operators),
                ("b", "b", for_operators),
                (&stranger, "t", for_operators),
                (&stranger, "other", for_operators),
            ] {
                let answer = ask(key, real, owner);
                let what = format!("{method} {path} as `{key}`: {answer:?}");
                assert!(real.iter().all(|secret| !answer.1.contains(secret)), "{what}");
                assert_eq!(answer, ask(key, unreal, owner), "{what} tells what exists");
                assert!(is_public || status.is_none_or(|status| status == answer.0), "{what}");
            }
            assert_eq!(host.get(&ada, "/packs")["packs"].as_array().unwrap().len(), 1);
            let answer = ask(&eve, real, "t");
            let what = format!("{method} {path} as another user: {answer:?}");
            let adas = [real[0], real[1], "private-input", "\"ada\""];
            assert!(adas.iter().all(|secret| !answer.1.contains(secret)), "{what}");
            assert!(for_operators.is_none_or(|status| status == answer.0), "{what}");
            if path.contains("{runId}") || path.contains("{effectId}") {
                assert_eq!(answer, ask(&eve, not_adas, "t"), "{what} tells what exists");
            } else if path == "/packs/{name}" {
                assert!(method != "delete" || answer.0 == 403, "{what}");
            }
        }
    }
    assert_eq!(guarded, 55);
    assert_eq!(host.get(&ada, "/effects")["effects"][0], effect);
    host.get(&ada, "/schedules/private.test.arithmetic");
    assert_eq!(host.get(&ada, "/state")["packs"].as_array().unwrap().len(), 1);
}

#[test]
fn an_operator_acts_as_any_tenant_and_a_tenant_as_no_other() {
    let (_project, host) = serve("", &Scripted::plain(), "");
    let run = host.start_run("a", PROBE, json!([]));
    assert_eq!(
        host.send("root", &format!("GET {run}\nPackhost-Tenant: a"), "").is(200).json()["owner"]["subject"]
            ["subjectId"],
        "a"
    );
    assert_eq!(host.send("root", "GET /runs", "").refusal(), "400 validation_error");
    assert_eq!(
        host.send("b", &format!("GET {run}\nPackhost-Tenant: a"), "").refusal(),
        "403 forbidden"
    );
    assert_eq!(host.send("b", &format!("GET {run}"), "").refusal(), "403 id_tenant_mismatch");
    assert_eq!(host.send("a", "GET /runs/0123456789abcdef", "").refusal(), "400 validation_error");
}

#[test]
fn each_kind_of_reconciliation_needs_its_own_scope() {
    let server = Scripted::on_call(|_| Act::close());
    let (_project, host) = serve("", &server, "");
    let invoke = || {
        host.send(
            "a",
            &format!("POST /invoke/{PROBE}"),
            json!([keyed("write", json!({}), "k")]).to_string(),
        )
        .is(200)
        .json()
    };
    let run = invoke()["runId"].as_str().unwrap().replace('/', "%2F");
    let effect = host.get("a-errors", "/effects?state=unknown")["effects"][0].take();
    assert_eq!(host.get("a", &format!("/runs/{run}/effects"))["effects"][0]["state"], "escaped");
    let path = format!(
        "POST /effects/{}/reconcile",
        effect["effectId"].as_str().unwrap().replace('/', "~2F")
    );
    let event = uuid::Uuid::new_v4().to_string();
    let result = json!({ "eventId": event, "attemptId": effect["attemptId"], "result": { "content": [] }, "evidence": "seen" }).to_string();
    assert_eq!(
        host.send("a-errors", &format!("{path}-result"), &result).refusal(),
        "403 forbidden"
    );
    let receipt = host.send("a", &format!("{path}-result"), &result).is(200).json();
    assert_eq!(host.send("a", &format!("{path}-result"), &result).json(), receipt);
    assert_eq!([&receipt["actor"], &receipt["eventId"]], ["a", &event]);
    let error = json!({ "eventId": event, "attemptId": effect["attemptId"], "effect": "not_applied", "message": "no" });
    host.send("a-errors", &format!("{path}-error"), error.to_string()).is(409);
    assert_eq!((invoke()["output"][0].raw(), server.calls("write")), (r#"{"content":[]}"#, 1));
}

#[test]
fn with_no_keys_it_makes_one_on_loopback_and_refuses_to_listen_elsewhere() {
    let project = Project::new("listen = '127.0.0.1:0'");
    let host = Serving::start(&project);
    assert_eq!(
        (host.get(&host.key, "/runs"), host.send("", "GET /runs", "").status),
        (json!({ "runs": [] }), 401)
    );
    assert!(!host.process.output(None).stderr.contains(&host.key));

    project.configure("listen = '192.0.2.1:7420'");
    assert_contains!(project.run(&["serve"]).exited(2).stderr, "`packhost key` makes one");

    let (tenant, operator) =
        (project.json(&["key", "--tenant", "acme", "--scopes", "tools"]), project.json(&["key"]));
    project.configure(format!(
        "listen = '127.0.0.1:0'\n{}\n{}",
        tenant["config"].as_str().unwrap(),
        operator["config"].as_str().unwrap()
    ));
    let host = Serving::start(&project);
    let status =
        |key: &serde_json::Value, path| host.send(key["key"].as_str().unwrap(), path, "").status;
    assert_eq!(
        [
            status(&tenant, "GET /tools"),
            status(&tenant, "GET /runs"),
            status(&operator, "GET /runs")
        ],
        [200, 403, 200]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_platform_can_keep_its_tenants_elsewhere() {
    struct Platform(Arc<Tenant>);

    #[packhost::async_trait]
    impl Tenants for Platform {
        async fn tenant(&self, name: &str) -> packhost::Result<Option<Arc<Tenant>>> {
            Ok((name == "acme").then(|| self.0.clone()))
        }

        async fn key(&self, sha256: &[u8; 32]) -> packhost::Result<Option<TenantKey>> {
            Ok((sha256[..] == <sha2::Sha256 as sha2::Digest>::digest("k")[..])
                .then(|| TenantKey::new("acme", "ci", [Scope::Runs])))
        }
    }

    let server = Scripted::plain();
    let project = Project::new(format!("packs = [{:?}]\n{}", pack("probe"), server.config()));
    let acme = Tenant::from_toml(
        &Config::load(project.path("packhost.toml")).unwrap(),
        "acme",
        "servers.s.tools = ['read']",
    )
    .unwrap();
    let service = Service::new(project.host_builder().tenants(Arc::new(Platform(acme.into()))))
        .await
        .unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let client = tokio::task::spawn_blocking(move || {
        let steps = json!([call("read", json!({})), call("write", json!({}))]).to_string();
        Answer::fetch(&address, "k", &format!("POST /invoke/{PROBE}"), steps.as_bytes())
            .unwrap()
            .is(200)
            .json()
    });
    let mut run = None;
    service.serve(listener, async { run = Some(client.await.unwrap()) }).await.unwrap();
    let seen = run.unwrap()["output"].take();
    assert_eq!((seen[0].text(), &seen[1]["code"]), ("call 1".into(), &json!("forbidden")));
}
