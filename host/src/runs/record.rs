//! Runs, as their callers and operators see them.

use serde::Serialize;

use super::Runner;
use super::interrupt::Interrupt;
use crate::broker::Summary;
use crate::calls::{LogLine, Request, RunError};
use crate::error::Result;
use crate::json::Json;
use crate::store::{EffectState, RunFilter, RunRow, RunStatus, Tx, WaitRow};
use crate::time::{serialize_optional_timestamp, serialize_timestamp};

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
}

impl Run {
    pub(super) fn ended(run_id: String, outcome: Result<Json, RunError>) -> Self {
        let status = if outcome.is_ok() { RunStatus::Completed } else { RunStatus::Failed };
        Self {
            run_id,
            status,
            error: outcome.as_ref().err().cloned(),
            output: outcome.ok(),
            interrupts: Vec::new(),
        }
    }

    pub(super) fn stored_outcome(&self) -> Json {
        self.output.clone().unwrap_or_else(|| Json::of(&self.error))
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
    /// It is unfinished and its lease has lapsed, so it waits to be resumed.
    pub orphaned: bool,
    /// When it was admitted, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it finished, likewise.
    #[serde(serialize_with = "serialize_optional_timestamp")]
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<u64>,
}

impl From<&RunRow> for RunSummary {
    fn from(row: &RunRow) -> Self {
        Self {
            run_id: row.id.clone(),
            status: row.status,
            type_id: format!("{}.{}", row.pack, row.node),
            orphaned: row.finished_at.is_none() && row.lease_until <= row.now,
            created_at: row.created_at,
            finished_at: row.finished_at,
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
    /// Of the component.
    pub digest: String,
    /// When it was admitted, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it finished, likewise.
    #[serde(serialize_with = "serialize_optional_timestamp")]
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<u64>,
    /// What the node was given.
    pub input: Json,
    /// Its journal. The latest reads of an unfinished run may not be there yet.
    pub calls: Vec<CallRecord>,
    /// The interrupts that have ended, with who ended them.
    pub decisions: Vec<Interrupt>,
    /// Its log, once it has finished or been parked.
    pub log: Vec<LogLine>,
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
    /// When its step ended, in milliseconds after the run was admitted.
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

/// What a run's events are derived from.
pub(crate) struct History {
    pub row: RunRow,
    pub output: Option<Json>,
    /// Each with the run's clock after it.
    pub calls: Vec<(u64, Summary)>,
    pub waits: Vec<WaitRow>,
}

impl History {
    pub(crate) fn into_run(self) -> Run {
        let error = self.row.error.as_ref().and_then(RunError::read);
        Run {
            output: self.output,
            error,
            ..Run::without_outcome(self.row.id, self.row.status, self.waits)
        }
    }
}

impl Runner {
    pub(crate) async fn list(&self, filter: RunFilter) -> Result<Vec<RunRow>> {
        self.store.read(move |tx| async move { tx.runs(&filter).await }).await
    }

    pub(crate) async fn row(&self, tenant: &str, run_id: &str) -> Result<RunRow> {
        let (tenant, id) = (tenant.to_owned(), run_id.to_owned());
        self.store.read(move |tx| async move { tx.run(&tenant, &id, false).await }).await
    }

    pub(crate) async fn history(&self, tenant: &str, run_id: &str) -> Result<History> {
        let (tenant, id) = (tenant.to_owned(), run_id.to_owned());
        let read = move |tx: Tx| async move {
            // The run first: once it has finished, its journal is whole.
            let row = tx.run(&tenant, &id, false).await?;
            let output = if row.status == RunStatus::Completed {
                tx.run_payloads(&id).await?.outcome
            } else {
                None
            };
            let calls = tx.journal_summaries(&id).await?.into_iter();
            // After the calls, so that no wait that came before one of them is missed.
            let waits = tx.waits_of_run(&id).await?;
            Ok(History {
                waits,
                row,
                output,
                calls: calls
                    .map(|(clock, summary)| (clock, summary.parse().unwrap_or_default()))
                    .collect(),
            })
        };
        self.store.read(read).await
    }

    pub(crate) async fn details(&self, tenant: &str, run_id: &str) -> Result<RunDetails> {
        let (tenant, id) = (tenant.to_owned(), run_id.to_owned());
        self.store.read(move |tx| async move { read_details(&tx, &tenant, &id).await }).await
    }
}

async fn read_details(tx: &Tx, tenant: &str, id: &str) -> Result<RunDetails> {
    let row = tx.run(tenant, id, false).await?;
    let payloads = tx.run_payloads(id).await?;
    let outcome_if = |status| payloads.outcome.clone().filter(|_| row.status == status);
    let error = outcome_if(RunStatus::Failed).and_then(|error| RunError::read(&error));
    let (pending, ended) =
        tx.waits_of_run(id).await?.into_iter().partition(|wait| wait.closed_at.is_none());
    let run = Run {
        output: outcome_if(RunStatus::Completed),
        error,
        ..Run::without_outcome(row.id.clone(), row.status, pending)
    };
    let effect_states = tx
        .effects_of_run(id)
        .await?
        .into_iter()
        .map(|row| (row.id, row.state))
        .collect::<std::collections::HashMap<_, _>>();
    let mut calls = Vec::new();
    for entry in tx.journal(id).await? {
        let (request, answer) =
            (entry.request()?, entry.recorded.as_ref().map(|recorded| &recorded.answer));
        calls.push(CallRecord {
            step: entry.step,
            ended_ms: entry
                .recorded
                .as_ref()
                .map(|recorded| recorded.clock.saturating_sub(row.created_at)),
            request,
            result: answer.and_then(|answer| answer.as_ref().ok()).cloned(),
            error: answer.and_then(|answer| answer.as_ref().err()).cloned().map(Into::into),
            duration_ms: entry
                .recorded
                .as_ref()
                .map(|recorded| recorded.took.as_micros() as f64 / 1000.0),
            effect_state: entry.effect_id.as_ref().and_then(|id| effect_states.get(id)).copied(),
            effect_id: entry.effect_id,
        });
    }
    let log = payloads.log.map(|log| log.parse()).transpose()?.unwrap_or_default();
    let type_id = RunSummary::from(&row).type_id;
    Ok(RunDetails {
        run,
        type_id,
        digest: row.digest,
        created_at: row.created_at,
        finished_at: row.finished_at,
        decisions: ended.into_iter().map(Into::into).collect(),
        input: payloads.input,
        calls,
        log,
    })
}
