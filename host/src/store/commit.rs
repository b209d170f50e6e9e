//! The steps that several operations share.

use std::sync::Arc;

use super::backend::{Access, Applied, Database};
use super::sql::{Statement, Tx};
use super::tables::runs::{NewRun, RunRow};
use super::tables::{journal, packs, runs, waits};
use crate::error::Result;
use crate::journal::Entry;
use crate::run_state::{Change, Lease, RunState};
use crate::waits::Closing;

/// What every commit of a run's process carries, whatever else it does.
#[derive(Clone)]
pub(crate) struct RunCommit {
    pub lease: Lease,
    /// Set if the run may not be stored yet.
    pub new_run: Option<Arc<NewRun>>,
    /// The part of its journal that may not be stored yet.
    pub entries: Arc<[Entry]>,
    /// The CPU time of this execution, which the commit that ends it adds to the run's.
    pub cpu_us: u64,
}

impl RunCommit {
    /// Commits it in one round trip, with a `last` statement after it. Fails if the lease is lost
    /// or the run has finished.
    pub(super) async fn apply(
        &self,
        database: &Database,
        operation: &'static str,
        last: Option<Statement>,
    ) -> Result<Applied> {
        let access = || Access::new(&self.lease.tenant, operation);
        let mut batch: Vec<_> =
            self.new_run.iter().flat_map(|run| insert_statements(run)).collect();
        let fence = batch.len();
        batch.push(runs::fence(&self.lease));
        batch.extend(self.appends().chain(last));
        let batch: Arc<[Statement]> = batch.into();

        let mut applied = database.apply(access(), batch.clone()).await?;
        if let Some(run) = self.new_run.as_ref().filter(|_| applied.counts[fence] == 0) {
            store_component(database, run).await?;
            applied = database.apply(access(), batch).await?;
        }
        if applied.counts[fence] == 0 { Err(self.lease.lost()) } else { Ok(applied) }
    }

    /// Stores the entries. The caller has locked the run.
    pub(super) async fn store_entries(&self, tx: &Tx) -> Result<()> {
        tx.apply(&self.appends().collect::<Vec<_>>()).await.map(drop)
    }

    /// Stores the run if need be, and locks it for a change. Fails if the lease is lost.
    pub(super) async fn lock_run(&self, tx: &Tx) -> Result<RunRow> {
        if let Some(run) = &self.new_run {
            insert_with_component(tx, run).await?;
        }
        let run = runs::lock(tx, &self.lease.tenant, &self.lease.run_id).await?;
        if run.lifecycle.epoch != self.lease.epoch {
            return Err(self.lease.lost());
        }
        Ok(run)
    }

    fn appends(&self) -> impl Iterator<Item = Statement> {
        let is_newer = |entry: &Entry| entry.needs_this_version || entry.underway.is_some();
        let version = self
            .entries
            .iter()
            .any(is_newer)
            .then(|| runs::require_this_journal_version(&self.lease));
        version
            .into_iter()
            .chain(self.entries.iter().map(|entry| journal::append(&self.lease, entry)))
    }

    /// For the commit that ends an execution. One whose reply was lost has added it already.
    pub(super) async fn add_cpu_time(&self, tx: &Tx, run: &RunRow) -> Result<()> {
        if matches!(run.lifecycle.state, RunState::Running { .. }) {
            tx.apply(&[runs::add_cpu_time(&run.id, self.cpu_us)]).await?;
        }
        Ok(())
    }

    /// Makes a change that is the lease holder's to make.
    pub(super) async fn change_run(
        &self,
        tx: &Tx,
        run: &mut RunRow,
        change: Change<'_>,
    ) -> Result<()> {
        let next = run.lifecycle.after(change, run.now).map_err(|_| self.lease.lost())?;
        runs::save(tx, run, next).await
    }
}

/// The usual way to store a run, which needs its component or its script's engine to be there.
pub(super) fn insert_statements(run: &NewRun) -> impl Iterator<Item = Statement> + use<> {
    let script =
        run.is_submitted().then(|| packs::insert_script(&run.component, &run.id)).flatten();
    script.into_iter().chain([runs::insert(run)])
}

/// Stores a run, unless there is one with its id.
pub(super) async fn insert_with_component(tx: &Tx, run: &NewRun) -> Result<()> {
    packs::insert_component(tx, &run.component).await?;
    tx.apply(&[runs::insert(run)]).await.map(drop)
}

/// Stores the first run of a component. It takes the whole of its tenant's turn, so that runs which
/// start together do not each send the component.
pub(super) async fn store_component(database: &Database, run: &Arc<NewRun>) -> Result<()> {
    let access = Access::new(&run.tenant, "store_component").alone();
    let run = run.clone();
    database.write(access, move |tx| async move { insert_with_component(&tx, &run).await }).await
}

/// Gives a locked run the status and the wake-up time of its pending waits.
pub(super) async fn follow_waits(tx: &Tx, run: &mut RunRow) -> Result<()> {
    let change = Change::WaitsChanged(waits::pending_of_run(tx, &run.id).await?);
    match run.lifecycle.after(change, run.now) {
        Ok(next) => runs::save(tx, run, next).await,
        Err(_) => Ok(()),
    }
}

/// Ends a wait, if it is pending, and lets its run go on if it has no other.
pub(super) async fn close_wait(
    tx: &Tx,
    tenant: &str,
    run_id: &str,
    wait_id: &str,
    closing: &Closing,
) -> Result<()> {
    let mut run = runs::lock(tx, tenant, run_id).await?;
    waits::close(tx, run_id, wait_id, closing).await?;
    follow_waits(tx, &mut run).await
}
