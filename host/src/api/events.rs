//! A run's OpenWOP events. They are derived from its record and its journal, which only grow,
//! so they cost a run no commit and every host numbers them alike.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{KeepAlive, Sse};
use axum::response::{IntoResponse, sse};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::call::Call;
use super::reply::{Refusal, Reply, ok};
use super::runs::{Snapshot, opaque};
use crate::broker::Negotiation;
use crate::config::Revision;
use crate::error::Result;
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::{History, Interrupt, Labels};
use crate::store::{InterruptState, RunStatus, WaitRow};
use crate::time::{Backoff, timestamp};
use crate::waits::InterruptKind;

/// In seconds.
pub(super) const LONGEST_POLL: u64 = 60;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Event")]
pub(super) struct RunEvent {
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
    events: Vec<RunEvent>,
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
    let (mut decided, mut waits) = (HashSet::new(), Waits::of(history));
    for (index, (clock, call)) in history.calls.iter().enumerate() {
        waits.draft_until_call(&mut drafts);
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
    waits.draft_until_call(&mut drafts);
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

/// The raisings and closings of a run's waits, whose marks say where they lie among its calls.
struct Waits<'a> {
    node: &'a str,
    by_mark: BTreeMap<u64, &'a WaitRow>,
    next_mark: u64,
    pending: usize,
}

impl<'a> Waits<'a> {
    fn of(history: &'a History) -> Self {
        let marks = |wait: &'a WaitRow| {
            [Some(wait.raised_mark), wait.closed_mark]
                .into_iter()
                .flatten()
                .map(move |mark| (mark, wait))
        };
        Self {
            node: &history.row.node,
            by_mark: history.waits.iter().flat_map(marks).collect(),
            next_mark: 0,
            pending: 0,
        }
    }

    fn draft_until_call(&mut self, drafts: &mut Vec<Draft>) {
        while let Some(wait) = self.by_mark.remove(&self.next_mark) {
            let kind = match wait.kind {
                InterruptKind::Approval => "approval",
                InterruptKind::Input => "clarification",
                InterruptKind::External => "external-event",
            };
            let mut about = json!({ "nodeId": self.node, "interruptId": wait.id });
            if wait.raised_mark == self.next_mark {
                drafts.push(("interrupt.requested", wait.created_at, requested(wait, kind)));
                self.pending += 1;
                drafts.extend(
                    (self.pending == 1).then(|| ("node.suspended", wait.created_at, about.into())),
                );
            } else {
                let (at, resumed) = (wait.closed_at.unwrap_or_default(), Json::of(&about));
                (about["kind"], about["reason"]) = (kind.into(), wait.state.as_str().into());
                drafts.push(("interrupt.resolved", at, about.into()));
                self.pending -= 1;
                drafts.extend(
                    (self.pending == 0 && wait.state != InterruptState::Cancelled).then_some((
                        "node.resumed",
                        at,
                        resumed,
                    )),
                );
            }
            self.next_mark += 1;
        }
        self.next_mark += 1;
    }
}

/// Like every event, it holds no arguments: `GET /interrupts` has those.
fn requested(wait: &WaitRow, kind: &str) -> Json {
    let Interrupt { interrupt_id, server_id, tool, effect_id, message, schema, .. } =
        wait.clone().into();
    let mut data = json!({ "interruptId": interrupt_id, "serverId": server_id, "tool": tool, "effectId": effect_id });
    if let Some(schema) = schema {
        data["questions"] =
            json!([{ "id": interrupt_id, "question": message, "schema": schema.to_value() }]);
    }
    json!({ "kind": kind, "key": opaque(&wait.id), "data": data, "timeoutMs": wait.expires_at.saturating_sub(wait.created_at) }).into()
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
        let event = |(sequence, (kind, at, payload)): (u64, Draft)| RunEvent {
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
        Duration::from_secs(call.number("timeout", 1..=LONGEST_POLL)?.unwrap_or(30)),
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
    let next = move |(mut after, mut queued): (Option<u64>, VecDeque<RunEvent>)| {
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
