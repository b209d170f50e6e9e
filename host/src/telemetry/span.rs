//! [`Span`], with the names and attributes of OpenTelemetry's semantic conventions for MCP.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanKind, Status, Tracer};
use opentelemetry::{Context, KeyValue, Value};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;

use super::exporter::Traces;
use crate::calls::{Answer, CallError, Request, is_tool_error};
use crate::config::{Endpoint, Server};
use crate::mcp::TraceContext;
use crate::text::shorten;

const HOSTS_CODES: [&str; 13] = [
    "ambiguous_external_outcome",
    "forbidden",
    "login_required",
    "mcp_error",
    "not_found",
    "replay_diverged",
    "retry_conflict",
    "sandbox_invocation_error",
    "sandbox_memory_exceeded",
    "sandbox_timeout",
    "script_invalid",
    "upstream_unavailable",
    "validation_error",
];

/// It ends when it is dropped.
pub(crate) struct Span {
    span: opentelemetry_sdk::trace::Span,
    /// The caller's, passed on as it came.
    tracestate: Option<String>,
}

/// What names one execution of a run.
pub(crate) struct RunFacts<'a> {
    pub run_id: &'a str,
    pub tenant: &'a str,
    pub pack: &'a str,
    pub node: &'a str,
    pub is_resumed: bool,
}

impl Span {
    /// `None` if no traces are sent.
    pub(crate) fn of_run(
        traces: &Traces,
        parent: Option<&TraceContext>,
        run: RunFacts<'_>,
    ) -> Option<Self> {
        let tracer = traces.tracer()?;
        let name = format!("run {}.{}", run.pack, run.node);
        let mut span = Self::start(tracer, parent, name, SpanKind::Internal);
        span.set("packhost.run.id", run.run_id.to_owned());
        span.set("packhost.run.resumed", run.is_resumed);
        span.set("packhost.tenant", run.tenant.to_owned());
        span.set("packhost.pack", run.pack.to_owned());
        span.set("packhost.node", run.node.to_owned());
        Some(span)
    }

    /// `None` if no traces are sent, or if the request is none of MCP's.
    pub(crate) fn of_call(
        traces: &Traces,
        parent: Option<&TraceContext>,
        request: &Request,
    ) -> Option<Self> {
        let tracer = traces.tracer()?;
        let (method, tool) = match request {
            Request::CallTool(call) => ("tools/call", Some(shorten(&call.name, 128))),
            Request::ListTools { .. } => ("tools/list", None),
            Request::ReadResource { .. } => ("resources/read", None),
            _ => return None,
        };
        let name = tool.as_ref().map_or(method.to_owned(), |tool| format!("{method} {tool}"));
        let mut span = Self::start(tracer, parent, name, SpanKind::Client);
        span.set("mcp.method.name", method);
        span.set("packhost.server.id", shorten(request.server_id()?, 128).into_owned());
        if let Some(tool) = tool {
            span.set("gen_ai.operation.name", "execute_tool");
            span.set("gen_ai.tool.name", tool.into_owned());
        }
        Some(span)
    }

    fn start(
        tracer: &SdkTracer,
        parent: Option<&TraceContext>,
        name: String,
        kind: SpanKind,
    ) -> Self {
        let mut carrier = HashMap::new();
        carrier.extend(parent.map(|it| ("traceparent".to_owned(), it.traceparent.clone())));
        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
        Self {
            span: tracer.span_builder(name).with_kind(kind).start_with_context(tracer, &context),
            tracestate: parent.and_then(|parent| parent.tracestate.clone()),
        }
    }

    /// What makes another span its child, here or in a server.
    pub(crate) fn context(&self) -> TraceContext {
        let own = self.span.span_context();
        TraceContext {
            traceparent: format!(
                "00-{}-{}-{:02x}",
                own.trace_id(),
                own.span_id(),
                own.trace_flags()
            ),
            tracestate: self.tracestate.clone(),
        }
    }

    pub(crate) fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.span.set_attribute(KeyValue::new(key, value));
    }

    /// Only the kind of failure is given, since its message may quote a payload.
    pub(crate) fn fail(&mut self, kind: &str) {
        self.set("error.type", shorten(kind, 128).into_owned());
        self.span.set_status(Status::error(""));
    }

    /// A pack chooses its own codes, which may be payloads.
    pub(crate) fn fail_run(&mut self, code: &str) {
        self.fail(if HOSTS_CODES.contains(&code) { code } else { "_OTHER" });
    }

    pub(crate) fn set_server(&mut self, server: &Server) {
        match &server.endpoint {
            Endpoint::Http(http) => {
                self.set("network.transport", "tcp");
                self.set("network.protocol.name", "http");
                let host = http.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
                self.set("server.address", host.to_owned());
                self.set("server.port", i64::from(http.url.port_or_known_default().unwrap_or(0)));
            }
            Endpoint::Stdio(_) => self.set("network.transport", "pipe"),
            Endpoint::Provider => {}
        }
    }

    pub(crate) fn set_answer(&mut self, answer: &Answer) {
        match answer {
            Ok(result) if is_tool_error(result) => self.fail("tool_error"),
            Ok(_) => {}
            Err(CallError::Mcp(error)) => {
                let code = error.field::<i64>("code").map_or("_OTHER".into(), |it| it.to_string());
                self.fail(&code);
                self.set("rpc.response.status_code", code);
            }
            Err(rejection) => self.fail(rejection.code()),
        }
    }
}
