//! Child processes, as a supervisor would keep them.

use packhost_tests::*;
use serde_json::{Value, json};

fn pid() -> Value {
    call("pid", json!({}))
}

#[test]
fn one_process_serves_concurrent_calls_through_noise_on_both_pipes() {
    let project = Project::new(faulty_stdio(&["noisy"]));
    project.steps(json!(["now"]));
    assert_eq!(project.read("starts.log"), "", "it is started on first use");
    let seen = project.steps(json!([
        batch((0..10).map(|n| call("gather", json!({ "n": n, "count": 10 })))),
        call("chatter", json!({}))
    ]));
    (0..10).for_each(|n| assert_eq!(seen[0][n].text(), n.to_string()));
    assert_eq!((seen[1].text(), project.read("starts.log").lines().count()), ("done".into(), 1));
}

#[test]
fn its_environment_is_clean_and_it_starts_beside_the_config() {
    let project = Project::empty().env("UNRELATED", "private").env("FROM_HOST", "passed");
    project.write(
        "sub/packhost.toml",
        faulty_stdio(&[]) + "env = { PLAIN = 'a', NAMED.env = 'FROM_HOST' }",
    );
    let result =
        project.run(&["call", "s", "env", "--config", "sub/packhost.toml"]).succeeded().json();
    let env: Value = result["content"][0]["text"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        [&env["PLAIN"], &env["NAMED"], &env["UNRELATED"], &env["FROM_HOST"]],
        [&json!("a"), &json!("passed"), &Value::Null, &Value::Null]
    );
    assert!(env["PATH"].is_string() && env["cwd"].as_str().unwrap().ends_with("/sub"));
}

#[test]
fn a_crash_shows_the_end_of_stderr_to_the_operator_alone_and_the_process_is_restarted() {
    let project =
        Project::new(faulty_stdio(&[]) + "env.TOKEN.env = 'TOKEN'").env("TOKEN", "hunter2-token");
    let output = project
        .spawn_steps(json!([pid(), call("crash", json!({})), pid()]), &[])
        .wait()
        .succeeded();
    let seen = output.json();
    assert_eq!(seen[1].failure(), AMBIGUOUS);
    assert_ne!(seen[0].text(), seen[2].text());
    assert_contains!(output.stderr, "exit status: 3");
    assert_contains!(output.stderr, "fatal: bad token *************");
    assert!(!output.stdout.contains("fatal"));
}

#[test]
fn a_process_that_keeps_dying_is_restarted_with_backoff() {
    let project = Project::new(faulty_stdio(&["dies-at-start"]));
    let seen = project.steps(json!(vec![pid(); 40]));
    assert!(seen.as_array().unwrap().iter().all(|step| step.failure() == UNAVAILABLE));
    assert!(seen.as_array().unwrap().iter().any(|step| step["details"]["retryAfterMs"].is_u64()));
    assert!(project.read("starts.log").lines().count() < 15);
}

#[test]
fn an_oversize_reply_fails_only_its_own_call() {
    let project = Project::new(faulty_stdio(&[]) + "max_reply_size = '64KiB'\ntimeout = '1h'");
    let gather = |n| call("gather", json!({ "n": n, "count": 2 }));
    let seen = project.steps(json!([
        batch([gather(0), call("huge", json!({ "size": 5_000_000 })), gather(1)]),
        pid()
    ]));
    assert_eq!(seen[0][1]["details"]["reason"], "reply-too-large");
    assert_eq!(
        [seen[0][0].text(), seen[0][2].text(), seen[1].text()],
        ["0", "1", project.read("starts.log").trim()]
    );
}

#[test]
fn a_call_that_times_out_is_cancelled_and_the_process_is_kept() {
    let project = Project::new(faulty_stdio(&[]) + "timeout = '4s'");
    let seen = project.steps(json!([pid(), call("hang", json!({})), pid()]));
    assert_eq!((seen[1].failure(), seen[0].text()), (AMBIGUOUS.into(), seen[2].text()));
    assert_eq!(project.read("received.log").matches("notifications/cancelled").count(), 1);
}

#[test]
fn an_old_servers_own_requests_are_answered() {
    let ask = |method| call("ask", json!({ "method": method }));
    let seen = Project::new(faulty_stdio(&["legacy"])).steps(json!([
        ask("ping"),
        ask("elicitation/create"),
        ask("roots/list")
    ]));
    assert_eq!(
        [0, 1, 2].map(|step| seen[step].text()),
        ["{}", r#"{"action":"decline"}"#, "-32601"]
    );
}

#[test]
fn an_idle_process_is_stopped_and_started_again() {
    let seen = Project::new(faulty_stdio(&[]) + "idle_timeout = '200ms'")
        .steps(json!([pid(), { "sleep": 1500 }, pid()]));
    assert_ne!(seen[0].text(), seen[2].text());
}

#[test]
fn at_the_cap_an_idle_process_makes_room_and_a_busy_one_does_not() {
    let two = faulty_stdio(&[])
        + "timeout = '5s'\n"
        + &faulty_stdio(&[]).replace("servers.s", "servers.t")
        + "connect_timeout = '2s'";
    let other = json!({ "call": { "server": "t", "tool": "pid" } });
    let steps = json!([pid(), other, pid(), batch([call("hang", json!({})), other.clone()])]);
    let seen = Project::new(format!("max_processes = 1\n{two}")).steps(steps);
    assert!(seen[1]["ok"].is_string() && seen[0].text() != seen[2].text());
    assert_eq!(seen[3][1]["details"]["reason"], "too-many-processes");
}

#[test]
fn no_process_is_left_behind_even_when_the_host_is_killed() {
    for killed in [false, true] {
        let project = Project::new(faulty_stdio(&["stubborn"]));
        let grandchild = keyed("grandchild", json!({}), "k");
        let run = project.spawn_steps(json!([grandchild, { "log": "started" }, { "sleep": if killed { 600_000 } else { 1 } }]), &[]);
        run.wait_for("| started");
        if killed {
            run.kill()
        } else {
            run.wait().succeeded()
        };
        let from_the_ledger = project.step(grandchild).text();
        eventually("both are gone", || {
            !is_alive(&project.read("starts.log")) && !is_alive(&from_the_ledger)
        });
    }
}

#[test]
fn a_reply_after_a_stray_print_is_found_and_a_broken_one_fails_at_once() {
    let project = Project::new(faulty_stdio(&["--token", "hunter2-argument"]) + "timeout = '1h'");
    let steps = json!([
        call("unterminated", json!({})),
        call("raw", json!({ "text": r#"{"n":NaN}"# })),
        call("crash", json!({}))
    ]);
    let output = project.spawn_steps(steps, &[]).wait().succeeded();
    assert_eq!(
        (output.json()[0].text(), &output.json()[1]["details"]["reason"]),
        ("done".into(), &json!("malformed-reply"))
    );
    assert!(output.stderr.contains("--token ****") && !output.stderr.contains("hunter2"));
}

#[test]
fn a_server_inherits_the_variables_that_say_which_cas_to_trust() {
    let names = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE"];
    let project = names
        .iter()
        .fold(Project::new(faulty_stdio(&[])), |project, name| project.env(name, "ca.pem"));
    project.write("ca.pem", Authority::default().pem());
    let env: Value = project.step(call("env", json!({}))).text().parse().unwrap();
    assert_eq!(names.map(|name| &env[name]), ["ca.pem"; 4]);
}
