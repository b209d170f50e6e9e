//! [`RunWriter`].

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Access, Database};
use super::commit::{RunCommit, close_wait, follow_waits, insert_statements, store_component};
use super::sql::Tx;
use super::tables::runs::{NewRun, RunEnd, RunRow};
use super::tables::states::{Changed, StateOwner, StateRoom};
use super::tables::{effects, journal, logins, pauses, runs, signals, states, waits};
use crate::calls::{Answer, CallError, StateChange};
use crate::error::{ErrorKind, Result};
use crate::journal::{Entry, Recorded};
use crate::json::Json;
use crate::ledger::EffectState;
use crate::run_state::{Change, Lease, PauseStep, RunState, RunStatus};
use crate::waits::{InterruptKind, InterruptState, Wait, WaitRow};

/// The commits of the process that holds a run's lease. Each that takes a [`RunCommit`] fails as
/// `Busy` once the lease is lost.
#[derive(Clone)]
pub(crate) struct RunWriter(pub(super) Arc<Database>);

/// What came of storing a new run.
pub(crate) enum Inserted {
    New,
    /// Another request stored a run with its id first.
    Existing(Box<RunRow>),
}

/// A run just after it was parked.
pub(crate) struct Parked {
    /// `Running` if what it waits for has happened meanwhile.
    pub status: RunStatus,
    pub pending: Vec<WaitRow>,
    pub wake_at: Option<u64>,
}

/// What a run is parked for.
#[derive(Clone)]
pub(crate) enum ParkedFor {
    Waits(Arc<[Wait]>),
    Sleep(Duration),
}

/// A change of a pack's state, and the journal's entry that goes with it.
#[derive(Clone)]
pub(crate) struct StateCommit {
    pub owner: StateOwner,
    pub change: StateChange,
    pub room: StateRoom,
    /// Without its answer.
    pub entry: Entry,
    /// The run's.
    pub clock: u64,
    /// The answer if the key has another version.
    pub if_lost: Answer,
}

impl RunWriter {
    pub(crate) async fn insert_run(&self, run: Arc<NewRun>) -> Result<Inserted> {
        let access = Access::new(&run.tenant, "insert_run");
        if self.0.apply(access, insert_statements(&run).collect()).await?.last_took_effect() {
            return Ok(Inserted::New);
        }
        let existing = match self.find(&run).await {
            Err(why) if why.kind() == ErrorKind::NotFound => {
                store_component(&self.0, &run).await?;
                self.find(&run).await?
            }
            found => found?,
        };
        // It may be this one, also from a commit whose reply was lost.
        let is_own = existing.lifecycle.holder == run.holder;
        Ok(if is_own { Inserted::New } else { Inserted::Existing(existing.into()) })
    }

    async fn find(&self, run: &Arc<NewRun>) -> Result<RunRow> {
        let own = run.clone();
        self.0
            .read(&run.tenant, |tx| async move { runs::find(&tx, &own.tenant, &own.id).await })
            .await
    }

    pub(crate) async fn append_journal(&self, commit: RunCommit) -> Result<()> {
        commit.apply(&self.0, "append_journal", None).await.map(drop)
    }

    /// For a run that is stored. It carries nothing else, so that nothing can make it slow.
    pub(crate) async fn renew_lease(&self, lease: &Lease, period: Duration) -> Result<()> {
        let access = Access::lease(&lease.tenant, "renew_lease");
        let renew = runs::renew_running(lease, period);
        if self.0.apply(access, [renew].into()).await?.last_took_effect() {
            return Ok(());
        }
        self.change_lease("renew_lease", lease, Change::Renew { epoch: lease.epoch, period }).await
    }

    /// For an execution that was cut short. That needs no lease.
    pub(crate) async fn add_cpu_time(&self, lease: &Lease, micros: u64) -> Result<()> {
        let access = Access::new(&lease.tenant, "add_cpu_time");
        self.0.apply(access, [runs::add_cpu_time(&lease.run_id, micros)].into()).await.map(drop)
    }

    /// Gives a stored run back, so that it can be resumed at once.
    pub(crate) async fn release_lease(&self, lease: &Lease) -> Result<()> {
        self.change_lease("release_lease", lease, Change::Release { epoch: lease.epoch }).await
    }

    async fn change_lease(
        &self,
        operation: &'static str,
        lease: &Lease,
        change: Change<'static>,
    ) -> Result<()> {
        let commit =
            RunCommit { lease: lease.clone(), new_run: None, entries: Arc::default(), cpu_us: 0 };
        let apply = move |tx: Tx| async move {
            let mut run = commit.lock_run(&tx).await?;
            commit.change_run(&tx, &mut run, change).await
        };
        self.0.write(Access::outcome(&lease.tenant, operation), apply).await
    }

    /// Raises a wait that the process sits out, and that ends if the process lets go of the run.
    pub(crate) async fn hold_wait(&self, commit: RunCommit, wait: Wait) -> Result<()> {
        let access = Access::new(&commit.lease.tenant, "hold_wait");
        let raise = move |tx: Tx| async move {
            let mut run = match commit.lock_run(&tx).await {
                Err(why) if why.kind() == ErrorKind::Busy => {
                    lock_paused_run(&tx, &commit.lease, &wait).await?
                }
                // The execution may have ended while this commit was on its way.
                Ok(run) if !matches!(run.lifecycle.state, RunState::Running { .. }) => {
                    return Err(commit.lease.lost());
                }
                locked => locked?,
            };
            commit.store_entries(&tx).await?;
            waits::raise(&tx, &run.id, &wait, true).await?;
            follow_waits(&tx, &mut run).await
        };
        self.0.write(access, raise).await
    }

    /// Ends a held wait that nobody has decided. That needs no lease.
    pub(crate) async fn withdraw_wait(&self, lease: Lease, wait_id: String) -> Result<()> {
        let access = Access::new(&lease.tenant, "withdraw_wait");
        let withdraw = move |tx: Tx| async move {
            close_wait(&tx, &lease.tenant, &lease.run_id, &wait_id, &InterruptState::Expired.into())
                .await
        };
        self.0.write(access, withdraw).await
    }

    /// Makes the change and journals its answer, both or neither.
    pub(crate) async fn change_state(
        &self,
        commit: RunCommit,
        state: StateCommit,
    ) -> Result<Answer> {
        let access = Access::new(&commit.lease.tenant, "change_state");
        let change = move |tx: Tx| async move {
            let StateCommit { owner, change, room, entry, clock, if_lost } = state;
            let run = commit.lock_run(&tx).await?;
            // This may be a commit whose reply was lost.
            if let Some(answer) = journal::answer_to(&tx, &run.id, &entry).await? {
                return Ok(answer);
            }
            let begun = Instant::now();
            let answer = match states::change(&tx, &owner, &change, room).await? {
                Changed::Made { version } => Ok(Json::of(&version)),
                Changed::Lost => if_lost,
                Changed::Full(limit) => Err(state_is_full(limit)),
            };
            let recorded = Recorded::plain(answer.clone(), clock, begun.elapsed());
            let entries =
                commit.entries.iter().cloned().chain([Entry { recorded: Some(recorded), ..entry }]);
            RunCommit { entries: entries.collect(), ..commit.clone() }.store_entries(&tx).await?;
            Ok(answer)
        };
        self.0.write(access, change).await
    }

    /// Raises any waits, and lets go of the run until that is over.
    pub(crate) async fn park_run(
        &self,
        commit: RunCommit,
        reason: ParkedFor,
        log: Option<Json>,
    ) -> Result<Parked> {
        let access = Access::new(&commit.lease.tenant, "park_run");
        let (raised, sleep) = match reason {
            ParkedFor::Waits(waits) => (waits, Duration::ZERO),
            ParkedFor::Sleep(time) => (Arc::default(), time),
        };
        let park = move |tx: Tx| async move {
            // Logins and effects are locked before the run, as those who end such waits lock them.
            let logged_in = already_logged_in(&tx, &raised).await?;
            let reconciled = already_reconciled(&tx, &commit.lease.tenant, &raised).await?;
            let mut run = commit.lock_run(&tx).await?;
            commit.add_cpu_time(&tx, &run).await?;
            expire_held_waits(&tx, &run).await?;
            commit.store_entries(&tx).await?;
            for wait in &*raised {
                waits::raise(&tx, &run.id, wait, false).await?;
                if let Some(name) = wait.signal() {
                    take_early_signal(&tx, &run, wait, &name).await?;
                }
            }
            for wait in reconciled {
                waits::close(&tx, &run.id, &wait.id, &InterruptState::Reconciled.into()).await?;
            }
            for wait in logged_in {
                waits::close(&tx, &run.id, &wait.id, &InterruptState::Accepted.into()).await?;
            }
            let pending = waits::pending_of_run(&tx, &run.id).await?;
            let change = Change::Park { epoch: commit.lease.epoch, waits: pending, sleep };
            commit.change_run(&tx, &mut run, change).await?;
            runs::save_payloads(&tx, &run.id, None, log.as_ref()).await?;
            let pending = waits::open_of_run(&tx, &run.id).await?;
            Ok(Parked { status: run.status(), pending, wake_at: run.wake_at() })
        };
        self.0.write(access, park).await
    }

    /// Commits the rest of the journal and the outcome together. Gives the run's status, which may be `Paused`.
    pub(crate) async fn finish_run(&self, commit: RunCommit, end: RunEnd) -> Result<RunStatus> {
        let usual = runs::finish_running(&commit.lease, &end, commit.cpu_us);
        match commit.apply(&self.0, "finish_run", Some(usual)).await {
            Ok(applied) if applied.last_took_effect() => return Ok(end.status),
            Err(why) if why.kind() != ErrorKind::Busy => return Err(why),
            // It holds a wait, is paused, has lost its lease, or has finished in a commit whose reply was lost.
            _ => {}
        }
        let access = Access::new(&commit.lease.tenant, "finish_run");
        let finish = move |tx: Tx| async move {
            let mut run = commit.lock_run(&tx).await?;
            commit.add_cpu_time(&tx, &run).await?;
            expire_held_waits(&tx, &run).await?;
            let change = Change::Finish { epoch: commit.lease.epoch, status: end.status };
            let was_ended = run.lifecycle.holds_outcome();
            commit.change_run(&tx, &mut run, change).await?;
            runs::save_payloads(&tx, &run.id, Some(&end.outcome), end.log.as_ref()).await?;
            commit.store_entries(&tx).await?;
            if run.lifecycle.holds_outcome() && !was_ended {
                let step = PauseStep::NodeEnded { has_failed: end.status == RunStatus::Failed };
                pauses::insert(&tx, &run.id, &step, "", run.now).await?;
            }
            Ok(run.status())
        };
        self.0.write(access, finish).await
    }
}

/// For the question of a write that a pause left in flight, which must not be cut off.
async fn lock_paused_run(tx: &Tx, lease: &Lease, wait: &Wait) -> Result<RunRow> {
    let run = runs::lock(tx, &lease.tenant, &lease.run_id).await?;
    let goes_on = wait.effect_id.is_some()
        && run.lifecycle.finished_at().is_none()
        && pauses::count(tx, &run.id).await? > 0;
    if goes_on { Ok(run) } else { Err(lease.lost()) }
}

async fn take_early_signal(tx: &Tx, run: &RunRow, wait: &Wait, name: &str) -> Result<()> {
    // A commit whose reply was lost may have given it one already.
    if waits::find(tx, &run.tenant, &wait.id).await?.state == InterruptState::Pending
        && let Some(closing) = signals::take(tx, &run.first_run_id, name).await?
    {
        waits::close(tx, &run.id, &wait.id, &closing).await?;
    }
    Ok(())
}

fn state_is_full(limit: &str) -> CallError {
    let message = format!("the pack's state is full; delete some keys, or raise `limits.{limit}`");
    CallError::refused("state_limit_exceeded", limit, message)
}

async fn expire_held_waits(tx: &Tx, run: &RunRow) -> Result<()> {
    match run.lifecycle.state {
        RunState::Running { waiting_for: Some(_), .. } => waits::expire(tx, &run.id).await,
        _ => Ok(()),
    }
}

/// Those of the waits that are for a write which is no longer unknown. Locks the writes.
async fn already_reconciled<'a>(
    tx: &Tx,
    tenant: &str,
    raised: &'a [Wait],
) -> Result<Vec<&'a Wait>> {
    let mut reconciled = Vec::new();
    for wait in raised {
        if let (InterruptKind::External, Some(effect_id)) = (wait.kind, &wait.effect_id) {
            let effect = effects::lock(tx, tenant, effect_id).await?;
            if effect.is_none_or(|effect| effect.state != EffectState::Unknown) {
                reconciled.push(wait);
            }
        }
    }
    Ok(reconciled)
}

/// Those of the waits whose login has come since their call was refused. Locks the logins.
async fn already_logged_in<'a>(tx: &Tx, raised: &'a [Wait]) -> Result<Vec<&'a Wait>> {
    let keys: BTreeSet<_> = raised.iter().filter_map(|wait| wait.login_key.as_ref()).collect();
    let mut logged_in = Vec::new();
    for key in keys {
        logins::lock(tx, key).await?;
        if logins::find(tx, key).await?.is_some_and(|login| login.is_in_good_standing()) {
            logged_in.extend(raised.iter().filter(|wait| wait.login_key.as_ref() == Some(key)));
        }
    }
    Ok(logged_in)
}
