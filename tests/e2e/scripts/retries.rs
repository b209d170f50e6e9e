//! A retry continues a run, and the server counts each write as applied once.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{error_of, eval, id_of};

on_both_stores! {
    a_retry_sees_the_first_runs_id_seed_clock_and_answers,
    killed_at_each_boundary_a_retry_writes_nothing_twice,
    of_two_retries_at_once_one_starts_and_the_other_names_it,
    a_chain_is_kept_as_long_as_its_newest_run,
}

fn retry(project: &Project, run: &Value, code: &str) -> Value {
    project.write("fixed.ts", code);
    project.run(&["retry", id_of(run), "--pack", "fixed.ts", "--json"]).json()
}

/// The argument `n` of each call of `write` so far.
fn written(server: &Scripted) -> Value {
    let calls = server.requests("tools/call").into_iter();
    calls.filter(|call| call.tool() == "write").map(|call| call.args()["n"].clone()).collect()
}

fn tool_error() -> Act {
    Act::result(json!({ "content": [{ "type": "text", "text": "no" }], "isError": true }))
}

fn a_retry_sees_the_first_runs_id_seed_clock_and_answers(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config());
    let start = "const seen = [ctx.runId, Math.random(), crypto.randomUUID(), Date.now(), await tools.s.read()];
        await ctx.sleep(5);
        seen.push(Date.now());
        await tools.s.write({ n: seen });
        await tools.s.write({ n: Date.now() });";
    let first = eval(&project, &format!("{start} throw 1"));
    // One retry with a mistake in its first call loses nothing for the next.
    let second = retry(&project, &first, "await tools.s.other_read(); throw 2");
    let third =
        retry(&project, &second, &format!("{start} await tools.s.write({{ n: 'new' }}); seen"));
    assert_eq!(third["output"], written(&server)[0], "{third}");
    assert_eq!(
        (&third["output"][0], written(&server).as_array().unwrap().len()),
        (&first["runId"], 3)
    );
    assert_eq!(server.calls("read"), 1);
    assert_eq!(project.json(&["replay", id_of(&third)])["output"], third["output"]);
    assert_contains!(
        project.run(&["retry", id_of(&third)]).exited(1).stderr,
        "only a failed or cancelled run"
    );
}

#[test]
fn a_pack_in_any_language_is_retried() {
    for probe in ["probe", "probe-python", "probe-js", "probe-quickjs"] {
        let server = Scripted::on_call(|request| {
            if (request.tool(), request.count) == ("read", 1) {
                Act::status(503)
            } else {
                Act::Default
            }
        });
        let project = Project::new(server.config()).probing(probe);
        let report = json!({ "report": { "server": "s", "tool": "write" } });
        let steps = json!(["native", "random", report, { "uncaught": call("read", json!({}))["call"] }, call("write", json!({}))]);
        let failed = project.spawn_steps(steps, &["--json"]).wait().exited(1).json();
        let seen = project.json(&["retry", id_of(&failed)])["output"].take();
        assert_eq!([seen[2].text(), seen[4].text()], ["call 1", "call 2"], "{probe}");
        assert_eq!([server.calls("write"), server.calls("read")], [2, 2]);
    }
}

fn killed_at_each_boundary_a_retry_writes_nothing_twice(database: Database) {
    for (boundary, held_at, is_known) in [
        ("before the claim", "resources/read", true),
        ("in the listing", "tools/list", true),
        ("after the send", "second", false),
        ("before the answer's commit", "second", false),
        ("after the answer's commit", "read", true),
    ] {
        let server = Scripted::plain();
        let project = database.project(server.config());
        let first = eval(&project, "await tools.s.write({ n: Date.now() }); throw 1");
        project.write(
            "fixed.ts",
            "await tools.s.write({ n: Date.now() });
             await ctx.mcp.readResource({ serverId: 's', uri: 'u' }).catch(() => {});
             await tools.s.second();
             await tools.s.read();",
        );
        let gate = server.hold_at(held_at);
        let killed = project.spawn(&["retry", id_of(&first), "--pack", "fixed.ts"]);
        gate.await_arrivals(1);
        let blocked = (boundary == "before the answer's commit").then(|| {
            let blocked = database.block_writes();
            gate.open();
            killed.wait_for("trying again");
            blocked
        });
        killed.kill();
        database.end_blocked_writes();
        drop(blocked);
        gate.open();

        let resumed = project.run(&["resume", "--json"]).json()["runs"][0].take();
        assert_eq!(resumed["status"] == "completed", is_known, "{boundary}: {resumed}");
        if !is_known {
            let again = project.run(&["retry", id_of(&resumed), "--json"]).json();
            assert!(error_of(&again).starts_with("ambiguous_external_outcome"));
        }
        assert_eq!([server.calls("write"), server.calls("second")], [1, 1], "{boundary}");
    }
}

fn of_two_retries_at_once_one_starts_and_the_other_names_it(database: Database) {
    let server =
        Scripted::on_call(|request| if request.count == 1 { tool_error() } else { Act::Default });
    let project = database.project(server.config());
    let failed = eval(&project, "tools.s.write()");
    let retries = [(); 4].map(|()| project.spawn(&["retry", id_of(&failed), "--json"]));
    let (started, refused): (Vec<_>, Vec<_>) = retries
        .map(|it| it.wait().json())
        .into_iter()
        .partition(|run| run["status"] == "completed");
    assert_eq!((started.len(), server.calls("write")), (1, 2));
    refused.iter().for_each(|refusal| assert_contains!(error_of(refusal), id_of(&started[0])));
}

#[test]
fn an_unknown_write_stays_unknown_until_it_is_reconciled() {
    for (verdict, sends) in [
        (["--text", "it was made"], json!([1, 2])),
        (["--failed", "not-applied"], json!([1, 1, 2])),
    ] {
        let server =
            Scripted::on_call(
                |request| if request.count == 1 { Act::close() } else { Act::Default },
            );
        let project = Project::new(server.config());
        let code = "await tools.s.write({ n: 1 }); await tools.s.write({ n: 2 })";
        let first = eval(&project, code);
        let second = retry(&project, &first, code);
        assert_eq!(second["error"]["details"], first["error"]["details"]);
        let with_key = retry(&project, &second, "tools.s.write({ n: 1 }, { key: 'k' })");
        assert_eq!(with_key["error"]["code"], "ambiguous_external_outcome");
        let reworded = retry(&project, &with_key, "tools.s.write({ n: 'one' })");
        assert_contains!(error_of(&reworded), "may have made");

        let effect = first["error"]["details"]["effectId"].as_str().unwrap();
        project.run(&[&["reconcile", effect][..], &verdict].concat()).succeeded();
        assert_eq!(retry(&project, &reworded, code)["status"], "completed");
        assert_eq!(written(&server), sends);
    }
}

#[test]
fn a_write_that_failed_and_then_succeeded_is_not_made_again() {
    let in_a_loop = "for (;;) try { await tools.s.write({ n: 1 }); break } catch {}";
    let once = "await tools.s.write({ n: 1 });";
    for [first, second, third] in [[in_a_loop; 3], [once; 3], [once, in_a_loop, once]] {
        let server =
            Scripted::on_call(
                |request| if request.count == 1 { tool_error() } else { Act::Default },
            );
        let project = Project::new(server.config());
        let run = eval(&project, &format!("{first} throw 1"));
        let run = retry(&project, &run, &format!("{second} throw 2"));
        assert_eq!(retry(&project, &run, &format!("{third} 3"))["output"], 3);
        assert_eq!(server.calls("write"), 2);
    }
}

#[test]
fn an_explicit_key_keeps_its_error() {
    let server =
        Scripted::on_call(|request| if request.count == 1 { tool_error() } else { Act::Default });
    let project = Project::new(server.config());
    let code = "tools.s.write({}, { key: 'k' })";
    assert_eq!(retry(&project, &eval(&project, code), code)["error"]["code"], "tool_error");
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn a_reworded_write_conflicts_until_it_has_a_key_or_the_earlier_one_is_matched() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    let run =
        eval(&project, "await tools.s.write({ n: 'a' }); await tools.s.write({ n: 'b' }); throw 1");
    let reworded =
        "await tools.s.read(); await tools.s.write({ n: 'b' }); await tools.s.write({ n: 'A' })";
    let run = retry(&project, &run, reworded);
    let run = retry(&project, &run, reworded);
    for part in ["retry_conflict", r#"{"n":"A"}"#, r#"{"n":"a"}"#, "key, which sends it anyway"] {
        assert_contains!(error_of(&run), part);
    }
    let run = retry(&project, &run, "await tools.s.write({ n: 'A' }, { key: 'k' }); throw 1");
    let run = retry(
        &project,
        &run,
        "await Promise.all(['c', 'A', 'b', 'a'].map((n) => tools.s.write({ n })))",
    );
    assert_eq!(run["output"], json!(["call 4", "call 3", "call 2", "call 1"]));
    assert_eq!(written(&server), json!(["a", "b", "A", "c"]));
}

#[test]
fn a_retry_is_under_the_same_guards() {
    let server = Scripted::plain();
    let project = Project::empty();
    let flag = format!("--server=s={}", server.url());
    let run = |args: &[&str]| project.run(&[args, &[&flag, "--json"]].concat()).json();
    let waiting = run(&[
        "eval",
        "await tools.s.write({ n: 1 }); await tools.s.write({ n: 2 })",
        "--writes",
        "ask",
    ]);
    let waiting =
        run(&["decide", waiting["interrupts"][0]["interruptId"].as_str().unwrap(), "--accept"]);
    run(&["cancel", id_of(&waiting)]);

    assert_contains!(
        project.run(&["retry", id_of(&waiting)]).exited(2).stderr,
        "pass the same --server"
    );
    let retried = run(&["retry", id_of(&waiting)]);
    assert_eq!(retried["interrupts"][0]["arguments"], json!({ "n": 2 }));
    assert_eq!(written(&server), json!([1]));
}

fn a_chain_is_kept_as_long_as_its_newest_run(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config());
    let purge = || {
        database.execute("UPDATE packhost_schema SET purged_at = 0");
        eval(&project, "0");
    };
    let first = eval(&project, "await tools.s.write(); throw 1");
    let second = retry(&project, &first, "throw 2");
    database.execute("UPDATE effects SET updated_at = 1; UPDATE runs SET finished_at = 1 WHERE first_run_id IS NULL");
    purge();
    let third = retry(&project, &second, "throw await tools.s.write()");
    assert_contains!(error_of(&third), "call 1");

    database.execute("UPDATE runs SET finished_at = 1");
    assert_contains!(error_of(&retry(&project, &third, "tools.s.write()")), "past `retention`");
    purge();
    assert_eq!(
        ["effects", "journal"]
            .map(|table| database.number(&format!("SELECT count(*) FROM {table}"))),
        [0, 0]
    );
    assert_eq!(server.calls("write"), 1);
}

#[test]
fn what_checks_a_write_that_is_made_again_is_read_again() {
    for tries in [1, 2] {
        let server =
            Scripted::on_call(
                |request| if request.tool() == "write" { tool_error() } else { Act::Default },
            );
        let project = Project::new(server.config());
        let code = format!(
            "for (let n = 0; n < {tries}; n++) {{
                 await tools.s.write().catch(() => {{}});
                 if (await tools.s.read() === 'there') return 'done';
             }}
             throw 1"
        );
        let first = eval(&project, &code);
        server.rewrite(
            |request| if request.tool() == "read" { Act::text("there") } else { Act::Default },
        );
        assert_eq!(retry(&project, &first, &code)["output"], "done");
        assert_eq!(server.calls("write"), tries + 1);
    }
}

#[test]
fn a_write_that_the_server_did_not_take_is_sent_by_the_retry() {
    let in_a_loop = "for (;;) try { await tools.s.write(); break } catch {}";
    for code in ["await tools.s.write({}, { key: 'k' });", in_a_loop] {
        let server = Scripted::on_call(|request| {
            if request.count == 1 { Act::code(request, 429, -32000) } else { Act::Default }
        });
        let project = Project::new(server.config());
        let first = eval(&project, &format!("{code} throw 1"));
        assert_eq!(retry(&project, &first, &format!("{code} 1"))["output"], 1);
        assert_eq!(server.calls("write"), 2);
    }
}

#[test]
fn changed_code_gets_the_success_that_followed_an_error_and_cannot_go_back_to_an_old_wording() {
    let server = Scripted::on_call(|request| {
        if request.count == 1 && request.tool() != "read" { tool_error() } else { Act::Default }
    });
    let project = Project::new(server.config());
    let run = eval(&project, "await tools.s.write().catch(() => tools.s.write()); throw 1");
    assert_eq!(retry(&project, &run, "await tools.s.read(); tools.s.write()")["output"], "call 2");

    let run = eval(&project, "tools.s.post({ text: '1.2' })");
    let run = retry(&project, &run, "await tools.s.post({ text: 'v1.2' }); throw 1");
    assert_eq!(
        retry(&project, &run, "tools.s.post({ text: '1.2' })")["error"]["code"],
        "retry_conflict"
    );
}

#[test]
fn a_retry_skips_the_sleeps_that_are_over_but_not_a_back_off_or_a_new_one() {
    let server =
        Scripted::on_call(
            |request| if request.tool() == "read" { Act::status(503) } else { Act::Default },
        );
    let project = Project::new(server.config());
    let start = "await ctx.sleep(301); await tools.s.read().catch(() => ctx.sleep(302)); await tools.s.other();";
    let first = eval(&project, &format!("{start} throw 1"));
    project.write("fixed.ts", format!("{start} await ctx.sleep(303)"));
    let trace = project.run(&["retry", id_of(&first), "--pack", "fixed.ts"]).succeeded().stderr;
    let sleeps = trace.lines().filter(|line| line.contains("(sleep"));
    assert_eq!(
        sleeps.map(|line| line.contains("journal")).collect::<Vec<_>>(),
        [true, false, false],
        "{trace}"
    );
}
