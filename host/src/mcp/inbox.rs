//! The requests that await a reply on one connection, and what the server sends meanwhile.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::asking::{Abandoned, Candidates, OpenCall};
use super::context::CallContext;
use super::fault::{Delivery, Fault};
use super::message::{Message, Outcome, ReplyId};
use super::wire::RpcRequest;
use super::{elicitation, wire};
use crate::config::Server;
use crate::json::Json;
use crate::sync::lock;

/// The most requests of the server's own that are answered at once. More are dropped.
const MAX_SERVER_REQUESTS: usize = 64;

pub(super) struct Inbox {
    server: Arc<Server>,
    state: Mutex<State>,
    answering: Arc<Semaphore>,
    abandoned: Arc<Abandoned>,
}

struct State {
    waiting: BTreeMap<u64, Waiting>,
    /// Why the connection takes no more requests.
    closed: Option<Fault>,
    /// A handshake that was given up, to which a server that is slow to start may yet reply.
    overdue_handshake: Option<u64>,
    last_used: Instant,
}

struct Waiting {
    context: CallContext,
    is_handshake: bool,
    reply: oneshot::Sender<Outcome>,
    /// Made for the first question, and cancelled when the request stops waiting.
    ended: Option<DropGuard>,
    /// The last reply that came meanwhile and named no request, so it may have been this one's.
    stray: Option<String>,
}

/// A place in the inbox, given up when it is dropped.
pub(super) struct PendingReply<'a> {
    inbox: &'a Inbox,
    id: u64,
    reply: oneshot::Receiver<Outcome>,
}

impl PendingReply<'_> {
    /// The reply came another way, so dropping this abandons nothing.
    pub(super) fn answered(mut self) {
        self.leave();
    }

    fn leave(&mut self) -> Option<Waiting> {
        // Or dropping the sender would wake this very task, which tokio takes for a yield to another thread.
        self.reply.close();
        let mut state = lock(&self.inbox.state);
        state.last_used = Instant::now();
        state.waiting.remove(&self.id)
    }

    /// Why there is no reply, once time is up.
    pub(super) fn timeout(&self) -> Fault {
        let state = lock(&self.inbox.state);
        match state.waiting.get(&self.id).and_then(|waiting| waiting.stray.as_ref()) {
            Some(stray) => Fault::timeout().because(format!("{stray} that names no request")),
            None => Fault::timeout(),
        }
    }

    pub(super) async fn reply(&mut self) -> Outcome {
        (&mut self.reply)
            .await
            .unwrap_or_else(|_| Err(Fault::new("connection-lost", "its connection closed").into()))
    }
}

impl Drop for PendingReply<'_> {
    fn drop(&mut self) {
        let Some(unanswered) = self.leave() else { return };
        if unanswered.is_handshake {
            lock(&self.inbox.state).overdue_handshake = Some(self.id);
        }
        if let Some(listener) = unanswered.context.listener {
            self.inbox.abandoned.note(&*listener);
        }
    }
}

impl Inbox {
    pub(super) fn new(server: Arc<Server>) -> Arc<Self> {
        let state = Mutex::new(State {
            waiting: BTreeMap::new(),
            closed: None,
            overdue_handshake: None,
            last_used: Instant::now(),
        });
        Arc::new(Self {
            server,
            state,
            answering: Arc::new(Semaphore::new(MAX_SERVER_REQUESTS)),
            abandoned: Arc::default(),
        })
    }

    pub(super) fn expect(
        &self,
        request: &RpcRequest,
        context: &CallContext,
    ) -> Result<PendingReply<'_>, Fault> {
        let mut state = lock(&self.state);
        if let Some(fault) = &state.closed {
            return Err(Fault { delivery: Delivery::NotSent, ..fault.clone() });
        }
        let (sender, reply) = oneshot::channel();
        let waiting = Waiting {
            context: context.clone(),
            is_handshake: request.is_handshake(),
            reply: sender,
            ended: None,
            stray: None,
        };
        state.waiting.insert(request.id, waiting);
        Ok(PendingReply { inbox: self, id: request.id, reply })
    }

    /// Ends the wait of one request. A late or unasked-for reply is ignored.
    pub(super) fn deliver(&self, id: u64, outcome: Outcome) {
        let mut state = lock(&self.state);
        state.overdue_handshake.take_if(|overdue| *overdue == id);
        if let Some(waiting) = state.waiting.remove(&id) {
            let _ = waiting.reply.send(outcome);
        }
    }

    /// Handles a message. `stream_of` is the request on whose stream it came, if any, and
    /// `respond` sends our answer if it is a request.
    pub(super) fn receive<F>(
        &self,
        message: Message,
        stream_of: Option<u64>,
        respond: impl FnOnce(Bytes) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        match message {
            Message::Response { id: ReplyId::Number(id), outcome } => self.deliver(id, outcome),
            Message::Response { outcome, .. } => match (self.due_handshake(stream_of), outcome) {
                (Some(id), Err(error)) => self.deliver(id, Err(error)),
                (_, Err(error)) => self.note_stray(error.to_string()),
                (_, Ok(_)) => self.note_stray("it sent a result".into()),
            },
            Message::Notification { method, params: Some(params) }
                if method == "notifications/progress" =>
            {
                let listener = self
                    .context(params.field("progressToken"))
                    .and_then(|context| context.listener);
                if let (Some(listener), Some(progress)) = (listener, params.parse_lossy()) {
                    listener.progress(&progress);
                }
            }
            Message::Notification { .. } | Message::Noise(_) => {}
            Message::Request { id, method, params } => {
                let Ok(permit) = self.answering.clone().try_acquire_owned() else { return };
                let about = self.candidates(stream_of);
                let server = self.server.clone();
                tokio::spawn(async move {
                    let result = match method.as_str() {
                        "ping" => Some(Json::empty_object()),
                        "elicitation/create" => {
                            Some(elicitation::answer(&server, params, &about).await)
                        }
                        _ => None,
                    };
                    respond(wire::response(&id, result)).await;
                    drop(permit);
                });
            }
        }
    }

    /// Such a reply ends no call, since it may be about a notification.
    fn note_stray(&self, what: String) {
        for waiting in lock(&self.state).waiting.values_mut() {
            waiting.stray = Some(what.clone());
        }
    }

    pub(super) fn is_waiting(&self, id: u64) -> bool {
        lock(&self.state).waiting.contains_key(&id)
    }

    /// The one that waits with this id, or with no id all of them.
    pub(super) fn calls(&self, id: Option<u64>) -> Vec<CallContext> {
        let ids = id.map_or(0..=u64::MAX, |id| id..=id);
        lock(&self.state).waiting.range(ids).map(|(_, it)| it.context.clone()).collect()
    }

    fn context(&self, id: Option<u64>) -> Option<CallContext> {
        lock(&self.state).waiting.get(&id?).map(|waiting| waiting.context.clone())
    }

    /// The handshake that a reply with no id is about, if one is waiting. On a shared stream
    /// replies come in order, so the first is about an overdue one.
    fn due_handshake(&self, stream_of: Option<u64>) -> Option<u64> {
        let state = lock(&self.state);
        let (newest, _) = state.waiting.iter().rfind(|(_, waiting)| waiting.is_handshake)?;
        let overdue = state.overdue_handshake.filter(|_| stream_of.is_none());
        Some(overdue.unwrap_or(*newest))
    }

    /// Off a request's own stream, nothing says which call a question is about. It can then be
    /// any that is waiting, or one that was given up a short while ago.
    fn candidates(&self, stream_of: Option<u64>) -> Candidates {
        let mut state = lock(&self.state);
        let mut calls = Vec::new();
        for (id, waiting) in &mut state.waiting {
            if stream_of.is_none_or(|own| own == *id)
                && let Some(listener) = waiting.context.listener.clone()
            {
                let ended =
                    waiting.ended.get_or_insert_with(|| CancellationToken::new().drop_guard());
                calls.push(OpenCall {
                    deadline: waiting.context.deadline.clone(),
                    listener,
                    ended: ended.token().clone(),
                });
            }
        }
        let may_be_abandoned = self.abandoned.has_call_within(self.server.input_timeout);
        let is_certain = stream_of.is_some() || calls.len() == 1 && !may_be_abandoned;
        let abandoned = stream_of.is_none().then(|| self.abandoned.clone());
        Candidates { calls, is_certain, abandoned }
    }

    /// The one request that is waiting, if there is exactly one.
    pub(super) fn only_waiting(&self) -> Option<u64> {
        let state = lock(&self.state);
        state.waiting.keys().next().copied().filter(|_| state.waiting.len() == 1)
    }

    /// Fails every waiting request, and all later ones.
    pub(super) fn close(&self, fault: Fault) {
        let mut state = lock(&self.state);
        for waiting in std::mem::take(&mut state.waiting).into_values() {
            let _ = waiting.reply.send(Err(fault.clone().into()));
        }
        state.closed = Some(fault);
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.state).closed.is_some()
    }

    /// How long no request has been waiting.
    pub(super) fn idle_time(&self) -> Option<Duration> {
        let state = lock(&self.state);
        (state.waiting.is_empty() && state.closed.is_none()).then(|| state.last_used.elapsed())
    }

    /// Closes the inbox if it has been idle that long, in one step, so that no request slips in.
    pub(super) fn close_if_idle(&self, at_least: Duration) -> bool {
        let mut state = lock(&self.state);
        let idle = state.waiting.is_empty() && state.last_used.elapsed() >= at_least;
        if idle {
            state
                .closed
                .get_or_insert_with(|| Fault::not_sent("stopped", "its idle process was stopped"));
        }
        idle
    }
}
