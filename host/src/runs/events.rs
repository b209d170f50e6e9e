//! Following a run's events, whichever host executes it.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::drafts::{Draft, drafts_of};
use super::labels::opaque;
use crate::error::Result;
use crate::json::Json;
use crate::run_state::RunStatus;
use crate::shutdown::Shutdown;
use crate::store::RunStore;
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

#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Polled {
    run_id: String,
    events: Vec<RunEvent>,
    last_sequence: u64,
    status: RunStatus,
    is_terminal: bool,
}

/// A run's events in order, from [`TenantHost::events`](crate::TenantHost::events).
pub struct RunEvents {
    runs: RunStore,
    shutdown: Shutdown,
    tenant: String,
    run_id: String,
    /// The sequence of the last event that was read.
    after: Option<u64>,
    unread: VecDeque<RunEvent>,
}

impl RunEvents {
    pub(crate) fn new(runs: RunStore, shutdown: Shutdown, tenant: &str, run_id: &str) -> Self {
        Self {
            runs,
            shutdown,
            tenant: tenant.to_owned(),
            run_id: run_id.to_owned(),
            after: None,
            unread: VecDeque::new(),
        }
    }

    /// Skips the events up to and including this `sequence`.
    #[must_use]
    pub fn after(self, sequence: u64) -> Self {
        Self { after: Some(sequence), unread: VecDeque::new(), ..self }
    }

    /// Waits for the next event, also while the run waits for a person. `None` after the last
    /// event of a run that has ended. Dropping the future loses no event.
    pub async fn next(&mut self) -> Result<Option<RunEvent>> {
        let shutdown = self.shutdown.clone();
        shutdown.interrupt(self.next_until(std::future::pending())).await?
    }

    /// Like [`RunEvents::next`], but gives `None` if there is no event when `until` completes.
    pub(crate) async fn next_until(
        &mut self,
        until: impl Future<Output = ()>,
    ) -> Result<Option<RunEvent>> {
        if self.unread.is_empty() {
            let polled = self.poll(until).await?;
            self.after = self.after.max(Some(polled.last_sequence));
            self.unread = polled.events.into();
        }
        Ok(self.unread.pop_front())
    }

    /// The events that are new. Waits for one until `until` completes, unless the run has ended.
    pub(crate) async fn poll(&self, until: impl Future<Output = ()>) -> Result<Polled> {
        let mut backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(250));
        let mut until = std::pin::pin!(until);
        loop {
            let polled = self.read().await?;
            if polled.is_terminal || !polled.events.is_empty() {
                return Ok(polled);
            }
            tokio::select! {
                () = &mut until => return Ok(polled),
                () = backoff.wait() => {}
            }
        }
    }

    async fn read(&self) -> Result<Polled> {
        let history = self.runs.history(&self.tenant, &self.run_id).await?;
        let row = &history.row;
        let drafts = drafts_of(&history);
        let last_sequence = drafts.len() as u64 - 1;
        let event = |(sequence, Draft { kind, at, payload })| RunEvent {
            event_id: format!("{}-{sequence}", opaque(&row.id)),
            run_id: row.id.clone(),
            kind,
            payload,
            timestamp: timestamp(at),
            sequence,
            schema_version: 1,
            node_id: (!kind.starts_with("run.")).then(|| row.node.clone()),
        };
        let new = (0..).zip(drafts).filter(|(sequence, _)| Some(*sequence) > self.after);
        Ok(Polled {
            run_id: row.id.clone(),
            events: new.map(event).collect(),
            last_sequence,
            status: row.status(),
            is_terminal: row.lifecycle.finished_at().is_some(),
        })
    }
}
