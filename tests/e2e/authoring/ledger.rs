//! An author's ledger is hard to lose, easy to find, and can be set aside.

use packhost_tests::*;
use serde_json::{Value, json};

const NEW_LEDGER: &str = "started a new ledger";

/// A script that makes one keyed write, and then fails if it is told to.
const POST: &str = r#"
    const result = await ctx.mcp.callTool({ serverId: "s", name: "write", arguments: { to: { text: input.text } }, idempotencyKey: "k" });
    if (input.fail) throw new Error("told to");
    return result.content[0].text;"#;

fn post(project: &Project, input: Value, flags: &[&str]) -> Output {
    project.run(&[&["eval", POST, "--input", &input.to_string()], flags].concat())
}

fn id_of(run: &Value) -> String {
    run["runId"].as_str().unwrap().to_owned()
}

#[test]
fn a_new_packs_ledger_outlives_its_ignored_files() {
    let (server, project) = (Scripted::plain(), Project::empty());
    let write =
        |folder| project.run(&["call", "s", "write", "--key", "k", "--config", folder]).succeeded();
    for folder in ["a/hello", "b/hello"] {
        project.run(&["new", folder, "--lang", "js"]).succeeded();
        let config = format!("{folder}/packhost.toml");
        project.write(&config, project.read(&config) + &server.config());
        let first = write(folder).stderr;
        assert_contains!(first, NEW_LEDGER);
        assert_contains!(first, "state/packhost/stores/hello-");
        std::fs::remove_dir_all(project.path(folder).join(".packhost")).unwrap();
        assert!(!write(folder).stderr.contains(NEW_LEDGER));
    }
    // Two packs of one name do not share their keys.
    assert_eq!(server.calls("write"), 2);
    project.configure("store = 'state:../x'");
    assert_contains!(project.run(&["runs"]).exited(2).stderr, "after `state:`, write a name");
}

#[test]
fn an_older_folder_keeps_its_store_and_is_told_when_that_is_lost() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    let write = || project.run(&["call", "s", "write", "--key", "k", "--quiet"]).succeeded().stderr;
    assert_contains!(write(), NEW_LEDGER);
    assert_eq!(write(), "");
    std::fs::remove_file(project.path(".packhost/store.db")).unwrap();
    assert_contains!(write(), "keyed writes go out again");
}

#[test]
fn runs_finds_the_store_of_the_pack_that_was_last_run() {
    let project = Project::empty();
    let listed = |flags: &[&str]| id_of(&project.json(&[&["runs"], flags].concat())["runs"][0]);
    let own =
        id_of(&project.run(&["eval", "await ctx.approve('Sure?')", "--json"]).exited(3).json());
    project.run(&["new", "hello", "--lang", "js"]).succeeded();
    let packs = id_of(&project.json(&["run", "hello"]));
    assert_eq!([listed(&[]), listed(&["--config", "."])], [packs.clone(), own.clone()]);
    assert_contains!(project.run(&["runs"]).stderr, "This is the store of hello");
    assert_eq!(id_of(&project.json(&["replay", "last"])), packs);

    // What waits in the folder's own store is still found.
    let waiting = project.json(&["waiting"])["interrupts"][0].take();
    assert_eq!(
        id_of(&project.json(&["decide", waiting["interruptId"].as_str().unwrap(), "--accept"])),
        own
    );
    let later = id_of(&project.json(&["eval", "1"]));
    assert_eq!(listed(&[]), later);
}

on_both_stores! { a_run_is_named_by_a_unique_prefix_or_as_last }

fn a_run_is_named_by_a_unique_prefix_or_as_last(database: Database) {
    let project = database.project("[tenants.a]\n[tenants.b]");
    assert_contains!(project.run(&["runs", "last"]).exited(2).stderr, "there is no run yet");
    let [first, second] =
        ["a", "b"].map(|tenant| id_of(&project.json(&["eval", "1", "--tenant", tenant])));
    for (name, id) in
        [("last", &second), ("a/last", &first), (&first[2..20], &first), (&second[..20], &second)]
    {
        assert_eq!(&id_of(&project.json(&["runs", name])), id);
    }
    assert_eq!(id_of(&project.json(&["replay", "last", "--tenant", "a"])), first);
    let ambiguous = project.run(&["cancel", &first[2..4]]).exited(2).stderr;
    assert!(ambiguous.contains(&first) && ambiguous.contains(&second), "{ambiguous}");
    for absent in [
        &["ffff"][..],
        &["%", "--tenant", "a"],
        &["b/last", "--tenant", "a"],
        &["last", "--user", "ada"],
    ] {
        assert_contains!(
            project.run(&[&["runs"], absent].concat()).exited(2).stderr,
            "there is no run"
        );
    }
}

#[test]
fn a_mismatch_shows_what_changed_but_not_to_the_pack() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    post(&project, json!({ "text": "Outage in api" }), &[]).succeeded();
    let failed = post(&project, json!({ "text": "Outage: api" }), &["--json"]).exited(1);
    let changes = "arguments.to.text\n      was: \"Outage in api\"\n      now: \"Outage: api\"";
    assert_contains!(failed.stderr, changes);
    assert_contains!(failed.stderr, "--throwaway-ledger");
    assert_eq!(failed.json()["error"]["details"]["effectState"], "answered");
    assert!(!failed.stdout.contains("Outage in api"));
    let call = ["call", "s", "write", "--key", "k", "--args", r#"{"to":{"text":"Outage: api"}}"#];
    assert_contains!(project.run(&call).exited(1).stderr, changes);
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_throwaway_ledger_is_one_chains_and_uses_up_no_key() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    let sent =
        |text, flags: &[&str]| post(&project, json!({ "text": text }), flags).succeeded().json();
    assert_eq!(sent("draft", &["--throwaway-ledger"]), "call 1");
    assert_eq!(sent("final", &[]), "call 2");
    assert_eq!(sent("reworded", &["--throwaway-ledger"]), "call 3");
    assert_eq!(sent("final", &[]), "call 2");

    post(&project, json!({ "text": "again", "fail": true }), &["--throwaway-ledger"]).exited(1);
    project.write("fixed.js", POST.replace("input.fail", "false"));
    assert_eq!(project.json(&["retry", "last", "--pack", "fixed.js"])["output"], "call 4");

    let asked = ["--throwaway-ledger", "--writes", "ask", "--json"];
    let waiting = post(&project, json!({ "text": "asked" }), &asked).exited(3).json();
    let interrupt = waiting["interrupts"][0]["interruptId"].as_str().unwrap();
    assert_eq!(project.json(&["decide", interrupt, "--accept"])["output"], "call 5");
}

#[test]
fn after_a_fix_replay_and_retry_say_how_to_go_on() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    let script = "await tools.s.read({}); FAULT; return await tools.s.write({});";
    project.write("job.js", script);
    project.run(&["run", "job.js"]).exited(1);
    project.write("job.js", script.replace("FAULT", ""));

    let replayed = project.run(&["replay", "last", "--pack", "job.js"]).exited(1);
    assert_contains!(replayed.stderr, "It got past where the run failed");
    assert_contains!(project.run(&["retry", "last"]).exited(1).stderr, "add `--pack PACK`");
    project.run(&["retry", "last", "--pack", "job.js"]).succeeded();
}
