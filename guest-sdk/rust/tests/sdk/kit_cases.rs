//! The cases that the host and every test kit agree on.

use packhost_sdk::testing::{
    Answer, FakeHost, rpc_error, text, tool_error, unavailable, unknown_outcome,
};
use packhost_sdk::{CallError, Mcp, Raw, ToolCall, ToolResult, Value, data, json, serde_json};

use crate::raw;

#[data]
struct Case {
    name: String,
    replies: Vec<String>,
    runs: Vec<Vec<Value>>,
    sent: usize,
}

fn server(replies: Vec<String>) -> impl FnMut(Raw) -> Answer {
    let mut count = 0;
    move |_| {
        count += 1;
        match replies[count.min(replies.len()) - 1].as_str() {
            "result" => text(&format!("call {count}")),
            "toolError" => tool_error("no"),
            "rpcError" => rpc_error(-32000, "no"),
            "unavailable" => unavailable(),
            "lost" => unknown_outcome(),
            other => panic!("unknown reply {other}"),
        }
    }
}

fn tool_call(given: &Value) -> ToolCall {
    let mut call = ToolCall::new("s", given["tool"].as_str().unwrap_or("write"));
    if let Some(arguments) = given["arguments"].as_str() {
        call = call.arguments(raw(arguments));
    }
    if let Some(key) = given["key"].as_str() {
        call = call.idempotency_key(key);
    }
    call
}

fn summary(answer: Result<ToolResult, CallError>) -> Value {
    let (kind, failure) = match answer {
        Ok(result) if result.is_error() => return "toolError".into(),
        Ok(result) => return result.text().into(),
        Err(CallError::Mcp(_)) => return "mcp".into(),
        Err(CallError::NotFound(_)) => return "notFound".into(),
        Err(CallError::Transport(failure)) => ("transport", failure),
        Err(CallError::Refused(failure)) => ("refused", failure),
    };
    let words =
        format!("{kind} {} {} {}", failure.code, json!(failure.effect), json!(failure.retry));
    words.replace('"', "").into()
}

fn take(mcp: &Mcp, step: &Value) -> Value {
    if let Some(batch) = step["batch"].as_array() {
        return mcp.call_tools(batch.iter().map(tool_call)).into_iter().map(summary).collect();
    }
    if let Some(call) = step.get("call") {
        return summary(mcp.call_tool(tool_call(call)));
    }
    let answer = mcp.call_tool_unless_used(tool_call(&step["unlessUsed"]));
    answer.transpose().map_or("skipped".into(), summary)
}

#[test]
fn the_kit_agrees_with_the_host() {
    let cases: Vec<Case> = serde_json::from_str(include_str!("../../../kit-cases.json")).unwrap();
    assert!(!cases.is_empty());
    for Case { name, replies, runs, sent } in cases {
        let host = FakeHost::new()
            .on_tool_with("s", "write", server(replies.clone()))
            .on_tool_with("s", "other", server(replies));
        for steps in runs {
            let mcp = host.context().mcp;
            for step in steps {
                assert_eq!(take(&mcp, &step), step["gets"], "{name}: {step}");
            }
        }
        assert_eq!(host.sent().len(), sent, "{name}");
    }
}
