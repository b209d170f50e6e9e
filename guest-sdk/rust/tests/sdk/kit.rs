//! The test kit's scripts, rules and ledger.

use std::collections::BTreeMap;

use packhost_sdk::testing::*;
use packhost_sdk::{
    CallError, Context, Effect, Failure, HealthState, Outcome, Raw, Result, Retry, ToolCall, Value,
    data, json,
};

use crate::raw;

#[data]
struct Count {
    n: u8,
}

fn call() -> ToolCall {
    ToolCall::new("s", "t")
}

fn keyed(n: u8, key: &str) -> ToolCall {
    call().arguments(Count { n }).idempotency_key(key)
}

fn nested(depth: usize) -> Raw {
    raw(&format!(r#"{}"\"[{{"{}"#, r#"{"a":"#.repeat(depth), "}".repeat(depth)))
}

#[test]
fn every_kind_of_request_can_be_scripted() {
    let pages = [
        json!({ "tools": [{ "name": "a" }], "nextCursor": "" }),
        json!({ "tools": [{ "name": "b" }] }),
    ];
    let host = FakeHost::new()
        .on_tool(
            "s",
            "t",
            [unknown_outcome(), rpc_error(-1, "no"), tool_error("no"), structured(7)],
        )
        .on_list_tools("s", pages.map(result))
        .on_resource("s", "u", [result(json!({ "contents": [{ "text": "hi" }] }))])
        .on_health("s", [HealthState::Unreachable]);
    let ctx = host.context();
    let answers = ctx.mcp.call_tools(vec![call(); 5]);
    let seen = answers.into_iter().map(|answer| answer?.error_for_status()?.structured::<u8>());
    let seen: Vec<_> =
        seen.map(|seen| seen.map_or_else(|why| why.code().into(), |n| n.to_string())).collect();
    assert_eq!(seen, ["ambiguous_external_outcome", "mcp_error", "tool_error", "7", "7"]);
    assert_eq!(ctx.mcp.tools("s").map(|tool| tool.unwrap().name()).collect::<String>(), "ab");
    assert_eq!(ctx.mcp.read_resource("s", "u").unwrap().text(), "hi");
    assert_eq!(ctx.mcp.server_health("s").unwrap().state, HealthState::Unreachable);
}

#[test]
fn decisions_and_signals_can_be_scripted() {
    let host = FakeHost::new()
        .on_approve([Outcome::Accepted(()), Outcome::Expired])
        .on_ask([Outcome::<Value>::Declined])
        .on_signal("paid", [Outcome::Accepted(7)]);
    let ctx = host.context();
    let start = ctx.now_ms();
    assert!(ctx.approve("a", (), None).unwrap().is_accepted());
    assert_eq!(ctx.approve("b", (), std::time::Duration::from_secs(5)).unwrap(), Outcome::Expired);
    assert_eq!(ctx.now_ms() - start, 5000);
    assert_eq!(ctx.ask::<Value>("c", None).unwrap(), Outcome::Declined);
    assert_eq!(ctx.wait_for("paid", None).unwrap().accepted(), Some(7));
    assert_eq!(host.waits(), ["a", "b", "c", "paid"]);
}

#[test]
fn state_is_kept_from_one_run_to_the_next() {
    let host = FakeHost::new().with_state("seen/b", 1).with_state("other", "text");
    let state = host.context().state;
    assert_eq!(state.update("seen/a", |sum| sum.unwrap_or(0) + 6).unwrap(), 6);
    let version = state.entry::<u8>("seen/b").unwrap().unwrap().version;
    assert_eq!(
        [2, 3].map(|value| state.compare_and_set("seen/b", version, &value).unwrap()),
        [true, false]
    );
    assert!(state.get::<u8>("other").unwrap_err().to_string().contains("`other`"));
    state.delete("other").unwrap();
    let listed = host.context().state.list::<u8>("").unwrap();
    assert_eq!(listed.iter().map(|entry| entry.value).collect::<Vec<_>>(), [6, 2]);
    assert_eq!(host.state("seen/b"), Some(json!(2)));
}

#[test]
fn a_missing_login_is_refused_and_safe_to_retry() {
    let host = FakeHost::new().on_tool("s", "t", [login_required()]);
    let Err(CallError::Refused(why)) = host.context().mcp.call_tool(call()) else {
        panic!("it was not refused");
    };
    assert_eq!((&*why.code, why.retry), ("login_required", Retry::Safe));
}

#[test]
#[should_panic = "no answer for the tool `t` of `s`"]
fn a_request_with_no_script_fails_the_test() {
    let _ = FakeHost::new().context().mcp.call_tool(call());
}

#[test]
fn run_reads_input_and_settings_as_a_pack_would() {
    let add = |ctx: &Context<Count>, count: Count| -> Result<u8> { Ok(ctx.settings.n + count.n) };
    let host = FakeHost::new();
    assert_eq!(host.run_with(add, raw(r#"{"n":1.0}"#), raw(r#"{"n":1e2}"#)).unwrap(), 101);
    let error = host.run(add, Count { n: 1 }).unwrap_err();
    assert_eq!(error.code(), "validation_error");
    assert!(error.to_string().starts_with("invalid settings: missing field `n`"), "{error}");
    let no_json = |_: &Context, (): ()| -> Result<_> { Ok(BTreeMap::from([((1, 2), 3)])) };
    assert_eq!(host.run(no_json, ()).unwrap_err().code(), "node_failed");
}

#[test]
fn a_stored_answer_uses_no_script_and_is_not_sent() {
    let host =
        FakeHost::new()
            .on_tool("s", "t", [text("one")])
            .on_tool_with("s", "t", |count: Count| text(&count.n.to_string()));
    let calls = [keyed(1, "a"), keyed(1, "a"), keyed(2, "b"), keyed(3, "c")];
    let answers = host.context().mcp.call_tools(calls);
    let texts: Vec<_> = answers.into_iter().map(|answer| answer.unwrap().text()).collect();
    assert_eq!(texts, ["one", "one", "2", "3"]);
    let keys = |calls: Vec<Call>| -> String {
        calls.into_iter().filter_map(|call| call.idempotency_key).collect()
    };
    assert_eq!([keys(host.calls()), keys(host.sent())], ["aabc", "abc"]);
}

#[test]
fn a_function_may_look_at_its_host() {
    let host = FakeHost::new();
    let same = host.clone();
    let host = host.on_tool_with("s", "t", move |_: Value| structured(same.sent().len()));
    assert_eq!(host.context().mcp.call_tool(call()).unwrap().text(), "1");
}

#[test]
#[should_panic = "the function for the tool `t` of `s` does not take {}: missing field `n`"]
fn arguments_that_a_function_does_not_take_fail_the_test() {
    let host = FakeHost::new().on_tool_with("s", "t", |count: Count| structured(count.n));
    let _ = host.context().mcp.call_tool(call());
}

#[test]
fn a_mismatch_shows_both_arguments_and_the_state_of_the_write() {
    for (first, state) in
        [(text("ok"), "answered"), (unknown_outcome(), "unknown"), (unavailable(), "not_sent")]
    {
        let mcp = FakeHost::new().on_tool("s", "t", [first]).context().mcp;
        let error = mcp.call_tools([keyed(1, "k"), keyed(2, "k")]).remove(1).unwrap_err();
        assert_eq!(error.key_was_used(), state == "answered");
        assert!(error.to_string().ends_with("before: {\"n\":1}\n  now:    {\"n\":2}"), "{error}");
        let CallError::Refused(failure) = error else { panic!("it was not refused") };
        let details = failure.details.unwrap().parse::<Value>().unwrap();
        assert_eq!(details, json!({ "reason": "other-arguments", "effectState": state }));
    }
}

#[test]
fn an_unknown_server_leaves_the_key_free() {
    let host =
        FakeHost::new().on_tool("s", "t", [Err(CallError::NotFound("s".into())), text("ok")]);
    let mcp = host.context().mcp;
    assert_eq!(mcp.call_tool_unless_used(keyed(1, "k")).unwrap_err().code(), "not_found");
    assert_eq!(mcp.call_tool(keyed(2, "k")).unwrap().text(), "ok");
}

#[test]
fn an_expired_key_is_skipped_and_a_key_is_required() {
    let expired = CallError::Refused(Failure {
        code: "idempotency_key_expired".into(),
        message: "too old".into(),
        effect: Effect::None,
        retry: Retry::Never,
        details: None,
    });
    let mcp = FakeHost::new().on_tool("s", "t", [Err(expired)]).context().mcp;
    assert!(mcp.call_tool_unless_used(keyed(1, "k")).unwrap().is_none());
    assert_eq!(mcp.call_tool_unless_used(call()).unwrap_err().code(), "validation_error");
}

#[test]
fn contexts_that_take_turns_are_separate_runs() {
    let host =
        FakeHost::new().with_state("k", 1).on_tool("s", "t", [unknown_outcome(), text("sent")]);
    let first = host.context();
    let second = host.context();
    assert_eq!(first.mcp.call_tool(call()).unwrap_err().code(), "ambiguous_external_outcome");
    assert_eq!(second.mcp.call_tool(call()).unwrap().text(), "sent");
    assert_eq!(first.mcp.call_tool(call()).unwrap_err().code(), "ambiguous_external_outcome");
    assert_eq!([first.run_id(), second.run_id()], ["local/test", "local/test-2"]);
}

#[track_caller]
fn assert_limit<T, O>(act: impl Fn(&Context, T) -> Result<O>, allowed: T, refused: T) {
    let host = FakeHost::new()
        .on_tool("s", "t", [text("ok")])
        .on_signal("a.b:c", [Outcome::Accepted(())])
        .on_approve([Outcome::Accepted(())]);
    act(&host.context(), allowed).unwrap();
    assert_eq!(act(&host.context(), refused).err().unwrap().code(), "validation_error");
}

#[test]
fn the_hosts_limits_hold() {
    let send = |ctx: &Context, call: ToolCall| Ok(ctx.mcp.call_tool(call)?);
    assert_limit(send, keyed(1, &"é".repeat(8192)), keyed(1, &"é".repeat(8193)));
    assert_limit(send, call(), ToolCall::new("s", "t".repeat(16385)));
    assert_limit(send, call().arguments(nested(256)), call().arguments(nested(257)));
    assert_limit(send, call().arguments(raw(r#"{"\ud800":1e999}"#)), call().arguments(()));
    assert_limit(|ctx, size| ctx.state.get::<u8>(&"k".repeat(size)), 1024, 1025);
    assert_limit(|ctx, size| ctx.state.list::<u8>(&"k".repeat(size)), 1024, 1025);
    assert_limit(|ctx, depth| ctx.state.set("k", &nested(depth)), 128, 129);
    assert_limit(|ctx, size| ctx.state.set("k", &"v".repeat(size)), (1 << 20) - 2, (1 << 20) - 1);
    for name in ["a b", "..", ""] {
        assert_limit(|ctx, name| ctx.wait_for::<()>(name, None), "a.b:c", name);
    }
    assert_limit(|ctx, message| ctx.approve(message, (), None), "?", "");
    assert_limit(|ctx, depth| ctx.approve("?", nested(depth), None), 128, 129);
}
