//! [`RunWriter`].

use std::sync::Arc;
use std::time::Duration;

use super::backend::Database;
use super::commit::{RunCommit, close_wait, follow_waits};
use super::sql::Tx;
use super::tables::runs::{NewRun, RunEnd, RunRow};
use super::tables::{effects, runs, waits};
use crate::error::Result;
use crate::json::Json;
use crate::ledger::EffectState;
use crate::run_state::{Change, Lease, RunState, RunStatus};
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
    pub waits: Vec<WaitRow>,
}

impl RunWriter {
    pub(crate) async fn insert_run(&self, run: Arc<NewRun>) -> Result<Inserted> {
        let insert = move |tx: Tx| async move {
            if runs::insert(&tx, &run).await? {
                return Ok(Inserted::New);
            }
            // It may be this one, from a commit whose reply was lost.
            let existing = runs::find(&tx, &run.tenant, &run.id).await?;
            let is_own = existing.lifecycle.holder == run.holder;
            Ok(if is_own { Inserted::New } else { Inserted::Existing(existing.into()) })
        };
        self.0.write_shared("insert_run", insert).await
    }

    pub(crate) async fn append_journal(&self, commit: RunCommit) -> Result<()> {
        self.0
            .write_shared("append_journal", move |tx| async move { commit.store(&tx).await })
            .await
    }

    pub(crate) async fn renew_lease(&self, commit: RunCommit, period: Duration) -> Result<()> {
        let usual = commit.clone();
        let renew = move |tx: Tx| async move {
            let is_renewed = usual.store_run(&tx).await?
                || runs::renew_running(&tx, &usual.lease, period).await?;
            if is_renewed {
                usual.store_entries(&tx).await?;
            }
            Ok(is_renewed)
        };
        if self.0.write_shared("renew_lease", renew).await? {
            return Ok(());
        }
        let change = Change::Renew { epoch: commit.lease.epoch, period };
        self.change_lease("renew_lease", commit, change).await
    }

    /// Gives the run back, so that it can be resumed at once.
    pub(crate) async fn release_lease(&self, commit: RunCommit) -> Result<()> {
        let change = Change::Release { epoch: commit.lease.epoch };
        self.change_lease("release_lease", commit, change).await
    }

    async fn change_lease(
        &self,
        operation: &'static str,
        commit: RunCommit,
        change: Change<'static>,
    ) -> Result<()> {
        let apply = move |tx: Tx| async move {
            let mut run = commit.lock_run(&tx).await?;
            commit.change_run(&tx, &mut run, change).await?;
            commit.store_entries(&tx).await
        };
        self.0.write(operation, apply).await
    }

    /// Raises a wait that the process sits out, and that ends if the process lets go of the run.
    pub(crate) async fn hold_wait(&self, commit: RunCommit, wait: Wait) -> Result<()> {
        let raise = move |tx: Tx| async move {
            let mut run = commit.lock_run(&tx).await?;
            // The execution may have ended while this commit was on its way.
            if !matches!(run.lifecycle.state, RunState::Running { .. }) {
                return Err(commit.lease.lost());
            }
            commit.store_entries(&tx).await?;
            waits::raise(&tx, &run.id, &wait, true).await?;
            follow_waits(&tx, &mut run).await
        };
        self.0.write("hold_wait", raise).await
    }

    /// Ends a held wait that nobody has decided. That needs no lease.
    pub(crate) async fn withdraw_wait(&self, lease: Lease, wait_id: String) -> Result<()> {
        let withdraw = move |tx: Tx| async move {
            close_wait(&tx, &lease.tenant, &lease.run_id, &wait_id, &InterruptState::Expired.into())
                .await
        };
        self.0.write("withdraw_wait", withdraw).await
    }

    /// Raises the waits, and lets go of the run until they are over.
    pub(crate) async fn park_run(
        &self,
        commit: RunCommit,
        raised: Arc<[Wait]>,
        log: Option<Json>,
    ) -> Result<Parked> {
        let park = move |tx: Tx| async move {
            // Effects are locked before the run, as a reconciliation locks them.
            let reconciled = already_reconciled(&tx, &commit.lease.tenant, &raised).await?;
            let mut run = commit.lock_run(&tx).await?;
            expire_held_waits(&tx, &run).await?;
            commit.store_entries(&tx).await?;
            for wait in &*raised {
                waits::raise(&tx, &run.id, wait, false).await?;
            }
            for wait in reconciled {
                waits::close(&tx, &run.id, &wait.id, &InterruptState::Reconciled.into()).await?;
            }
            let pending = waits::pending_of_run(&tx, &run.id).await?;
            let change = Change::Park { epoch: commit.lease.epoch, waits: pending };
            commit.change_run(&tx, &mut run, change).await?;
            runs::save_payloads(&tx, &run.id, None, log.as_ref()).await?;
            Ok(Parked { status: run.status(), waits: waits::of_run(&tx, &run.id).await? })
        };
        self.0.write("park_run", park).await
    }

    /// Commits the rest of the journal and the outcome together.
    pub(crate) async fn finish_run(&self, commit: RunCommit, end: RunEnd) -> Result<()> {
        if self.finish_running(commit.clone(), end.clone()).await? {
            return Ok(());
        }
        let finish = move |tx: Tx| async move {
            let mut run = commit.lock_run(&tx).await?;
            expire_held_waits(&tx, &run).await?;
            let change = Change::Finish { epoch: commit.lease.epoch, status: end.status };
            commit.change_run(&tx, &mut run, change).await?;
            runs::save_payloads(&tx, &run.id, Some(&end.outcome), end.log.as_ref()).await?;
            commit.store_entries(&tx).await
        };
        self.0.write("finish_run", finish).await
    }

    /// The usual case, which can share its transaction. False in any other.
    async fn finish_running(&self, commit: RunCommit, end: RunEnd) -> Result<bool> {
        let finish = move |tx: Tx| async move {
            commit.store_run(&tx).await?;
            let is_finished = runs::finish_running(&tx, &commit.lease, &end).await?;
            if is_finished {
                commit.store_entries(&tx).await?;
            }
            Ok(is_finished)
        };
        self.0.write_shared("finish_run", finish).await
    }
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
