//! `/healthz` and `/readyz`.

use std::time::Duration;

use serde_json::json;

use super::call::Call;
use super::reply::{Reply, ok};
use crate::error::error;

const PROBE_TIME: Duration = Duration::from_secs(2);

pub(super) async fn alive(_: Call) -> Reply {
    ok(&json!({ "status": "ok" }))
}

pub(super) async fn ready(call: Call) -> Reply {
    let probe = tokio::time::timeout(PROBE_TIME, call.api.host.probe_store()).await;
    probe.unwrap_or_else(|_| Err(error!(StoreUnavailable, "the store does not answer")))?;
    alive(call).await
}
