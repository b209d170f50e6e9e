//! Makes whatever calls a test asks for, and reports what it saw.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use packhost_sdk::v1::McpV1;
use packhost_sdk::{
    CallError, Context, Outcome, Raw, Result, ToolCall, Value, data, json, node, pack,
};

pack! { name: "private.test.probe", nodes: [steps] }

#[data]
struct Call {
    server: String,
    tool: String,
    args: Option<Raw>,
    /// In place of `args`, for what a node's input cannot hold.
    text: Option<String>,
    key: Option<String>,
}

#[data]
#[serde(rename_all = "snake_case")]
enum Step {
    Call(Call),
    Batch(Vec<Call>),
    UnlessUsed(Call),
    InvokeV1(Call),
    StatusV1(String),
    List(String, Option<String>),
    ToolNames(String),
    Read(String, String),
    Health(String),
    Sleep(u64),
    Log(String),
    Now,
    Random,
    RunId,
    Settings,
    /// Calls a tool with everything seen so far, so that a server witnesses it.
    Report(Call),
    /// Fails the node if the call or the tool does.
    Uncaught(Call),
    /// The language's own clock, where the target has one.
    Native,
    /// Each takes a time limit in milliseconds.
    Approve(String, Option<u64>),
    Ask(String, Option<u64>),
    WaitFor(String, Option<u64>),
    /// Adds 1 to a key of the state.
    Count(String),
    Set(String, Raw),
    Delete(String),
    /// The keys and values of the state that start so.
    Entries(String),
}

#[data]
struct Form {
    count: i32,
}

/// Takes the steps in order. Results are reported as strings, so tests see their bytes.
#[node]
fn steps(ctx: &Context<Raw>, steps: Vec<Step>) -> Result<Vec<Value>> {
    let mut seen = Vec::new();
    for step in steps {
        let value = take(ctx, step, &seen)?;
        seen.push(value);
    }
    Ok(seen)
}

fn take(ctx: &Context<Raw>, step: Step, seen: &[Value]) -> Result<Value> {
    let mcp = &ctx.mcp;
    Ok(match step {
        Step::Call(call) => report(mcp.call_tool(call))?,
        Step::Batch(calls) => {
            mcp.call_tools(calls).into_iter().map(report).collect::<Result<_>>()?
        }
        Step::UnlessUsed(call) => match mcp.call_tool_unless_used(call.into()).transpose() {
            Some(answer) => report(answer)?,
            None => "skipped".into(),
        },
        Step::InvokeV1(call) => report(mcp.invoke_tool(call))?,
        Step::StatusV1(server) => report(mcp.server_status(&server))?,
        Step::List(server, cursor) => report(mcp.list_tools(&server, cursor.as_deref()))?,
        Step::ToolNames(server) => {
            mcp.tools(&server).map(|tool| Ok(tool?.name())).collect::<Result<_>>()?
        }
        Step::Read(server, uri) => report(mcp.read_resource(&server, &uri))?,
        Step::Health(server) => report(mcp.server_health(&server))?,
        Step::Sleep(ms) => {
            ctx.sleep(Duration::from_millis(ms));
            Value::Null
        }
        Step::Log(line) => {
            ctx.info(line);
            Value::Null
        }
        Step::Uncaught(call) => mcp.call_tool(call)?.error_for_status()?.raw().parse()?,
        Step::Native if cfg!(target_os = "wasi") => {
            std::thread::sleep(Duration::from_millis(1));
            json!([format!("{:?}", SystemTime::now()), RandomState::new().hash_one(0)])
        }
        Step::Native => json!([ctx.now_ms(), ctx.random_bytes(8)]),
        Step::Approve(message, ms) => {
            let outcome =
                ctx.approve(&message, json!({ "n": 1 }), ms.map(Duration::from_millis))?;
            report_wait(outcome, |()| true.into())
        }
        Step::Ask(message, ms) => {
            report_wait(ctx.ask(&message, ms.map(Duration::from_millis))?, |form: Form| {
                form.count.into()
            })
        }
        Step::WaitFor(name, ms) => {
            report_wait(ctx.wait_for(&name, ms.map(Duration::from_millis))?, |payload| payload)
        }
        Step::Count(key) => ctx.state.update(&key, |count| count.unwrap_or(0) + 1)?.into(),
        Step::Set(key, value) => ctx.state.set(&key, &value)?.into(),
        Step::Delete(key) => ctx.state.delete(&key)?.into(),
        Step::Entries(prefix) => ctx
            .state
            .list::<Value>(&prefix)?
            .into_iter()
            .map(|it| json!([it.key, it.value]))
            .collect(),
        Step::Now => ctx.now_ms().into(),
        Step::Random => ctx.random_bytes(8).into(),
        Step::RunId => ctx.run_id().into(),
        Step::Settings => ctx.settings.as_str().into(),
        Step::Report(call) => {
            report(mcp.call_tool(ToolCall::from(call).arguments(json!({ "seen": seen }))))?
        }
    })
}

fn report_wait<T>(outcome: Outcome<T>, show: fn(T) -> Value) -> Value {
    match outcome {
        Outcome::Accepted(content) => show(content),
        Outcome::Declined => "declined".into(),
        Outcome::Expired => "expired".into(),
    }
}

fn report(answer: Result<impl packhost_sdk::serde::Serialize, CallError>) -> Result<Value> {
    let (kind, failure) = match answer {
        Ok(result) => return Ok(json!({ "ok": Raw::encode(&result)?.as_str() })),
        Err(CallError::NotFound(server)) => return Ok(json!({ "not_found": server })),
        Err(CallError::Mcp(error)) => return Ok(json!({ "mcp": error.as_str() })),
        Err(CallError::Transport(failure)) => ("transport", failure),
        Err(CallError::Refused(failure)) => ("refused", failure),
    };
    Ok(json!({
        "kind": kind,
        "code": failure.code,
        "message": failure.message,
        "effect": failure.effect,
        "retry": failure.retry,
        "details": failure.details,
    }))
}

impl From<Call> for ToolCall {
    fn from(call: Call) -> Self {
        let mut built = Self::new(call.server, call.tool);
        if let Some(arguments) =
            call.args.or(call.text.and_then(|text| packhost_sdk::serde_json::from_str(&text).ok()))
        {
            built = built.arguments(arguments);
        }
        match call.key {
            Some(key) => built.idempotency_key(key),
            None => built,
        }
    }
}
