//! Derives a run's OpenWOP events from its record and its journal. Those only grow, so events cost
//! a run no commit and every host numbers them alike.

use std::collections::BTreeMap;

use serde_json::json;

use super::labels::{Labels, opaque};
use super::progress::Progress;
use super::wait_payloads::{requested, resolved};
use crate::calls::RunError;
use crate::config::{OpenWop, Revision};
use crate::journal::Negotiation;
use crate::json::Json;
use crate::run_state::{DrainPolicy, PauseStep};
use crate::store::{CallSummary, ClosedWait, History, PauseRow, RunRow};
use crate::time::timestamp;
use crate::waits::{InterruptState, WaitRow};

/// An event, before it is given its run's names.
pub(super) struct Draft {
    pub sequence: u64,
    pub kind: &'static str,
    pub at: u64,
    pub payload: Json,
}

/// The events of a part of a run's history, from its `progress` on, which is moved past them.
pub(super) fn drafts_of(history: &History, progress: &mut Progress, mode: OpenWop) -> Vec<Draft> {
    let mut drafts = Drafts { row: &history.row, progress, list: Vec::new() };
    if drafts.progress.sequence == 0 {
        drafts.add_start();
    }
    let mut calls = history.calls.iter();
    let mut raised = history.raised.iter().peekable();
    let mut closed = history.closed.iter().peekable();
    let mut pauses = history.pauses.iter().peekable();
    while let mark = drafts.progress.mark
        && mark < history.end_mark
    {
        if let Some(wait) = raised.next_if(|wait| wait.raised_mark == mark) {
            drafts.add_raising(wait, mode);
        } else if let Some(wait) = closed.next_if(|wait| wait.mark == mark) {
            drafts.add_closing(wait, mode);
        } else if let Some(pause) = pauses.next_if(|pause| pause.mark == mark) {
            drafts.add_pause_step(pause, history.outcome.clone());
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
        self.add_node_start(row.created_at);
    }

    fn add_node_start(&mut self, at: u64) {
        let Self { row, progress, .. } = self;
        let node =
            json!({ "nodeId": row.node, "typeId": row.type_id(), "attempt": progress.attempt });
        self.add("node.started", at, node);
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

    fn add_raising(&mut self, wait: &WaitRow, mode: OpenWop) {
        self.add("interrupt.requested", wait.created_at, requested(wait, mode));
        self.progress.pending_waits += 1;
        if self.progress.pending_waits == 1 {
            let about = json!({ "nodeId": self.row.node, "interruptId": wait.id });
            self.add("node.suspended", wait.created_at, about);
        }
    }

    fn add_closing(&mut self, wait: &ClosedWait, mode: OpenWop) {
        let about = json!({ "nodeId": self.row.node, "interruptId": wait.id });
        self.add("interrupt.resolved", wait.at, resolved(&self.row.node, wait, mode));
        self.progress.pending_waits = self.progress.pending_waits.saturating_sub(1);
        if self.progress.pending_waits == 0 && wait.state != InterruptState::Cancelled {
            self.add("node.resumed", wait.at, about);
        }
    }

    /// `outcome` is the node's, if the step is its end.
    fn add_pause_step(&mut self, PauseRow { at, step, .. }: &PauseRow, outcome: Option<Json>) {
        match step {
            PauseStep::Paused { policy, reason } => {
                let mut payload = json!({ "drainPolicy": policy });
                if let Some(reason) = reason {
                    payload["reason"] = reason.as_str().into();
                }
                self.add("run.paused", *at, payload);
                self.progress.is_cut_off = *policy == DrainPolicy::Immediate;
            }
            PauseStep::NodeEnded { has_failed } => {
                let outcome = outcome.unwrap_or_else(Json::empty_object);
                let error = if *has_failed { RunError::read(&outcome) } else { None };
                self.add_node_end(*at, error.as_ref().map_or(Ok(&outcome), Err));
            }
            PauseStep::Resumed => {
                self.add("run.resumed", *at, json!({}));
                if std::mem::take(&mut self.progress.is_cut_off) {
                    self.progress.attempt += 1;
                    self.add_node_start(*at);
                }
            }
        }
    }

    /// Does nothing if the node ended while its run was paused.
    fn add_node_end(&mut self, at: u64, outcome: Result<&Json, &RunError>) {
        if std::mem::replace(&mut self.progress.has_node_ended, true) {
            return;
        }
        let node = ("nodeId", Json::of(&self.row.node));
        match outcome {
            Ok(output) => {
                self.add("node.completed", at, object([node, outputs(output), self.duration(at)]))
            }
            Err(error) => {
                if let Some(breach) = Labels::of(self.row).bounds.breach(error) {
                    self.add("cap.breached", at, breach);
                }
                self.add("node.failed", at, object([node, ("error", Json::of(error))]));
            }
        }
    }

    fn add_end(&mut self, output: Option<Json>) {
        let row = self.row;
        let Some(end) = row.lifecycle.finished_at() else { return };
        let duration = self.duration(end);
        if let Some(output) = &output {
            self.add_node_end(end, Ok(output));
            self.add("run.completed", end, object([outputs(output), duration]));
        } else if let Some(error) = &row.error {
            self.add_node_end(end, Err(error));
            let node = ("failedNodeId", Json::of(&row.node));
            self.add("run.failed", end, object([("error", Json::of(error)), node, duration]));
        } else {
            self.add("run.cancelled", end, object([duration]));
        }
    }

    fn duration(&self, until: u64) -> (&'static str, Json) {
        ("durationMs", Json::of(&until.saturating_sub(self.row.created_at)))
    }
}

fn outputs(output: &Json) -> (&'static str, Json) {
    let output = output.clone();
    ("outputs", if output.is_object() { output } else { object([("value", output)]) })
}

/// An object whose members keep their bytes.
fn object<const N: usize>(members: [(&str, Json); N]) -> Json {
    Json::of(&BTreeMap::from(members))
}

fn decision(Negotiation { peer_digest, floor, version }: &Negotiation, at: u64) -> Json {
    let (outcome, reason) =
        if version.is_some() { ("accepted", "ok") } else { ("refused", "unsupported") };
    let mut payload = json!({
        "protocol": "mcp", "outcome": outcome, "reason": reason, "at": timestamp(at),
        "requested": Revision::MODERN.as_str(), "floor": floor, "peerDigest": peer_digest,
    });
    if let Some(version) = version {
        payload["version"] = json!(version);
    }
    payload.into()
}
