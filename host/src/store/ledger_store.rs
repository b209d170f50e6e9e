//! [`LedgerStore`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Access, Database};
use super::commit::{RunCommit, close_wait};
use super::sql::{Cursor, Owner, Page, Tx};
use super::tables::effects::{EffectFilter, EffectStatus, StrayTask, UnknownWrites};
use super::tables::runs::RunRow;
use super::tables::{audit, effects, runs, waits};
use crate::calls::Answer;
use crate::error::{Error, ErrorKind, Result, error};
use crate::ledger::{
    Attempt, AuditEvent, EffectRow, Intent, KeyStatus, OpenRound, Outcome, Settlement, Stage,
    key_of_other_owner, lost_write,
};
use crate::shutdown::Shutdown;
use crate::task::Task;
use crate::tenants::{Principal, tenant_of_id};
use crate::time::{Backoff, Deadline};
use crate::waits::{Closing, InterruptState};

/// How long an outcome is held in memory for a store that is down.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

/// Commits the transitions of [`EffectRow`].
#[derive(Clone)]
pub(crate) struct LedgerStore {
    pub(super) database: Arc<Database>,
    pub(super) lease: Duration,
    pub(super) shutdown: Shutdown,
}

/// What came of a claim.
pub(crate) enum Claim {
    /// The attempt may send until `deadline`, and goes on from `round` if there is one.
    Granted {
        deadline: Deadline,
        round: Option<OpenRound>,
    },
    Used(KeyUse),
    /// Another attempt is in flight.
    Busy,
}

/// What came of a key that was used before.
pub(crate) enum KeyUse {
    Settled(Answer),
    /// Its server is still working on it.
    Working(Task),
}

/// What came of moving an attempt to its next stage.
pub(crate) enum Advance {
    /// It may go on until this deadline.
    Granted(Deadline),
    /// It has lost its key, and its caller gets this.
    Superseded(Answer),
}

impl LedgerStore {
    /// Commits `sending` if the key is free, together with a run's `commit`.
    ///
    /// A sender's deadline starts before the stored one, so one that was paused past that does not send.
    pub(crate) async fn claim_write(
        &self,
        attempt: Arc<Attempt>,
        commit: Option<RunCommit>,
    ) -> Result<Claim> {
        if let Some(deadline) = self.claim_new_key(&attempt, commit.as_ref()).await? {
            return Ok(Claim::Granted { deadline, round: None });
        }
        let access = Access::new(&attempt.intent.tenant, "claim_write");
        let claim = move |tx: Tx| async move {
            let deadline = Deadline::after(attempt.timeout);
            if let Some(RunCommit { lease, .. }) = commit
                && tx.apply(&[runs::fence(&lease)]).await? == [0]
            {
                return Err(lease.lost());
            }
            if effects::has_other_owner(&tx, &attempt.intent).await? {
                return Ok(Claim::Used(KeyUse::Settled(Err(key_of_other_owner()))));
            }
            let status = change(&tx, &attempt.intent, |row, now| row.claim(&attempt, now)).await?;
            Ok(match status {
                Some(KeyStatus::Open(round)) => Claim::Granted { deadline, round },
                Some(KeyStatus::Settled(answer)) => Claim::Used(KeyUse::Settled(answer)),
                Some(KeyStatus::Working(task)) => Claim::Used(KeyUse::Working(task)),
                // The row is gone only if it was purged just now, and the caller comes back.
                Some(KeyStatus::Busy) | None => Claim::Busy,
            })
        };
        self.database.write(access, claim).await
    }

    /// The usual case, in one round trip. `None` if the key has a row.
    async fn claim_new_key(
        &self,
        attempt: &Attempt,
        commit: Option<&RunCommit>,
    ) -> Result<Option<Deadline>> {
        let lease = commit.map(|commit| &commit.lease);
        let claim = effects::insert(
            &EffectRow::claimed_by(attempt, 0),
            attempt.intent.tenants_id.as_deref(),
            lease,
        );
        let applied = match commit {
            Some(commit) => commit.apply(&self.database, "claim_write", Some(claim)).await?,
            None => {
                let access = Access::new(&attempt.intent.tenant, "claim_write");
                self.database.apply(access, [claim].into()).await?
            }
        };
        Ok(applied.last_took_effect().then(|| Deadline::since(applied.begun, attempt.timeout)))
    }

    /// What came of the key before, without claiming it. Waits for an attempt in flight.
    pub(crate) async fn earlier_use(&self, intent: &Arc<Intent>) -> Result<Option<KeyUse>> {
        loop {
            let own = intent.clone();
            let look_up = move |tx: Tx| async move {
                change(&tx, &own, |row, now| row.look_up(&own, now)).await
            };
            match self.database.write(Access::new(&intent.tenant, "look_up_write"), look_up).await?
            {
                None | Some(KeyStatus::Open(_)) => return Ok(None),
                Some(KeyStatus::Settled(answer)) => return Ok(Some(KeyUse::Settled(answer))),
                Some(KeyStatus::Working(task)) => return Ok(Some(KeyUse::Working(task))),
                Some(KeyStatus::Busy) => self.wait_while_busy(intent).await?,
            }
        }
    }

    /// Ends by the other attempt's stored deadline at the latest.
    pub(crate) async fn wait_while_busy(&self, intent: &Intent) -> Result<()> {
        let mut backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(200));
        loop {
            backoff.wait().await;
            let id = intent.effect_id.clone();
            let is_busy = move |tx| async move { effects::is_busy(&tx, &id).await };
            if !self.database.read(&intent.tenant, is_busy).await? {
                return Ok(());
            }
        }
    }

    /// Commits the next stage of an attempt's input rounds, which may last for `time`.
    pub(crate) async fn advance_write(
        &self,
        attempt: Arc<Attempt>,
        stage: Stage,
        time: Duration,
    ) -> Result<Advance> {
        let access = Access::outcome(&attempt.intent.tenant, "advance_write");
        let advance = move |tx: Tx| async move {
            let deadline = Deadline::after(time);
            let superseded =
                change(&tx, &attempt.intent, |row, now| row.advance(&attempt, stage, time, now))
                    .await?;
            let superseded =
                superseded.unwrap_or_else(|| Some(Err(lost_write(&attempt.intent.effect_id))));
            Ok(superseded.map_or(Advance::Granted(deadline), Advance::Superseded))
        };
        self.database.write(access, advance).await
    }

    /// Keeps an attempt in flight for at least `time`. False if it has lost its key.
    pub(crate) async fn prolong_write(
        &self,
        attempt: Arc<Attempt>,
        time: Duration,
    ) -> Result<bool> {
        let access = Access::outcome(&attempt.intent.tenant, "prolong_write");
        let prolong = move |tx: Tx| async move {
            change(&tx, &attempt.intent, |row, now| row.prolong(&attempt, time, now)).await
        };
        Ok(self.database.write(access, prolong).await?.unwrap_or(false))
    }

    /// Commits the outcome, and returns what the ledger now says. If the store is down the
    /// outcome is held until it is back, since nobody else knows it.
    pub(crate) async fn settle_write(
        &self,
        attempt: &Arc<Attempt>,
        outcome: Outcome,
    ) -> Result<Answer> {
        let start = Instant::now();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        let mut has_warned = false;
        loop {
            let why = match self.try_to_settle(attempt.clone(), outcome.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(why) => why,
            };
            let may_pass = matches!(why.kind(), ErrorKind::Store | ErrorKind::StoreUnavailable);
            if may_pass && !has_warned {
                tracing::warn!("{why}; holding a write's answer until it can be recorded");
                has_warned = true;
            }
            if !may_pass
                || start.elapsed() >= LONGEST_HOLD
                || self.shutdown.while_patient(backoff.wait()).await.is_none()
            {
                let effect = &attempt.intent.effect_id;
                tracing::error!(
                    effect,
                    "a write's outcome was not recorded, so it will be unknown: {why}"
                );
                return Err(why);
            }
        }
    }

    async fn try_to_settle(&self, attempt: Arc<Attempt>, outcome: Outcome) -> Result<Answer> {
        let access = Access::outcome(&attempt.intent.tenant, "settle_write");
        if let Outcome::Answered(answer) = &outcome {
            let usual = effects::answer(&attempt.intent.effect_id, &attempt.id, answer);
            if self.database.apply(access.clone(), [usual].into()).await?.last_took_effect() {
                return Ok(answer.clone());
            }
        }
        let settle = move |tx: Tx| async move {
            let intent = &attempt.intent;
            let own = outcome.clone();
            let settled = change(&tx, intent, |row, now| row.settle(&attempt, own, now)).await?;
            // The row was purged, so the outcome is only for the attempt's own caller.
            let settled = settled
                .unwrap_or_else(|| EffectRow::claimed_by(&attempt, 0).settle(&attempt, outcome, 0));
            if let Some(event) = &settled.late_reply {
                record_decision(&tx, &intent.tenant, event).await?;
            }
            Ok(settled.answer)
        };
        self.database.write(access, settle).await
    }

    /// Commits what came of a write's task, and returns what the ledger now says.
    pub(crate) async fn end_task(
        &self,
        tenant: &str,
        id: &str,
        outcome: Outcome,
    ) -> Result<Answer> {
        let access = Access::outcome(tenant, "end_task");
        let tenant = tenant.to_owned();
        let id = id.to_owned();
        let end = move |tx: Tx| async move {
            let settled = effects::change(&tx, &tenant, &id, |row, now| row.end_task(outcome, now));
            let settled = settled.await?.ok_or_else(|| no_such_effect(&id))?;
            if let Some(event) = &settled.late_reply {
                record_decision(&tx, &tenant, event).await?;
            }
            Ok(settled.answer)
        };
        self.database.write(access, end).await
    }

    /// The tasks that no run is following, and that are due for a poll.
    pub(crate) async fn stray_tasks(&self, for_each_tenant: u64) -> Result<Vec<StrayTask>> {
        let list = move |tx| async move { effects::stray_tasks(&tx, for_each_tenant).await };
        self.database.read(Database::HOST, list).await
    }

    /// `None` if another host has taken it first.
    pub(crate) async fn take_task(
        &self,
        stray: &StrayTask,
        time: Duration,
    ) -> Result<Option<Task>> {
        let take = move |row: &mut EffectRow, now| row.take_task(time, now);
        Ok(self.change_stray("take_task", stray, take).await?.flatten())
    }

    /// Until its next poll.
    pub(crate) async fn leave_task(&self, stray: &StrayTask, task: Task) -> Result<()> {
        let leave = move |row: &mut EffectRow, now| row.leave_task(&task, now);
        self.change_stray("leave_task", stray, leave).await.map(drop)
    }

    async fn change_stray<T: Send + 'static>(
        &self,
        operation: &'static str,
        stray: &StrayTask,
        transition: impl FnOnce(&mut EffectRow, u64) -> T + Clone + Send + Sync + 'static,
    ) -> Result<Option<T>> {
        let StrayTask { tenant, effect_id, .. } = stray.clone();
        let access = Access::new(&tenant, operation);
        let apply = move |tx: Tx| async move {
            effects::change(&tx, &tenant, &effect_id, transition).await
        };
        self.database.write(access, apply).await
    }

    /// Whether the run was left between the write's input rounds.
    pub(crate) async fn is_between_rounds(
        &self,
        intent: &Arc<Intent>,
        run_id: &str,
    ) -> Result<bool> {
        let own = intent.clone();
        let find =
            move |tx: Tx| async move { effects::find(&tx, &own.tenant, &own.effect_id).await };
        Ok(self
            .database
            .read(&intent.tenant, find)
            .await?
            .is_some_and(|row| row.is_left_in_round_by(run_id)))
    }

    /// If the run was left between the write's input rounds, makes the write unknown and gives that answer.
    pub(crate) async fn abandon_open_round(
        &self,
        intent: Arc<Intent>,
        run_id: &str,
    ) -> Result<Option<Answer>> {
        let run_id = run_id.to_owned();
        let access = Access::new(&intent.tenant, "abandon_open_round");
        let abandon = move |tx: Tx| async move {
            change(&tx, &intent, |row, _| row.abandon_round(&run_id)).await
        };
        Ok(self.database.write(access, abandon).await?.flatten())
    }

    /// Settles an unknown write. A repeat of the event gets its first receipt.
    pub(crate) async fn reconcile(
        &self,
        tenant: &str,
        event: AuditEvent,
        answer: Answer,
    ) -> Result<AuditEvent> {
        let access = Access::new(tenant, "reconcile_write");
        let tenant = tenant.to_owned();
        let lease = self.lease;
        let reconcile = move |tx: Tx| async move {
            let id = &event.effect_id;
            let reused_id = || {
                error!(Conflict, "event {} was already used for another request", event.event_id)
            };
            effects::lock(&tx, &tenant, id).await?.ok_or_else(|| no_such_effect(id))?;
            let earlier = audit::of_effect(&tx, id).await?;
            if let Some(earlier) =
                earlier.into_iter().find(|earlier| earlier.event_id == event.event_id)
            {
                return if earlier.digest == event.digest { Ok(earlier) } else { Err(reused_id()) };
            }
            let reconciled = effects::change(&tx, &tenant, id, |row, now| {
                row.reconcile(&event, answer, lease, now)
            });
            reconciled.await?.transpose()?;
            let receipt = AuditEvent { at: tx.now().await?, ..event.clone() };
            if !record_decision(&tx, &tenant, &receipt).await? {
                return Err(reused_id());
            }
            Ok(receipt)
        };
        self.database.write(access, reconcile).await
    }

    pub(crate) async fn find(&self, tenant: &str, id: &str) -> Result<EffectRow> {
        self.expire_overdue(Owner::whole_tenant(tenant)).await?;
        let own = tenant.to_owned();
        let id = id.to_owned();
        let find = move |tx: Tx| async move {
            effects::find(&tx, &own, &id).await?.ok_or_else(|| no_such_effect(&id))
        };
        self.database.read(tenant, find).await
    }

    /// Another user's write is not found.
    pub(crate) async fn find_for(&self, reader: &Principal, id: &str) -> Result<EffectRow> {
        let row = self.find(&reader.tenant.name, id).await?;
        if reader.sees(row.user.as_deref()) { Ok(row) } else { Err(no_such_effect(id)) }
    }

    /// Newest first.
    pub(crate) async fn list(&self, filter: EffectFilter) -> Result<Page<EffectRow>> {
        let tenant = filter.owner.tenant.clone();
        self.expire_overdue(filter.owner.clone()).await?;
        self.database
            .read(&tenant, move |tx| async move { effects::list(&tx, &filter).await })
            .await
    }

    /// Latest first.
    pub(crate) async fn settlements(
        &self,
        owner: Owner,
        after: Option<Cursor>,
        limit: u64,
    ) -> Result<Page<Settlement>> {
        let tenant = owner.tenant.clone();
        let list = move |tx| async move { audit::list(&tx, &owner, after.as_ref(), limit).await };
        self.database.read(&tenant, list).await
    }

    /// The writes that a run asked for, whoever sent them.
    pub(crate) async fn of_run(&self, run: &RunRow) -> Result<Vec<EffectStatus>> {
        let id = run.id.clone();
        self.database
            .read(&run.tenant, move |tx| async move { effects::of_run(&tx, &id).await })
            .await
    }

    /// Oldest first.
    pub(crate) async fn audit_of(&self, effect: &EffectRow) -> Result<Vec<AuditEvent>> {
        let id = effect.id.clone();
        self.database
            .read(&effect.tenant, move |tx| async move { audit::of_effect(&tx, &id).await })
            .await
    }

    pub(crate) async fn count_unknown(&self) -> Result<UnknownWrites> {
        self.database
            .read(Database::HOST, |tx| async move { effects::count_unknown(&tx).await })
            .await
    }

    /// Any host may give up on an attempt that is past its stored deadline.
    async fn expire_overdue(&self, owner: Owner) -> Result<()> {
        let reader = owner.tenant.clone();
        let find = move |tx| async move { effects::overdue(&tx, &owner).await };
        for id in self.database.read(&reader, find).await? {
            let tenant = tenant_of_id(&id).to_owned();
            let access = Access::new(&tenant, "expire_write");
            let expire = move |tx| async move {
                effects::change(&tx, &tenant, &id, EffectRow::expire).await.map(drop)
            };
            self.database.write(access, expire).await?;
        }
        Ok(())
    }
}

async fn change<T>(
    tx: &Tx,
    intent: &Intent,
    transition: impl FnOnce(&mut EffectRow, u64) -> T,
) -> Result<Option<T>> {
    effects::change(tx, &intent.tenant, &intent.effect_id, transition).await
}

/// Audits how a locked write was settled, and lets the runs that wait for it go on. False if the
/// event's id is taken.
async fn record_decision(tx: &Tx, tenant: &str, event: &AuditEvent) -> Result<bool> {
    let closing = Closing { actor: Some(event.actor.clone()), ..InterruptState::Reconciled.into() };
    for waiting in waits::on_effect(tx, &event.effect_id).await? {
        close_wait(tx, tenant, &waiting.run_id, &waiting.wait_id, &closing).await?;
    }
    audit::insert(tx, tenant, event).await
}

fn no_such_effect(id: &str) -> Error {
    error!(NotFound, "there is no effect `{id}`")
}
