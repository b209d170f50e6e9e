//! A run's OpenWOP events, by long poll and as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use bytes::Bytes;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::event_frames::{Framer, Selection};
use super::extract::{AsTenant, InQuery, OwnId, Within, header};
use super::held::held;
use super::pages::{PageWriter, respond};
use super::reply::{Refusal, Reply, ok};
use super::state::Api;
use crate::error::Result;
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::{Polled, Quota, RunEvents};

/// In seconds.
pub(super) const LONGEST_POLL: u64 = 60;
/// In milliseconds.
pub(super) const LONGEST_BUFFER: u64 = 5000;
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
    buffer_ms: Option<Within<0, LONGEST_BUFFER>>,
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
    let modes = query.stream_mode.as_deref().unwrap_or("updates");
    let selection = Selection::of(modes, api.host.config().openwop)?;
    let framer =
        Framer::new(selection, Duration::from_millis(query.buffer_ms.map_or(0, |ms| ms.0)));
    let after = header(&headers, "last-event-id").map(str::parse).transpose();
    let after = after.map_err(|_| Refusal::invalid("Last-Event-ID is an event's sequence"))?;
    tenant.run_row(&id).await?;
    let (sender, mut receiver) = mpsc::channel(1);
    let quota = tenant.quota();
    let follow = follow(
        events_after(&tenant, &id, after),
        framer,
        api.draining.clone(),
        quota.clone(),
        sender,
    );
    let following = AbortOnDropHandle::new(tokio::spawn(quota.share.cpu.run(follow)));
    let parts = futures_util::stream::poll_fn(move |context| {
        let _following = &following;
        receiver.poll_recv(context).map(|part| part.map(Ok::<_, Infallible>))
    });
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
    Ok((headers, Body::from_stream(parts)).into_response())
}

/// Sends the frames of each read together, and a comment when there have been none for a while.
async fn follow(
    mut events: RunEvents,
    mut framer: Framer,
    draining: CancellationToken,
    quota: Arc<Quota>,
    sender: mpsc::Sender<Bytes>,
) {
    let mut keep_alive_at = Instant::now() + KEEP_ALIVE;
    while let Ok(room) = sender.reserve().await {
        let due_at = framer.due_at().map_or(keep_alive_at, |due_at| due_at.min(keep_alive_at));
        let until = async { drop(timeout_at(due_at, draining.cancelled()).await) };
        let polled = events.poll(until).await.ok();
        let mut text = polled.as_ref().map(|it| framer.frames(&it.events)).unwrap_or_default();
        let is_over = polled
            .is_none_or(|it| it.is_terminal || it.events.is_empty() && draining.is_cancelled());
        if is_over {
            text += &framer.flush();
        } else if text.is_empty() && keep_alive_at <= Instant::now() {
            text = ":\n\n".into();
        }
        if !text.is_empty() {
            keep_alive_at = Instant::now() + KEEP_ALIVE;
            room.send(held(text.into(), &quota));
        }
        if is_over {
            return;
        }
    }
}

fn events_after(tenant: &TenantHost, run_id: &str, after: Option<u64>) -> RunEvents {
    let events = tenant.events(run_id);
    match after {
        Some(sequence) => events.after(sequence),
        None => events,
    }
}
