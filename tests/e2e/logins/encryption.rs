//! Tokens at rest, and their keys.

use std::os::unix::fs::PermissionsExt;

use packhost_tests::*;
use serde_json::{Value, json};

use super::{Caller, KEY, log_in, project, read, service_config};

on_both_stores!(
    no_secret_is_in_a_log_an_answer_or_the_store,
    a_wrong_key_destroys_nothing_and_keys_can_be_rotated,
    tokens_that_are_copied_to_another_user_do_not_open,
);

fn state(project: &Project) -> Value {
    project.json(&["logins"])["logins"][0]["state"].take()
}

fn no_secret_is_in_a_log_an_answer_or_the_store(database: Database) {
    let hosted = Hosted::start();
    let project = project(&database, service_config(&hosted, ""));
    let host = Serving::of(project.spawn(&["serve", "--json", "--verbose"]));
    let caller = Caller::tenant(&host, "a");
    let mut seen = Vec::new();

    let link = caller.begin();
    seen.push(database.contents());
    let code = code_on(visit(&hosted.consent(&link, "ada")));
    seen.push(database.contents());
    seen.push(caller.confirm(&code).is(200).body);
    hosted.accounts().expire_tokens();
    assert_eq!(caller.step(call("write", json!({}))).text(), "ada");

    // Now its errors quote what they were sent.
    hosted.set_quirk(|request, usual| match request.path.as_str() {
        "/token" => {
            Act::json(400, json!({ "error": request.body, "error_description": request.body }))
        }
        "/mcp" => Act::json(401, request.header("authorization")),
        _ => usual(),
    });
    seen.push(caller.step(read()).to_string());
    seen.push(visit(&hosted.consent(&caller.begin(), "ada")).body);
    seen.push(caller.get("/logins").to_string());
    seen.push(project.run(&["check", "--verbose"]).stderr);
    seen.extend([host.process.output(None).stderr, database.contents()]);

    let verifiers =
        hosted.requests_to("/token").into_iter().filter_map(|it| it.form().remove("code_verifier"));
    let mut secrets: Vec<_> = verifiers.collect();
    secrets.extend(hosted.accounts().secrets.clone());
    secrets.extend([code, query_of(&link)["state"].clone(), KEY.into()]);
    for (place, text) in seen.iter().enumerate() {
        for secret in &secrets {
            let in_hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
            assert!(!text.contains(secret) && !text.contains(&in_hex), "{secret} is in {place}");
        }
    }
}

fn a_wrong_key_destroys_nothing_and_keys_can_be_rotated(database: Database) {
    let hosted = Hosted::start();
    let project = project(&database, hosted.server.config());
    log_in(&project, &hosted, "ada", &[]);
    let new_key = "ab".repeat(32);

    project.write("key", &new_key);
    assert_eq!(state(&project), "locked");
    for command in [&["call", "s", "write"][..], &["login", "s", "--no-browser"], &["logout", "s"]]
    {
        let output = project.run(command);
        assert_ne!(output.code, Some(0));
        assert_contains!(output.stderr, "`encryption_key`");
    }
    assert_eq!(project.run(&["logins", "--rekey", "--json"]).exited(1).json()["locked"], 1);
    assert_eq!(project.json(&["effects", "--state", "unknown"])["effects"], json!([]));

    project.write("key", format!("{new_key}\r\n{KEY}\r\n"));
    assert_eq!(project.json(&["logins", "--rekey"]), json!({ "rekeyed": 1, "locked": 0 }));
    project.write("key", &new_key);
    hosted.accounts().expire_tokens();
    assert_eq!(project.step(read()).text(), "ada");

    project.write("key", KEY);
    assert_eq!(project.json(&["logout", "s", "--force"])["revoked"], false);
    log_in(&project, &hosted, "ada", &[]);
}

fn tokens_that_are_copied_to_another_user_do_not_open(database: Database) {
    let hosted = Hosted::start();
    let project = project(&database, hosted.server.config() + "login.per = 'user'");
    for user in ["ada", "mallory"] {
        log_in(&project, &hosted, user, &["--user", user]);
    }
    database.execute(
        "UPDATE packhost_logins SET sealed = (SELECT sealed FROM packhost_logins WHERE end_user = 'ada')",
    );
    project.run(&["call", "s", "read", "--user", "mallory"]).exited(1);
    assert!(hosted.accounts().calls.is_empty());
}

#[test]
fn sqlite_gets_a_private_key_file_which_is_never_made_again_over_logins() {
    let hosted = Hosted::start();
    let project = Project::new(hosted.server.config());
    log_in(&project, &hosted, "ada", &[]);
    let file = project.path("state/packhost/encryption.key");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    std::fs::rename(&file, project.path("aside")).unwrap();
    for command in [&["call", "s", "read"][..], &["login", "s", "--no-browser"]] {
        assert_contains!(project.run(command).stderr, "encryption.key is missing");
    }
    std::fs::rename(project.path("aside"), &file).unwrap();
    assert_eq!(project.step(read()).text(), "ada");
}

#[test]
fn postgres_needs_a_key_and_a_malformed_one_is_not_shown() {
    let (hosted, database) = (Hosted::start(), Database::postgres());
    let keyless = database.project(hosted.server.config());
    assert_contains!(keyless.run(&["login", "s", "--no-browser"]).stderr, "set `encryption_key`");

    let project = project(&database, service_config(&hosted, ""));
    project.write("key", &KEY[1..]);
    let output = project.run(&["serve"]);
    assert_contains!(output.stderr, "64 hex digits");
    assert!(!output.stderr.contains(&KEY[1..]));
}
