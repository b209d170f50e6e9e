//! Runs that wait for a person, on the command line.

use packhost_tests::*;
use serde_json::json;

use crate::input_rounds::question;

/// The first command in the text that has this in it, as a person would paste it.
fn printed_command(text: &str, part: &str) -> String {
    let line = text
        .lines()
        .map(str::trim)
        .find(|line| line.starts_with("packhost ") && line.contains(part));
    line.unwrap_or_else(|| panic!("no command in:\n{text}")).replacen(
        "packhost",
        "\"$PACKHOST\"",
        1,
    )
}

#[test]
fn with_no_terminal_the_run_waits_and_the_printed_command_finishes_it() {
    let (server, project) = (Scripted::plain(), Project::empty().env("USER", "ada"));
    let steps = json!([call("write", json!({ "n": 1 })), call("write", json!({ "n": 2 }))]);
    let first = project
        .spawn_steps(steps, &["--writes", "ask", "--server", &format!("s={}", server.url())])
        .wait()
        .exited(3);
    assert!(
        first.stdout.is_empty() && first.stderr.contains(r#"`s write` with {"n":1}"#),
        "{}",
        first.stderr
    );
    assert_eq!(project.json(&["resume"]), json!({ "runs": [] }));
    let run = project.json(&["waiting"])["interrupts"][0]["runId"].take();

    let approve = printed_command(&first.stderr, "--accept");
    let second = project.shell(&approve).wait().exited(3);
    assert_contains!(
        project.shell(&approve).wait().exited(1).stderr,
        "already accepted by ada (command line)"
    );
    let seen =
        project.shell(&printed_command(&second.stderr, "--decline")).wait().succeeded().json();
    assert_eq!([seen[0].text(), seen[1].failure()], ["call 1", "refused forbidden none never"]);
    assert_eq!(server.calls("write"), 1);
    assert_contains!(
        project.run(&["runs", run.as_str().unwrap()]).stdout,
        "approval declined by ada"
    );
}

#[test]
fn a_terminal_is_asked_about_each_kind() {
    let server = Scripted::on_call(|request| match (request.tool(), request.count) {
        ("asks", 1) => question(json!([])),
        ("lost", _) => Act::close(),
        _ => Act::Default,
    });
    let project = Project::new(
        server.config()
            + "elicitation = 'ask'\non_unknown = 'wait'\ntools.write.approval = 'always'",
    );
    project.write(
        "in.json",
        json!(["write", "asks", "lost"].map(|tool| call(tool, json!({})))).to_string(),
    );
    let mut terminal = project
        .on_terminal(&format!(r#""$PACKHOST" run {} --input @in.json > out.json"#, pack("probe")));
    for (shown, typed) in
        [("Send it?", "y\n"), ("How many?", "y\n5\n\ny\n"), ("[s]ucceeded", "s\nfound\n")]
    {
        terminal.wait_for(shown);
        terminal.type_in(typed);
    }
    terminal.wait().succeeded();
    let seen: serde_json::Value = project.read("out.json").parse().unwrap();
    assert_eq!([0, 1, 2].map(|step| seen[step].text()), ["call 1", "call 2", "found"]);
    assert_eq!(
        server.requests("tools/call")[2].params()["inputResponses"]["q"]["content"],
        json!({ "count": 5 })
    );
}

#[test]
fn only_what_was_shown_is_sent_and_a_refusal_outlives_the_rule() {
    let (database, server) = (Database::sqlite(), Scripted::plain());
    let project = database.project(server.config() + "tools.write.approval = 'always'");
    let wait = || {
        let run = project
            .spawn_steps(json!([call("write", json!({ "n": 1 }))]), &["--json"])
            .wait()
            .exited(3)
            .json();
        run["interrupts"][0]["interruptId"].as_str().unwrap().to_owned()
    };
    let approved = wait();
    database.execute("UPDATE runs SET input = CAST(replace(input, '1', '2') AS BLOB)");
    assert_contains!(
        project.run(&["decide", &approved, "--accept"]).exited(1).stderr,
        "replay_diverged"
    );
    assert_contains!(project.run(&["call", "s", "write"]).exited(1).stderr, "needs approval");

    let declined = wait();
    project.configure(project.read("packhost.toml").replace("always", "never"));
    assert_eq!(
        project.json(&["decide", &declined, "--decline"])["output"][0]["details"]["reason"],
        "approval-declined"
    );
    assert_eq!(server.calls("write"), 0);
}

#[test]
fn a_write_that_cannot_go_on_with_its_round_is_unknown() {
    let server = crate::input_rounds::asking_server(json!([]));
    let project = Project::new(server.config() + "elicitation = 'ask'");
    let run =
        project.spawn_steps(json!([call("write", json!({}))]), &["--json"]).wait().exited(3).json();
    project.configure("");
    let run = project.json(&[
        "decide",
        run["interrupts"][0]["interruptId"].as_str().unwrap(),
        "--accept",
    ]);
    assert_eq!(run["output"][0].failure(), AMBIGUOUS);
}

#[test]
fn a_refusal_holds_though_another_run_has_sent_the_key() {
    let server = Scripted::plain();
    let project = Project::new(server.config() + "tools.write.approval = 'always'");
    let runs = [(); 2].map(|()| {
        project
            .spawn_steps(json!([keyed("write", json!({}), "k")]), &["--json"])
            .wait()
            .exited(3)
            .json()
    });
    let decide = |run: usize, flag| {
        project.json(&["decide", runs[run]["interrupts"][0]["interruptId"].as_str().unwrap(), flag])
            ["output"][0]
            .take()
    };
    assert_eq!(
        [decide(0, "--accept").text(), decide(1, "--decline").failure()],
        ["call 1", "refused forbidden none never"]
    );
}
