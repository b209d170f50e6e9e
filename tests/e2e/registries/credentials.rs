//! Docker's credentials, and where they may go.

use std::os::unix::fs::PermissionsExt;

use axum::response::IntoResponse;
use packhost_tests::*;
use serde_json::json;

use super::front::{Front, answer};
use super::*;

/// `me:hunter2`.
const ENCODED: &str = "bWU6aHVudGVyMg==";

fn with_helper(project: Project, prints: &str) -> Project {
    let helper = "bin/docker-credential-test";
    project.write(helper, format!("#!/bin/sh\ncat >asked\necho '{prints}'"));
    std::fs::set_permissions(project.path(helper), PermissionsExt::from_mode(0o700)).unwrap();
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    project.env("PATH", path)
}

#[test]
fn a_private_registry_takes_credentials_from_wherever_docker_keeps_them() {
    let authority = Authority::default();
    let registry = Registry::private(&authority);
    let host = &registry.address;
    let reference = registry.reference("acme/a:1");
    let project = with_helper(machine(""), r#"{"Username":"me","Secret":"hunter2"}"#);
    assert_contains!(refusal(&project, &["pull", &reference]), "SSL_CERT_FILE");

    project.write("ca.pem", authority.pem());
    let project = project.env("SSL_CERT_FILE", "ca.pem");
    assert_contains!(refusal(&project, &["pull", &reference]), format!("docker login {host}"));
    tool(
        &project,
        "oras",
        &["login", "--plain-http=false", "--ca-file=ca.pem", "-u", "me", "-p", "hunter2", host],
    );
    publish(&project, "a", "1.0.0", &reference);

    let stale = json!({ host: { "username": "me", "password": "outdated" } });
    for config in [
        json!({ "auths": { format!("https://{host}/v1/"): { "auth": ENCODED } } }),
        json!({ "auths": stale, "credsStore": "test" }),
        json!({ "credsStore": "missing", "credHelpers": { host: "test" } }),
    ] {
        project.write("docker/config.json", config.to_string());
        project.json(&["pull", &reference]);
    }
    assert_eq!(&project.read("asked"), host);

    for (config, cause) in [
        (json!({ "auths": stale }).to_string(), "refuses your credentials"),
        (
            json!({ "credsStore": "missing" }).to_string(),
            "`docker-credential-missing` cannot be run",
        ),
        (r#"{"auths": "outdated"}"#.into(), "malformed on line 1"),
    ] {
        project.write("docker/config.json", config);
        let refused = refusal(&project, &["pull", &reference]);
        assert_contains!(refused, cause);
        assert!(!refused.contains("outdated"), "{refused}");
    }
}

#[test]
fn a_token_is_fetched_for_the_scope_and_never_follows_a_redirect_to_another_origin() {
    let registry = Registry::open();
    let tokens = Front::start(&registry, |_| Some(r#"{"access_token":"t0ken"}"#.into_response()));
    let storage = Front::start(&registry, |_| None);
    let challenge = format!(r#"Bearer realm="http://{}/token",service="packs""#, tokens.address);
    let elsewhere = storage.address.clone();
    let front = Front::start(&registry, move |asked| {
        if asked.authorization.as_deref() != Some("Bearer t0ken") {
            return answer(401, "www-authenticate", &challenge);
        }
        let is_transfer = asked.target.contains("/blobs/") && asked.method != "HEAD";
        answer(307, "location", &format!("http://{elsewhere}{}", asked.target))
            .filter(|_| is_transfer)
    });
    let reference = front.reference("acme/a:1");
    let project = with_helper(machine(""), r#"{"Username":"<token>","Secret":"refresh"}"#);

    project.write(
        "docker/config.json",
        json!({ "auths": { &front.address: { "auth": ENCODED } } }).to_string(),
    );
    publish(&project, "a", "1.0.0", &reference);
    project.write("docker/config.json", r#"{"credsStore": "test"}"#);
    assert_eq!(output_of(&project, &reference), "1.0.0");
    project.write("docker/config.json", "{}");
    project.json(&["pull", &reference]);

    let [pushing, refreshing, anonymous] = &tokens.asked()[..] else {
        panic!("{:?}", tokens.asked())
    };
    assert_eq!(pushing.target, "/token?scope=repository%3Aacme%2Fa%3Apull%2Cpush&service=packs");
    assert_eq!(pushing.authorization, Some(format!("Basic {ENCODED}")));
    assert_contains!(refreshing.body, "grant_type=refresh_token&refresh_token=refresh");
    assert_eq!(anonymous.authorization, None);
    let redirected = storage.asked();
    assert!(["PUT", "GET"].iter().all(|method| redirected.iter().any(|it| it.method == *method)));
    assert!(redirected.iter().all(|asked| asked.authorization.is_none()), "{redirected:?}");
}

#[test]
fn a_challenge_from_another_origin_is_not_answered() {
    let registry = Registry::open();
    let storage = Front::start(&registry, |_| answer(401, "www-authenticate", "Basic"));
    let elsewhere = format!("http://{}/", storage.address);
    let front = Front::start(&registry, move |_| answer(307, "location", &elsewhere));
    let project = machine("");
    let both =
        json!({ &front.address: { "auth": ENCODED }, &storage.address: { "auth": ENCODED } });
    project.write("docker/config.json", json!({ "auths": both }).to_string());

    assert_contains!(refusal(&project, &["pull", &front.reference("acme/a:1")]), "401");
    assert!(storage.asked().iter().all(|asked| asked.authorization.is_none()));
}
