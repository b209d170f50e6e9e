//! The steps that several operations share.

use std::sync::Arc;

use super::sql::Tx;
use super::tables::runs::{NewRun, RunRow};
use super::tables::{journal, runs, waits};
use crate::error::Result;
use crate::journal::Entry;
use crate::run_state::{Change, Lease};
use crate::waits::Closing;

/// What every commit of a run's process carries, whatever else it does.
#[derive(Clone)]
pub(crate) struct RunCommit {
    pub lease: Lease,
    /// Set if the run may not be stored yet.
    pub new_run: Option<Arc<NewRun>>,
    /// The part of its journal that may not be stored yet.
    pub entries: Arc<[Entry]>,
}

impl RunCommit {
    /// Stores the run if need be. True if it did, and nobody else can then have touched it.
    pub(super) async fn store_run(&self, tx: &Tx) -> Result<bool> {
        match &self.new_run {
            Some(run) => runs::insert(tx, run).await,
            None => Ok(false),
        }
    }

    /// Stores the entries. The caller has made sure of the lease.
    pub(super) async fn store_entries(&self, tx: &Tx) -> Result<()> {
        journal::append(tx, &self.lease.run_id, &self.entries).await
    }

    /// Stores both, or fails if the lease is lost.
    pub(super) async fn store(&self, tx: &Tx) -> Result<()> {
        if !self.store_run(tx).await? {
            runs::fence(tx, &self.lease).await?;
        }
        self.store_entries(tx).await
    }

    /// Stores the run if need be, and locks it for a change. Fails if the lease is lost.
    pub(super) async fn lock_run(&self, tx: &Tx) -> Result<RunRow> {
        self.store_run(tx).await?;
        let run = runs::lock(tx, &self.lease.tenant, &self.lease.run_id).await?;
        if run.lifecycle.epoch != self.lease.epoch {
            return Err(self.lease.lost());
        }
        Ok(run)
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
