//! What an attempt records: its input rounds, and its outcome.

use std::time::{Duration, Instant};

use super::claim::{DEADLINE_MARGIN, Ticket, stored_answer};
use super::{Ledger, lost, unknown};
use crate::calls::{Answer, CallError, Failure};
use crate::error::{ErrorKind, Result};
use crate::json::Json;
use crate::store::{AuditEvent, AuditKind, EffectRow, EffectState, Tx};
use crate::time::{Backoff, Deadline};

/// How long an answer is held in memory for a store that is down.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

/// What became of an attempt.
#[derive(Clone)]
pub(crate) enum Outcome {
    /// A result, or a JSON-RPC error.
    Answered(Answer),
    /// It provably never ran.
    NotSent(CallError),
    /// `evidence` is a reply that could not be used.
    Unknown { failure: Failure, evidence: Option<Json> },
}

impl Ledger {
    /// Commits the outcome, and returns what the ledger now says. If the store is down the
    /// outcome is held until it is back, since nobody else knows it.
    pub(crate) async fn settle(&self, ticket: &Ticket, outcome: Outcome) -> Result<Answer> {
        let (since, mut backoff) =
            (Instant::now(), Backoff::new(Duration::from_millis(100), Duration::from_secs(2)));
        let mut last_failure = None;
        let hold = async {
            loop {
                match self.try_to_settle(ticket.clone(), outcome.clone()).await {
                    Err(why)
                        if matches!(why.kind(), ErrorKind::Store | ErrorKind::StoreUnavailable)
                            && since.elapsed() < LONGEST_HOLD =>
                    {
                        if last_failure.replace(why.clone()).is_none() {
                            tracing::warn!(
                                "{why}; holding a write's answer until it can be recorded"
                            );
                        }
                        // The first try is always made, however late in a shutdown.
                        if self.give_up.run_until_cancelled(backoff.wait()).await.is_none() {
                            return Err(why);
                        }
                    }
                    settled => return settled,
                }
            }
        };
        hold.await.inspect_err(|why| {
            tracing::error!(
                effect = ticket.intent.effect_id,
                "a write's outcome was not recorded, so it will be unknown: {why}"
            );
        })
    }

    async fn try_to_settle(&self, ticket: Ticket, outcome: Outcome) -> Result<Answer> {
        // The usual case is one statement.
        if let Outcome::Answered(answer) = &outcome {
            let (ticket, own) = (ticket.clone(), answer.clone());
            let settle = move |tx: Tx| async move {
                tx.answer_attempt(&ticket.intent.effect_id, &ticket.attempt_id, &own).await
            };
            if self.store.write_shared(settle).await? {
                return Ok(answer.clone());
            }
        }
        self.store.write(move |tx| async move { record(&tx, &ticket, outcome).await }).await
    }

    /// Records an `input_required` result while its questions are answered, for up to `time`.
    /// `Err` is what the ledger says instead, if the attempt no longer holds the effect.
    pub(crate) async fn await_input(
        &self,
        ticket: &Ticket,
        interim: Json,
        time: Duration,
    ) -> Result<Result<(), Answer>> {
        self.advance(ticket, EffectState::AwaitingInput, Some(interim), time)
            .await
            .map(|advanced| advanced.map(drop))
    }

    /// Commits `sending` for the next round, and gives its deadline.
    pub(crate) async fn next_round(
        &self,
        ticket: &Ticket,
        time: Duration,
    ) -> Result<Result<Deadline, Answer>> {
        self.advance(ticket, EffectState::Sending, None, time).await
    }

    async fn advance(
        &self,
        ticket: &Ticket,
        state: EffectState,
        interim: Option<Json>,
        time: Duration,
    ) -> Result<Result<Deadline, Answer>> {
        let ticket = ticket.clone();
        let advance = move |tx: Tx| async move {
            let deadline = Deadline::after(time);
            let Some(mut row) = own_row(&tx, &ticket).await? else {
                return Ok(Err(Err(lost(&ticket.intent.effect_id))));
            };
            if !row.state.is_in_flight() {
                return Ok(Err(stored_answer(&row)));
            }
            (row.state, row.rounds, row.answer) = (state, ticket.rounds, interim.map(Ok));
            row.deadline = tx.now().await? + (time + DEADLINE_MARGIN).as_millis() as u64;
            tx.update_effect(&row).await.map(|()| Ok(deadline))
        };
        self.store.write(advance).await
    }
}

async fn own_row(tx: &Tx, ticket: &Ticket) -> Result<Option<EffectRow>> {
    let row = tx.effect(&ticket.intent.tenant, &ticket.intent.effect_id, true).await?;
    Ok(row.filter(|row| row.attempt_id == ticket.attempt_id))
}

async fn record(tx: &Tx, ticket: &Ticket, outcome: Outcome) -> Result<Answer> {
    let (state, answer, evidence) = match outcome {
        Outcome::Answered(answer) => (EffectState::Answered, answer, None),
        Outcome::NotSent(error) => (EffectState::NotSent, Err(error), None),
        Outcome::Unknown { failure, evidence } => {
            (EffectState::Unknown, Err(unknown(failure, &ticket.intent.effect_id)), evidence)
        }
    };
    // Another attempt has the key only if ours ran nothing, or was left between rounds.
    let Some(mut row) = own_row(tx, ticket).await? else { return Ok(answer) };
    match (row.state, state) {
        (EffectState::Sending | EffectState::AwaitingInput, _) => {
            (row.state, row.answer) = (state, Some(answer))
        }
        (EffectState::Unknown, EffectState::Answered) => {
            audit_late_reply(tx, &row, None).await?;
            tx.close_waits_on(&row.tenant, &row.id, &format!("server {}", row.server_id)).await?;
            (row.state, row.answer) = (state, Some(answer));
        }
        // It stays unknown, but its sender is now known to have stopped.
        (EffectState::Unknown, _) => {}
        (_, EffectState::Answered) if row.answer.as_ref() != Some(&answer) => {
            let reply = answer.unwrap_or_else(|error| Json::of(&error));
            return audit_late_reply(tx, &row, Some(reply.to_string()))
                .await
                .map(|()| stored_answer(&row));
        }
        _ => return Ok(stored_answer(&row)),
    }
    (row.vanished, row.evidence) = (false, evidence.or(row.evidence));
    tx.update_effect(&row).await.map(|()| stored_answer(&row))
}

/// An attempt has one reply, so its id serves as the event's.
async fn audit_late_reply(tx: &Tx, row: &EffectRow, evidence: Option<String>) -> Result<()> {
    let event = AuditEvent {
        event_id: row.attempt_id.clone(),
        effect_id: row.id.clone(),
        attempt_id: row.attempt_id.clone(),
        kind: AuditKind::LateReply,
        at: tx.now().await?,
        actor: format!("server {}", row.server_id),
        evidence,
        digest: Vec::new(),
    };
    tx.insert_audit(&row.tenant, &event).await.map(drop)
}
