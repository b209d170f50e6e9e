//! [`Traces`]: where spans go, by the standard `OTEL_*` variables.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter};

use crate::tls::Tls;

/// How long a stopping host waits for its last spans to be taken.
const LAST_EXPORT_TIME: Duration = Duration::from_millis(500);
const DEFAULT_TIMEOUT_MS: u64 = 10_000;

/// By default it makes no spans. Otherwise a thread of its own sends them, and drops those that
/// its queue has no room for.
#[derive(Clone, Default)]
pub(crate) struct Traces(Option<(SdkTracerProvider, SdkTracer)>);

impl Traces {
    /// Variables that were meant for another program must not stop the host, so what is wrong with
    /// them is only warned of.
    pub(crate) async fn from_env() -> Self {
        if !is_asked_for() {
            return Self::default();
        }
        match tokio::task::spawn_blocking(provider).await.unwrap_or_else(|why| Err(why.to_string()))
        {
            Ok(provider) => Self(Some((provider.clone(), provider.tracer("packhost")))),
            Err(why) => {
                tracing::warn!("no traces are sent: {why}");
                Self::default()
            }
        }
    }

    pub(super) fn tracer(&self) -> Option<&SdkTracer> {
        self.0.as_ref().map(|(_, tracer)| tracer)
    }

    pub(crate) async fn shutdown(&self) {
        if let Some((provider, _)) = self.0.clone() {
            let shutdown = move || provider.shutdown_with_timeout(LAST_EXPORT_TIME);
            let _ = tokio::task::spawn_blocking(shutdown).await;
        }
    }
}

/// An empty variable counts as none.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// That for traces, or else that for every signal.
fn otlp_variable(suffix: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
}

fn is_asked_for() -> bool {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return false;
    }
    match variable("OTEL_TRACES_EXPORTER") {
        Some(names) => names.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")),
        None => otlp_variable("ENDPOINT").is_some(),
    }
}

fn provider() -> Result<SdkTracerProvider, String> {
    if otlp_variable("PROTOCOL").is_some_and(|it| !it.eq_ignore_ascii_case("http/protobuf")) {
        return Err(
            "set OTEL_EXPORTER_OTLP_PROTOCOL to `http/protobuf`, whose port is usually 4318".into(),
        );
    }
    let is_web_url =
        |text: &str| url::Url::parse(text).is_ok_and(|it| it.scheme().starts_with("http"));
    if otlp_variable("ENDPOINT").is_some_and(|endpoint| !is_web_url(&endpoint)) {
        return Err(
            "write OTEL_EXPORTER_OTLP_ENDPOINT as a URL, such as http://localhost:4318".into()
        );
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_protocol(Protocol::HttpBinary)
        .with_http_client(http_client()?)
        .build()
        .map_err(|why| why.to_string())?;
    let exporter = Reporting { exporter, is_failing: AtomicBool::new(false) };
    Ok(SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build())
}

fn http_client() -> Result<reqwest::blocking::Client, String> {
    let [ca_file, chain, key] = ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"]
        .map(|suffix| otlp_variable(suffix).map(PathBuf::from));
    let tls = Tls {
        system_roots: true,
        ca_file: ca_file.as_deref(),
        identity: chain.as_deref().zip(key.as_deref()),
    };
    let timeout = otlp_variable("TIMEOUT").and_then(|ms| ms.parse().ok());
    reqwest::blocking::Client::builder()
        .tls_backend_preconfigured(tls.client_config()?)
        // The headers may hold a credential.
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT_MS)))
        .build()
        .map_err(|why| why.to_string())
}

fn resource() -> Resource {
    let name = Resource::builder().build().get(&Key::new("service.name"));
    let name = name.map(|it| it.to_string()).filter(|it| !it.starts_with("unknown_service"));
    Resource::builder()
        .with_service_name(name.unwrap_or_else(|| "packhost".into()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .build()
}

/// Warns once for each outage of the collector.
#[derive(Debug)]
struct Reporting {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let exported = self.exporter.export(batch).await;
        let was_failing = self.is_failing.swap(exported.is_err(), Ordering::Relaxed);
        if exported.is_err() && !was_failing {
            // The exporter's own words may quote the URL.
            tracing::warn!(
                "the collector at OTEL_EXPORTER_OTLP_ENDPOINT takes no spans, so they are dropped"
            );
        }
        exported
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
