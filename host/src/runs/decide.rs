//! [`Decider`]: what a person can do to a run from outside.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::held::HeldRuns;
use super::interrupt::{Decision, Interrupt};
use super::lineage::{find_if_stored, retry_id};
use super::record::Run;
use crate::broker::{Event, Observers};
use crate::calls::{check_signal_name, read_payload};
use crate::error::{Result, error};
use crate::json::Json;
use crate::run_state::{PauseStep, RunStatus};
use crate::schema::Schema;
use crate::store::{RunRow, RunStore, Signal, WaitStore};
use crate::waits::{Closing, InterruptKind, InterruptState};

const MAX_ANSWER_SIZE: usize = 1 << 20;
const MAX_REASON_SIZE: usize = 2000;

/// Which interrupt a decision that names none is for. With a key, that stays as it was when the key first came.
pub(crate) enum Unnamed {
    /// The only one that is open.
    Is(String),
    NoneOpen,
    Several(Vec<String>),
    /// It may be a repeat that was meant for an earlier one, and not for this.
    NeedsKey(String),
}

pub(crate) struct Decider {
    pub waits: WaitStore,
    pub runs: RunStore,
    pub held: Arc<HeldRuns>,
    pub observers: Observers,
}

impl Decider {
    /// One decision wins. A repeat with the same `key` succeeds again.
    ///
    /// Deciding a parked run's last wait sets its wake-up time to now, and any host then resumes it.
    pub(crate) async fn decide(
        &self,
        tenant: &str,
        interrupt: Interrupt,
        decision: Decision,
        actor: &str,
        key: Option<&str>,
    ) -> Result<Interrupt> {
        let id = &interrupt.interrupt_id;
        let closing = Closing {
            token: Some(token_of(key)),
            actor: Some(actor.into()),
            ..closing_of(&interrupt, decision).await?
        };
        let decided = self.waits.decide_wait(tenant, &interrupt.run_id, id, closing).await?;
        tracing::info!(
            run = decided.run_id,
            interrupt = id,
            by = actor,
            "{}",
            decided.state.as_str()
        );
        self.held.wake();
        Ok(decided.into())
    }

    pub(crate) async fn unnamed_interrupt(
        &self,
        run: &RunRow,
        key: Option<&str>,
    ) -> Result<Unnamed> {
        let (ids, may_be_repeat) = match key {
            Some(_) => (self.waits.open_ids_for(run, token_of(key)).await?, false),
            None => self.waits.open_ids(run).await?,
        };
        Ok(match &ids[..] {
            [] => Unnamed::NoneOpen,
            [only] if may_be_repeat => Unnamed::NeedsKey(only.clone()),
            [only] => Unnamed::Is(only.clone()),
            _ => Unnamed::Several(ids),
        })
    }

    /// Pauses or unpauses a run, and gives the time of that. A repeat with the same `key` succeeds again.
    pub(crate) async fn take_pause_step(
        &self,
        tenant: &str,
        run_id: &str,
        step: PauseStep,
        key: Option<&str>,
    ) -> Result<u64> {
        // A key is its route's own.
        let token = match &step {
            PauseStep::Paused { reason: Some(reason), .. } if reason.len() > MAX_REASON_SIZE => {
                return Err(error!(Invalid, "a reason is at most {MAX_REASON_SIZE} bytes"));
            }
            PauseStep::Paused { .. } => format!("pause {}", token_of(key)),
            _ => format!("resume {}", token_of(key)),
        };
        let (run, at) = self.runs.take_pause_step(tenant, run_id, step, token).await?;
        self.held.stop(run_id, run.lifecycle.epoch);
        self.held.wake();
        if run.lifecycle.finished_at() == Some(run.now) {
            self.observers.notify(run_id, Event::RunFinished(run.status()));
        }
        Ok(at)
    }

    /// Gives a run an event from outside, which is kept until the run waits for it. Returns the
    /// run's id. A repeat with the same `key` succeeds again, and does nothing.
    ///
    /// A retry knows itself by the id of its first run, so it gets the signals that are sent there.
    pub(crate) async fn signal(
        &self,
        run: RunRow,
        name: &str,
        payload: &Json,
        actor: &str,
        key: Option<&str>,
    ) -> Result<String> {
        check_signal_name(name).map_err(|why| error!(Invalid, "{why}"))?;
        let signal = Signal {
            name: name.into(),
            payload: check_payload(payload)?,
            actor: actor.into(),
            token: token_of(key),
        };
        let run = self.latest_retry_of(run).await?;
        self.waits.send_signal(&run.tenant, &run.id, signal).await?;
        self.held.wake();
        Ok(run.id)
    }

    async fn latest_retry_of(&self, mut run: RunRow) -> Result<RunRow> {
        while run.status().is_retryable() {
            let retry = find_if_stored(&self.runs, &run.tenant, &retry_id(&run.id)).await?;
            let Some(retry) = retry else { break };
            run = retry;
        }
        Ok(run)
    }

    /// Ends a run wherever it is. Its process notices at its next commit; a write that it has in
    /// flight is still recorded. A repeat with the same `key` succeeds again.
    pub(crate) async fn cancel(
        &self,
        tenant: &str,
        run_id: &str,
        key: Option<&str>,
    ) -> Result<Run> {
        self.runs.cancel_run(tenant, run_id, token_of(key)).await?;
        self.held.stop(run_id, u64::MAX);
        self.observers.notify(run_id, Event::RunFinished(RunStatus::Cancelled));
        Ok(Run::without_outcome(run_id.to_owned(), RunStatus::Cancelled, Vec::new()))
    }
}

fn check_payload(payload: &Json) -> Result<Json> {
    read_payload("the payload", payload.as_str()).map_err(|why| error!(Invalid, "{why}"))
}

/// What the store knows a request by.
fn token_of(key: Option<&str>) -> String {
    key.map_or_else(|| Uuid::new_v4().to_string(), |key| hex::encode(Sha256::digest(key)))
}

/// Fails if the decision does not fit the kind of wait.
async fn closing_of(interrupt: &Interrupt, decision: Decision) -> Result<Closing> {
    match (interrupt.kind, decision) {
        (_, Decision::Decline) => Ok(InterruptState::Declined.into()),
        (InterruptKind::Approval, Decision::Accept) => Ok(InterruptState::Accepted.into()),
        (InterruptKind::Approval, Decision::Answer(_)) => {
            Err(error!(Invalid, "an approval takes no content: it is of what was shown"))
        }
        (InterruptKind::External, _) => {
            let effect = interrupt.effect_id.as_deref().unwrap_or_default();
            Err(error!(
                Invalid,
                "this run goes on once effect {effect} is reconciled; decline to let it go on with an unknown outcome"
            ))
        }
        (InterruptKind::Login, _) => Err(error!(
            Invalid,
            "this run goes on once there is a login to server `{}`; decline to let it go on without",
            interrupt.server_id
        )),
        (InterruptKind::Signal, Decision::Accept) => Ok(InterruptState::Accepted.into()),
        (InterruptKind::Signal, Decision::Answer(payload)) => Ok(Closing {
            content: Some(check_payload(&payload)?),
            ..InterruptState::Accepted.into()
        }),
        (InterruptKind::Input, Decision::Accept) => {
            accept_answer(interrupt, Json::empty_object()).await
        }
        (InterruptKind::Input, Decision::Answer(answer)) => accept_answer(interrupt, answer).await,
    }
}

async fn accept_answer(question: &Interrupt, answer: Json) -> Result<Closing> {
    if !answer.is_object() || answer.as_str().len() > MAX_ANSWER_SIZE {
        return Err(error!(Invalid, "an answer is a JSON object of at most 1 MiB"));
    }
    let schema = Schema::compile(&question.schema.clone().unwrap_or_else(Json::empty_object)).await;
    let schema = schema
        .map_err(|why| error!(Invalid, "the question's schema is unusable, so decline: {why}"))?;
    let checked = schema.check(&answer).await;
    checked.map_err(|why| error!(Invalid, "the answer fails the question's schema {why}"))?;
    Ok(Closing { content: Some(answer), ..InterruptState::Accepted.into() })
}
