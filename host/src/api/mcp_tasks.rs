//! Offers runs as MCP tasks. A task's id is its run's, so any host can answer from the store.

use std::time::Duration;

use rmcp::model::{
    CallToolResult, CreateTaskResult, DetailedTask, GetTaskResult, InputResponses, ProtocolVersion,
    Task, TaskPayload, TaskStatus,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use super::mcp_questions::{input_requests, take_answer, takes_forms};
use super::mcp_transport::{Caller, protocol_error};
use crate::config::Scope;
use crate::error::{ErrorKind, Result};
use crate::host::TenantHost;
use crate::run_state::RunStatus;
use crate::runs::{Run, Started};
use crate::store::RunRow;
use crate::time::timestamp;

/// A run that takes longer becomes a task.
const QUICK_RUN: Duration = Duration::from_secs(2);
const FASTEST_POLL_MS: u64 = 500;
const SLOWEST_POLL_MS: u64 = 30_000;

/// The extension does not apply to earlier revisions, whatever a client declares.
pub(super) fn takes_tasks(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28)
        && context.client_capabilities().is_some_and(|all| all.supports_tasks())
}

/// What a call gives a client that takes tasks.
pub(super) enum Offered {
    Ended(Run),
    Task(CreateTaskResult),
}

/// The run, if it ends quickly, and otherwise its task.
pub(super) async fn offer(tenant: &TenantHost, started: Started) -> Result<Offered> {
    let run_id = started.run_id.clone();
    let mut outcome = std::pin::pin!(tenant.outcome(started));
    loop {
        let is_parked = match tokio::time::timeout(QUICK_RUN, &mut outcome).await {
            Ok(Ok(run)) if !run.is_parked() => return Ok(Offered::Ended(run)),
            Ok(parked) => parked.map(|_| true)?,
            Err(_) => false,
        };
        // It is announced only once a poll would find it.
        match tenant.run_row(&run_id).await {
            Err(why) if why.kind() == ErrorKind::NotFound && !is_parked => {}
            found => return Ok(Offered::Task(CreateTaskResult::new(task_of(&found?)))),
        }
    }
}

/// The tasks of one caller.
pub(super) struct Tasks<'a>(pub &'a Caller);

impl Tasks<'_> {
    /// `result_of` gives what the call would have, had it waited for the run's end.
    pub(super) async fn get(
        &self,
        task_id: &str,
        context: &RequestContext<RoleServer>,
        result_of: impl AsyncFnOnce(&RunRow) -> Result<CallToolResult>,
    ) -> Result<GetTaskResult, ErrorData> {
        let row = self.0.tenant.run_row(task_id).await.map_err(protocol_error)?;
        self.go_on_if_due(&row);
        let payload = match row.status() {
            RunStatus::Cancelled => TaskPayload::Cancelled,
            RunStatus::Completed | RunStatus::Failed => {
                let result = result_of(&row).await.map_err(protocol_error)?;
                TaskPayload::Completed { result: rmcp::model::object(serde_json::json!(result)) }
            }
            status if status.is_waiting() && self.may_decide() && takes_forms(context) => {
                let run = self.0.tenant.standing(task_id).await.map_err(protocol_error)?;
                match input_requests(&run.interrupts) {
                    none if none.is_empty() => TaskPayload::Working,
                    input_requests => TaskPayload::InputRequired { input_requests },
                }
            }
            _ => TaskPayload::Working,
        };
        Ok(GetTaskResult::new(DetailedTask::new(task_of(&row), payload)))
    }

    /// Keys that are unknown or old are ignored, as the extension asks.
    pub(super) async fn update(
        &self,
        task_id: &str,
        answers: InputResponses,
    ) -> Result<(), ErrorData> {
        let tenant = &self.0.tenant;
        tenant.run_row(task_id).await.map_err(protocol_error)?;
        let required = tenant.principal().require(Scope::Approve, "answering a task's question");
        required.map_err(protocol_error)?;
        for interrupt in tenant.standing(task_id).await.map_err(protocol_error)?.interrupts {
            let Some(answer) = answers.get(&interrupt.interrupt_id) else { continue };
            match take_answer(tenant, &interrupt, answer.clone()).await {
                Err(why) if why.kind() != ErrorKind::Conflict => return Err(protocol_error(why)),
                _ => {}
            }
        }
        self.go_on_if_due(&tenant.run_row(task_id).await.map_err(protocol_error)?);
        Ok(())
    }

    /// A task that has ended stays as it is.
    pub(super) async fn cancel(&self, task_id: &str) -> Result<(), ErrorData> {
        match self.0.tenant.cancel(task_id).await {
            Err(why) if why.kind() != ErrorKind::Conflict => Err(protocol_error(why)),
            _ => Ok(()),
        }
    }

    fn may_decide(&self) -> bool {
        self.0.tenant.principal().has_scope(Scope::Approve)
    }

    /// On stdio, nothing else resumes a run.
    fn go_on_if_due(&self, row: &RunRow) {
        if self.0.tenant.must_resume(row) {
            let tenant = self.0.tenant.clone();
            let run_id = row.id.clone();
            tokio::spawn(async move { tenant.resume(&run_id).await });
        }
    }
}

/// It has no time limit, since a run is kept until `retention` after its end.
fn task_of(row: &RunRow) -> Task {
    let updated_at = row.lifecycle.finished_at().unwrap_or(row.now);
    let mut task =
        Task::new(&row.id, TaskStatus::Working, timestamp(row.created_at), timestamp(updated_at));
    let age = row.now.saturating_sub(row.created_at);
    let until_due = row.wake_at().map_or(age / 10, |wake_at| wake_at - row.now);
    task.poll_interval_ms = Some(until_due.clamp(FASTEST_POLL_MS, SLOWEST_POLL_MS));
    task.status_message = Some(status_of(row));
    task
}

/// For a person.
pub(super) fn status_of(row: &RunRow) -> String {
    match row.wake_at() {
        Some(wake_at) => format!("The run is asleep until {}.", timestamp(wake_at)),
        None => format!("The run's status is `{}`.", row.status().as_str()),
    }
}
