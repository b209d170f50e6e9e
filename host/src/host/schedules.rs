//! [`TenantSchedules`], and what it shows of a schedule.

use std::sync::Arc;

use serde::Serialize;

use super::listing::{Listed, collect, read_cursor};
use super::parts::Parts;
use crate::calls::read_payload;
use crate::config::ConfiguredSchedule;
use crate::error::{Result, error};
use crate::runs::check_input;
use crate::schedules::{Firing, ScheduleDefinition, check_schedule_name};
use crate::store::{Cursor, Owner, ScheduleRow};
use crate::tenants::Principal;
use crate::time::{now_ms, serialize_optional_timestamp};

/// A schedule, and where it stands.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// Its name.
    pub name: String,
    /// Whose it is.
    pub tenant: String,
    /// The end user for whom its runs are started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// It is in the host's config, and can be changed only there.
    pub configured: bool,
    /// When it runs which node.
    #[serde(flatten)]
    pub definition: ScheduleDefinition,
    /// Its next firing, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_optional_timestamp")]
    #[schemars(with = "Option<String>")]
    pub next_at: Option<u64>,
    /// Its latest 20 firings, newest first.
    pub firings: Vec<Firing>,
}

impl From<ScheduleRow> for Schedule {
    fn from(row: ScheduleRow) -> Self {
        Self {
            name: row.name,
            tenant: row.tenant,
            user: row.user,
            configured: row.is_configured,
            definition: row.definition,
            next_at: row.timeline.next_at,
            firings: row.timeline.firings(),
        }
    }
}

/// The schedules of one tenant or of one of its users, from
/// [`TenantHost::schedules`](crate::TenantHost::schedules). Any `Service` on the store fires them.
#[derive(Clone)]
pub struct TenantSchedules {
    parts: Arc<Parts>,
    principal: Principal,
}

impl TenantSchedules {
    pub(super) fn new(parts: Arc<Parts>, principal: Principal) -> Self {
        Self { parts, principal }
    }

    /// Makes a schedule, or replaces the one of this name. That keeps its next firing, unless its times change.
    pub async fn put(&self, name: &str, definition: ScheduleDefinition) -> Result<Schedule> {
        check_schedule_name(name).map_err(|why| error!(Invalid, "{why}"))?;
        self.check(&definition).await?;
        let Principal { tenant, user, .. } = &self.principal;
        let quota = self.parts.quotas.of(tenant);
        quota.storage.check(tenant, &self.parts.store.tenants).await?;
        let size = definition.input.as_str().len();
        let row = ScheduleRow::new(&tenant.name, user.as_deref(), name, definition);
        let stored = self.parts.store.schedules.put(row, tenant.limits.schedules as u64).await?;
        quota.storage.add(size);
        Ok(stored.into())
    }

    /// Fails unless it could start a run today.
    pub(super) async fn check(&self, definition: &ScheduleDefinition) -> Result<()> {
        let tenant = &self.principal.tenant;
        // The search for a time that never comes is long.
        let searched = definition.clone();
        let cpu = self.parts.quotas.of(tenant).share.cpu.clone();
        let search = cpu.run_heavy(move || searched.first_firing(now_ms()));
        search.await.map_err(|why| error!(Invalid, "{why}"))?;
        read_payload("`input`", definition.input.as_str())
            .map_err(|why| error!(Invalid, "{why}"))?;
        let (pack, node) = self.parts.packs.find_node(tenant, &definition.node).await?;
        let input = self.parts.packs.input_of(&definition.node, definition.input.clone());
        let checked = check_input(tenant, pack.node(Some(&node))?, &input);
        cpu.check(input.as_str().len(), checked).await
    }

    /// One of its own.
    pub async fn get(&self, name: &str) -> Result<Schedule> {
        Ok(self.row(name).await?.into())
    }

    /// Deletes one of its own. A run that it has started goes on.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let row = self.row(name).await?;
        self.parts.store.schedules.delete(&row.tenant, row.id).await
    }

    /// The first page, or the one that a `cursor` names. For no user, it also has those of all the tenant's users.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<Listed<Schedule>> {
        let after = read_cursor(&self.principal.tenant.name, cursor)?.map(|cursor| cursor.id);
        let owner = Owner::of(&self.principal);
        let page = self.parts.store.schedules.list(owner, after.unwrap_or_default(), limit as u64);
        Ok(Listed::new(page.await?, |row| Cursor::at_id(&row.id)))
    }

    /// Also those of this host's config that no service has stored yet.
    pub(crate) async fn with_configured(&self, limit: usize) -> Result<Vec<Schedule>> {
        let page = |cursor: Option<String>, limit| async move {
            self.list(cursor.as_deref(), limit).await
        };
        let mut all = collect(limit, page).await?;
        for configured in &self.parts.config.get().schedules {
            let is_own = configured.tenant == self.principal.tenant.name
                && self.principal.sees(configured.user.as_deref());
            if is_own
                && !all.iter().any(|it| it.name == configured.name && it.user == configured.user)
            {
                let next_at = configured.definition.first_firing(now_ms()).ok();
                all.push(Schedule { next_at, ..row_of(configured).into() });
            }
        }
        Ok(all)
    }

    async fn row(&self, name: &str) -> Result<ScheduleRow> {
        let Principal { tenant, user, .. } = &self.principal;
        let id = ScheduleRow::id_of(&tenant.name, user.as_deref(), name);
        self.parts.store.schedules.find(&tenant.name, id, name).await
    }
}

pub(super) fn row_of(configured: &ConfiguredSchedule) -> ScheduleRow {
    let ConfiguredSchedule { name, tenant, user, definition } = configured;
    ScheduleRow {
        is_configured: true,
        ..ScheduleRow::new(tenant, user.as_deref(), name, definition.clone())
    }
}
