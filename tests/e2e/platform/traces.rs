//! Spans, at a real OTLP receiver.

use std::collections::BTreeMap;
use std::process::Command;

use base64::Engine;
use packhost_tests::*;
use serde_json::{Value, json};

use super::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

struct Receiver(Running);

impl Receiver {
    fn start() -> Self {
        let mut command = Command::new(in_repository(".tools/python/bin/python"));
        let receiver = Running::start(command.arg(in_repository("tests/peers/otlp_receiver.py")));
        eventually("it listens", || receiver.output(None).stdout.contains('\n'));
        Self(receiver)
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.0.output(None).stdout.lines().next().unwrap())
    }

    fn requests(&self) -> Vec<Value> {
        self.0.output(None).stdout.lines().skip(1).filter_map(|line| line.parse().ok()).collect()
    }

    /// By name.
    fn spans(&self) -> BTreeMap<String, Value> {
        let of_request = |it: Value| {
            it["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
        };
        self.requests()
            .into_iter()
            .flat_map(of_request)
            .map(|it| (text(&it["name"]).into(), it))
            .collect()
    }
}

fn in_hex(id: &Value) -> String {
    let bytes = base64::prelude::BASE64_STANDARD.decode(text(id)).unwrap();
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn attribute(owner: &Value, key: &str) -> Value {
    let found = owner["attributes"].as_array().unwrap().iter().find(|it| it["key"] == key);
    found
        .map_or(Value::Null, |it| it["value"].as_object().unwrap().values().next().unwrap().clone())
}

#[test]
fn a_run_and_its_calls_join_the_callers_trace_and_hold_no_payload() {
    let receiver = Receiver::start();
    let server = Scripted::on_call(|request| match request.tool() {
        "sad" => Act::result(
            json!({ "content": [{ "type": "text", "text": "PAYLOAD" }], "isError": true }),
        ),
        "broken" => Act::error(request, 200, json!({ "code": -32602, "message": "PAYLOAD" })),
        _ => Act::text("PAYLOAD"),
    });
    let database = Database::sqlite();
    let project = project(&database, "", &server.config())
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url())
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue")
        .env("OTEL_BSP_SCHEDULE_DELAY", 50);
    let host = Serving::start(&project);
    let calls =
        ["read", "sad", "broken"].map(|tool| keyed(tool, json!({ "a": "PAYLOAD" }), "PAYLOAD"));
    let steps = json!([batch(calls), { "read": ["s", "file:///PAYLOAD"] }, { "log": "PAYLOAD" }]);
    let request =
        format!("POST /invoke/{PROBE}\ntraceparent: 00-{TRACE}-{CALLER}-01\ntracestate: a=b");
    let run_id = host.send("root", &request, steps.to_string()).is(200).json()["runId"].take();
    eventually("all spans arrive", || receiver.spans().len() == 5);

    let spans = receiver.spans();
    let run = &spans[&format!("run {PROBE}")];
    assert_eq!([in_hex(&run["traceId"]), in_hex(&run["parentSpanId"])], [TRACE, CALLER]);
    assert_eq!(
        [attribute(run, "packhost.run.id"), attribute(run, "packhost.run.status")],
        [run_id, json!("completed")]
    );
    for (tool, error) in
        [("read", Value::Null), ("sad", json!("tool_error")), ("broken", json!("-32602"))]
    {
        let span = &spans[&format!("tools/call {tool}")];
        assert_eq!(
            [&span["parentSpanId"], &span["kind"]],
            [&run["spanId"], &json!("SPAN_KIND_CLIENT")]
        );
        let keys = [
            "mcp.method.name",
            "gen_ai.tool.name",
            "gen_ai.operation.name",
            "mcp.protocol.version",
            "server.address",
        ];
        assert_eq!(
            keys.map(|key| attribute(span, key)),
            ["tools/call", tool, "execute_tool", "2026-07-28", "127.0.0.1"]
        );
        assert_eq!(span["status"]["code"] == "STATUS_CODE_ERROR", !error.is_null());
        assert_eq!(attribute(span, "error.type"), error);
        // The server's own span would be this one's child.
        let sent = server.requests("tools/call").into_iter().find(|it| it.tool() == tool).unwrap();
        let meta = &sent.params()["_meta"];
        assert_eq!(meta["traceparent"], format!("00-{TRACE}-{}-01", in_hex(&span["spanId"])));
        assert_eq!(meta["tracestate"], "a=b");
    }
    let fails =
        "import { NodeError } from 'packhost-sdk'; throw new NodeError('PAYLOAD', 'PAYLOAD')";
    let failed = host.send("root", "POST /scripts", json!({ "code": fails }).to_string()).json();
    assert_eq!(failed["error"]["code"], "PAYLOAD", "{failed}");
    eventually("its span arrives", || receiver.spans().len() == 6);
    let first = &receiver.requests()[0];
    assert_eq!(attribute(&first["resourceSpans"][0]["resource"], "service.name"), "packhost");
    assert_eq!(first["headers"]["x-team"], "blue");
    assert!(!receiver.0.output(None).stdout.contains("PAYLOAD"));
}

#[test]
fn a_command_sends_its_spans_before_it_ends_unless_a_variable_says_not_to() {
    let receiver = Receiver::start();
    let server = Scripted::plain();
    let project =
        || Project::new(server.config()).env("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url());
    let call = ["call", "s", "read"];
    project().env("OTEL_SDK_DISABLED", "true").run(&call).succeeded();
    project().env("OTEL_TRACES_EXPORTER", "none").run(&call).succeeded();
    let warned = project().env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc").run(&call).succeeded();
    assert_contains!(warned.stderr, "no traces are sent: set OTEL_EXPORTER_OTLP_PROTOCOL");
    assert!(receiver.requests().is_empty());

    project().env("OTEL_SERVICE_NAME", "jobs").run(&call).succeeded();
    eventually("the span arrives", || receiver.spans().contains_key("tools/call read"));
    assert_eq!(
        attribute(&receiver.requests()[0]["resourceSpans"][0]["resource"], "service.name"),
        "jobs"
    );
}

#[test]
fn a_collector_that_never_answers_holds_up_no_run_and_no_shutdown() {
    let silent = SilentCollector::start();
    let server = Scripted::plain();
    let database = Database::sqlite();
    let project = silent
        .collect_from(project(&database, "", &server.config()))
        // Far longer than the test's patience, and with room for few spans.
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", 600_000)
        .env("OTEL_BSP_MAX_QUEUE_SIZE", 4)
        .env("OTEL_BSP_SCHEDULE_DELAY", 1);
    let host = Serving::start(&project);
    for _ in 0..10 {
        seen(&host, "root", json!(vec![call("read", json!({})); 10]))[9].result();
    }
    host.process.signal(rustix::process::Signal::TERM);
    host.process.wait().succeeded();
}
