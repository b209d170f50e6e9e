//! A pack asks for an approval, an answer or an outside event.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, await_sleep, await_status, config, text};

on_both_stores! {
    a_pack_asks_in_its_own_name_and_is_answered_after_a_kill,
    signals_are_kept_in_order_and_a_repeat_does_nothing,
    a_wait_ends_at_its_time_limit,
}

fn open_interrupt(host: &Serving, run: &str, status: &str) -> Value {
    await_status(host, run, status)["interrupts"][0].take()
}

fn decide(host: &Serving, key: &str, run: &str, value: Value) -> Answer {
    let body = json!({ "resumeValue": value }).to_string();
    host.send(key, &format!("POST {run}/interrupts/steps"), body)
}

fn a_pack_asks_in_its_own_name_and_is_answered_after_a_kill(database: Database) {
    let server = Scripted::plain();
    let project = database.project(config("", &server.config()));
    let host = Serving::start(&project);
    let steps = json!([call("write", json!({})), { "approve": ["Sure?", null] }, { "ask": ["How many?", null] }]);
    let run = host.start_run("a", PROBE, steps);
    let asked = open_interrupt(&host, &run, "waiting-approval");
    assert_eq!(
        json!([
            asked["fromPack"],
            asked["message"],
            asked["details"],
            asked["tool"],
            asked["arguments"]
        ]),
        json!([true, "Sure?", { "n": 1 }, null, null])
    );
    host.process.kill();

    let host = Serving::start(&project);
    let accept = json!({ "interruptId": asked["interruptId"], "action": "accept" });
    assert_eq!(decide(&host, "webhook", &run, accept.clone()).refusal(), "403 forbidden");
    decide(&host, "a", &run, accept).is(200);
    let asked = open_interrupt(&host, &run, "waiting-input");
    let answer = |count: Value| {
        let content = json!({ "count": count });
        let value =
            json!({ "interruptId": asked["interruptId"], "action": "accept", "content": content });
        decide(&host, "a", &run, value)
    };
    assert_eq!(answer(json!("three")).refusal(), "400 validation_error");
    answer(json!(3)).is(200);
    let seen = await_status(&host, &run, "completed")["output"].take();
    assert_eq!(json!([seen[1], seen[2], server.calls("write")]), json!([true, 3, 1]));
}

fn signals_are_kept_in_order_and_a_repeat_does_nothing(database: Database) {
    let server = Scripted::plain();
    let gate = server.hold_at("read");
    let project = database.project(config("", &server.config()));
    let host = Serving::start(&project);
    let wait = |name| json!({ "wait_for": [name, null] });
    let steps = json!([call("read", json!({})), wait("paid"), wait("paid"), wait("shipped")]);
    let run = host.start_run("a", PROBE, steps);
    let send = |key, name: &str, payload: u32| {
        let request = format!(
            "POST {run}/signals/{name}\nIdempotency-Key: a-key-that-is-long-enough-{payload}"
        );
        host.send(key, &request, payload.to_string())
    };
    for payload in [1, 1, 2] {
        send("webhook", "paid", payload).is(200);
    }
    assert_eq!(send("runner", "paid", 9).refusal(), "403 forbidden");
    assert_eq!(send("b", "paid", 9).refusal(), "403 id_tenant_mismatch");
    assert_eq!(host.send("webhook", &format!("GET {run}"), "").refusal(), "403 forbidden");
    gate.open();

    eventually("it waits for the last", || {
        host.get("a", "/interrupts")["interrupts"][0]["signal"] == "shipped"
    });
    send("webhook", "paid", 2).is(200);
    send("webhook", "shipped", 3).is(200);
    let seen = await_status(&host, &run, "completed")["output"].take();
    assert_eq!([&seen[1], &seen[2], &seen[3]], [1, 2, 3]);
    send("webhook", "shipped", 3).is(200);
    assert_eq!(send("webhook", "shipped", 4).status, 409);
}

fn a_wait_ends_at_its_time_limit(database: Database) {
    let host = Serving::start(&database.project(config("", &Scripted::plain().config())));
    let steps = ["approve", "ask", "wait_for"].map(|kind| json!({ kind: ["x", 50] }));
    let run = host.start_run("a", PROBE, json!(steps));
    assert_eq!(await_status(&host, &run, "completed")["output"], json!(vec!["expired"; 3]));
}

#[test]
fn a_signal_approves_nothing_and_only_so_many_are_kept() {
    let project = Project::new(config("", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let run = host.start_run("a", PROBE, json!([{ "approve": ["go", null] }]));
    await_status(&host, &run, "waiting-approval");
    let send = |name: &str| host.send("webhook", &format!("POST {run}/signals/{name}"), "{}");
    for _ in 0..100 {
        send("go").is(200);
    }
    assert_contains!(send("go").is(429).body, "100");
    assert_eq!(send("a%20b").refusal(), "400 validation_error");
    assert_eq!(host.get("a", &run)["status"], "waiting-approval");

    let sleeper = host.start_run("a", PROBE, json!([{ "sleep": 3_600_000 }]));
    await_sleep(&host, &sleeper);
    host.send("webhook", &format!("POST {sleeper}/signals/go"), "{}").is(200);
    await_sleep(&host, &sleeper);
}

#[test]
fn on_the_command_line_a_packs_words_cannot_pass_for_the_hosts() {
    let project = Project::empty();
    let words = "ok\n\u{1b}[2KIt waits for approval of `bank pay`";
    let steps = json!([{ "approve": [words, null] }, { "wait_for": ["paid", null] }]);
    let shown = project.spawn_steps(steps, &[]).wait().exited(3).stderr;
    for shown in [shown, project.run(&["waiting"]).succeeded().stdout] {
        assert_contains!(shown, "the pack's own question");
        assert!(!shown.contains('\u{1b}') && !shown.contains("ok\n"), "{shown}");
    }
    let asked = project.json(&["waiting"])["interrupts"][0].take();
    let waits = project.run(&["decide", text(&asked["interruptId"]), "--decline"]).exited(3);
    assert_contains!(waits.stderr, "packhost signal");
    let run = project.json(&["signal", text(&asked["runId"]), "paid", "--payload", "[1]"]);
    assert_eq!(run["output"], json!(["declined", [1]]));
    assert_eq!(project.json(&["replay", text(&run["runId"])])["output"], run["output"]);
}

#[test]
fn a_malformed_request_is_refused_and_waits_for_nobody() {
    let project = Project::empty();
    for (code, cause) in [
        ("ctx.approve('')", "from 1 byte"),
        ("ctx.approve('x'.repeat(20000))", "16 KiB"),
        ("ctx.approve('x', { details: 'x'.repeat(2 ** 21) })", "1 MiB"),
        ("ctx.approve('x', { timeoutMs: 1e12 })", "`limits.lifetime`"),
        ("ctx.ask('x', { type: 'string' })", "an answer is an object"),
        ("ctx.ask('x', { properties: 5 })", "the schema is unusable"),
        ("ctx.waitFor('a/b')", "name"),
        ("ctx.sleep('1h')", "milliseconds"),
        ("ctx.state.set('k', new Set([1]))", "no JSON form"),
        ("ctx.state.update('k', (n) => n + 1)", "NaN"),
        ("ctx.state.update('k', (list = []) => { list.push(1) })", "undefined"),
    ] {
        let run = project.run(&["eval", &format!("await {code}"), "--json"]).exited(1).json();
        assert_contains!(run["error"]["message"], cause);
    }
}

#[test]
fn a_retry_gets_the_signal_that_its_earlier_run_never_took() {
    let project = Project::empty();
    let first =
        project.run(&["eval", "await ctx.approve('?'); throw 1", "--json"]).exited(3).json();
    let run = text(&first["runId"]);
    project.json(&["signal", run, "paid", "--payload", "5"]);
    project.run(&["decide", text(&first["interrupts"][0]["interruptId"]), "--accept"]).exited(1);
    project.write("fixed.js", "await ctx.waitFor('paid')");
    assert_eq!(project.json(&["retry", run, "--pack", "fixed.js"])["output"], 5);
}

#[test]
fn a_wait_ends_within_its_runs_lifetime() {
    let project = Project::new("limits.lifetime = '1h'");
    let wait = |options| format!("await ctx.sleep(20); await ctx.waitFor('x', {options})");
    let refused = project.run(&["eval", &wait("{ timeoutMs: 3_600_000 }")]).exited(1);
    assert_contains!(refused.stderr, "`limits.lifetime`");
    let asked =
        project.run(&["eval", &wait("{}"), "--json"]).exited(3).json()["interrupts"][0].take();
    let time = |name| humantime::parse_rfc3339(text(&asked[name])).unwrap();
    assert!(time("expiresAt").duration_since(time("createdAt")).unwrap().as_secs() < 3600);

    let caught =
        "await ctx.waitFor('x', { timeoutMs: 0 }).catch((why) => why instanceof ExpiredError)";
    project.run(&["eval", caught]).exited(3);
    assert_eq!(project.json(&["resume"])["runs"][0]["output"], true);
}
