//! Connects a call in flight to its run: to its observers, its clock, and whoever can be asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tracing::Instrument;
use uuid::Uuid;

use super::call_waits::{CallWaits, answer_of};
use super::context::RunContext;
use super::observer::Event;
use crate::config::Server;
use crate::ledger::Attempt;
use crate::mcp::{Listener, Progress, Question, QuestionAnswer, TraceContext};
use crate::run_handle::RunHandle;
use crate::share::Room;
use crate::store::LedgerStore;
use crate::sync::lock;
use crate::time::Paused;
use crate::waits::Wait;

/// An attempt at a write, and the ledger that it reports to.
#[derive(Clone)]
pub(super) struct WriteAttempt {
    pub ledger: LedgerStore,
    pub attempt: Arc<Attempt>,
}

pub(super) struct CallListener {
    pub run: Arc<RunContext>,
    pub server: Arc<Server>,
    /// Set if the call has a span of its own.
    pub trace: Option<TraceContext>,
    /// Set if the call is a run's, and a person may be asked or may have been.
    pub waits: Option<CallWaits>,
    pub write: Option<WriteAttempt>,
    /// That of the call's reply, if it was large.
    pub room: Mutex<Option<Room>>,
}

#[async_trait::async_trait]
impl Listener for CallListener {
    fn wants_progress(&self) -> bool {
        self.run.observers.want_progress()
    }

    fn trace(&self) -> Option<&TraceContext> {
        self.trace.as_ref().or(self.run.trace.as_ref())
    }

    fn progress(&self, progress: &Progress) {
        self.run.notify(Event::Progress { server_id: &self.server.id, progress });
    }

    fn is_write(&self) -> bool {
        self.write.is_some()
    }

    fn pause(&self) -> Paused {
        self.run.wall_time.pause()
    }

    fn keep_room(&self, room: Option<Room>) {
        *lock(&self.room) = room;
    }

    async fn prolong(&self, time: Duration) -> bool {
        let Some(write) = &self.write else { return true };
        write.ledger.prolong_write(write.attempt.clone(), time).await.unwrap_or(false)
    }

    /// For a question that the run cannot be parked for, since its request is open or it is no run.
    async fn ask(&self, question: &Question) -> Option<QuestionAnswer> {
        let asked = async {
            match &self.run.elicitor {
                Some(elicitor) => Some(elicitor.ask(&self.run.run_id, question).await),
                None => self.ask_through_store(question).await,
            }
        };
        self.run.shutdown.interrupt(asked).await.ok()?
    }
}

impl CallListener {
    /// The question is shown and answered like any wait, but the run keeps its instance and its lease.
    async fn ask_through_store(&self, question: &Question) -> Option<QuestionAnswer> {
        let name = Uuid::new_v4().to_string();
        let wait = self.waits.as_ref()?.question(&self.server, 0, &name, question);
        let (reply, answer) = oneshot::channel();
        // In a task, so that the wait is withdrawn if this future is dropped.
        self.run.shutdown.spawn(hold(self.run.handle.clone()?, wait, reply).in_current_span());
        answer.await.ok()
    }
}

async fn hold(handle: Arc<RunHandle>, wait: Wait, mut reply: oneshot::Sender<QuestionAnswer>) {
    if handle.hold_wait(&wait).await.is_ok() {
        tracing::warn!(
            "the server's question is waiting; answer it with `packhost decide {}`",
            wait.id
        );
        let decided = tokio::select! {
            decided = handle.until_decided(&wait) => decided.ok(),
            () = reply.closed() => None,
        };
        if let Some(decided) = decided {
            let _ = reply.send(answer_of(&decided));
            return;
        }
    }
    let _ = handle.withdraw_wait(wait).await;
}
