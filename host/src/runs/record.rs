//! Runs, as their callers and operators see them.

use serde::Serialize;

use super::interrupt::Interrupt;
use super::labels::Labels;
use crate::calls::{LogLine, Request, RunError};
use crate::error::Result;
use crate::json::Json;
use crate::ledger::EffectState;
use crate::run_state::RunStatus;
use crate::store::{RunPayloads, RunRow, Standing, StoredEntry};
use crate::time::{serialize_optional_timestamp, serialize_timestamp};
use crate::waits::{InterruptState, WaitRow};

/// Where a run stands, and what came of it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Run {
    /// `<tenant>/<opaque>`.
    pub run_id: String,
    /// Where it stands.
    pub status: RunStatus,
    /// The node's output, byte for byte, if it completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Json>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    /// What it waits for, if it does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interrupts: Vec<Interrupt>,
    /// When it wakes, if it is asleep, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(
        serialize_with = "serialize_optional_timestamp",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub wake_at: Option<u64>,
}

impl Run {
    /// Whether it waits for a person, is asleep or is paused.
    pub fn is_parked(&self) -> bool {
        self.status.is_waiting() || self.wake_at.is_some() || self.status == RunStatus::Paused
    }

    /// Whether it can go on at once, as when its wait was over before it was parked.
    pub(crate) fn is_due(&self) -> bool {
        self.status == RunStatus::Running && self.wake_at.is_none()
    }

    pub(super) fn ended(run_id: String, outcome: Result<Json, RunError>) -> Self {
        let status = if outcome.is_ok() { RunStatus::Completed } else { RunStatus::Failed };
        Self {
            run_id,
            status,
            error: outcome.as_ref().err().cloned(),
            output: outcome.ok(),
            interrupts: Vec::new(),
            wake_at: None,
        }
    }

    /// It shows those of the waits that are pending.
    pub(super) fn without_outcome(run_id: String, status: RunStatus, waits: Vec<WaitRow>) -> Self {
        let pending = waits.into_iter().filter(|wait| wait.state == InterruptState::Pending);
        Self {
            run_id,
            status,
            output: None,
            error: None,
            interrupts: pending.map(Into::into).collect(),
            wake_at: None,
        }
    }

    fn stored(row: &RunRow, outcome: Option<Json>, waits: Vec<WaitRow>) -> Self {
        Self {
            output: outcome.filter(|_| row.status() == RunStatus::Completed),
            error: row.error.clone(),
            wake_at: row.wake_at(),
            ..Self::without_outcome(row.id.clone(), row.status(), waits)
        }
    }
}

impl From<Standing> for Run {
    fn from(standing: Standing) -> Self {
        Self::stored(&standing.row, standing.output, standing.pending)
    }
}

/// One line of a list of runs.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunSummary {
    /// `<tenant>/<opaque>`.
    pub run_id: String,
    /// Where it stands.
    pub status: RunStatus,
    /// `<pack name>.<node name>`.
    pub type_id: String,
    /// The end user for whom it was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Those that it was started with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// It is unfinished and its lease has lapsed, so it waits to be resumed.
    pub orphaned: bool,
    /// When it was started, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it finished, likewise.
    #[serde(serialize_with = "serialize_optional_timestamp")]
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<u64>,
    /// When it wakes, if it is asleep, likewise.
    #[serde(
        serialize_with = "serialize_optional_timestamp",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub wake_at: Option<u64>,
}

impl From<&RunRow> for RunSummary {
    fn from(row: &RunRow) -> Self {
        Self {
            run_id: row.id.clone(),
            status: row.status(),
            type_id: row.type_id(),
            user: row.user.clone(),
            tags: Labels::of(row).tags.unwrap_or_default(),
            orphaned: row.lifecycle.is_due(row.now),
            created_at: row.created_at,
            finished_at: row.lifecycle.finished_at(),
            wake_at: row.wake_at(),
        }
    }
}

/// All that is stored of a run.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunDetails {
    /// Where it stands.
    #[serde(flatten)]
    pub run: Run,
    /// `<pack name>.<node name>`.
    pub type_id: String,
    /// The end user for whom it was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Of the component.
    pub digest: String,
    /// When it was started, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it finished, likewise.
    #[serde(serialize_with = "serialize_optional_timestamp")]
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<u64>,
    /// The run that it retries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    /// A script's main file, as it was written. A tenant's key is not shown the operator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// What the node was given.
    pub input: Json,
    /// Its journal. The latest reads of an unfinished run may not be there yet.
    pub calls: Vec<CallRecord>,
    /// The interrupts that have ended, with who ended them.
    pub decisions: Vec<Interrupt>,
    /// Its log, once it has finished or been parked.
    pub log: Vec<LogLine>,
}

impl RunDetails {
    /// With no calls and no decisions yet.
    pub(super) fn new(row: &RunRow, payloads: RunPayloads, pending: Vec<WaitRow>) -> Result<Self> {
        Ok(Self {
            run: Run::stored(row, payloads.outcome, pending),
            type_id: row.type_id(),
            user: row.user.clone(),
            digest: row.digest.clone(),
            created_at: row.created_at,
            finished_at: row.lifecycle.finished_at(),
            retry_of: None,
            source: None,
            input: payloads.input,
            calls: Vec::new(),
            decisions: Vec::new(),
            log: payloads.log.map(|log| log.parse()).transpose()?.unwrap_or_default(),
        })
    }
}

/// One request of a run.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallRecord {
    /// Counts from 0. The calls of a batch share one.
    pub step: u64,
    /// What was asked.
    pub request: Request,
    /// The server's JSON, if the pack got that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// The rejection, if the pack got one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    /// When its step ended, in milliseconds after the run was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_ms: Option<u64>,
    /// How long it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<f64>,
    /// For a write, its effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect_id: Option<String>,
    /// Where that effect stands now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect_state: Option<EffectState>,
}

impl CallRecord {
    pub(super) fn new(stored: StoredEntry, started_at: u64) -> Result<Self> {
        let StoredEntry { entry, effect_state } = stored;
        let recorded = entry.recorded.as_ref();
        Ok(Self {
            step: entry.step,
            request: entry.request()?,
            result: recorded.and_then(|recorded| recorded.answer.clone().ok()),
            error: recorded.and_then(|recorded| recorded.answer.clone().err()).map(Into::into),
            ended_ms: recorded.map(|recorded| recorded.clock.saturating_sub(started_at)),
            duration_ms: recorded.map(|recorded| recorded.took.as_micros() as f64 / 1000.0),
            effect_state,
            effect_id: entry.effect_id,
        })
    }
}
