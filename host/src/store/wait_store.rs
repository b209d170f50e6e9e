//! [`WaitStore`].

use std::sync::Arc;

use super::backend::{Access, Database};
use super::commit::follow_waits;
use super::sql::{Cursor, Owner, Page, Tx};
use super::tables::runs::RunRow;
use super::tables::signals::Signal;
use super::tables::{decision_keys, runs, signals, waits};
use crate::error::{Result, error};
use crate::waits::{Closing, WaitRow};

const MAX_EARLY_SIGNALS: u64 = 100;
const MAX_DECISION_KEYS: u64 = 10_000;

/// What runs wait for, and the decisions that end it.
#[derive(Clone)]
pub(crate) struct WaitStore(pub(super) Arc<Database>);

impl WaitStore {
    pub(crate) async fn find(&self, tenant: &str, id: &str) -> Result<WaitRow> {
        let own = tenant.to_owned();
        let id = id.to_owned();
        self.0.read(tenant, move |tx| async move { waits::find(&tx, &own, &id).await }).await
    }

    /// Oldest first.
    pub(crate) async fn pending(
        &self,
        owner: Owner,
        after: Option<Cursor>,
        limit: u64,
    ) -> Result<Page<WaitRow>> {
        let tenant = owner.tenant.clone();
        let list =
            move |tx| async move { waits::pending(&tx, &owner, after.as_ref(), limit).await };
        self.0.read(&tenant, list).await
    }

    /// Latest first.
    pub(crate) async fn ended(
        &self,
        owner: Owner,
        after: Option<Cursor>,
        limit: u64,
    ) -> Result<Page<WaitRow>> {
        let tenant = owner.tenant.clone();
        let list = move |tx| async move { waits::ended(&tx, &owner, after.as_ref(), limit).await };
        self.0.read(&tenant, list).await
    }

    /// Those of a run that were raised at `mark` or later, in that order.
    pub(crate) async fn of_run(&self, run: &RunRow, mark: u64) -> Result<Page<WaitRow>> {
        let id = run.id.clone();
        let list = move |tx| async move { waits::raised_from(&tx, &id, mark).await };
        self.0.read(&run.tenant, list).await
    }

    /// The ids of a run's pending waits, and whether any other has ended.
    pub(crate) async fn open_ids(&self, run: &RunRow) -> Result<(Vec<String>, bool)> {
        let id = run.id.clone();
        let read = move |tx: Tx| async move {
            // In this order, so that a wait is never seen without the end of the one before it.
            let open = waits::open_ids(&tx, &id).await?;
            Ok((open, waits::has_any_ended(&tx, &id).await?))
        };
        self.0.read(&run.tenant, read).await
    }

    /// The ids of the waits that were pending when a request with this `token` first came.
    pub(crate) async fn open_ids_for(&self, run: &RunRow, token: String) -> Result<Vec<String>> {
        let access = Access::new(&run.tenant, "bind_decision_key");
        let tenant = run.tenant.clone();
        let id = run.id.clone();
        let bind = move |tx: Tx| async move {
            runs::lock(&tx, &tenant, &id).await?;
            if let Some(ids) = decision_keys::find(&tx, &id, &token).await? {
                return Ok(ids);
            }
            if decision_keys::count(&tx, &id).await? >= MAX_DECISION_KEYS {
                return Err(error!(
                    Invalid,
                    "the run has had {MAX_DECISION_KEYS} decisions with no `interruptId`; give one"
                ));
            }
            let ids = waits::open_ids(&tx, &id).await?;
            decision_keys::insert(&tx, &id, &token, &ids).await?;
            Ok(ids)
        };
        self.0.write(access, bind).await
    }

    /// Of all tenants.
    pub(crate) async fn count_pending(&self) -> Result<u64> {
        self.0.read(Database::HOST, |tx| async move { waits::count_pending(&tx).await }).await
    }

    /// Ends the run's wait for the signal, or keeps the signal until the run comes to one. A repeat
    /// with the same token succeeds again, and does nothing.
    pub(crate) async fn send_signal(
        &self,
        tenant: &str,
        run_id: &str,
        signal: Signal,
    ) -> Result<()> {
        let access = Access::new(tenant, "send_signal");
        let tenant = tenant.to_owned();
        let run_id = run_id.to_owned();
        let send = move |tx: Tx| async move {
            let mut run = runs::lock(&tx, &tenant, &run_id).await?;
            match signals::sent_before(&tx, &run.first_run_id, &signal).await? {
                Some(digest) if digest == signal.payload.digest() => return Ok(()),
                Some(_) => {
                    return Err(error!(
                        KeyMismatch,
                        "this key was used before with another payload"
                    ));
                }
                None => run.check_unfinished()?,
            }
            let counts = signals::count(&tx, &run.first_run_id).await?;
            let pending = waits::open_of_run(&tx, &run_id).await?;
            let awaiting = pending.iter().find(|wait| wait.takes_signal(&signal.name, run.now));
            if awaiting.is_none() && counts.untaken >= MAX_EARLY_SIGNALS {
                return Err(error!(
                    Limited,
                    "the run has {MAX_EARLY_SIGNALS} signals that it has not waited for"
                ));
            }
            signals::insert(&tx, &run.first_run_id, counts.all, &signal).await?;
            if let Some(wait) = awaiting
                && let Some(closing) = signals::take(&tx, &run.first_run_id, &signal.name).await?
            {
                waits::close(&tx, &run_id, &wait.id, &closing).await?;
                follow_waits(&tx, &mut run).await?;
            }
            Ok(())
        };
        self.0.write(access, send).await
    }

    /// One decision wins. A repeat with the same token succeeds again.
    pub(crate) async fn decide_wait(
        &self,
        tenant: &str,
        run_id: &str,
        id: &str,
        decision: Closing,
    ) -> Result<WaitRow> {
        let access = Access::new(tenant, "decide_wait");
        let tenant = tenant.to_owned();
        let run_id = run_id.to_owned();
        let id = id.to_owned();
        let decide = move |tx: Tx| async move {
            let mut run = runs::lock(&tx, &tenant, &run_id).await?;
            let wait = waits::find(&tx, &tenant, &id).await?;
            if wait.was_closed_by(&decision) {
                return Ok(wait);
            }
            wait.check_open(run.now)?;
            waits::close(&tx, &run_id, &id, &decision).await?;
            follow_waits(&tx, &mut run).await?;
            waits::find(&tx, &tenant, &id).await
        };
        self.0.write(access, decide).await
    }
}
