//! What hosted servers are reported to do, and the settings that `docs/logins.md` gives for them.

use std::net::TcpListener;

use packhost_tests::*;
use serde_json::{Value, json};

use super::{LOGIN_REQUIRED, log_in, read};

const METADATA: &str = "/.well-known/oauth-authorization-server";
const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

fn remove(json: &mut Value, name: &str) {
    json.as_object_mut().unwrap().remove(name);
}

/// Why a login cannot begin with these settings.
fn obstacle(hosted: &Hosted, settings: &str) -> String {
    let project = Project::new(hosted.server.config() + settings);
    project.run(&["login", "s", "--no-browser"]).exited(1).stderr
}

/// Logs in, calls, and calls again across a refresh. Gives the link.
#[track_caller]
fn works(project: &Project, hosted: &Hosted) -> std::collections::HashMap<String, String> {
    let link = log_in(project, hosted, "ada", &[]);
    assert_eq!(project.step(read()).text(), "ada");
    hosted.accounts().expire_tokens();
    assert_eq!(project.step(read()).text(), "ada");
    assert_eq!(hosted.accounts().refreshes, 1);
    query_of(&link)
}

#[track_caller]
fn ends_when_revoked(project: &Project, hosted: &Hosted) {
    hosted.accounts().revoke_all();
    assert_eq!(project.step(read()).failure(), LOGIN_REQUIRED);
    assert_eq!(project.json(&["logins"])["logins"][0]["state"], "expired");
}

#[test]
fn github_has_no_registration_and_sends_errors_with_200() {
    let hosted = Hosted::with_quirk(|request, usual| match request.path.as_str() {
        METADATA => usual().edit(|json| remove(json, "registration_endpoint")),
        "/token" if request.header("accept") != "application/json" => {
            Act::json(200, "access_token=in-a-form&token_type=bearer")
        }
        "/token" => match usual() {
            Act::Http { status: 400, .. } => {
                Act::json(200, json!({ "error": "bad_refresh_token" }))
            }
            reply => reply,
        },
        _ => usual(),
    });
    assert_contains!(obstacle(&hosted, ""), "login.client_id");
    let settings = "login = { client_id = 'app', client_secret.env = 'SECRET' }";
    let project = Project::new(hosted.server.config() + settings).env("SECRET", "hush");
    works(&project, &hosted);
    ends_when_revoked(&project, &hosted);
}

#[test]
fn slack_has_a_fixed_port_and_a_reply_of_its_own() {
    let hosted = Hosted::with_quirk(|request, usual| match request.path.as_str() {
        METADATA => usual().edit(|json| remove(json, "registration_endpoint")),
        "/token" => match usual() {
            Act::Http { status: 400, .. } => {
                Act::json(200, json!({ "ok": false, "error": "invalid_refresh_token" }))
            }
            reply => reply.edit(|json| {
                json["token_type"] = "user".into();
                json["expires_in"] = "43200".into();
                json["authed_user"] = json!({ "scope": "chat:write,search:read" });
            }),
        },
        _ => usual(),
    });
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!("login = {{ client_id = 'app', redirect_port = {port} }}");
    let project = Project::new(hosted.server.config() + &settings);
    assert_contains!(works(&project, &hosted)["redirect_uri"], format!(":{port}/"));
    assert_eq!(project.json(&["logins"])["logins"][0]["scope"], "chat:write search:read");
    ends_when_revoked(&project, &hosted);
}

/// The server names an issuer with this path, and the metadata there names one with `own_path`.
fn with_two_issuers(named_path: &'static str, own_path: &'static str) -> Hosted {
    Hosted::with_quirk(move |request, usual| {
        let origin = format!("http://{}", request.header("host"));
        match request.path.strip_prefix(METADATA) {
            Some(path) if path == named_path => Act::json(
                200,
                json!({
                    "issuer": format!("{origin}{own_path}"),
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "code_challenge_methods_supported": own_path.is_empty().then_some(["S256"]),
                }),
            ),
            Some(_) => Act::status(404),
            None if request.path == RESOURCE_METADATA => usual().edit(|json| {
                json["authorization_servers"][0] = format!("{origin}{named_path}").into()
            }),
            None => usual(),
        }
    })
}

#[test]
fn atlassians_issuer_lacks_the_path_that_the_server_names() {
    let hosted = with_two_issuers("/tenant", "");
    assert_contains!(obstacle(&hosted, ""), "set `issuer` to it");
    let settings = format!("login.issuer = {:?}", hosted.origin());
    works(&Project::new(hosted.server.config() + &settings), &hosted);
}

#[test]
fn entra_names_a_tenants_issuer_hides_its_pkce_and_wants_another_resource() {
    let hosted = with_two_issuers("/organizations/v2.0", "/contoso/v2.0");
    let mut settings = "[servers.s.login]\nclient_id = 'app'\n".to_owned();
    assert_contains!(obstacle(&hosted, &settings), "set `issuer` to it");
    settings += &format!("issuer = '{}/contoso/v2.0'\n", hosted.origin());
    assert_contains!(obstacle(&hosted, &settings), "`login.assume_pkce = true`");
    settings += "assume_pkce = true\n";

    let project = Project::new(hosted.server.config() + &settings + "resource = ''");
    assert!(!works(&project, &hosted).contains_key("resource"));
    assert!(hosted.requests_to("/token").iter().all(|it| !it.form().contains_key("resource")));
    project.configure(hosted.server.config() + &settings + "resource = 'api://app'");
    assert_eq!(query_of(&log_in(&project, &hosted, "ada", &[]))["resource"], "api://app");
}

#[test]
fn google_adds_a_slash_needs_parameters_and_refuses_only_calls() {
    let hosted = Hosted::with_quirk(|request, usual| match request.path.as_str() {
        RESOURCE_METADATA => usual().edit(|json| {
            json["authorization_servers"][0] = format!("http://{}/", request.header("host")).into();
        }),
        "/mcp" if request.method() != "tools/call" => Act::Default,
        _ => usual(),
    });
    let settings = "login = { client_id = 'app', parameters = { access_type = 'offline', prompt = 'consent' } }";
    let link = works(&Project::new(hosted.server.config() + settings), &hosted);
    assert_eq!([&link["access_type"], &link["prompt"]], ["offline", "consent"]);

    let bare = Project::new(hosted.server.config());
    assert_eq!(bare.step(call("write", json!({}))).failure(), LOGIN_REQUIRED);
    log_in(&bare, &hosted, "bob", &[]);
    assert_eq!(bare.step(call("write", json!({}))).text(), "bob");
}
