//! A run's OpenWOP events, by long poll and as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use bytes::Bytes;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::extract::{AsTenant, InQuery, OwnId, Within, header};
use super::held::held;
use super::pages::{PageWriter, respond};
use super::reply::{Refusal, Reply, ok};
use super::state::Api;
use crate::error::Result;
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::{Polled, Quota, RunEvent, RunEvents};

/// In seconds.
pub(super) const LONGEST_POLL: u64 = 60;
const DEFAULT_POLL: u64 = 30;
/// Proxies close a stream that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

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
    tenant.check_visible(&id).await?;
    let mut events = events_after(&tenant, &id, query.after_sequence.map(|sequence| sequence.0));
    let patience = Duration::from_secs(query.timeout.map_or(DEFAULT_POLL, |seconds| seconds.0));
    let until = async { drop(tokio::time::timeout(patience, api.draining.cancelled()).await) };
    let first = events.poll(until).await?;
    if !first.has_more {
        return ok(&first);
    }
    respond(&tenant, |writer| write_long_poll(writer, first, events)).await
}

/// Writes a [`Polled`] whose events take several reads.
async fn write_long_poll(
    mut writer: PageWriter,
    mut polled: Polled,
    mut events: RunEvents,
) -> Result<PageWriter> {
    writer.text(&format!("{{\"runId\":{},\"events\":[", Json::of(&polled.run_id)));
    loop {
        writer.items(std::mem::take(&mut polled.events));
        writer.flush().await?;
        if !polled.has_more {
            break;
        }
        polled = events.read().await?;
    }
    let Polled { last_sequence, status, is_terminal, .. } = polled;
    let status = Json::of(&status);
    writer.text(&format!(
        "],\"lastSequence\":{last_sequence},\"status\":{status},\"isTerminal\":{is_terminal}}}"
    ));
    Ok(writer)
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
    OwnId { id }: OwnId,
    InQuery(query): InQuery<StreamQuery>,
    headers: HeaderMap,
) -> Reply {
    tenant.check_visible(&id).await?;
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
    let (sender, mut receiver) = mpsc::channel(1);
    let quota = tenant.quota();
    let follow =
        follow(events_after(&tenant, &id, after), api.draining.clone(), quota.clone(), sender);
    let following = AbortOnDropHandle::new(tokio::spawn(quota.share.cpu.run(follow)));
    let parts = futures_util::stream::poll_fn(move |context| {
        let _following = &following;
        receiver.poll_recv(context).map(|part| part.map(Ok::<_, Infallible>))
    });
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
    Ok((headers, Body::from_stream(parts)).into_response())
}

/// Sends the events of each read together, and a comment when there have been none for a while.
async fn follow(
    mut events: RunEvents,
    draining: CancellationToken,
    quota: Arc<Quota>,
    sender: mpsc::Sender<Bytes>,
) {
    while let Ok(room) = sender.reserve().await {
        let until = async { drop(tokio::time::timeout(KEEP_ALIVE, draining.cancelled()).await) };
        let Ok(polled) = events.poll(until).await else { return };
        let is_over = polled.is_terminal || polled.events.is_empty() && draining.is_cancelled();
        let mut text: String = polled.events.iter().map(frame).collect();
        if text.is_empty() && !is_over {
            text = ":\n\n".into();
        }
        room.send(held(text.into(), &quota));
        if is_over {
            return;
        }
    }
}

fn frame(event: &RunEvent) -> String {
    // A raw line break in JSON is white space, and would only split the event's data.
    let data = Json::of(event).as_str().replace(['\r', '\n'], " ");
    format!("id: {}\nevent: {}\ndata: {data}\n\n", event.sequence, event.kind)
}

fn events_after(tenant: &TenantHost, run_id: &str, after: Option<u64>) -> RunEvents {
    let events = tenant.events(run_id);
    match after {
        Some(sequence) => events.after(sequence),
        None => events,
    }
}
