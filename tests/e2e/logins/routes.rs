//! The service's routes for logins.

use packhost_tests::*;
use serde_json::json;

use super::{Caller, LOGIN_REQUIRED, PROBE, project, read, service_config};

on_both_stores!(any_host_finishes_a_login_and_a_logout_holds_on_all);

fn serve(hosted: &Hosted, top: &str, more: &str) -> (Project, Serving) {
    let project = Project::new(format!("{top}\n{}", service_config(hosted, more)));
    let host = Serving::start(&project);
    (project, host)
}

fn any_host_finishes_a_login_and_a_logout_holds_on_all(database: Database) {
    let hosted = Hosted::start();
    let project = project(&database, service_config(&hosted, "login = {}"));
    let hosts = [(); 3].map(|()| Serving::start(&project));
    let [first, second, third] = hosts.each_ref().map(|host| Caller::tenant(host, "a"));

    let callback = hosted.consent(&first.begin(), "ada");
    let callback = callback.replace(&hosts[0].address, &hosts[1].address);
    let code = code_on(visit(&callback));
    assert_eq!(visit(&callback).status, 400);
    assert_eq!(second.step(read()).failure(), LOGIN_REQUIRED);
    assert_eq!(third.confirm(&code).is(200).json()["state"], "active");
    assert_eq!(third.confirm(&code).refusal(), "404 not_found");

    for caller in [first, second, third] {
        assert_eq!(caller.step(read()).text(), "ada");
    }
    assert_eq!(Caller::tenant(&hosts[0], "b").step(read()).failure(), LOGIN_REQUIRED);
    assert_eq!(Caller::tenant(&hosts[0], "b").get("/logins")["logins"], json!([]));

    first.send("DELETE /logins/s", "").is(204);
    assert_eq!(hosted.accounts().live_logins(), 0);
    let requests = hosted.server.received().len();
    assert_eq!(third.step(read()).failure(), LOGIN_REQUIRED);
    assert_eq!(hosted.server.received().len(), requests);
}

#[test]
fn a_browser_goes_on_only_to_a_listed_url() {
    let hosted = Hosted::start();
    let (_project, host) = serve(&hosted, "", "");
    let begin = |key, url: &str| {
        Caller::tenant(&host, key)
            .send("POST /logins", json!({ "serverId": "s", "returnUrl": url }))
    };
    let listed = "https://a.example/done?x=1";
    for url in
        ["https://a.example/done", &format!("{listed}&y=2"), "https://b.example/", "/console"]
    {
        assert_eq!(begin("a", url).refusal(), "400 validation_error");
    }
    assert_eq!(begin("b", listed).status, 400);
    begin("b", &format!("http://{}/console", host.address)).is(200);

    let link = begin("a", listed).is(200).json()["url"].take();
    let redirect = visit(&hosted.consent(link.as_str().unwrap(), "ada")).is(303);
    let code = redirect.headers["location"].strip_prefix(&format!("{listed}&login=")).unwrap();
    Caller::tenant(&host, "a").confirm(code).is(200);
}

#[test]
fn the_service_is_its_own_client_where_documents_are_taken() {
    let hosted = Hosted::with_quirk(|request, usual| match request.path.ends_with("-server") {
        true => usual().edit(|json| json["client_id_metadata_document_supported"] = true.into()),
        false => usual(),
    });
    let (_project, host) = serve(&hosted, "public_url = 'https://packs.example/under'", "");
    let link = query_of(&Caller::tenant(&host, "a").begin());
    let path = link["client_id"].strip_prefix("https://packs.example/under").unwrap();
    let document = host.get("", path);
    assert_eq!(document["client_id"], link["client_id"]);
    assert_eq!(document["redirect_uris"], json!([link["redirect_uri"]]));
    assert_eq!(hosted.accounts().registrations, 0);

    // No authorization server could fetch a document from a loopback address.
    let (_project, local) = serve(&hosted, "", "");
    assert_eq!(query_of(&Caller::tenant(&local, "a").begin())["client_id"], "client-1");
}

#[test]
fn a_code_that_arrives_at_another_servers_callback_is_not_redeemed() {
    let hosted = Hosted::start();
    let (_project, host) = serve(&hosted, "", "");
    let callback = hosted.consent(&Caller::tenant(&host, "a").begin(), "ada");
    assert_eq!(visit(&callback.replace("/logins/s/", "/logins/t/")).status, 400);
    assert!(hosted.requests_to("/token").is_empty());
}

#[test]
fn a_tenant_is_not_told_the_addresses_behind_a_failure() {
    let hosted = Hosted::with_quirk(|request, usual| match request.path.ends_with("-server") {
        true => usual().edit(|json| json["issuer"] = "https://inner.example".into()),
        false => usual(),
    });
    let (_project, host) = serve(&hosted, "", "");
    let begin = |key| host.send(key, "POST /logins\nPackhost-Tenant: a", r#"{"serverId":"s"}"#);
    assert_contains!(begin("root").body, "inner.example");
    let told = begin("a");
    assert!(told.status >= 400 && !told.body.contains("inner.example"), "{told:?}");
}

#[test]
fn agents_are_told_how_to_get_a_login() {
    let hosted = Hosted::start();
    let (_project, host) = serve(&hosted, "", "");
    let caller = Caller::tenant(&host, "a");
    for (path, name, arguments) in [
        ("/mcp/agent", "search", json!({ "query": "read" })),
        ("/mcp/agent", "describe", json!({ "tools": ["s.read"] })),
        ("/mcp/agent", "execute", json!({ "code": "return await tools.s.read({})" })),
        ("/mcp", PROBE, json!({ "value": [read()] })),
    ] {
        let params = json!({ "name": name, "arguments": arguments });
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let answer = caller.send(&format!("POST {path}\nAccept: application/json"), request);
        assert_contains!(answer.is(200).body, "POST /logins");
    }
    assert_eq!(caller.get("/servers")["servers"][0]["needsLogin"], true);
}
