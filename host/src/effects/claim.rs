//! Who may send a write: whoever commits `sending` for its key.

use std::sync::Arc;
use std::time::Duration;

use super::{Ledger, lost, unknown};
use crate::calls::{Answer, CallError, Failure};
use crate::error::Result;
use crate::json::Json;
use crate::store::{EffectRow, EffectState, Entry, Lease, Tx};
use crate::time::{Backoff, Deadline};

/// The stored deadline is this much later than the sender's own, so that it reports first.
pub(super) const DEADLINE_MARGIN: Duration = Duration::from_secs(2);

/// A write that someone wants to make.
#[derive(Debug)]
pub(crate) struct Intent {
    pub effect_id: String,
    pub tenant: String,
    pub server_id: String,
    pub tool: String,
    /// `None` if it was derived.
    pub key: Option<String>,
    pub arguments: Json,
    pub digest: [u8; 32],
}

/// What a run commits together with its claim: the intent, and every answer before it.
#[derive(Clone)]
pub(crate) struct Journaled {
    pub lease: Lease,
    pub entries: Arc<[Entry]>,
}

pub(crate) enum Claim {
    Granted(Ticket),
    /// The key was used before, and this is what came of it.
    Settled(Answer),
    /// Another attempt is in flight.
    Busy,
}

/// Leave to send one request of one attempt.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub intent: Arc<Intent>,
    pub attempt_id: String,
    /// Started before the stored one, so a sender that was paused past that does not send.
    pub deadline: Deadline,
    pub rounds: u64,
    /// The `input_required` result to go on from, if an attempt was left between rounds.
    pub interim: Option<Json>,
}

enum Standing {
    Open,
    Settled(Answer),
    Busy,
}

impl Ledger {
    /// Commits `sending` if the key is free.
    pub(crate) async fn claim(
        &self,
        intent: Arc<Intent>,
        timeout: Duration,
        output_schema: Option<Json>,
        journaled: Option<Journaled>,
    ) -> Result<Claim> {
        let mut row = intent.new_row(timeout);
        (row.output_schema, row.run_id) =
            (output_schema, journaled.as_ref().map(|journaled| journaled.lease.run_id.clone()));
        let (row, fence) =
            (Arc::new(row), journaled.as_ref().map(|journaled| journaled.lease.clone()));
        let (new, attempt_id) = (row.clone(), row.attempt_id.clone());
        let ticket = |intent, deadline, rounds, interim| Ticket {
            intent,
            attempt_id,
            deadline,
            rounds,
            interim,
        };
        let claim_new_key = move |tx: Tx| async move {
            let deadline = Deadline::after(timeout);
            if let Some(Journaled { lease, entries }) = &journaled {
                tx.fence(lease).await?;
                tx.append_journal(&lease.run_id, entries).await?;
            }
            Ok(tx.insert_attempt(&new).await?.then_some(deadline))
        };
        let claimed = self.store.write_shared(claim_new_key).await?;
        fence.iter().for_each(Lease::mark_stored);
        if let Some(deadline) = claimed {
            return Ok(Claim::Granted(ticket(intent, deadline, 0, None)));
        }

        let claim_used_key = move |tx: Tx| async move {
            let deadline = Deadline::after(timeout);
            if let Some(lease) = &fence {
                tx.fence(lease).await?;
            }
            // Gone only if it was purged just now; the caller comes back.
            let Some(mut old) = tx.effect(&intent.tenant, &intent.effect_id, true).await? else {
                return Ok(Claim::Busy);
            };
            let now = tx.now().await?;
            let mut row =
                EffectRow { created_at: now, deadline: now + row.deadline, ..(*row).clone() };
            // Our own claim, whose commit we did not hear of. Nothing was sent under it.
            let is_ours = old.attempt_id == row.attempt_id && old.state.is_in_flight();
            match if is_ours {
                Standing::Open
            } else {
                standing(&tx, &intent, &mut old, now).await?
            } {
                Standing::Settled(answer) => return Ok(Claim::Settled(answer)),
                Standing::Busy => return Ok(Claim::Busy),
                Standing::Open if old.state == EffectState::AwaitingInput => {
                    (row.state, row.rounds, row.answer, row.created_at) =
                        (old.state, old.rounds, old.answer, old.created_at);
                }
                Standing::Open => {}
            }
            tx.replace_attempt(&row).await?;
            Ok(Claim::Granted(ticket(
                intent,
                deadline,
                row.rounds,
                row.answer.and_then(Result::ok),
            )))
        };
        self.store.write(claim_used_key).await
    }

    /// A run that was left between a write's input rounds cannot go on with it. Gives what that makes of the write.
    pub(crate) async fn abandon_round(
        &self,
        intent: &Arc<Intent>,
        run_id: &str,
    ) -> Result<Option<Answer>> {
        let (intent, run_id) = (intent.clone(), run_id.to_owned());
        self.store
            .write(move |tx| async move {
                abandon(&tx, &intent.tenant, &intent.effect_id, &run_id).await
            })
            .await
    }

    /// What came of the key before, without claiming it. Waits for an attempt in flight.
    pub(crate) async fn recall(&self, intent: &Arc<Intent>) -> Result<Option<Answer>> {
        loop {
            let intent = intent.clone();
            let effect_id = intent.effect_id.clone();
            let look = move |tx: Tx| async move {
                match tx.effect(&intent.tenant, &intent.effect_id, true).await? {
                    Some(mut row) => standing(&tx, &intent, &mut row, tx.now().await?).await,
                    None => Ok(Standing::Open),
                }
            };
            match self.store.write(look).await? {
                Standing::Open => return Ok(None),
                Standing::Settled(answer) => return Ok(Some(answer)),
                Standing::Busy => self.wait_while_busy(&effect_id).await?,
            }
        }
    }

    /// Ends by the other attempt's stored deadline at the latest.
    pub(crate) async fn wait_while_busy(&self, effect_id: &str) -> Result<()> {
        let mut backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(200));
        loop {
            backoff.wait().await;
            let id = effect_id.to_owned();
            if !self.store.read(move |tx| async move { tx.effect_is_busy(&id).await }).await? {
                return Ok(());
            }
        }
    }
}

impl Intent {
    /// Its times count from 0.
    fn new_row(&self, timeout: Duration) -> EffectRow {
        EffectRow {
            id: self.effect_id.clone(),
            tenant: self.tenant.clone(),
            server_id: self.server_id.clone(),
            state: EffectState::Sending,
            attempt_id: uuid::Uuid::now_v7().to_string(),
            run_id: None,
            deadline: (timeout + DEADLINE_MARGIN).as_millis() as u64,
            vanished: false,
            rounds: 0,
            explicit_key: self.key.is_some(),
            created_at: 0,
            updated_at: 0,
            digest: self.digest.into(),
            tool: self.tool.clone(),
            key: self.key.clone(),
            output_schema: None,
            arguments: Some(self.arguments.clone()),
            answer: None,
            evidence: None,
        }
    }
}

/// What a locked row means for a new caller of its key.
async fn standing(tx: &Tx, intent: &Intent, row: &mut EffectRow, now: u64) -> Result<Standing> {
    if row.digest != intent.digest {
        let message = "this idempotency key was used before with other arguments; use a new key for a new operation";
        return Ok(Standing::Settled(Err(CallError::refused(
            "idempotency_key_mismatch",
            "other-arguments",
            message,
        ))));
    }
    match row.state {
        state if state.is_in_flight() && now <= row.deadline => return Ok(Standing::Busy),
        // The next round is sent only after `sending` is committed again, so it was not.
        EffectState::NotSent | EffectState::AwaitingInput => return Ok(Standing::Open),
        EffectState::Sending => mark_lost(tx, row).await?,
        EffectState::Answered | EffectState::Unknown | EffectState::Failed => {}
    }
    Ok(Standing::Settled(stored_answer(row)))
}

pub(super) fn stored_answer(row: &EffectRow) -> Answer {
    row.answer.clone().unwrap_or_else(|| {
        let message = "this idempotency key was used before, and its answer is past `retention`; the write is not sent again";
        Err(CallError::refused("idempotency_key_expired", "answer-purged", message))
    })
}

pub(super) async fn mark_lost(tx: &Tx, row: &mut EffectRow) -> Result<()> {
    (row.state, row.vanished, row.answer) = (EffectState::Unknown, true, Some(Err(lost(&row.id))));
    tx.update_effect(row).await
}

async fn abandon(tx: &Tx, tenant: &str, id: &str, run_id: &str) -> Result<Option<Answer>> {
    let is_left = |row: &EffectRow| {
        row.run_id.as_deref() == Some(run_id) && row.state == EffectState::AwaitingInput
    };
    let Some(row) = tx.effect(tenant, id, true).await?.filter(is_left) else { return Ok(None) };
    let message = "the server had this write and asked a question, whose answer was never sent, so it may or may not have happened";
    let answer =
        Err(unknown(Failure::new("ambiguous_external_outcome", "round-not-sent", message), id));
    tx.update_effect(&EffectRow {
        state: EffectState::Unknown,
        answer: Some(answer.clone()),
        ..row
    })
    .await?;
    Ok(Some(answer))
}

/// When a parked run is cancelled, nobody will answer its writes' questions.
pub(crate) async fn abandon_rounds_of_run(tx: &Tx, tenant: &str, run_id: &str) -> Result<()> {
    for id in tx.effects_in_flight(tenant, run_id).await? {
        abandon(tx, tenant, &id, run_id).await?;
    }
    Ok(())
}

/// When a run's lease is taken: what it was sending is unknown, and a round can be continued at once.
pub(crate) async fn orphan_effects_of_run(tx: &Tx, tenant: &str, run_id: &str) -> Result<()> {
    for id in tx.effects_in_flight(tenant, run_id).await? {
        match tx
            .effect(tenant, &id, true)
            .await?
            .filter(|row| row.run_id.as_deref() == Some(run_id))
        {
            Some(mut row) if row.state == EffectState::Sending => mark_lost(tx, &mut row).await?,
            Some(row) if row.state == EffectState::AwaitingInput => {
                tx.update_effect(&EffectRow { deadline: 0, ..row }).await?
            }
            _ => {}
        }
    }
    Ok(())
}
