//! [`StrayTasks`]: follows the tasks of writes that no run is following.
//!
//! Their run may be cancelled or paused, or may wait for a person, or they may be a direct call's. Each is
//! still followed to its end, so that the ledger learns what became of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::following::{outlived, unreachable};
use super::rejection;
use crate::calls::Request;
use crate::directory::Directory;
use crate::error::Result;
use crate::json::Json;
use crate::mcp::{
    CallContext, Client, QuestionAnswer, TaskEnd, TaskState, answer_task, cancel_task, poll_task,
};
use crate::run_state::RunStatus;
use crate::shutdown::Shutdown;
use crate::store::{Store, StrayTask};
use crate::task::Task;
use crate::tenants::Principal;
use crate::time::now_ms;
use crate::tools::Upstreams;

const INTERVAL: Duration = Duration::from_secs(1);
/// For each tenant, in one round.
const POLLED_AT_ONCE: u64 = 32;
/// How long the other hosts leave a task to the one that polls it.
const POLL_TIME: Duration = Duration::from_secs(30);

pub(crate) struct StrayTasks {
    pub store: Store,
    pub tenants: Arc<Directory>,
    pub upstreams: Arc<Upstreams>,
    pub shutdown: Shutdown,
    /// Says that a run was cancelled.
    pub woken: Notify,
}

impl StrayTasks {
    /// It leaves a store alone that nothing else has opened.
    pub(crate) async fn follow_forever(self: Arc<Self>) {
        loop {
            let _ = tokio::time::timeout(INTERVAL, self.woken.notified()).await;
            if !self.store.is_open() {
                continue;
            }
            // A store that is down is reported by whatever else needs it.
            for stray in self.store.ledger.stray_tasks(POLLED_AT_ONCE).await.unwrap_or_default() {
                let own = self.clone();
                tokio::spawn(async move { own.shutdown.interrupt(own.attend(stray)).await });
            }
        }
    }

    /// One round, for a process that is about to end.
    pub(crate) async fn follow_once(&self) -> Result<()> {
        let strays = self.store.ledger.stray_tasks(POLLED_AT_ONCE).await?;
        join_all(strays.into_iter().map(|stray| self.attend(stray))).await.into_iter().collect()
    }

    /// Asks the servers to cancel the tasks of a cancelled run's reads, which nobody follows.
    pub(crate) async fn cancel_reads(&self, principal: &Principal, run_id: &str) -> Result<()> {
        let run = &self.store.runs.find(&principal.tenant.name, run_id).await?;
        let principal = Principal { user: run.user.clone(), ..principal.clone() };
        let cancel = async |request: Request, task: Task| {
            let grant = principal.tenant.grant(request.server_id()?)?;
            cancel_task(&self.upstreams.get(&principal, &grant.server).client, &task).await.ok()
        };
        let entries = self.store.runs.unanswered(run).await?.into_iter();
        let tasks = entries.filter_map(|it| Some(cancel(it.request().ok()?, it.underway?.task?)));
        join_all(tasks).await;
        Ok(())
    }

    async fn attend(&self, stray: StrayTask) -> Result<()> {
        let ledger = &self.store.ledger;
        let Some(tenant) = self.tenants.usable_tenant(&stray.tenant).await? else { return Ok(()) };
        let Some(mut task) = ledger.take_task(&stray, POLL_TIME).await? else { return Ok(()) };
        let principal = Principal { user: stray.user.clone(), ..Principal::in_process(tenant) };
        let state = match principal.tenant.grant(&stray.server_id) {
            Some(grant) => {
                let upstream = self.upstreams.get(&principal, &grant.server);
                let cpu = upstream.client.share.cpu.clone();
                let mut polled = task.clone();
                let work = async move {
                    let state = poll(&upstream.client, &mut polled, stray.run_status).await;
                    (polled, state)
                };
                let state;
                (task, state) = cpu.run(work).await;
                state
            }
            None => Err("its server is no longer granted".into()),
        };
        let end = match state {
            Ok(TaskState::Ended(end)) => end,
            Err(why) if task.has_expired(now_ms()) => TaskEnd::Lost(unreachable(why)),
            _ if task.age(now_ms()) > principal.tenant.limits.lifetime => TaskEnd::Lost(outlived()),
            _ => return ledger.leave_task(&stray, task).await,
        };
        let outcome = rejection::of_task(&stray.server_id, &task, end);
        ledger.end_task(&stray.tenant, &stray.effect_id, outcome).await.map(drop)
    }
}

async fn poll(
    client: &Client,
    task: &mut Task,
    run_status: Option<RunStatus>,
) -> Result<TaskState, String> {
    if run_status == Some(RunStatus::Cancelled) && !task.is_unwanted {
        task.is_unwanted = cancel_task(client, task).await.is_ok();
    }
    let context = CallContext::within(client.server.timeout);
    let state = poll_task(client, task, &context).await.map_err(|why| why.to_string())?;
    if let TaskState::Asking(result) = &state
        && run_status.is_some_and(RunStatus::has_ended)
    {
        dismiss_questions(client, task, result).await;
    }
    Ok(state)
}

/// Its run has ended, so nobody can be asked, and no default may let it go on.
async fn dismiss_questions(client: &Client, task: &Task, result: &Json) {
    let context = CallContext::within(client.server.timeout);
    let keys = result.field::<BTreeMap<String, Json>>("inputRequests").unwrap_or_default();
    let dismissed = keys.into_keys().map(|key| (key, Json::of(&QuestionAnswer::Cancel)));
    let _ = answer_task(client, task, dismissed.collect(), &context).await;
}
