//! A test kit that is loaded from a recorded run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use packhost_sdk::testing::{FakeHost, text};
use packhost_sdk::{
    CallError, Effect, HealthState, Outcome, Raw, Retry, ToolCall, Value, data, json,
};

/// What `packhost runs RUN --json` printed for a real run.
const RECORDED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../recorded-run.json");

#[data]
struct Input {
    count: u8,
}

fn load_file(content: impl AsRef<[u8]>) -> FakeHost {
    let name = format!("run-{:?}.json", std::thread::current().id());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, content).unwrap();
    FakeHost::from_run(path)
}

fn load(calls: &[Value]) -> FakeHost {
    let created = "2026-01-01T00:00:00.250Z";
    let run = json!({ "runId": "local/r", "createdAt": created, "input": null, "calls": calls });
    load_file(run.to_string())
}

fn called(arguments: &str, outcome: &str, content: Value) -> Value {
    let call = json!({ "serverId": "s", "name": "t", "arguments": arguments });
    json!({ "request": { "callTool": call }, outcome: content })
}

fn read(value: u8, version: u64) -> Value {
    let entry = json!({ "key": "n", "value": value, "version": version });
    json!({ "request": { "state": { "get": { "key": "n" } } }, "result": entry })
}

fn write(version: u64, value: u8, result: Option<u64>) -> Value {
    let change = json!({ "key": "n", "version": version, "value": value.to_string() });
    json!({ "request": { "state": { "compareAndSet": change } }, "result": result })
}

fn panic_message<T>(act: impl FnOnce() -> T) -> String {
    *catch_unwind(AssertUnwindSafe(act)).err().unwrap().downcast().unwrap()
}

#[test]
fn a_real_runs_tool_calls_are_replayed() {
    let host = FakeHost::from_run(RECORDED);
    let ctx = host.context();
    let start = ctx.now_ms();
    assert_eq!(ctx.run_id(), "local/01a2c385f01d724489705a87226e390a");
    assert_eq!(host.input::<Raw>().as_str(), r#"{"count": 2.0}"#);
    assert_eq!(host.input::<Input>().count, 2);

    let count_up = |arguments| ToolCall::new("s", "count-up").arguments(crate::raw(arguments));
    let first = ctx.mcp.call_tool(count_up(r#"{"b": 2, "a": 1}"#)).unwrap();
    assert_eq!(first.structured::<Raw>().unwrap().as_str(), r#"{"id":9007199254740993,"n":1.0}"#);
    assert_eq!(ctx.now_ms() - start, 166);
    assert_eq!(ctx.mcp.call_tool(count_up(r#"{"a":1,"b":2}"#)).unwrap().text(), "call 2");
    let once = |arguments| ctx.mcp.call_tool_unless_used(count_up(arguments).idempotency_key("k"));
    assert_eq!(once(r#"{"a":1}"#).unwrap().unwrap().text(), "call 3");
    assert!(once(r#"{"a":2}"#).unwrap().is_none());

    let error = |server_id, name| ctx.mcp.call_tool(ToolCall::new(server_id, name)).unwrap_err();
    let rpc_error = r#"{"code":-32000, "message":"broken","data":1.0}"#;
    assert!(matches!(error("s", "broken"), CallError::Mcp(sent) if sent.as_str() == rpc_error));
    assert!(matches!(error("nobody", "any"), CallError::NotFound(id) if id == "nobody"));
    assert!(matches!(error("down", "any"), CallError::Transport(why) if why.retry == Retry::Safe));

    // The second time, the answer is the ledger's.
    let lose = ToolCall::new("s", "lose").arguments(json!({ "a": 1 })).idempotency_key("lost");
    for _ in 0..2 {
        let lost = ctx.mcp.call_tool(lose.clone()).unwrap_err();
        assert!(matches!(lost, CallError::Transport(why) if why.effect == Effect::Unknown));
    }
    let sent: Vec<_> = host.sent().into_iter().map(|call| call.name).collect();
    assert_eq!(sent, ["count-up", "count-up", "count-up", "broken", "any", "lose"]);
}

#[test]
fn a_real_runs_reads_state_and_waits_are_replayed() {
    let host = FakeHost::from_run(RECORDED);
    let ctx = host.context();
    let start = ctx.now_ms();
    assert_eq!(ctx.mcp.tools("s").count(), 3);
    assert_eq!(ctx.mcp.read_resource("s", "s://greeting").unwrap().text(), "héllo");
    assert_eq!(ctx.mcp.server_health("s").unwrap().state, HealthState::Reachable);
    ctx.sleep(Duration::from_millis(50));
    assert_eq!(ctx.now_ms() - start, 253);

    assert_eq!([host.state("seen/a"), host.state("seen/b")], [Some(json!(5)), Some(json!("x"))]);
    assert_eq!(ctx.state.get::<u8>("absent").unwrap(), None);
    assert_eq!(ctx.state.update("seen/a", |n| n.unwrap_or(0) + 1).unwrap(), 6);
    let listed = ctx.state.list::<Value>("seen/").unwrap();
    assert_eq!(listed.iter().map(|entry| entry.version).collect::<Vec<_>>(), [3, 1]);

    assert_eq!(ctx.approve("Go on?", (), Duration::from_millis(300)).unwrap(), Outcome::Expired);
    let paid = ctx.wait_for::<Raw>("paid", None).unwrap().accepted().unwrap();
    assert_eq!(paid.as_str(), r#"{"amount": 5.0}"#);
    assert_eq!(ctx.approve("Really?", json!({ "a": 1 }), None).unwrap(), Outcome::Declined);
    assert_eq!(ctx.now_ms() - start, 6723);
}

#[test]
fn a_question_is_found_by_its_message_and_schema() {
    let schema = packhost_sdk::schemars::schema_for!(bool).to_value().to_string();
    let awaited = json!({ "answer": { "message": "Well?", "schema": schema } });
    let request = json!({ "interrupt": { "awaited": awaited } });
    let ctx = load(&[json!({ "request": request, "result": { "accepted": true } })]).context();
    assert!(
        panic_message(|| ctx.ask::<String>("Well?", None)).contains("no answer for a question")
    );
    assert_eq!(ctx.ask::<bool>("Well?", None).unwrap(), Outcome::Accepted(true));
}

#[test]
fn the_script_answers_once_the_recording_has_no_more() {
    let recorded = json!({ "content": [{ "text": "recorded" }] });
    let unanswered = called("{}", "step", json!(1));
    let host = load(&[called("{}", "result", recorded), unanswered]);
    let ctx = host.on_tool("s", "t", [text("scripted")]).context();
    let texts = [(); 2].map(|()| ctx.mcp.call_tool(ToolCall::new("s", "t")).unwrap().text());
    assert_eq!(texts, ["recorded", "scripted"]);
    assert_eq!(ctx.now_ms(), 1_767_225_600_250);
}

#[test]
fn a_long_refused_call_is_found_by_its_abridged_form() {
    let arguments = json!({ "a": "x".repeat(5000) });
    let start = &arguments.to_string()[..1024];
    let abridged = format!("{start}… (5008 bytes, sha256:{})", "0".repeat(64));
    let error = json!({ "code": "forbidden", "message": "no", "details": {} });
    let mcp = load(&[called(&abridged, "error", error)]).context().mcp;
    let refusal = mcp.call_tool(("s", "t", arguments)).unwrap_err();
    assert!(matches!(refusal, CallError::Refused(why) if why.code == "forbidden"));
}

#[test]
fn a_request_that_nothing_answers_is_shown_beside_the_nearest() {
    let calls = [r#"{"other":true}"#, r#"{"text":"Hello"}"#, r#"{"zebra":1}"#];
    let mcp = load(&calls.map(|arguments| called(arguments, "result", json!({})))).context().mcp;
    let message = panic_message(|| mcp.call_tool(("s", "t", json!({ "text": "Hullo" }))));
    assert_eq!(
        message.lines().skip(1).collect::<Vec<_>>(),
        [
            r#"  the request:      callTool arguments={"text":"Hullo"} name="t" serverId="s""#,
            r#"  nearest recorded: callTool arguments={"text":"Hello"} name="t" serverId="s""#,
        ]
    );
}

#[test]
fn a_recorded_race_for_the_state_happens_again() {
    let state =
        load(&[read(1, 4), write(4, 2, None), read(7, 5), write(5, 8, Some(6))]).context().state;
    assert_eq!(state.update("n", |n| n.unwrap_or(0) + 1).unwrap(), 8);
    assert_eq!(state.entry::<u8>("n").unwrap().unwrap().version, 6);
}

#[test]
fn fixed_code_reads_its_own_state() {
    let steps = [read(1, 4), write(4, 2, Some(5)), read(2, 5)];
    let skips_the_write = load(&steps).context().state;
    assert_eq!([(); 3].map(|()| skips_the_write.get("n").unwrap()), [Some(1); 3]);
    let writes_another = load(&steps).context().state;
    assert_eq!(writes_another.update("n", |n| n.unwrap_or(0) + 10).unwrap(), 11);
    let entry = writes_another.entry::<u8>("n").unwrap().unwrap();
    assert_eq!((entry.value, entry.version), (11, 6));
    assert_eq!(load(&steps).with_state("n", 0).context().state.get("n").unwrap(), Some(0));
}

#[test]
fn a_file_from_any_shell_is_read() {
    let marked = format!("\u{feff}{}", std::fs::read_to_string(RECORDED).unwrap());
    let little_endian = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for content in [marked.into_bytes(), little_endian, big_endian] {
        assert_eq!(load_file(content).input::<Input>().count, 2);
    }
}

#[test]
fn a_file_that_is_no_run_names_the_command() {
    let names_it = |message: String| message.contains("packhost runs RUN --json");
    for content in [&b""[..], b"run local/1", b"[]", br#"{"runId":"r"}"#, b"\xff\xfe\x00"] {
        assert!(names_it(panic_message(|| load_file(content))));
    }
    assert!(names_it(panic_message(|| load(&[json!({ "request": {}, "result": 1 })]))));
    assert!(names_it(panic_message(|| FakeHost::from_run("absent.json"))));
}

#[test]
#[should_panic = "only a host from `FakeHost::from_run` has an input"]
fn only_a_recording_has_an_input() {
    FakeHost::new().input::<Input>();
}
