//! What a pack keeps from one run to the next.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, PROBE_PACK, await_status, config, text};

on_both_stores! {
    of_runs_that_race_on_a_key_one_wins,
    a_resumed_or_replayed_run_sees_what_it_saw_and_changes_nothing_twice,
    each_tenant_and_user_has_a_state_of_its_own,
    a_state_has_limits_and_can_shrink_past_them,
}

fn count(key: &str) -> Value {
    json!({ "count": key })
}

fn of_runs_that_race_on_a_key_one_wins(database: Database) {
    let server = Scripted::plain();
    let gate = server.hold_at("read");
    let project = database.project(config("", &server.config()));
    let hosts = [(); 2].map(|()| Serving::start(&project));
    let code = "const { version } = await ctx.state.entry('owner');
        await tools.s.read();
        const won = await ctx.state.compareAndSet('owner', version, ctx.runId);
        await ctx.state.update('runs', (runs = 0) => runs + 1);
        won";
    let body = json!({ "code": code }).to_string();
    let runs = std::thread::scope(|scope| {
        let run = |host: &Serving| host.send("a", "POST /scripts", &body).is(200).json();
        let racers = [0, 1, 0, 1, 0, 1, 0, 1].map(|n| (run, &hosts[n]));
        let racers = racers.map(|(run, host)| scope.spawn(move || run(host)));
        gate.await_arrivals(8);
        gate.open();
        racers.map(|racer| racer.join().unwrap())
    });
    let winners: Vec<_> = runs.iter().filter(|run| run["output"] == true).collect();
    assert_eq!(winners.len(), 1, "{runs:?}");
    let pack = hosts[0].get("a", "/state")["packs"][0]["pack"].take();
    let entries = hosts[0].get("a", &format!("/state/{}", text(&pack)))["entries"].take();
    assert_eq!([&entries[0]["value"], &entries[1]["value"]], [&winners[0]["runId"], &json!(8)]);
}

fn a_resumed_or_replayed_run_sees_what_it_saw_and_changes_nothing_twice(database: Database) {
    let server = Scripted::plain();
    let gate = server.hold_at("read");
    let project = database.project(server.config());
    let steps = json!([count("n"), call("read", json!({})), count("n")]);
    let killed = project.spawn_steps(steps, &[]);
    gate.await_arrivals(1);
    killed.kill();
    gate.open();
    assert_eq!(project.step(count("n")), 2);

    let run = project.json(&["resume"])["runs"][0].take();
    assert_eq!([&run["output"][0], &run["output"][2]], [1, 3]);
    assert_eq!(project.json(&["replay", text(&run["runId"])])["output"], run["output"]);
    assert_eq!(project.json(&["state", PROBE_PACK, "n"])["value"], 3);
}

fn each_tenant_and_user_has_a_state_of_its_own(database: Database) {
    let project = database.project(config("", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let send = |(key, user): (&str, &str), request: &str, body: Value| {
        let header =
            if user.is_empty() { String::new() } else { format!("\nPackhost-User: {user}") };
        host.send(key, &format!("{request}{header}"), body.to_string())
    };
    let owners = [("a", ""), ("a", "ada"), ("a", "bob"), ("b", "")];
    let state = format!("/state/{PROBE_PACK}");
    for (n, owner) in owners.into_iter().enumerate() {
        let steps = json!([count("n"), { "set": ["who", n] }]);
        assert_eq!(send(owner, &format!("POST /invoke/{PROBE}"), steps).json()["output"][0], 1);
    }
    let values = |owner| {
        let entries =
            send(owner, &format!("GET {state}"), json!({})).is(200).json()["entries"].take();
        entries.as_array().unwrap().iter().map(|entry| entry["value"].clone()).collect::<Value>()
    };
    let clear = |owner, query| send(owner, &format!("DELETE {state}{query}"), json!({}));
    assert_eq!(clear(("runner", ""), "").refusal(), "403 forbidden");
    assert_eq!(clear(owners[0], "?kye=n").refusal(), "400 validation_error");
    assert_eq!(clear(owners[0], "?key=n").json()["deleted"], 1);
    assert_eq!(clear(owners[1], "").json()["deleted"], 2);
    assert_eq!(json!(owners.map(values)), json!([[0], [], [1, 2], [1, 3]]));
    let packs = send(owners[2], "GET /state", json!({})).json()["packs"].take();
    assert_eq!(json!([packs.as_array().unwrap().len(), packs[0]["user"]]), json!([1, "bob"]));

    let run = host.start_run("a", PROBE, json!([count("n")]));
    assert_eq!(await_status(&host, &run, "completed")["output"], json!([1]));
}

fn a_state_has_limits_and_can_shrink_past_them(database: Database) {
    let project = database.project("limits = { state_keys = 2, state_size = '1KiB' }");
    let set = |key: &str, size| json!({ "set": [key, "x".repeat(size)] });
    let refusal = |step| {
        let error =
            project.spawn_steps(json!([step]), &["--json"]).wait().exited(1).json()["error"].take();
        format!("{} {}", text(&error["code"]), error["message"])
    };
    project.steps(json!([set("a", 400), set("b", 400), set("a", 500)]));
    assert_contains!(refusal(set("c", 1)), "state_limit_exceeded");
    assert_contains!(refusal(set("c", 1)), "`limits.state_keys`");
    assert_contains!(refusal(set("b", 600)), "`limits.state_size`");
    assert_contains!(refusal(set(&"k".repeat(2000), 1)), "validation_error");
    assert_contains!(refusal(set("a", 2 << 20)), "1 MiB");

    project.configure(database.config("limits = { state_keys = 1, state_size = '100B' }"));
    project.steps(json!([set("a", 300), { "delete": "b" }]));
    assert_eq!(project.json(&["state"])["packs"][0]["keys"], 1);
}

#[test]
fn a_retry_changes_nothing_twice() {
    let project = Project::empty();
    let add = |n| format!("await ctx.state.update('n', (n = 0) => n + {n});");
    let value = || {
        let pack = project.json(&["state"])["packs"][0]["pack"].take();
        project.json(&["state", text(&pack), "n"])["value"].take()
    };
    let retry = |run: &Value, code: String| {
        project.write("job.ts", code);
        project.run(&["retry", text(&run["runId"]), "--pack", "job.ts", "--json"]).json()
    };
    project.write("job.ts", format!("{} throw 1", add(1)));
    let first = project.run(&["run", "job.ts", "--json"]).exited(1).json();
    let same = retry(&first, format!("await ctx.sleep(1); {} throw 2", add(1)));
    assert_eq!(value(), 1);
    let other = retry(&same, format!("{} throw 3", add(10)));
    assert_eq!(value(), 10, "a changed value takes the place of the first");

    project.write("job.ts", add(100));
    project.json(&["run", "job.ts"]);
    let conflict = retry(&other, add(20));
    assert_eq!((text(&conflict["error"]["code"]), value()), ("retry_conflict", json!(110)));
    let done = retry(&conflict, format!("{} {}", add(10), add(5)));
    assert_eq!((text(&done["status"]), value()), ("completed", json!(115)));
}

#[test]
fn the_command_lines_limit_is_for_all_tenants_together() {
    let project = Project::new("tenants = { a = {}, b = {} }");
    for tenant in ["a", "b"] {
        project.spawn_steps(json!([count("n")]), &["--tenant", tenant]).wait().succeeded();
    }
    let listed = |limit| project.json(&["state", "--limit", limit])["packs"].take();
    assert_eq!(["1", "2"].map(|limit| listed(limit).as_array().unwrap().len()), [1, 2]);
}

#[test]
fn the_command_line_shows_exact_values_and_clears_them() {
    let project = Project::empty();
    let exact = r#"{"z":1.0,"big":1180591620717411303425}"#;
    project.steps(format!(r#"[{{"set":["a\u001b",{exact}]}}, {{"count":"b"}}, {{"count":"c"}}]"#));
    let state = |args: &[&str]| project.run(&[&["state", PROBE_PACK], args].concat());
    assert_eq!(state(&["a\u{1b}"]).succeeded().stdout.trim(), exact);
    assert!(!state(&[]).succeeded().stdout.contains('\u{1b}'));
    assert_contains!(state(&["b", "--clear"]).succeeded().stderr, "Deleted 1 key.");
    assert_contains!(state(&["b"]).exited(2).stderr, "has no key `b`");
    assert_contains!(state(&["--clear"]).succeeded().stderr, "Deleted 2 keys.");
    assert_eq!(project.json(&["state"]), json!({ "packs": [] }));

    let trial = project.spawn_steps(json!([count("b")]), &["--writes", "refuse"]).wait().exited(1);
    assert_contains!(trial.stderr, "forbidden");
}

#[test]
fn a_listing_is_whole_however_many_pages_it_takes() {
    let code = "for (let n = 0; n < 12; n++) await ctx.state.set(`big/${n}`, 'x'.repeat(900_000));
        await ctx.state.set('big_', 1);
        await ctx.state.set('%', 1);
        [(await ctx.state.list('big/')).length, (await ctx.state.list('%')).length, (await ctx.state.list()).length]";
    assert_eq!(Project::empty().json(&["eval", code])["output"], json!([12, 1, 14]));
}

/// Runs a script that fails, and then `meanwhile`, and gives the output of a retry with the fixed script.
fn retried(project: &Project, [failing, meanwhile, fixed]: [&str; 3]) -> Value {
    let first = project.run(&["eval", &format!("{failing}; throw 1"), "--json"]).exited(1).json();
    project.json(&["eval", meanwhile]);
    project.write("fixed.js", fixed);
    project.json(&["retry", text(&first["runId"]), "--pack", "fixed.js"])["output"].take()
}

#[test]
fn a_retry_lists_the_state_as_it_was_before_its_changes() {
    let project = Project::empty();
    project.json(&["eval", "await ctx.state.set('n/a', 5); await ctx.state.set('n/b', 0)"]);
    let job = "const entries = await ctx.state.list('n/');
        for (const { key, value } of entries) await (value ? ctx.state.set(key, value + 1) : ctx.state.delete(key));
        await ctx.state.set('n/c', entries.length)";
    let show = "(await ctx.state.list()).map(({ key, value }) => [key, value])";
    let fixed = format!("await ctx.sleep(1); {job}; {show}");
    assert_eq!(retried(&project, [job, "0", &fixed]), json!([["n/a", 6], ["n/c", 2]]));
}

#[test]
fn a_retry_takes_a_lock_afresh_that_its_earlier_run_gave_back() {
    let take = "await ctx.state.compareAndSet('lock', 0, ctx.runId)";
    let failing = format!("{take}; await ctx.state.delete('lock')");
    assert_eq!(retried(&Project::empty(), [&failing, take, take]), false);
}

#[test]
fn a_runs_own_updates_of_a_key_take_two_calls_each() {
    let code = "await Promise.all(Array.from({ length: 50 }, () => ctx.state.update('n', (n = 0) => n + 1)));
        await ctx.state.get('n')";
    assert_eq!(Project::new("limits.calls = 101").json(&["eval", code])["output"], 50);
}
