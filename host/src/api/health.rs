//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::json;

use super::metrics;
use super::reply::{Reply, ok};
use super::state::Api;
use crate::error::error;

const PROBE_TIME: Duration = Duration::from_secs(2);

pub(super) async fn alive() -> Reply {
    ok(&json!({ "status": "ok" }))
}

/// Anyone may ask, and a probe is a commit. So there is one at a time, and those who ask meanwhile
/// share the next.
pub(super) async fn ready(State(api): State<Arc<Api>>) -> Reply {
    let asked = Instant::now();
    let probe = async {
        let mut last = api.last_probe.lock().await;
        last.take_if(|(when, _)| *when < asked);
        if let Some((_, verdict)) = &*last {
            return verdict.clone();
        }
        let begun = Instant::now();
        let verdict = api.host.store().probe().await;
        *last = Some((begun, verdict.clone()));
        verdict
    };
    let probe = tokio::time::timeout(PROBE_TIME, probe).await;
    probe.unwrap_or_else(|_| Err(error!(StoreUnavailable, "the store does not answer")))?;
    alive().await
}

pub(super) async fn show_metrics(State(api): State<Arc<Api>>) -> Reply {
    let text = api.metrics.render(&api.host).await?;
    Ok(([(CONTENT_TYPE, metrics::MEDIA_TYPE)], text).into_response())
}
