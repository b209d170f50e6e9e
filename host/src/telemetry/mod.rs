//! Spans for runs and calls, sent to an OpenTelemetry collector. They hold no payloads.

mod exporter;
mod span;

pub(crate) use exporter::Traces;
pub(crate) use span::{RunFacts, Span};
