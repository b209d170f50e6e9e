//! One key's row in the ledger, and every way in which it can change.
//!
//! The store locks a row, calls one of these methods, and saves it. `now` is the store's clock.

use std::time::Duration;

use super::attempt::{Attempt, Intent, OpenRound, Outcome, Stage};
use super::audit::{AuditEvent, AuditKind};
use super::state::EffectState;
use crate::calls::{Answer, CallError, Effect, Failure, Retry};
use crate::error::{Result, error};
use crate::json::Json;
use crate::task::Task;
use crate::time::{millis, timestamp};

/// The stored deadline is this much later than the sender's own, so that the sender reports first.
const DEADLINE_MARGIN: Duration = Duration::from_secs(2);

/// One key, and its latest attempt.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EffectRow {
    pub id: String,
    pub tenant: String,
    /// The end user for whom its latest attempt was made.
    pub user: Option<String>,
    pub server_id: String,
    pub state: EffectState,
    pub attempt_id: String,
    pub run_id: Option<String>,
    /// When an attempt in flight counts as lost, or a task that no run follows is polled.
    pub deadline: u64,
    /// The attempt's host never reported back, so it may still be about to send.
    pub vanished: bool,
    /// The input rounds so far.
    pub rounds: u64,
    pub explicit_key: bool,
    pub created_at: u64,
    pub updated_at: u64,
    /// Of the arguments.
    pub digest: Vec<u8>,
    pub tool: String,
    pub key: Option<String>,
    /// The schema that was pinned when the call was made.
    pub output_schema: Option<Json>,
    pub arguments: Option<Json>,
    /// What the key's next caller gets. Between rounds it is the `input_required` result, and while
    /// the write is `working`, its task.
    pub answer: Option<Answer>,
    /// A reply that could not be used.
    pub evidence: Option<Json>,
}

/// What a key's row means for a new caller.
#[derive(Debug, PartialEq)]
pub(crate) enum KeyStatus {
    /// Nothing has been executed under it. An attempt that was left between rounds goes on from there.
    Open(Option<OpenRound>),
    /// It was used before, and this is what came of it.
    Settled(Answer),
    /// Its server is working on it, and any caller may follow the task.
    Working(Task),
    /// Another attempt is in flight.
    Busy,
}

/// What the ledger makes of an attempt's outcome.
#[derive(Debug)]
pub(crate) struct Settled {
    /// What the attempt's caller gets.
    pub answer: Answer,
    /// Set if the reply came after the attempt had been given up for lost.
    pub late_reply: Option<AuditEvent>,
}

impl EffectRow {
    /// The row of a key that is claimed at `now`.
    pub(crate) fn claimed_by(attempt: &Attempt, now: u64) -> Self {
        let intent = &attempt.intent;
        Self {
            id: intent.effect_id.clone(),
            tenant: intent.tenant.clone(),
            user: intent.user.clone(),
            server_id: intent.server_id.clone(),
            state: EffectState::Sending,
            attempt_id: attempt.id.clone(),
            run_id: attempt.run_id.clone(),
            deadline: deadline_after(attempt.timeout, now),
            vanished: false,
            rounds: 0,
            explicit_key: intent.key.is_some(),
            created_at: now,
            updated_at: now,
            digest: intent.digest.into(),
            tool: intent.tool.clone(),
            key: intent.key.clone(),
            output_schema: attempt.output_schema.clone(),
            arguments: Some(intent.arguments.clone()),
            answer: None,
            evidence: None,
        }
    }

    /// What came of the key so far. An attempt that is past its deadline becomes unknown.
    pub(crate) fn look_up(&mut self, intent: &Intent, now: u64) -> KeyStatus {
        if self.digest != intent.digest {
            return KeyStatus::Settled(Err(self.mismatch()));
        }
        match self.state {
            state if state.is_in_flight() && now <= self.deadline => return KeyStatus::Busy,
            // The next round is sent only after `sending` is committed again, so it was not.
            EffectState::NotSent | EffectState::AwaitingInput => {
                return KeyStatus::Open(self.open_round());
            }
            EffectState::Sending => self.mark_lost(),
            EffectState::Working
            | EffectState::Answered
            | EffectState::Unknown
            | EffectState::Failed => {}
        }
        self.task().map_or_else(|| KeyStatus::Settled(self.stored_answer()), KeyStatus::Working)
    }

    /// Gives the key to the attempt if it is [`KeyStatus::Open`].
    pub(crate) fn claim(&mut self, attempt: &Attempt, now: u64) -> KeyStatus {
        // Its own claim, whose commit it did not hear of. Nothing was sent under it.
        let status = if self.is_held_by(attempt) {
            KeyStatus::Open(self.open_round())
        } else {
            self.look_up(&attempt.intent, now)
        };
        match &status {
            KeyStatus::Open(None) => *self = Self::claimed_by(attempt, now),
            KeyStatus::Open(Some(round)) => {
                *self = Self { created_at: self.created_at, ..Self::claimed_by(attempt, now) };
                self.await_input(round.clone());
            }
            KeyStatus::Settled(_) | KeyStatus::Working(_) | KeyStatus::Busy => {}
        }
        status
    }

    /// Moves the attempt to a stage that may last for `time`. If the attempt has lost the key,
    /// it must send no more, and this gives the answer for its caller.
    pub(crate) fn advance(
        &mut self,
        attempt: &Attempt,
        stage: Stage,
        time: Duration,
        now: u64,
    ) -> Option<Answer> {
        if self.attempt_id != attempt.id {
            return Some(Err(lost_write(&self.id)));
        }
        if !self.state.is_in_flight() {
            return Some(self.stored_answer());
        }
        match stage {
            Stage::AwaitingInput(round) => self.await_input(round),
            Stage::Sending => {
                self.state = EffectState::Sending;
                self.answer = None;
            }
        }
        self.deadline = deadline_after(time, now);
        None
    }

    /// Keeps the attempt in flight for at least `time`. False if it has lost the key.
    pub(crate) fn prolong(&mut self, attempt: &Attempt, time: Duration, now: u64) -> bool {
        let is_held = self.is_held_by(attempt);
        if is_held {
            self.deadline = self.deadline.max(deadline_after(time, now));
        }
        is_held
    }

    /// Records what became of the attempt.
    pub(crate) fn settle(&mut self, attempt: &Attempt, outcome: Outcome, now: u64) -> Settled {
        self.settle_attempt(&attempt.id, outcome, now)
    }

    /// Records what became of its task. Of all who follow that, the first to know decides.
    pub(crate) fn end_task(&mut self, outcome: Outcome, now: u64) -> Settled {
        self.settle_attempt(&self.attempt_id.clone(), outcome, now)
    }

    /// Its task, while it is `working`.
    pub(crate) fn task(&self) -> Option<Task> {
        match (self.state, &self.answer) {
            (EffectState::Working, Some(Ok(task))) => task.parse().ok(),
            _ => None,
        }
    }

    /// Gives its task to one host, for `time`, if a poll is due.
    pub(crate) fn take_task(&mut self, time: Duration, now: u64) -> Option<Task> {
        let task = self.task().filter(|_| self.deadline <= now)?;
        self.deadline = now + millis(time);
        Some(task)
    }

    /// Keeps what a poll has learnt of its task, until the next.
    pub(crate) fn leave_task(&mut self, task: &Task, now: u64) {
        if self.state == EffectState::Working {
            self.answer = Some(Ok(Json::of(task)));
            self.deadline = now + millis(task.slow_interval(now));
        }
    }

    fn settle_attempt(&mut self, attempt_id: &str, outcome: Outcome, now: u64) -> Settled {
        let (state, answer, evidence) = match outcome {
            Outcome::Working(task) => {
                (EffectState::Working, Ok(Json::of(&task)), Some(task.evidence()))
            }
            Outcome::Answered(answer) => (EffectState::Answered, answer, None),
            Outcome::NotSent(error) => (EffectState::NotSent, Err(error), None),
            Outcome::Unknown { failure, evidence } => {
                (EffectState::Unknown, Err(unknown(failure, &self.id)), evidence)
            }
        };
        // Another attempt has the key only if this one ran nothing, or was left between rounds.
        if self.attempt_id != attempt_id {
            return Settled { answer, late_reply: None };
        }
        let is_reply = state == EffectState::Answered;
        let mut late_reply = None;
        let is_open = self.state.is_in_flight() || self.state == EffectState::Working;
        if is_open || self.state == EffectState::Unknown {
            if self.state == EffectState::Unknown && is_reply {
                late_reply = Some(self.late_reply(None, now));
            }
            // Only a reply settles an unknown write, but its sender is now known to have stopped.
            if is_open || is_reply {
                self.state = state;
                self.answer = Some(answer);
            }
            // A direct call follows its own task, as far as anyone can tell, until its deadline.
            if self.state == EffectState::Working && self.run_id.is_some() {
                self.deadline = now;
            }
            self.vanished = false;
            self.evidence = evidence.or(self.evidence.take());
        } else if is_reply && self.answer.as_ref() != Some(&answer) {
            // A reconciliation came first. It stands, and the audit keeps the reply.
            let reply = answer.unwrap_or_else(|error| Json::of(&error));
            late_reply = Some(self.late_reply(Some(reply.to_string()), now));
        }
        Settled { answer: self.stored_answer(), late_reply }
    }

    /// Settles an unknown write with someone's `answer`. A host that vanished is given one `lease`
    /// beyond its deadline, in case it was only paused.
    pub(crate) fn reconcile(
        &mut self,
        event: &AuditEvent,
        answer: Answer,
        lease: Duration,
        now: u64,
    ) -> Result<()> {
        if self.attempt_id != event.attempt_id {
            return Err(error!(
                Conflict,
                "the write's attempt is {}, not the one named", self.attempt_id
            ));
        }
        if self.state.is_in_flight() {
            let deadline = timestamp(self.deadline);
            return Err(error!(
                Busy,
                "the write is still in flight; if its host is gone, it becomes unknown at {deadline}"
            ));
        }
        if self.state == EffectState::Working {
            return Err(error!(
                Busy,
                "the write's server is still working on it, and the host follows that to its end"
            ));
        }
        if self.state != EffectState::Unknown {
            let state = self.state.as_str();
            return Err(error!(
                Conflict,
                "the write is already `{state}`; only an unknown one can be reconciled"
            ));
        }
        let safe_at = self.deadline + millis(lease);
        if event.kind == AuditKind::ReconciledNotApplied && self.vanished && now < safe_at {
            let safe_at = timestamp(safe_at);
            return Err(error!(
                Busy,
                "the write's host vanished and may yet send it; look again after {safe_at}"
            ));
        }
        self.state = if answer.is_ok() { EffectState::Answered } else { EffectState::Failed };
        self.answer = Some(answer);
        Ok(())
    }

    pub(crate) fn is_left_in_round_by(&self, run_id: &str) -> bool {
        self.run_id.as_deref() == Some(run_id) && self.state == EffectState::AwaitingInput
    }

    /// The run will never answer the write's question. Gives what that makes of the write, if it
    /// was left between rounds.
    pub(crate) fn abandon_round(&mut self, run_id: &str) -> Option<Answer> {
        if !self.is_left_in_round_by(run_id) {
            return None;
        }
        let message = "the server had this write and asked a question, whose answer was never sent, so it may or may not have happened";
        let failure = Failure::new("ambiguous_external_outcome", "round-not-sent", message);
        self.state = EffectState::Unknown;
        self.answer = Some(Err(unknown(failure, &self.id)));
        self.answer.clone()
    }

    /// The run was taken from its process: what that was sending is unknown, and an open round
    /// can be continued at once.
    pub(crate) fn orphan(&mut self, run_id: &str) {
        if self.state == EffectState::Sending && self.run_id.as_deref() == Some(run_id) {
            self.mark_lost();
        }
        self.free_round(run_id);
    }

    /// Lets the run's next execution continue its open round at once.
    pub(crate) fn free_round(&mut self, run_id: &str) {
        if self.is_left_in_round_by(run_id) {
            self.deadline = 0;
        }
    }

    /// Gives up on an attempt that is past its deadline.
    pub(crate) fn expire(&mut self, now: u64) {
        if self.state.is_in_flight() && self.deadline < now {
            self.mark_lost();
        }
    }

    /// The earlier arguments are left out, since they may be another pack's or another user's.
    fn mismatch(&self) -> CallError {
        let message = "this idempotency key was used before with other arguments; use a new key for a new operation";
        let failure = Failure::new("idempotency_key_mismatch", "other-arguments", message)
            .with_detail("effectId", self.id.as_str())
            .with_detail("effectState", self.state.as_str());
        CallError::Refused(failure)
    }

    fn is_held_by(&self, attempt: &Attempt) -> bool {
        self.attempt_id == attempt.id && self.state.is_in_flight()
    }

    fn open_round(&self) -> Option<OpenRound> {
        match (self.state, &self.answer) {
            (EffectState::AwaitingInput, Some(Ok(interim))) => {
                Some(OpenRound { number: self.rounds, interim: interim.clone() })
            }
            _ => None,
        }
    }

    fn await_input(&mut self, round: OpenRound) {
        self.state = EffectState::AwaitingInput;
        self.rounds = round.number;
        self.answer = Some(Ok(round.interim));
    }

    fn mark_lost(&mut self) {
        self.state = EffectState::Unknown;
        self.vanished = true;
        self.answer = Some(Err(lost_write(&self.id)));
    }

    fn stored_answer(&self) -> Answer {
        self.answer.clone().unwrap_or_else(|| Err(answer_purged()))
    }

    /// An attempt has one reply, so its id serves as the event's.
    fn late_reply(&self, evidence: Option<String>, now: u64) -> AuditEvent {
        AuditEvent {
            event_id: self.attempt_id.clone(),
            effect_id: self.id.clone(),
            attempt_id: self.attempt_id.clone(),
            kind: AuditKind::LateReply,
            at: now,
            actor: format!("server {}", self.server_id),
            evidence,
            digest: Vec::new(),
        }
    }
}

fn deadline_after(time: Duration, now: u64) -> u64 {
    now + millis(time + DEADLINE_MARGIN)
}

/// A failure, as the rejection of a write whose outcome is not known.
fn unknown(failure: Failure, effect_id: &str) -> CallError {
    let failure = Failure { effect: Effect::Unknown, retry: Retry::ReconcileFirst, ..failure };
    CallError::Transport(failure.with_detail("effectId", effect_id))
}

/// The rejection of a write whose host never said what became of it.
pub(crate) fn lost_write(effect_id: &str) -> CallError {
    let message = "the host that sent this write stopped before it recorded a reply, so it may or may not have happened";
    unknown(Failure::new("ambiguous_external_outcome", "host-vanished", message), effect_id)
}

/// The rejection of a write that was made, and whose answer is gone.
pub(crate) fn answer_purged() -> CallError {
    let message = "this idempotency key was used before, and its answer is past `retention`; the write is not sent again";
    CallError::refused("idempotency_key_expired", "answer-purged", message)
}

/// The rejection of a key that was used while the server's `login.per` said otherwise.
pub(crate) fn key_of_other_owner() -> CallError {
    let message = "this idempotency key was used before the server's `login.per` changed, so it is not sent again; use a new key for a new operation";
    CallError::refused("idempotency_key_mismatch", "other-owner", message)
}
