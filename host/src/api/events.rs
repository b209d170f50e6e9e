//! A run's OpenWOP events, by long poll and as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{KeepAlive, Sse};
use axum::response::{IntoResponse, sse};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::extract::{AsTenant, InQuery, OwnId, Within, header};
use super::guard::OpenRequest;
use super::reply::{Refusal, Reply, ok};
use super::state::Api;
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::RunEvents;

/// In seconds.
pub(super) const LONGEST_POLL: u64 = 60;
const DEFAULT_POLL: u64 = 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PollQuery {
    after_sequence: Option<Within<0, { u64::MAX }>>,
    timeout: Option<Within<1, LONGEST_POLL>>,
}

pub(super) async fn poll(
    State(api): State<Arc<Api>>,
    Extension(tenant): AsTenant,
    OwnId { id }: OwnId,
    InQuery(query): InQuery<PollQuery>,
) -> Reply {
    let events = events_after(&tenant, &id, query.after_sequence.map(|sequence| sequence.0));
    let patience = Duration::from_secs(query.timeout.map_or(DEFAULT_POLL, |seconds| seconds.0));
    let until = async { drop(tokio::time::timeout(patience, api.draining.cancelled()).await) };
    ok(&events.poll(until).await?)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StreamQuery {
    stream_mode: Option<String>,
}

/// Ends with the run, or when the host drains; a client then resumes by `Last-Event-ID`.
pub(super) async fn stream(
    State(api): State<Arc<Api>>,
    Extension(tenant): AsTenant,
    Extension(open): Extension<OpenRequest>,
    OwnId { id }: OwnId,
    InQuery(query): InQuery<StreamQuery>,
    headers: HeaderMap,
) -> Reply {
    if query.stream_mode.is_some_and(|mode| mode != "updates") {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "unsupported_stream_mode",
            "the only `streamMode` is `updates`",
        ));
    }
    let after = header(&headers, "last-event-id").map(str::parse).transpose();
    let after = after.map_err(|_| Refusal::invalid("Last-Event-ID is an event's sequence"))?;
    tenant.run_row(&id).await?;
    let follower = Follower {
        events: events_after(&tenant, &id, after),
        draining: api.draining.clone(),
        _open: open,
    };
    let events = futures_util::stream::unfold(follower, |mut follower| async move {
        let event = follower.next().await?;
        Some((Ok::<_, Infallible>(event), follower))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

/// The state of one stream, which counts as an open request for as long as it lasts.
struct Follower {
    events: RunEvents,
    draining: CancellationToken,
    _open: OpenRequest,
}

impl Follower {
    async fn next(&mut self) -> Option<sse::Event> {
        let event = self.events.next_until(self.draining.cancelled()).await.ok()??;
        // A raw line break in JSON is white space, and would only split the event's data.
        let data = Json::of(&event).as_str().replace(['\r', '\n'], " ");
        Some(sse::Event::default().id(event.sequence.to_string()).event(event.kind).data(data))
    }
}

fn events_after(tenant: &TenantHost, run_id: &str, after: Option<u64>) -> RunEvents {
    let events = tenant.events(run_id);
    match after {
        Some(sequence) => events.after(sequence),
        None => events,
    }
}
