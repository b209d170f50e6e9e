//! Following a run's events, whichever host executes it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::drafts::{Draft, drafts_of, drafts_of_end};
use super::labels::opaque;
use super::progress::Progress;
use super::quota::Quota;
use crate::config::OpenWop;
use crate::error::Result;
use crate::json::Json;
use crate::run_state::RunStatus;
use crate::shutdown::Shutdown;
use crate::store::{RunRow, RunStore};
use crate::tenants::Principal;
use crate::time::{Backoff, timestamp};

/// One event of a run, in OpenWOP's form. It holds no arguments or results of calls.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Event")]
#[non_exhaustive]
pub struct RunEvent {
    /// Unique among the tenant's events.
    pub event_id: String,
    /// The run.
    pub run_id: String,
    /// Such as `run.started`, `tool.session-closed` or `interrupt.requested`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// An object, whose members depend on the type.
    pub payload: Json,
    /// When it happened, in RFC 3339.
    pub timestamp: String,
    /// Its place among the run's events, from 0.
    pub sequence: u64,
    /// Of this form.
    pub schema_version: u32,
    /// The node's name, unless the event is about the whole run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
}

impl RunEvent {
    fn new(row: &RunRow, Draft { sequence, kind, at, payload }: Draft) -> Self {
        Self {
            event_id: format!("{}-{sequence}", opaque(&row.id)),
            run_id: row.id.clone(),
            kind,
            payload,
            timestamp: timestamp(at),
            sequence,
            schema_version: 1,
            node_id: (!kind.starts_with("run.")).then(|| row.node.clone()),
        }
    }
}

/// The answer to a poll, of which one read gives a part.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Polled {
    pub run_id: String,
    pub events: Vec<RunEvent>,
    pub last_sequence: u64,
    pub status: RunStatus,
    pub is_terminal: bool,
    /// The store has more, which the next read gives.
    #[serde(skip)]
    pub has_more: bool,
}

/// A run's events in order, from [`TenantHost::events`](crate::TenantHost::events).
pub struct RunEvents {
    runs: RunStore,
    shutdown: Shutdown,
    quota: Arc<Quota>,
    reader: Principal,
    mode: OpenWop,
    run_id: String,
    /// The sequence of the first event that has not been read.
    wanted: u64,
    /// `None` before the first read.
    progress: Option<Progress>,
    unread: VecDeque<RunEvent>,
}

impl RunEvents {
    pub(crate) fn new(
        runs: RunStore,
        shutdown: Shutdown,
        quota: Arc<Quota>,
        reader: Principal,
        mode: OpenWop,
        run_id: &str,
    ) -> Self {
        Self {
            runs,
            shutdown,
            quota,
            reader,
            mode,
            run_id: run_id.to_owned(),
            wanted: 0,
            progress: None,
            unread: VecDeque::new(),
        }
    }

    /// Skips the events up to and including this `sequence`.
    #[must_use]
    pub fn after(self, sequence: u64) -> Self {
        Self { wanted: sequence.saturating_add(1), progress: None, unread: VecDeque::new(), ..self }
    }

    /// Waits for the next event, also while the run waits for a person. `None` after the last
    /// event of a run that has ended. Dropping the future loses no event.
    pub async fn next(&mut self) -> Result<Option<RunEvent>> {
        if self.unread.is_empty() {
            let shutdown = self.shutdown.clone();
            let polled = shutdown.interrupt(self.poll(std::future::pending())).await??;
            self.unread = polled.events.into();
        }
        Ok(self.unread.pop_front())
    }

    /// The next events. Waits for one until `until` completes, unless the run has ended.
    pub(crate) async fn poll(&mut self, until: impl Future<Output = ()>) -> Result<Polled> {
        let mut backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(250));
        let mut until = std::pin::pin!(until);
        loop {
            let polled = self.read().await?;
            if polled.is_terminal || !polled.events.is_empty() {
                return Ok(polled);
            }
            if !polled.has_more {
                tokio::select! {
                    () = &mut until => return Ok(polled),
                    () = backoff.wait() => {}
                }
            }
        }
    }

    /// Reads one page of the run's history. Nothing changes here until its last await is over.
    pub(crate) async fn read(&mut self) -> Result<Polled> {
        let _turn = self.quota.share.memory.turn_to_read().await;
        let mut progress = self.progress().await?;
        let history = self
            .runs
            .history(&self.reader.tenant.name, &self.run_id, progress.mark, progress.last_call)
            .await?;
        let row = &history.row;
        row.check_seen_by(&self.reader)?;
        let mut drafts = drafts_of(&history, &mut progress, self.mode);
        let has_more = progress.mark == history.end_mark;
        let is_terminal = !has_more && row.lifecycle.finished_at().is_some();
        if is_terminal {
            drafts.extend(drafts_of_end(row, self.runs.output(row).await?, progress.clone()));
        }
        let last_sequence = drafts.last().map_or(progress.sequence - 1, |last| last.sequence);
        drafts.retain(|draft| draft.sequence >= self.wanted);

        self.wanted = self.wanted.max(last_sequence + 1);
        self.quota.bookmarks.keep(&row.id, row.created_at, progress.clone());
        self.progress = Some(progress);
        Ok(Polled {
            run_id: row.id.clone(),
            events: drafts.into_iter().map(|draft| RunEvent::new(row, draft)).collect(),
            last_sequence,
            status: row.status(),
            is_terminal,
            has_more,
        })
    }

    async fn progress(&self) -> Result<Progress> {
        if let Some(progress) = &self.progress {
            return Ok(progress.clone());
        } else if self.wanted == 0 {
            return Ok(Progress::default());
        }
        let row = self.runs.find(&self.reader.tenant.name, &self.run_id).await?;
        Ok(self.quota.bookmarks.find(&row.id, row.created_at, self.wanted))
    }
}
