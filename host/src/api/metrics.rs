//! Prometheus metrics. Every label is a word of ours, so no tenant or pack can add a series.

use std::time::Duration;

use axum::http::{Method, StatusCode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::broker::{AnswerSource, Event, Observer};
use crate::error::{Result, error};
use crate::host::Host;
use crate::store::UnknownWrites;

pub(super) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const STORE_TIME: Duration = Duration::from_secs(2);

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    requests: Family<Labels<3>, Counter>,
    request_time: Histogram,
    runs: Family<Labels<1>, Counter>,
    calls: Family<Labels<1>, Counter>,
    call_time: Histogram,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let seconds = || Histogram::new(exponential_buckets(0.000_25, 4.0, 10));
        Self {
            requests: Family::default(),
            request_time: seconds(),
            runs: Family::default(),
            calls: Family::default(),
            call_time: seconds(),
        }
    }

    pub(super) fn count_request(
        &self,
        method: &Method,
        path: &str,
        status: StatusCode,
        took: Duration,
    ) {
        let labels = [
            ("method", method.to_string()),
            ("route", path.into()),
            ("status", status.as_str().into()),
        ];
        self.requests.get_or_create(&labels).inc();
        self.request_time.observe(took.as_secs_f64());
    }

    /// In the text format, with what the host and its store say just now.
    pub(super) async fn render(&self, host: &Host) -> Result<String> {
        let unknown = tokio::time::timeout(STORE_TIME, host.store().ledger.count_unknown())
            .await
            .ok()
            .and_then(Result::ok);
        let mut registry = Registry::with_prefix("packhost");
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register(
            "http_request_seconds",
            "Time to a response's head",
            self.request_time.clone(),
        );
        registry.register("runs_finished", "Runs that this host ended", self.runs.clone());
        registry.register(
            "runs_held",
            "Runs that this host is executing or has queued",
            ConstGauge::new(host.held_runs() as i64),
        );
        registry.register("calls", "MCP calls", self.calls.clone());
        registry.register("call_seconds", "Time of an MCP call", self.call_time.clone());
        registry.register(
            "store_up",
            "Whether the store answered",
            ConstGauge::new(i64::from(unknown.is_some())),
        );
        if let Some(UnknownWrites { count, oldest_age }) = &unknown {
            registry.register(
                "unknown_writes",
                "Unknown writes in the store",
                ConstGauge::new(*count as i64),
            );
            registry.register(
                "oldest_unknown_write_age_seconds",
                "Age of the oldest of them",
                ConstGauge::new(oldest_age.as_secs_f64()),
            );
        }
        if unknown.is_some()
            && let Ok(Ok(count)) =
                tokio::time::timeout(STORE_TIME, host.store().waits.count_pending()).await
        {
            registry.register(
                "pending_interrupts",
                "What runs wait for a person to decide",
                ConstGauge::new(count as i64),
            );
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .map_err(|why| error!(Internal, "{why}"))?;
        Ok(text)
    }
}

impl Observer for Metrics {
    fn observe(&self, run_id: &str, event: Event<'_>) {
        match event {
            Event::RunStarted { resumed: true } => tracing::info!(run = run_id, "resumed"),
            Event::RunFinished(status) => {
                self.runs.get_or_create(&[("status", status.as_str().into())]).inc();
            }
            Event::CallFinished { request, .. } if request.server_id().is_none() => {}
            Event::CallFinished { answer, source: AnswerSource::Live, took, .. } => {
                let outcome = answer.as_ref().map_or_else(|rejection| rejection.code(), |_| "ok");
                if outcome == "ambiguous_external_outcome" {
                    tracing::warn!(
                        run = run_id,
                        "a write's outcome is unknown; see GET /effects?state=unknown"
                    );
                }
                self.calls.get_or_create(&[("outcome", outcome.into())]).inc();
                self.call_time.observe(took.as_secs_f64());
            }
            _ => {}
        }
    }
}
