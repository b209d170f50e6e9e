//! Tier patterns, and rules on arguments.

use packhost_tests::*;
use serde_json::{Value, json};

use super::*;

const RULES: &str = r#"
    [[servers.s.rules]]
    tool = "pay"
    when = "args.amount > 5000"
    then = "deny"
    reason = "Too much"
    [[servers.s.rules]]
    tool = "pay*"
    when = "args.amount > 500"
    then = "ask"
    reason = "A second pair of eyes"
"#;

fn listing(tools: Value) -> Scripted {
    Scripted::start(move |request| match request.method() {
        "tools/list" => Act::tools(tools.clone()),
        _ => Act::Default,
    })
}

fn named(names: &[&str]) -> Value {
    names.iter().map(|name| json!({ "name": name, "inputSchema": { "type": "object" } })).collect()
}

/// Each tool's name, tier and approval.
fn catalog(project: &Project) -> Vec<String> {
    let line = |it: &Value| ["title", "safetyTier", "approval"].map(|key| text(&it[key])).join(" ");
    project.json(&["tools"]).as_array().unwrap().iter().map(line).collect()
}

fn pay(amount: u32) -> Value {
    call("pay", json!({ "amount": amount }))
}

#[test]
fn for_each_field_an_exact_name_wins_and_then_the_longest_pattern() {
    let server =
        listing(named(&["get_a", "get_key_a", "get_key_b", "get_x", "pay", "put", "drop"]));
    let tables = r#"
        tools."get_*".safety_tier = "read"
        tools."get_key_*".approval = "always"
        tools.get_key_b = { safety_tier = "write", approval = "never" }
        tools."*et_x".safety_tier = "write"
        tools."gone_*".safety_tier = "read"
    "#;
    let grant = "[tenants.t.servers.s]\ntools = ['get_*', 'p??']";
    let project = Project::new(format!("{}{tables}{RULES}{grant}", server.config()));
    assert_eq!(
        catalog(&project),
        [
            "get_a read never",
            "get_key_a read always",
            "get_key_b write never",
            "get_x write never",
            "pay write conditional",
            "put write never"
        ]
    );
    let seen = project.steps(json!([call("get_a", json!({})), call("drop", json!({}))]));
    assert_eq!(seen[1].failure(), "refused forbidden none never");
    assert_eq!((server.calls("get_a"), project.effects().len()), (1, 0));
    let findings = project.run(&["check"]).succeeded().stdout;
    assert_contains!(findings, "treated as writes: pay, put;");
    assert_contains!(findings, "`gone_*` is classified, but the server has no such tool");
}

#[test]
fn hints_are_only_suggested_and_the_suggestion_is_a_config() {
    let hinted = |name: &str, hints: Value| json!({ "name": name, "annotations": hints });
    let reads = json!({ "readOnlyHint": true });
    let server = listing(json!([
        hinted("look.\"up\"", reads.clone()),
        hinted("*", reads.clone()),
        hinted("x]\n[servers.s.tools.drop", reads),
        hinted("both", json!({ "readOnlyHint": true, "destructiveHint": true })),
        hinted("set", json!({ "readOnlyHint": false, "idempotentHint": true })),
        hinted("drop", Value::Null),
    ]));
    let project = Project::new(server.config());
    let reads =
        || catalog(&project).into_iter().filter(|it| it.contains(" read ")).collect::<Vec<_>>();
    assert!(reads().is_empty());
    let suggested = project.run(&["tools", "--suggest"]).succeeded();
    assert_contains!(suggested.stderr, "`*` is left out");
    assert_contains!(
        suggested.stdout,
        "tools.set]\nsafety_tier = \"write\"\nreplay_policy = \"idempotent\""
    );
    project.configure(server.config() + &suggested.stdout);
    assert_eq!(reads(), ["look.\"up\" read never"]);
    assert_eq!(project.json(&["tools", "--suggest"])["suggestions"], json!([]));
}

#[test]
fn a_rule_denies_or_asks_with_its_reason_and_no_spelling_gets_around_it() {
    let server = Scripted::plain();
    let project = Project::new(server.config() + RULES);
    let seen = project.steps(json!([pay(500), pay(5001)]));
    assert_eq!(seen[1].failure(), "refused forbidden none never");
    assert_contains!(text(&seen[1]["message"]), "is denied by rule 1 of the server: Too much");
    for (arguments, refusal) in [
        (r#"{"amount":6e3}"#, "Too much"),
        (r#"{"\u0061mount":6000.0}"#, "Too much"),
        (r#"{"amount":501}"#, "A second pair of eyes"),
        (r#"{"amount":"6000"}"#, "cannot be evaluated"),
        (r#"{"amount":500.000000000000000001}"#, "cannot be evaluated"),
        (r#"{"amount":1,"amount":6000}"#, "repeat the key `amount`"),
        (r#"{"amount":1,"AMOUNT":6000}"#, "repeat the key `AMOUNT`"),
        (r#"{"Amount":6000}"#, "might take for `amount`"),
        ("{}", "there is no `amount`"),
    ] {
        assert_contains!(
            project.run(&["call", "s", "pay", "--args", arguments]).exited(1).stderr,
            refusal
        );
    }
    assert_eq!(server.calls("pay"), 1);
    // Where no rule applies, the arguments are the server's business.
    project.run(&["call", "s", "other", "--args", r#"{"a":1,"A":2}"#]).succeeded();
}

#[test]
fn explain_names_the_rule_and_sends_nothing() {
    let server = Scripted::plain();
    let grant = r#"
        [[tenants.t.servers.s.rules]]
        when = "user == 'eve' || pack == 'bad.pack' || tenant != 't'"
        then = "deny"
        [[tenants.t.servers.s.rules]]
        then = "allow"
    "#;
    let project =
        Project::new(format!("{}tools.wire.approval = 'always'{RULES}{grant}", server.config()));
    let explain = |tool, arguments, more: &[&str]| {
        let it =
            project.json(&[&["call", "s", tool, "--explain", "--args", arguments], more].concat());
        format!("{} by {}", text(&it["decision"]), text(&it["rule"]))
    };
    let [little, much] = [r#"{"amount":1}"#, r#"{"amount":600}"#];
    assert_eq!(explain("pay", little, &[]), "allow by rule 2 of the grant");
    assert_eq!(explain("pay", much, &[]), "ask by rule 2 of the server");
    assert_eq!(explain("pay", much, &["--user", "eve"]), "deny by rule 1 of the grant");
    assert_eq!(explain("pay", much, &["--pack", "bad.pack"]), "deny by rule 1 of the grant");
    assert_eq!(explain("wire", much, &[]), "ask by rule 2 of the grant");
    let shown = project.run(&["call", "s", "pay", "--explain", "--args", much]).succeeded().stdout;
    assert_contains!(shown, "when:   args.amount > 500\nreason: A second pair of eyes");
    assert!(server.received().is_empty() && !project.path(".packhost/store.db").exists());
}

#[test]
fn a_pack_is_known_to_rules_by_its_name_and_a_submitted_script_by_none() {
    let server = Scripted::plain();
    let rule = "[[servers.s.rules]]\nwhen = \"pack != 'private.test.probe'\"\nthen = 'deny'";
    let project = Project::new(server.config() + rule);
    project.step(call("read", json!({}))).result();
    let script = r#"import { node } from "packhost-sdk";
        export const pack = { name: "private.test.probe" };
        export const main = node({}, (ctx) => ctx.mcp.callTool({ serverId: "s", name: "read" }));"#;
    assert_contains!(project.run(&["eval", script]).exited(1).stderr, "is denied by rule 1");
}

#[test]
fn a_wrong_rule_is_refused_when_the_config_loads() {
    for (rule, problem) in [
        ("when = 'amount > 5'\nthen = 'ask'", "line 4: a rule's `when` has `amount`"),
        ("when = 'args.amount >'\nthen = 'ask'", "line 4: a rule's `when` is not CEL"),
        ("when = 'true'\nthen = 'block'", "line 5: unknown value `block`"),
        ("when = 'true'", "missing field `then`"),
        ("tools = 'pay'\nthen = 'ask'", "the nearest known key is `tool`"),
        (
            "then = 'ask'\n[servers.s.tools.x]\napproval = 'conditional'",
            "unknown value `conditional`",
        ),
    ] {
        let project = Project::new(format!(
            "[servers.s]\nurl = 'http://localhost:1'\n[[servers.s.rules]]\n{rule}"
        ));
        assert_contains!(project.run(&["tools"]).exited(2).stderr, problem);
    }
}

#[test]
fn the_approver_sees_the_reason_and_rules_run_again_but_recorded_answers_stand() {
    let server = Scripted::plain();
    let project = Project::new(server.config() + RULES);
    let wait = || {
        let waiting =
            project.spawn_steps(json!([pay(1), pay(9000), pay(600)]), &["--json"]).wait().exited(3);
        assert_contains!(waiting.stderr, "A second pair of eyes");
        let interrupt = waiting.json()["interrupts"][0].take();
        assert_eq!(
            [&interrupt["rule"], &interrupt["reason"]],
            ["rule 2 of the server", "A second pair of eyes"]
        );
        text(&interrupt["interruptId"]).to_owned()
    };
    let [accepted, declined, overruled] = [wait(), wait(), wait()];
    let decide = |id: &str, how| project.json(&["decide", id, how])["output"].take();

    decide(&accepted, "--accept")[2].result();
    assert_contains!(
        text(&decide(&declined, "--decline")[2]["message"]),
        "was declined: A second pair"
    );
    project.configure(server.config() + &RULES.replace("> 5000", "< 1000"));
    let seen = decide(&overruled, "--accept");
    seen[0].result();
    assert_contains!(text(&seen[1]["message"]), "Too much");
    assert_contains!(text(&seen[2]["message"]), "Too much");
    assert_eq!(server.calls("pay"), 4);
}

#[test]
fn the_deepest_condition_is_evaluated_under_a_running_pack() {
    let server = Scripted::plain();
    let rule = |depth| {
        format!("rules = [{{ when = 'args.n{} > 0', then = 'deny' }}]", " + 1".repeat(depth))
    };
    let project = Project::new(server.config() + &rule(29));
    assert_contains!(
        text(&project.step(call("read", json!({ "n": 1 })))["message"]),
        "is denied by"
    );
    project.configure(server.config() + &rule(30));
    assert_contains!(project.run(&["tools"]).exited(2).stderr, "nests more than 32 deep");
}

#[test]
fn a_key_that_was_used_keeps_its_answer_under_a_new_rule() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    let write = keyed("pay", json!({ "amount": 9000 }), "k");
    let first = project.step(write.clone());
    project.configure(server.config() + RULES);
    assert_eq!(project.step(write), first);
    assert_eq!(server.calls("pay"), 1);
}
