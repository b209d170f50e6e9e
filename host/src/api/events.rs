//! A run's OpenWOP events. They are derived from its record and its journal, which only grow,
//! so they cost a run no commit and every host numbers them alike.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::call::Call;
use super::reply::{Refusal, Reply, ok};
use super::runs::{Snapshot, opaque};
use crate::base::deadline::Backoff;
use crate::base::text::timestamp;
use crate::broker::Negotiation;
use crate::config::Revision;
use crate::runs::{History, Labels};
use crate::{Json, Result, RunStatus, TenantHost};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event {
    event_id: String,
    run_id: String,
    #[serde(rename = "type")]
    kind: &'static str,
    payload: Json,
    timestamp: String,
    sequence: u64,
    schema_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Polled {
    run_id: String,
    events: Vec<Event>,
    last_sequence: u64,
    status: RunStatus,
    is_terminal: bool,
}

type Draft = (&'static str, u64, Json);

/// An object whose members keep their bytes.
fn object<const N: usize>(members: [(&str, Json); N]) -> Json {
    Json::of(&BTreeMap::from(members))
}

fn drafts(history: &History) -> Vec<Draft> {
    let (row, snapshot) = (&history.row, Snapshot::of(&history.row));
    let mut started = json!({ "workflowId": snapshot.workflow_id, "owner": snapshot.owner });
    if let Some(transport) = Labels::of(row).transport {
        started["transport"] = transport.into();
    }
    let node =
        json!({ "nodeId": row.node, "typeId": format!("{}.{}", row.pack, row.node), "attempt": 0 });
    let mut drafts = vec![
        ("run.started", row.created_at, started.into()),
        ("node.started", row.created_at, node.into()),
    ];
    let mut decided = HashSet::new();
    for (index, (clock, call)) in history.calls.iter().enumerate() {
        let began = clock.saturating_sub(call.took_ms).max(drafts.last().map_or(0, |last| last.1));
        if let Some(negotiation) =
            call.negotiation.as_ref().filter(|negotiation| decided.insert(*negotiation))
        {
            drafts.push(("negotiation.decided", began, decision(negotiation, began)));
        }
        if let Some(tool_id) = &call.tool_id {
            let mut session =
                json!({ "sessionId": format!("{}-{index}", opaque(&row.id)), "toolId": tool_id });
            drafts.push(("tool.session-opened", began, Json::of(&session)));
            session["outcome"] = if call.failed { "failed" } else { "completed" }.into();
            drafts.push(("tool.session-closed", *clock, session.into()));
        }
    }
    let Some(end) = row.finished_at else { return drafts };
    let (node_id, duration) = (
        ("nodeId", Json::of(&row.node)),
        ("durationMs", Json::of(&end.saturating_sub(row.created_at))),
    );
    match (history.output.clone(), snapshot.error) {
        (Some(output), _) => {
            let outputs =
                ("outputs", if output.is_object() { output } else { object([("value", output)]) });
            drafts.push((
                "node.completed",
                end,
                object([node_id, outputs.clone(), duration.clone()]),
            ));
            drafts.push(("run.completed", end, object([outputs, duration])));
        }
        (_, Some(error)) => {
            let error = ("error", Json::of(&error));
            drafts.push(("node.failed", end, object([node_id.clone(), error.clone()])));
            drafts.push((
                "run.failed",
                end,
                object([error, ("failedNodeId", node_id.1), duration]),
            ));
        }
        (None, None) => drafts.push(("run.cancelled", end, object([duration]))),
    }
    drafts
}

fn decision(Negotiation { peer_digest, floor, version }: &Negotiation, at: u64) -> Json {
    let (outcome, reason) =
        if version.is_some() { ("accepted", "ok") } else { ("refused", "unsupported") };
    let mut payload = json!({
        "protocol": "mcp", "outcome": outcome, "reason": reason, "at": timestamp(at),
        "requested": Revision::MODERN.as_str(), "floor": floor, "peerDigest": peer_digest,
    });
    if let Some(version) = version {
        payload["version"] = version.as_str().into();
    }
    payload.into()
}

/// The events after `after`. Waits for one until `until` completes, unless the run has ended.
async fn next_events(
    tenant: &TenantHost,
    run_id: &str,
    after: Option<u64>,
    until: impl Future<Output = ()>,
) -> Result<Polled> {
    let (mut backoff, mut until) =
        (Backoff::new(Duration::from_millis(5), Duration::from_millis(250)), std::pin::pin!(until));
    loop {
        let history = tenant.history(run_id).await?;
        let (row, drafts) = (&history.row, drafts(&history));
        let last_sequence = drafts.len() as u64 - 1;
        let event = |(sequence, (kind, at, payload)): (u64, Draft)| Event {
            event_id: format!("{}-{sequence}", opaque(run_id)),
            run_id: run_id.to_owned(),
            node_id: (!kind.starts_with("run.")).then(|| row.node.clone()),
            timestamp: timestamp(at),
            schema_version: 1,
            kind,
            payload,
            sequence,
        };
        let events: Vec<_> =
            (0..).zip(drafts).filter(|(sequence, _)| Some(*sequence) > after).map(event).collect();
        let polled = Polled {
            run_id: run_id.to_owned(),
            events,
            last_sequence,
            status: row.status,
            is_terminal: row.finished_at.is_some(),
        };
        if polled.is_terminal || !polled.events.is_empty() {
            return Ok(polled);
        }
        tokio::select! {
            () = &mut until => return Ok(polled),
            () = backoff.wait() => {}
        }
    }
}

pub(super) async fn poll(call: Call) -> Reply {
    let (tenant, id, after) =
        (call.tenant()?, call.id_in_path()?, call.number("afterSequence", 0..=u64::MAX)?);
    let (patience, draining) = (
        Duration::from_secs(call.number("timeout", 1..=60)?.unwrap_or(30)),
        call.api.draining.clone(),
    );
    let until = async { drop(tokio::time::timeout(patience, draining.cancelled()).await) };
    ok(&next_events(&tenant, &id, after, until).await?)
}

/// Ends with the run, or when the host drains; a client then resumes by `Last-Event-ID`.
pub(super) async fn stream(call: Call) -> Reply {
    let (tenant, id, draining) = (call.tenant()?, call.id_in_path()?, call.api.draining.clone());
    if call.query("streamMode").is_some_and(|mode| mode != "updates") {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "unsupported_stream_mode",
            "the only `streamMode` is `updates`",
        ));
    }
    let after = call
        .header("last-event-id")
        .map(str::parse)
        .transpose()
        .map_err(|_| Refusal::invalid("Last-Event-ID is an event's sequence"))?;
    tenant.run_row(&id).await?;
    let open_request = call.identity;
    let next = move |(mut after, mut queued): (Option<u64>, VecDeque<Event>)| {
        let _held_by_the_stream = &open_request;
        let (tenant, id, draining) = (tenant.clone(), id.clone(), draining.clone());
        async move {
            if queued.is_empty() {
                queued = next_events(&tenant, &id, after, draining.cancelled())
                    .await
                    .ok()?
                    .events
                    .into();
            }
            let event = queued.pop_front()?;
            after = Some(event.sequence);
            // A raw line break in JSON is white space, and would only split the event's data.
            let data = Json::of(&event).as_str().replace(['\r', '\n'], " ");
            let sent =
                sse::Event::default().id(event.sequence.to_string()).event(event.kind).data(data);
            Some((Ok::<_, std::convert::Infallible>(sent), (after, queued)))
        }
    };
    Ok(Sse::new(futures_util::stream::unfold((after, VecDeque::new()), next))
        .keep_alive(KeepAlive::default())
        .into_response())
}
