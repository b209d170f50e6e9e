//! The messages of MCP's Tasks extension.

use std::collections::BTreeMap;

use super::client::{Client, RoundResult};
use super::context::CallContext;
use super::fault::{Fault, INVALID_PARAMS, METHOD_NOT_FOUND, McpError};
use super::wire::{Continuation, Operation, TaskMethod};
use crate::config::without_secrets;
use crate::hash::hash_parts;
use crate::json::Json;
use crate::task::Task;
use crate::time::now_ms;

/// It is stored, and goes in a header.
const MAX_ID_SIZE: usize = 4 << 10;

/// What a poll found.
pub(crate) enum TaskState {
    Working,
    /// The poll's result, whose `inputRequests` are like those of an input round.
    Asking(Json),
    Ended(TaskEnd),
}

/// How a task ended, as far as its server says.
pub(crate) enum TaskEnd {
    /// With the tool's result.
    Completed(Json),
    /// With a JSON-RPC error.
    Failed(Json),
    /// There is no telling what it did.
    Lost(Fault),
}

/// The task that a tool's result announces.
pub(crate) fn announced_task(
    client: &Client,
    result: &Json,
    run_id: Option<String>,
) -> Result<Task, Fault> {
    let id = result.field::<String>("taskId").filter(|id| (1..=MAX_ID_SIZE).contains(&id.len()));
    let mut task = Task {
        task_id: id.ok_or_else(|| Fault::malformed("is a task with no usable `taskId`"))?,
        created_at: now_ms(),
        ttl_ms: None,
        poll_interval_ms: None,
        run_id,
        peer: peer_of(client),
        is_unwanted: false,
    };
    take_times(&mut task, result);
    Ok(task)
}

fn peer_of(client: &Client) -> Option<String> {
    let url = without_secrets(client.server.url()?);
    Some(hex::encode(hash_parts(&[url.as_bytes()])))
}

/// A server may change both at any poll.
fn take_times(task: &mut Task, result: &Json) {
    let time = |name| result.field::<f64>(name).map(|ms| ms as u64);
    task.ttl_ms = time("ttlMs");
    task.poll_interval_ms = time("pollIntervalMs").or(task.poll_interval_ms);
}

/// An error says nothing of the task, which can be polled again.
pub(crate) async fn poll_task(
    client: &Client,
    task: &mut Task,
    context: &CallContext,
) -> Result<TaskState, McpError> {
    let lost = |fault| TaskState::Ended(TaskEnd::Lost(fault));
    let result = match send(client, TaskMethod::Get, task, None, context).await {
        Err(McpError::Rpc(error))
            if matches!(error.code, Some(INVALID_PARAMS | METHOD_NOT_FOUND)) =>
        {
            return Ok(lost(Fault::new("task-forgotten", "it has forgotten the call's task")));
        }
        sent => sent?,
    };
    take_times(task, &result);
    let member = |name| result.member(name).filter(Json::is_object);
    let end = match result.field::<String>("status").as_deref() {
        Some("working") => return Ok(TaskState::Working),
        Some("input_required") => return Ok(TaskState::Asking(result)),
        Some("cancelled") => {
            return Ok(lost(Fault::new("task-cancelled", "it cancelled the call's task")));
        }
        Some("completed") => member("result").map(TaskEnd::Completed),
        Some("failed") => member("error").map(TaskEnd::Failed),
        _ => None,
    };
    let malformed =
        || lost(Fault::malformed("is a task with no known `status`, or without its outcome"));
    Ok(end.map_or_else(malformed, TaskState::Ended))
}

/// `answers` are by the server's keys. It ignores those that it has had.
pub(crate) async fn answer_task(
    client: &Client,
    task: &Task,
    answers: BTreeMap<String, Json>,
    context: &CallContext,
) -> Result<(), McpError> {
    send(client, TaskMethod::Update, task, Some(answers), context).await.map(drop)
}

/// It is only a wish: the task may still complete.
pub(crate) async fn cancel_task(client: &Client, task: &Task) -> Result<(), McpError> {
    let context = CallContext::within(client.server.timeout);
    send(client, TaskMethod::Cancel, task, None, &context).await.map(drop)
}

async fn send(
    client: &Client,
    method: TaskMethod,
    task: &Task,
    input_responses: Option<BTreeMap<String, Json>>,
    context: &CallContext,
) -> Result<Json, McpError> {
    if task.peer != peer_of(client) {
        return Err(
            Fault::not_sent("other-server", "it is not the server that has the task").into()
        );
    }
    let _in_flight = client.room_for_call().await?;
    let operation = Operation::Task { method, id: task.task_id.clone() };
    let round = Continuation { input_responses, request_state: None };
    client.send(&operation, &round, true, context).await.map(RoundResult::into_result)
}
