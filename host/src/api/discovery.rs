//! `/.well-known/openwop`. It claims only what works.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::ETAG;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde_json::json;

use super::extract::header;
use super::guard::PROTOCOL_VERSION;
use super::reply::{Reply, json_with};
use super::runs::EVENT_LOG_VERSION;
use super::state::Api;
use crate::config::Revision;
use crate::json::Json;

/// The day on which [`Revision::ALL`] was last compared with MCP's own list of revisions.
const REVISIONS_REVIEWED: &str = "2026-12-31";
/// OpenWOP rates all four families experimental, and wants to know until which of its versions that holds.
const EXPERIMENTAL_UNTIL: &str = "3.0";

pub(super) async fn show(State(api): State<Arc<Api>>, headers: HeaderMap) -> Reply {
    let config = api.host.config();
    let servers = || config.servers.by_id.values();
    let floor = servers().map(|server| server.minimum_revision).min().unwrap_or(Revision::ALL[0]);
    let document = Json::from(json!({
        "protocolVersions": [PROTOCOL_VERSION],
        "preferredVersion": PROTOCOL_VERSION,
        "protocolVersion": PROTOCOL_VERSION,
        "eventLogSchemaVersion": EVENT_LOG_VERSION,
        "fixtures": config.workflows.keys().filter(|name| name.starts_with("conformance-")).collect::<Vec<_>>(),
        "mcp": {
            "status": "experimental", "since": "2.0", "until": EXPERIMENTAL_UNTIL, "witness": "seam-gated",
            "revisions": Revision::ALL.iter().rev().filter(|revision| **revision >= floor).map(|revision| revision.as_str()).collect::<Vec<_>>(),
            "preferredVersion": Revision::MODERN.as_str(),
            "minimumRevision": floor.as_str(),
            "refreshedAt": REVISIONS_REVIEWED,
            "mrtr": { "maxRounds": servers().map(|server| server.max_rounds).max().unwrap_or(4) },
            "client": true,
        },
        "toolCatalog": {
            "status": "experimental", "since": "2.0", "until": EXPERIMENTAL_UNTIL, "witness": "witnessable-gated",
            "sources": ["node-pack", "mcp"], "compactView": true, "sessionLifecycle": true,
        },
        "sandbox": {
            "status": "experimental", "since": "2.0", "until": EXPERIMENTAL_UNTIL, "witness": "witnessable-gated",
            "isolationModel": "wasm",
            "memoryLimitBytes": config.limits.memory,
            "wallClockLimitMs": config.limits.wall_time.as_millis() as u64,
        },
        "nodePackRuntimes": { "status": "experimental", "since": "2.0", "until": EXPERIMENTAL_UNTIL, "witness": "claims-check", "wasmComponent": {} },
    }));
    let etag = format!("\"{}\"", hex::encode(&document.digest()[..16]));
    let is_known = header(&headers, "if-none-match")
        .is_some_and(|known| known == "*" || known.contains(&etag));
    let response = if is_known {
        StatusCode::NOT_MODIFIED.into_response()
    } else {
        json_with(StatusCode::OK, &document)
    };
    Ok(([(ETAG, etag)], response).into_response())
}
