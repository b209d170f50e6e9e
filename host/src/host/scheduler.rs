//! [`Scheduler`]: a service's loop that starts the runs of schedules.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::parts::Parts;
use super::schedules::{TenantSchedules, row_of};
use super::tenant::TenantHost;
use crate::config::ConfiguredSchedule;
use crate::error::{Error, ErrorKind, Result};
use crate::json::Json;
use crate::runs::{Labels, RequestKey, STORAGE_FULL, Submission};
use crate::schedules::FiringOutcome;
use crate::store::{DueSchedule, DueSchedules, no_such_tenant};
use crate::sync::lock;
use crate::tenants::{Principal, Tenant};
use crate::text::shorten;

/// For each tenant, in one round.
const FIRED_AT_ONCE: u64 = 64;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
/// After a round that had work, since there may be more.
const BUSY_INTERVAL: Duration = Duration::from_millis(100);
/// After this a firing that is still starting is tried again, by any host.
const LONGEST_START: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Scheduler {
    parts: Arc<Parts>,
    /// The ids of the schedules that this host is firing.
    firing: Arc<Mutex<HashSet<String>>>,
}

impl Scheduler {
    pub(super) fn new(parts: Arc<Parts>) -> Self {
        Self { parts, firing: Arc::default() }
    }

    /// Fails unless the schedule could start a run today.
    pub(crate) async fn check(&self, schedule: &ConfiguredSchedule) -> Result<()> {
        let ConfiguredSchedule { tenant, definition, .. } = schedule;
        let found = self.parts.directory.tenant(tenant).await?;
        let tenant = found.ok_or_else(|| no_such_tenant(tenant))?;
        TenantSchedules::new(self.parts.clone(), Principal::in_process(tenant))
            .check(definition)
            .await
    }

    /// Stores the config's schedules, in place of those that it had before.
    pub(crate) async fn store_configured(&self) -> Result<()> {
        let configured = &self.parts.config.get().schedules;
        for schedule in configured {
            // Its pack may be yet to be uploaded.
            if let Err(why) = self.check(schedule).await {
                tracing::warn!(schedule = schedule.name, "its firings will fail: {why}");
            }
        }
        self.parts.store.schedules.set_configured(configured.iter().map(row_of).collect()).await
    }

    pub(crate) async fn run_forever(self) {
        loop {
            let pause = self.fire_those_due().await.unwrap_or_else(|why| {
                tracing::warn!("cannot look for schedules that are due: {why}");
                LONGEST_INTERVAL
            });
            tokio::time::sleep(pause).await;
        }
    }

    /// Returns how long to wait before the next round. It waits for no firing, so that one tenant's
    /// do not hold up another's.
    async fn fire_those_due(&self) -> Result<Duration> {
        let DueSchedules { due, next_in } = self.parts.store.schedules.due(FIRED_AT_ONCE).await?;
        let mut pause = next_in.map_or(LONGEST_INTERVAL, |next_in| next_in.min(LONGEST_INTERVAL));
        for schedule in due {
            // No host acts for a tenant that it lacks.
            let Some(tenant) = self.parts.directory.usable_tenant(&schedule.tenant).await? else {
                continue;
            };
            // One that is over the tenant's rate stays due.
            let quota = self.parts.quotas.of(&tenant);
            if lock(&self.firing).contains(&schedule.id) || quota.count_request().is_err() {
                continue;
            }
            lock(&self.firing).insert(schedule.id.clone());
            pause = pause.min(BUSY_INTERVAL);
            let own = self.clone();
            self.parts.shutdown.try_spawn(async move {
                if let Ok(Err(why)) =
                    own.parts.shutdown.interrupt(own.fire(tenant, &schedule)).await
                {
                    tracing::warn!(
                        tenant = schedule.tenant,
                        "a schedule's firing will be tried again: {why}"
                    );
                    tokio::time::sleep(LONGEST_INTERVAL).await;
                }
                lock(&own.firing).remove(&schedule.id);
            })?;
        }
        Ok(pause)
    }

    async fn fire(&self, tenant: Arc<Tenant>, due: &DueSchedule) -> Result<()> {
        let store = &self.parts.store.schedules;
        let begun =
            store.begin_firing(due, self.parts.config.get().lease.min(LONGEST_START)).await?;
        let Some((at, row)) = begun.and_then(|row| Some((row.timeline.starting?, row))) else {
            return Ok(());
        };
        let principal = Principal { user: row.user, ..Principal::in_process(tenant) };
        let endpoint = format!("/schedules/{}", row.name);
        // Its body is no part of it, since the schedule may change while the firing is tried again.
        let key = RequestKey::new(&principal, &endpoint, &at.to_string(), &Json::empty_object());
        let labels =
            Labels { subject: Some(format!("schedule:{}", row.name)), ..Labels::default() };
        let submission = Submission::stored_at_once(row.definition.input, labels, Some(key));
        let host = TenantHost::new(self.parts.clone(), principal);
        let outcome = match host.start_workflow(&row.definition.node, submission).await {
            Ok(started) => FiringOutcome::Started { run_id: started.run_id },
            Err(why) if will_recur(&why) => {
                tracing::warn!(
                    tenant = row.tenant,
                    schedule = row.name,
                    "it started no run: {why}"
                );
                FiringOutcome::Failed { error: shorten(&why.to_string(), 1000).into() }
            }
            Err(why) => return Err(why),
        };
        store.end_firing(due, at, outcome).await
    }
}

fn will_recur(why: &Error) -> bool {
    matches!(
        why.kind(),
        ErrorKind::NotFound | ErrorKind::Invalid | ErrorKind::Config | ErrorKind::Pack
    ) || why.code() == STORAGE_FULL
}
