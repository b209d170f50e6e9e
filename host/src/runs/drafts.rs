//! Derives a run's OpenWOP events from its record and its journal. Those only grow, so events cost
//! a run no commit and every host numbers them alike.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;

use super::interrupt::Interrupt;
use super::labels::{Labels, opaque};
use crate::config::Revision;
use crate::journal::{Negotiation, Summary};
use crate::json::Json;
use crate::store::{History, RunRow};
use crate::time::timestamp;
use crate::waits::{InterruptKind, InterruptState, WaitRow};

/// An event before it is numbered.
pub(super) struct Draft {
    pub kind: &'static str,
    pub at: u64,
    pub payload: Json,
}

/// Every event of the run so far, in order.
pub(super) fn drafts_of(history: &History) -> Vec<Draft> {
    let mut drafts = Drafts::new(history);
    drafts.add_start();
    for (index, (clock, call)) in history.calls.iter().enumerate() {
        drafts.add_waits_until_next_call();
        drafts.add_call(index, *clock, call);
    }
    drafts.add_waits_until_next_call();
    drafts.add_end(history.output.clone());
    drafts.list
}

struct Drafts<'a> {
    row: &'a RunRow,
    list: Vec<Draft>,
    negotiations: HashSet<&'a Negotiation>,
    /// The raisings and closings of waits, whose marks say where they lie among the calls.
    waits_by_mark: BTreeMap<u64, &'a WaitRow>,
    next_mark: u64,
    pending_waits: usize,
}

impl<'a> Drafts<'a> {
    fn new(history: &'a History) -> Self {
        let mut waits_by_mark = BTreeMap::new();
        for wait in &history.waits {
            waits_by_mark.insert(wait.raised_mark, wait);
            waits_by_mark.extend(wait.closed_mark.map(|mark| (mark, wait)));
        }
        Self {
            row: &history.row,
            list: Vec::new(),
            negotiations: HashSet::new(),
            waits_by_mark,
            next_mark: 0,
            pending_waits: 0,
        }
    }

    fn add(&mut self, kind: &'static str, at: u64, payload: impl Into<Json>) {
        self.list.push(Draft { kind, at, payload: payload.into() });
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

    fn add_call(&mut self, index: usize, clock: u64, call: &'a Summary) {
        let latest = self.list.last().map_or(0, |last| last.at);
        let began = clock.saturating_sub(call.took_ms).max(latest);
        if let Some(negotiation) = &call.negotiation
            && self.negotiations.insert(negotiation)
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

    fn add_waits_until_next_call(&mut self) {
        while let Some(wait) = self.waits_by_mark.remove(&self.next_mark) {
            let kind = match wait.kind {
                InterruptKind::Approval => "approval",
                InterruptKind::Input => "clarification",
                InterruptKind::External => "external-event",
            };
            let about = json!({ "nodeId": self.row.node, "interruptId": wait.id });
            if wait.raised_mark == self.next_mark {
                self.add("interrupt.requested", wait.created_at, requested(wait, kind));
                self.pending_waits += 1;
                if self.pending_waits == 1 {
                    self.add("node.suspended", wait.created_at, about);
                }
            } else {
                let at = wait.closed_at.unwrap_or_default();
                let mut resolved = about.clone();
                resolved["kind"] = kind.into();
                resolved["reason"] = wait.state.as_str().into();
                self.add("interrupt.resolved", at, resolved);
                self.pending_waits -= 1;
                if self.pending_waits == 0 && wait.state != InterruptState::Cancelled {
                    self.add("node.resumed", at, about);
                }
            }
            self.next_mark += 1;
        }
        self.next_mark += 1;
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

/// An object whose members keep their bytes.
fn object<const N: usize>(members: [(&str, Json); N]) -> Json {
    Json::of(&BTreeMap::from(members))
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
