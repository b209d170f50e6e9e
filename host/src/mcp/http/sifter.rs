//! Picks a request's reply out of the messages that come in response to its POST.

use std::sync::Arc;

use super::session::HttpSession;
use crate::mcp::fault::{Fault, McpError, RpcError};
use crate::mcp::message::{Message, Outcome, ReplyId};
use crate::mcp::wire::RpcRequest;

pub(super) struct Sifter<'a> {
    session: &'a Arc<HttpSession>,
    request: &'a RpcRequest,
    /// What will do for the reply if no proper one comes.
    stand_in: Option<Outcome>,
    /// What was wrong with the last message that was of no use.
    problem: Option<Fault>,
}

impl<'a> Sifter<'a> {
    pub(super) fn new(session: &'a Arc<HttpSession>, request: &'a RpcRequest) -> Self {
        Self { session, request, stand_in: None, problem: None }
    }

    /// The proper reply, if it is among these.
    pub(super) fn sift(&mut self, messages: Vec<Message>) -> Option<Outcome> {
        for message in messages {
            match message {
                Message::Response { id: ReplyId::Number(id), outcome } if id == self.request.id => {
                    return Some(outcome);
                }
                Message::Response {
                    id: ReplyId::Missing,
                    outcome: error @ Err(McpError::Rpc(_)),
                } => {
                    return Some(error);
                }
                Message::Response { id, outcome } => self.consider(id, outcome),
                Message::Noise(fault) => self.problem = Some(fault),
                // A modern client must not send responses.
                Message::Request { .. } if self.request.is_modern() => {}
                other => self.session.receive(other, Some(self.request.id)),
            }
        }
        None
    }

    /// For an event that is oddly named or unfinished: only a response counts, and not at once.
    pub(super) fn sift_odd(&mut self, messages: Vec<Message>) {
        for message in messages {
            if let Message::Response { id, outcome } = message {
                self.consider(id, outcome);
            }
        }
    }

    fn consider(&mut self, id: ReplyId, outcome: Outcome) {
        let is_own = id == ReplyId::Number(self.request.id);
        let is_another_calls =
            matches!(id, ReplyId::Number(id) if !is_own && self.session.inbox.is_waiting(id));
        if !self.session.client.server.profile.forgives_sloppiness || is_another_calls {
            self.problem = Some(Fault::malformed("does not have the id of the request"));
            return;
        }
        match outcome {
            outcome if is_own => self.keep_stand_in(outcome),
            Ok(result) if id == ReplyId::Missing => self.keep_stand_in(Ok(result)),
            // It may be the result of another call, and a pack must never get that.
            Ok(_) => {
                self.problem =
                    Some(Fault::malformed("has a result with the id of another request"));
            }
            Err(McpError::Rpc(error)) => {
                // An id such as the host's own may be this request's, garbled, so the tool may have run.
                let addressed = matches!(id, ReplyId::Number(1..));
                self.keep_stand_in(Err(McpError::Rpc(RpcError { addressed, ..error })));
            }
            Err(McpError::Fault(fault)) => self.problem = Some(Fault { salvage: None, ..fault }),
            Err(other) => self.keep_stand_in(Err(other)),
        }
    }

    fn keep_stand_in(&mut self, outcome: Outcome) {
        self.stand_in = Some(match self.stand_in {
            None => outcome,
            Some(_) => Err(Fault::malformed("has several answers, and no proper one").into()),
        });
    }

    /// The reply, now that no proper one has come.
    pub(super) fn take_stand_in(&mut self) -> Option<Outcome> {
        self.stand_in.take()
    }

    /// Why none of the messages was the reply.
    pub(super) fn into_problem(self) -> Option<Fault> {
        self.problem
    }
}
