//! [`ScheduleStore`].

use std::sync::Arc;
use std::time::Duration;

use super::backend::{Access, Database};
use super::sql::{Owner, Page, Tx, damaged};
use super::tables::schedules::{DueSchedule, ScheduleRow};
use super::tables::{runs, schedules};
use crate::error::{Error, ErrorKind, Result, error};
use crate::schedules::{FiringOutcome, Overlap};
use crate::text::shorten;
use crate::time::millis;

/// Commits the changes of a schedule's [`Timeline`](crate::schedules::Timeline).
#[derive(Clone)]
pub(crate) struct ScheduleStore(pub(super) Arc<Database>);

/// The schedules that are due now.
pub(crate) struct DueSchedules {
    pub due: Vec<DueSchedule>,
    /// How long until another is.
    pub next_in: Option<Duration>,
}

impl ScheduleStore {
    /// Sets one of the API's. Its tenant may have `limit` of those.
    pub(crate) async fn put(&self, row: ScheduleRow, limit: u64) -> Result<ScheduleRow> {
        // Alone, so that a burst of them cannot pass the limit together.
        let access = Access::new(&row.tenant, "put_schedule").alone();
        let put = move |tx: Tx| async move {
            match schedules::lock(&tx, &row.id).await? {
                Some(stored) if stored.is_configured => return Err(is_configured(&stored)),
                None if schedules::count(&tx, &row.tenant).await? >= limit => {
                    return Err(error!(
                        Limited,
                        "the tenant has {limit} schedules (`limits.schedules`); delete one first"
                    ));
                }
                _ => {}
            }
            define(&tx, row).await
        };
        self.0.write(access, put).await
    }

    /// Makes these the config's schedules, and deletes any others that were.
    pub(crate) async fn set_configured(&self, mut rows: Vec<ScheduleRow>) -> Result<()> {
        // Hosts that start together lock them in the same order.
        rows.sort_by(|a, b| a.id.cmp(&b.id));
        let set = move |tx: Tx| async move {
            for id in schedules::configured(&tx).await? {
                if rows.binary_search_by(|row| row.id.cmp(&id)).is_err() {
                    schedules::delete(&tx, &id).await?;
                }
            }
            for row in rows {
                define(&tx, row).await?;
            }
            Ok(())
        };
        self.0.write(Access::new(Database::HOST, "configure_schedules"), set).await
    }

    pub(crate) async fn find(&self, tenant: &str, id: String, name: &str) -> Result<ScheduleRow> {
        let found = self.0.read(tenant, move |tx| async move { schedules::find(&tx, &id).await });
        found
            .await?
            .ok_or_else(|| error!(NotFound, "there is no schedule `{}`", shorten(name, 128)))
    }

    /// Fails for one of the config's.
    pub(crate) async fn delete(&self, tenant: &str, id: String) -> Result<()> {
        let delete = move |tx: Tx| async move {
            match schedules::lock(&tx, &id).await? {
                Some(stored) if stored.is_configured => Err(is_configured(&stored)),
                _ => schedules::delete(&tx, &id).await,
            }
        };
        self.0.write(Access::new(tenant, "delete_schedule"), delete).await
    }

    /// Those after the one with the id `after`.
    pub(crate) async fn list(
        &self,
        owner: Owner,
        after: String,
        limit: u64,
    ) -> Result<Page<ScheduleRow>> {
        let tenant = owner.tenant.clone();
        self.0
            .read(
                &tenant,
                move |tx| async move { schedules::list(&tx, &owner, &after, limit).await },
            )
            .await
    }

    pub(crate) async fn due(&self, for_each_tenant: u64) -> Result<DueSchedules> {
        let read = move |tx: Tx| async move {
            let now = tx.now().await?;
            let next_in =
                schedules::next_due(&tx, now).await?.map(|at| Duration::from_millis(at - now));
            Ok(DueSchedules { due: schedules::due(&tx, now, for_each_tenant).await?, next_in })
        };
        self.0.read(Database::HOST, read).await
    }

    /// Gives the schedule if the caller is to start the run of its `timeline.starting`. Other
    /// hosts leave that to it for `time`.
    pub(crate) async fn begin_firing(
        &self,
        due: &DueSchedule,
        time: Duration,
    ) -> Result<Option<ScheduleRow>> {
        let id = due.id.clone();
        let begin = move |tx: Tx| async move {
            let found = schedules::lock(&tx, &id).await?;
            let now = tx.now().await?;
            let Some(mut row) = found.filter(|row| row.due_at <= now) else { return Ok(None) };
            let timing = row.definition.timing().map_err(|why| error!(Config, "{why}"))?;
            let would_overlap =
                row.definition.overlap == Overlap::Skip && last_run_goes_on(&tx, &row).await?;
            row.timeline.fire(&timing, would_overlap, now);
            let is_starting = row.timeline.starting.is_some();
            row.due_at = if is_starting { now + millis(time) } else { next_firing(&row) };
            schedules::save_times(&tx, &row).await?;
            Ok(is_starting.then_some(row))
        };
        self.0.write(Access::new(&due.tenant, "begin_firing"), begin).await
    }

    pub(crate) async fn end_firing(
        &self,
        due: &DueSchedule,
        at: u64,
        outcome: FiringOutcome,
    ) -> Result<()> {
        let id = due.id.clone();
        let end = move |tx: Tx| async move {
            let found = schedules::lock(&tx, &id).await?;
            let Some(mut row) = found.filter(|row| row.timeline.starting == Some(at)) else {
                return Ok(());
            };
            row.timeline.end_firing(at, outcome);
            row.due_at = next_firing(&row);
            schedules::save_times(&tx, &row).await
        };
        self.0.write(Access::new(&due.tenant, "end_firing"), end).await
    }
}

/// A schedule keeps its past, and also its next firing unless its times have changed.
async fn define(tx: &Tx, mut new: ScheduleRow) -> Result<ScheduleRow> {
    let first =
        new.definition.first_firing(tx.now().await?).map_err(|why| error!(Invalid, "{why}"))?;
    new.timeline.next_at = Some(first);
    new.due_at = first;
    if schedules::insert(tx, &new).await? {
        return Ok(new);
    }
    let stored = schedules::lock(tx, &new.id).await?.ok_or_else(damaged)?;
    let is_retimed = !stored.definition.has_timing_of(&new.definition);
    let mut row =
        ScheduleRow { is_configured: new.is_configured, definition: new.definition, ..stored };
    schedules::save_definition(tx, &row).await?;
    if is_retimed {
        row.timeline.next_at = Some(first);
        row.due_at = row.due_at.min(first);
        schedules::save_times(tx, &row).await?;
    }
    Ok(row)
}

async fn last_run_goes_on(tx: &Tx, row: &ScheduleRow) -> Result<bool> {
    let Some(run_id) = &row.timeline.last_run_id else { return Ok(false) };
    match runs::find(tx, &row.tenant, run_id).await {
        Err(why) if why.kind() == ErrorKind::NotFound => Ok(false),
        found => Ok(found?.lifecycle.finished_at().is_none()),
    }
}

fn next_firing(row: &ScheduleRow) -> u64 {
    row.timeline.next_at.unwrap_or(u64::MAX)
}

fn is_configured(row: &ScheduleRow) -> Error {
    error!(
        Conflict,
        "the schedule `{}` is in the host's config, and can be changed only there", row.name
    )
}
