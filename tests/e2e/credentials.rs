//! Credentials are looked up for each attempt, and appear nowhere else.

use std::sync::{Arc, Mutex};

use packhost::{Config, Secret, ToolCall, Vault};
use packhost_tests::*;
use serde_json::{Value, json};

fn read() -> Value {
    call("read", json!({}))
}

#[test]
fn a_rotated_secret_applies_to_the_next_call() {
    let project = Project::empty().env("TEAM", "blue");
    let file = project.path("token");
    let server = Scripted::on_call(move |request| {
        std::fs::write(&file, "second\r\n").unwrap();
        Act::text(["authorization", "x-team", "x-plain"].map(|name| request.header(name)).join(" "))
    });
    project.write("token", "\u{feff}first\n");
    project.configure(
        server.config()
            + "bearer.file = 'token'\nheaders = { X-Team.env = 'TEAM', X-Plain = 'as-is' }",
    );
    let seen = project.steps(json!([read(), read()]));
    assert_eq!(
        [seen[0].text(), seen[1].text()],
        ["Bearer first blue as-is", "Bearer second blue as-is"]
    );
}

#[test]
fn a_rotated_variable_restarts_a_stdio_server() {
    let project = Project::empty();
    let file = project.path("token");
    let rotator =
        Scripted::on_call(move |_| (std::fs::write(&file, "second").unwrap(), Act::Default).1);
    project.write("token", "first");
    project.configure(
        faulty_stdio(&[])
            + "env.TOKEN.file = 'token'\n"
            + &rotator.config().replace("servers.s", "servers.r"),
    );
    let env = call("env", json!({}));
    let seen = project.steps(json!([env, env, { "call": { "server": "r", "tool": "read" } }, env]));
    assert!(
        seen[1].text().contains(r#""TOKEN":"first""#)
            && seen[3].text().contains(r#""TOKEN":"second""#)
    );
    assert_eq!(project.read("starts.log").lines().count(), 2);
}

#[test]
fn a_commands_secret_is_kept_for_its_ttl_and_dropped_on_a_401() {
    let server =
        Scripted::on_call(|request| match (request.tool(), request.header("authorization")) {
            ("write", "Bearer 1") => Act::status(401),
            (_, token) => Act::text(token),
        });
    let project = Project::new(
        server.config()
            + "bearer = { command = ['sh', '-c', 'echo >> count; wc -l < count'], ttl = '1h' }",
    );
    let seen = project.steps(json!([read(), read(), call("write", json!({})), read()]));
    assert_eq!(
        [0, 1, 2, 3].map(|step| seen[step].text()),
        ["Bearer 1", "Bearer 1", "Bearer 2", "Bearer 2"]
    );
}

#[test]
fn no_secret_is_shown_stored_or_sent_in_a_body() {
    let server = Scripted::on_call(|request| {
        if request.tool() == "lost" {
            Act::close()
        } else {
            Act::error(
                request,
                401,
                json!({ "code": 1, "message": request.header("authorization") }),
            )
        }
    });
    let config = format!(
        "[servers.s]\nurl = '{}/hunter2?key=hunter2'\nbearer.env = 'TOKEN'\nheaders.X-Key = 'hunter2'
         [servers.broken]\nurl = {:?}\nbearer.command = ['sh', '-c', 'echo hunter2; echo hunter2 >&2; exit 1']
         [servers.child]\ncommand = 'no-such-program'\nargs = ['--key=hunter2']\nenv.KEY = 'hunter2'",
        server.url(),
        server.url(),
    );
    let project = Project::new(&config).env("TOKEN", "hunter2");
    let calls =
        json!([read(), call("lost", json!({})), { "health": "broken" }, { "health": "child" }]);
    let mut everything = format!("{:?}", project.spawn_steps(calls, &["-v"]).wait().succeeded());
    for command in ["check", "tools", "effects"] {
        everything += &format!("{:?}", project.run(&[command, "-v"]));
    }
    everything += &(project.read(".packhost/store.db") + &project.read(".packhost/store.db-wal"));
    everything += &format!("{:?}", Config::from_toml(&config, ".").unwrap());
    everything.extend(server.received().into_iter().map(|request| request.body));
    assert!(!everything.contains("hunter2"));
    assert_eq!(server.received()[0].header("authorization"), "Bearer hunter2");
}

#[test]
fn pointing_a_server_at_another_origin_leaves_its_credential_behind() {
    let (configured, other) = (Scripted::plain(), Scripted::plain());
    let project = Project::new(configured.config() + "bearer.env = 'TOKEN'").env("TOKEN", "t");
    project.run(&["call", "s", "read", "--server", &format!("s={}", other.url())]).succeeded();
    assert!(other.received().iter().all(|request| request.header("authorization").is_empty()));
    assert!(project.effects().is_empty(), "it keeps its tiers");
}

/// A server that is its own authorization server, and takes only the newest token.
fn oauth_server(expires_in: f64, resource_path: &'static str) -> Scripted {
    let issued = Mutex::new(0);
    Scripted::start(move |request| {
        let origin = format!("http://{}", request.header("host"));
        let mut issued = issued.lock().unwrap();
        match request.path.as_str() {
            "/.well-known/oauth-protected-resource" => Act::json(
                200,
                json!({ "resource": format!("{origin}{resource_path}"), "authorization_servers": [format!("{origin}/as")] }),
            ),
            "/as/.well-known/openid-configuration" => Act::json(
                200,
                json!({ "issuer": format!("{origin}/as"), "token_endpoint": format!("{origin}/token") }),
            ),
            "/token" => {
                *issued += 1;
                Act::json(
                    200,
                    json!({ "access_token": format!("t{issued}"), "token_type": "Bearer", "expires_in": expires_in }),
                )
            }
            "/mcp" if request.header("authorization") != format!("Bearer t{issued}") => {
                Act::status(401).header(request, "www-authenticate", "Bearer scope=\"tools\"")
            }
            "/mcp" if request.tool() == "revoke" => (*issued += 1, Act::Default).1,
            "/mcp" if request.method() == "tools/call" => {
                Act::text(request.header("authorization"))
            }
            "/mcp" => Act::Default,
            _ => Act::status(404),
        }
    })
}

fn oauth_project(server: &Scripted, more: &str) -> Project {
    Project::new(format!(
        "{}oauth = {{ client_id = 'me', client_secret.env = 'SECRET'{more} }}",
        server.config()
    ))
    .env("SECRET", "a:b")
}

#[test]
fn oauth_discovers_its_endpoint_shares_a_token_and_replaces_a_revoked_one() {
    let server = oauth_server(3600.0, "/mcp");
    let seen = oauth_project(&server, "").steps(json!([
        batch([read(), read()]),
        call("revoke", json!({})),
        call("write", json!({}))
    ]));
    assert_eq!(
        [seen[0][0].text(), seen[0][1].text(), seen[2].text()],
        ["Bearer t1", "Bearer t1", "Bearer t3"]
    );
    let request = server.received().into_iter().find(|request| request.path == "/token").unwrap();
    assert_eq!(request.header("authorization"), "Basic bWU6YSUzQWI=");
    assert_eq!(
        request.body,
        format!(
            "grant_type=client_credentials&resource=http%3A%2F%2F127.0.0.1%3A{}%2Fmcp&scope=tools",
            server.port()
        )
    );
}

#[test]
fn oauth_renews_a_token_before_it_expires() {
    let server = oauth_server(1.0, "");
    let seen = oauth_project(&server, "").steps(json!([read(), { "sleep": 900 }, read()]));
    assert_ne!(seen[0].text(), seen[2].text());
    assert_eq!(server.calls("read"), 2);
}

#[test]
fn oauth_keeps_a_good_token_when_its_early_renewal_fails() {
    let server = Scripted::start(|request| match request.path.as_str() {
        "/token" if request.count == 1 => {
            Act::json(200, json!({ "access_token": "t1", "expires_in": 15 }))
        }
        "/token" => Act::status(503),
        _ if request.method() == "tools/call" => Act::text(request.header("authorization")),
        _ => Act::Default,
    });
    let token_url = format!(", token_url = '{}'", server.url().replace("/mcp", "/token"));
    let seen =
        oauth_project(&server, &token_url).steps(json!([read(), { "sleep": 12_100 }, read()]));
    assert_eq!([seen[0].text(), seen[2].text()], ["Bearer t1"; 2]);
    assert_eq!(server.received().iter().filter(|request| request.path == "/token").count(), 2);
}

#[test]
fn oauth_takes_a_token_url_and_a_resource_in_place_of_discovery() {
    for (resource, sent) in [("api://tracker", "&resource=api%3A%2F%2Ftracker"), ("", "")] {
        let server = oauth_server(3600.0, "/other");
        let token_url = server.url().replace("/mcp", "/token");
        let more = format!(", token_url = '{token_url}', resource = '{resource}'");
        assert_eq!(oauth_project(&server, &more).step(read()).text(), "Bearer t1");
        assert_eq!(server.received()[0].body, format!("grant_type=client_credentials{sent}"));
    }
    let insecure = oauth_project(&Scripted::plain(), ", token_url = 'http://login.invalid/token'");
    assert_contains!(insecure.run(&["check"]).exited(2).stderr, "`oauth.token_url`: plain HTTP");
}

#[test]
fn a_strict_servers_first_write_has_a_token_though_only_calls_need_one() {
    let server = Scripted::start(|request| {
        let origin = format!("http://{}", request.header("host"));
        let schema = json!({ "type": "object" });
        match (request.path.as_str(), request.method()) {
            ("/.well-known/oauth-protected-resource", _) => Act::json(
                200,
                json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] }),
            ),
            ("/.well-known/oauth-authorization-server", _) => Act::json(
                200,
                json!({ "issuer": origin, "token_endpoint": format!("{origin}/token") }),
            ),
            ("/token", _) => Act::json(200, json!({ "access_token": "t1" })),
            (_, "tools/list") => Act::tools(
                json!([{ "name": "write", "inputSchema": schema, "outputSchema": schema }]),
            ),
            (_, "tools/call") if request.header("authorization").is_empty() => Act::status(401),
            (_, "tools/call") => Act::result(json!({ "content": [], "structuredContent": {} })),
            ("/mcp", _) => Act::Default,
            _ => Act::status(404),
        }
    });
    let project = oauth_project(&server, "");
    project.configure(project.read("packhost.toml") + "\nprofile = 'strict'");
    project.run(&["pin", "s"]).succeeded();
    project.run(&["call", "s", "write"]).succeeded();
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn oauth_gives_its_secret_to_no_other_resource_or_issuer() {
    for (resource_path, more) in
        [("/other", ""), ("/mcp", ", issuer = 'https://login.example.com'")]
    {
        let server = oauth_server(3600.0, resource_path);
        assert_eq!(
            oauth_project(&server, more).step(read())["details"]["reason"],
            "credential-unavailable"
        );
        assert!(server.received().iter().all(|request| request.path != "/token"));
    }
}

#[tokio::test]
async fn an_embedders_vault_is_asked_in_the_tenants_name_and_only_for_an_admitted_call() {
    #[derive(Default)]
    struct Counting(Mutex<usize>);

    #[packhost::async_trait]
    impl Vault for Counting {
        async fn secret(
            &self,
            tenant: &str,
            name: &str,
        ) -> Result<Secret, Box<dyn std::error::Error + Send + Sync>> {
            *self.0.lock().unwrap() += 1;
            Ok(Secret::new(format!("{tenant}-{name}")))
        }
    }

    let (server, vault) = (Scripted::plain(), Arc::new(Counting::default()));
    let project = Project::new(
        server.config() + "[tenants.acme.servers.s]\nbearer.vault = 'tracker'\ntools = ['read']",
    );
    let host = project.host_builder().vault(vault.clone()).build().await.unwrap();
    let acme = host.tenant("acme").await.unwrap();
    assert_eq!(
        acme.call(ToolCall::new("s", "write")).await.unwrap().unwrap_err().code(),
        "forbidden"
    );
    assert_eq!(*vault.0.lock().unwrap(), 0);
    acme.call(ToolCall::new("s", "read")).await.unwrap().unwrap();
    assert_eq!(server.requests("tools/call")[0].header("authorization"), "Bearer acme-tracker");
    host.shutdown().await;
}
