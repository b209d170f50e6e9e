//! [`TaskFollower`]: polls a call's task until it ends.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::listener::CallListener;
use crate::calls::{Halt, Underway};
use crate::config::Endpoint;
use crate::json::Json;
use crate::mcp::{
    CallContext, Client, Fault, Listener, Progress, TaskEnd, TaskState, answer_task, answers_to,
    cancel_task, poll_task, questions,
};
use crate::task::Task;
use crate::time::{Deadline, now_ms};
use crate::waits::Wait;

pub(super) struct TaskFollower<'a> {
    client: &'a Client,
    listener: Arc<CallListener>,
    task: Task,
    /// What the run's journal keeps of the call, but for the time and the task.
    underway: Underway,
    /// The keys of the questions that it has answered, which a poll may still show.
    answered: HashSet<String>,
    rounds: usize,
}

impl<'a> TaskFollower<'a> {
    pub(super) fn new(
        client: &'a Client,
        listener: CallListener,
        task: Task,
        underway: Underway,
    ) -> Self {
        Self {
            client,
            listener: listener.into(),
            task,
            underway,
            answered: HashSet::new(),
            rounds: 0,
        }
    }

    /// Halts the run between slow polls, and while a person is asked.
    /// `login_wait` gives the wait for a login that has ended, if the run is to wait for one.
    pub(super) async fn follow(
        mut self,
        login_wait: impl Fn(&str) -> Option<Wait>,
    ) -> Result<TaskEnd, Halt> {
        let run = self.listener.run.clone();
        let _paused = run.wall_time.pause();
        loop {
            let context = self.context();
            let end = match poll_task(self.client, &mut self.task, &context).await {
                Ok(TaskState::Ended(end)) => Some(end),
                Ok(TaskState::Asking(result)) => self.answer_questions(&result).await?,
                Ok(TaskState::Working) => None,
                Err(why) if self.task.has_expired(now_ms()) => {
                    Some(TaskEnd::Lost(unreachable(why)))
                }
                Err(why) => {
                    if why.needs_login()
                        && let Some(wait) = login_wait(&why.to_string())
                    {
                        return Err(Halt::Waiting(vec![wait]));
                    }
                    tracing::info!(server = self.client.server.id, "a task was not polled: {why}");
                    None
                }
            };
            if let Some(end) = end {
                return Ok(end);
            }
            if self.task.age(now_ms()) > run.parking.lifetime {
                return Ok(self.give_up(outlived()).await);
            }
            self.pause().await?;
        }
    }

    async fn pause(&self) -> Result<(), Halt> {
        let run = &self.listener.run;
        let now = now_ms();
        let is_slow = run.parking.parks_for(self.task.age(now).max(self.task.interval()));
        // The task of a stdio server is in a process that no other host has.
        if is_slow && !matches!(self.client.server.endpoint, Endpoint::Stdio(_)) {
            let underway = Underway { task: Some(self.task.clone()), ..self.underway.clone() };
            return Err(Halt::Sleeping(underway.delayed_by(self.task.slow_interval(now)).into()));
        }
        let waited = self.task.age(now).as_secs_f64().round();
        let message = Some("seconds into its task".into());
        self.listener.progress(&Progress { progress: waited, total: None, message });
        Ok(run.shutdown.interrupt(Deadline::after(self.task.interval()).passed()).await?)
    }

    /// Gives an end if the task cannot go on.
    async fn answer_questions(&mut self, result: &Json) -> Result<Option<TaskEnd>, Halt> {
        let server = &self.client.server;
        // Another run that has the same key only waits for the outcome.
        if self.task.run_id.as_ref().is_some_and(|id| *id != self.listener.run.run_id) {
            return Ok(None);
        }
        let mut given = match &self.listener.waits {
            Some(waits) => {
                waits.answers(server, 0, questions(server, result).await).map_err(Halt::Waiting)?
            }
            None => BTreeMap::new(),
        };
        // These stand-ins keep a question from being asked again, and are not sent.
        given.extend(self.answered.iter().map(|key| (key.clone(), Json::empty_object())));
        let mut answers = match answers_to(server, result, given, &self.context()).await {
            Ok(answers) => answers.unwrap_or_default(),
            Err(fault) => return Ok(Some(self.give_up(fault).await)),
        };
        answers.retain(|key, _| !self.answered.contains(key));
        if answers.is_empty() {
            return Ok(None);
        }
        if self.rounds >= server.max_rounds {
            let fault = Fault::new(
                "rounds-exceeded",
                "its task asked for input more than `max_rounds` times",
            );
            return Ok(Some(self.give_up(fault).await));
        }
        let keys: Vec<_> = answers.keys().cloned().collect();
        // If they do not arrive, the next poll has the same questions.
        if answer_task(self.client, &self.task, answers, &self.context()).await.is_ok() {
            self.answered.extend(keys);
            self.rounds += 1;
        }
        Ok(None)
    }

    async fn give_up(&self, why: Fault) -> TaskEnd {
        let _ = cancel_task(self.client, &self.task).await;
        TaskEnd::Lost(why)
    }

    fn context(&self) -> CallContext {
        let listener = Some(self.listener.clone() as Arc<dyn Listener>);
        CallContext { listener, ..CallContext::within(self.client.server.timeout) }
    }
}

pub(super) fn unreachable(why: impl std::fmt::Display) -> Fault {
    Fault::new("task-expired", "the call's task could not be polled before it expired").because(why)
}

pub(super) fn outlived() -> Fault {
    Fault::new("task-too-long", "the call's task did not end within `limits.lifetime`")
}
