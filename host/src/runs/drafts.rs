//! Derives a run's OpenWOP events from its record and its journal. Those only grow, so events cost
//! a run no commit and every host numbers them alike.

use std::collections::BTreeMap;

use serde_json::json;

use super::interrupt::Interrupt;
use super::labels::{Labels, opaque};
use super::progress::Progress;
use crate::config::Revision;
use crate::journal::Negotiation;
use crate::json::Json;
use crate::store::{CallSummary, ClosedWait, History, RunRow};
use crate::time::timestamp;
use crate::waits::{InterruptKind, InterruptState, WaitRow};

/// An event, before it is given its run's names.
pub(super) struct Draft {
    pub sequence: u64,
    pub kind: &'static str,
    pub at: u64,
    pub payload: Json,
}

/// The events of a part of a run's history, from its `progress` on, which is moved past them.
pub(super) fn drafts_of(history: &History, progress: &mut Progress) -> Vec<Draft> {
    let mut drafts = Drafts { row: &history.row, progress, list: Vec::new() };
    if drafts.progress.sequence == 0 {
        drafts.add_start();
    }
    let mut calls = history.calls.iter();
    let mut raised = history.raised.iter().peekable();
    let mut closed = history.closed.iter().peekable();
    while let mark = drafts.progress.mark
        && mark < history.end_mark
    {
        if let Some(wait) = raised.next_if(|wait| wait.raised_mark == mark) {
            drafts.add_raising(wait);
        } else if let Some(wait) = closed.next_if(|wait| wait.mark == mark) {
            drafts.add_closing(wait);
        } else if let Some(call) = calls.next() {
            drafts.add_call(call);
        } else {
            break;
        }
        drafts.progress.mark += 1;
    }
    drafts.list
}

/// The last events of a run that has finished. `progress` is past all its others.
pub(super) fn drafts_of_end(
    row: &RunRow,
    output: Option<Json>,
    mut progress: Progress,
) -> Vec<Draft> {
    let mut drafts = Drafts { row, progress: &mut progress, list: Vec::new() };
    drafts.add_end(output);
    drafts.list
}

struct Drafts<'a> {
    row: &'a RunRow,
    progress: &'a mut Progress,
    list: Vec<Draft>,
}

impl Drafts<'_> {
    fn add(&mut self, kind: &'static str, at: u64, payload: impl Into<Json>) {
        self.list.push(Draft {
            sequence: self.progress.sequence,
            kind,
            at,
            payload: payload.into(),
        });
        self.progress.sequence += 1;
        self.progress.last_event_at = at;
    }

    fn add_start(&mut self) {
        let row = self.row;
        let labels = Labels::of(row);
        let mut started =
            json!({ "workflowId": labels.workflow_id(row), "owner": labels.owner(row) });
        if let Some(transport) = labels.transport {
            started["transport"] = transport.into();
        }
        self.add("run.started", row.created_at, started);
        let node = json!({ "nodeId": row.node, "typeId": row.type_id(), "attempt": 0 });
        self.add("node.started", row.created_at, node);
    }

    fn add_call(&mut self, CallSummary { place, summary: call }: &CallSummary) {
        let clock = place.clock;
        let index = self.progress.calls;
        self.progress.calls += 1;
        self.progress.last_call = *place;
        let began = clock.saturating_sub(call.took_ms).max(self.progress.last_event_at);
        if let Some(negotiation) = &call.negotiation
            && self.progress.negotiations.insert(negotiation.clone())
        {
            self.add("negotiation.decided", began, decision(negotiation, began));
        }
        if let Some(tool_id) = &call.tool_id {
            let id = format!("{}-{index}", opaque(&self.row.id));
            let mut session = json!({ "sessionId": id, "toolId": tool_id });
            self.add("tool.session-opened", began, session.clone());
            session["outcome"] = if call.failed { "failed" } else { "completed" }.into();
            self.add("tool.session-closed", clock, session);
        }
    }

    fn add_raising(&mut self, wait: &WaitRow) {
        self.add("interrupt.requested", wait.created_at, requested(wait, name_of(wait.kind)));
        self.progress.pending_waits += 1;
        if self.progress.pending_waits == 1 {
            let about = json!({ "nodeId": self.row.node, "interruptId": wait.id });
            self.add("node.suspended", wait.created_at, about);
        }
    }

    fn add_closing(&mut self, wait: &ClosedWait) {
        let about = json!({ "nodeId": self.row.node, "interruptId": wait.id });
        let mut resolved = about.clone();
        resolved["kind"] = name_of(wait.kind).into();
        resolved["reason"] = wait.state.as_str().into();
        self.add("interrupt.resolved", wait.at, resolved);
        self.progress.pending_waits = self.progress.pending_waits.saturating_sub(1);
        if self.progress.pending_waits == 0 && wait.state != InterruptState::Cancelled {
            self.add("node.resumed", wait.at, about);
        }
    }

    fn add_end(&mut self, output: Option<Json>) {
        let row = self.row;
        let Some(end) = row.lifecycle.finished_at() else { return };
        let node = Json::of(&row.node);
        let duration = ("durationMs", Json::of(&end.saturating_sub(row.created_at)));
        if let Some(output) = output {
            let outputs =
                ("outputs", if output.is_object() { output } else { object([("value", output)]) });
            self.add(
                "node.completed",
                end,
                object([("nodeId", node), outputs.clone(), duration.clone()]),
            );
            self.add("run.completed", end, object([outputs, duration]));
        } else if let Some(error) = &row.error {
            let error = ("error", Json::of(error));
            self.add("node.failed", end, object([("nodeId", node.clone()), error.clone()]));
            self.add("run.failed", end, object([error, ("failedNodeId", node), duration]));
        } else {
            self.add("run.cancelled", end, object([duration]));
        }
    }
}

/// OpenWOP's.
fn name_of(kind: InterruptKind) -> &'static str {
    match kind {
        InterruptKind::Approval => "approval",
        InterruptKind::Input => "clarification",
        InterruptKind::External | InterruptKind::Login | InterruptKind::Signal => "external-event",
    }
}

/// An object whose members keep their bytes.
fn object<const N: usize>(members: [(&str, Json); N]) -> Json {
    Json::of(&BTreeMap::from(members))
}

/// Like every event, it holds no arguments: `GET /interrupts` has those.
fn requested(wait: &WaitRow, kind: &str) -> Json {
    let Interrupt {
        interrupt_id,
        server_id,
        tool,
        effect_id,
        message,
        schema,
        from_pack,
        signal,
        ..
    } = wait.clone().into();
    let mut data = json!({ "interruptId": interrupt_id, "serverId": server_id, "tool": tool, "effectId": effect_id });
    if from_pack {
        data = json!({ "interruptId": interrupt_id, "fromPack": true, "signal": signal });
    }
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
