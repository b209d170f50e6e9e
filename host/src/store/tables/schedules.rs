//! The `packhost_schedules` table.

use crate::error::Result;
use crate::hash::hash_parts;
use crate::json::Json;
use crate::schedules::{ScheduleDefinition, Timeline};
use crate::store::sql::{Listing, Owner, Page, Row, Tx, damaged, params};

#[derive(Clone, Debug)]
pub(crate) struct ScheduleRow {
    pub id: String,
    pub tenant: String,
    pub user: Option<String>,
    pub name: String,
    /// It is the config's, and not the API's.
    pub is_configured: bool,
    /// When a host must look at it next.
    pub due_at: u64,
    pub timeline: Timeline,
    pub definition: ScheduleDefinition,
}

impl ScheduleRow {
    /// Each end user has names of their own.
    pub(crate) fn id_of(tenant: &str, user: Option<&str>, name: &str) -> String {
        let parts = ["schedule", user.unwrap_or_default(), name];
        format!("{tenant}/{}", hex::encode(hash_parts(&parts.map(str::as_bytes))))
    }

    /// One of the API's that has no times yet.
    pub(crate) fn new(
        tenant: &str,
        user: Option<&str>,
        name: &str,
        definition: ScheduleDefinition,
    ) -> Self {
        Self {
            id: Self::id_of(tenant, user, name),
            tenant: tenant.into(),
            user: user.map(Into::into),
            name: name.into(),
            is_configured: false,
            due_at: 0,
            timeline: Timeline::default(),
            definition,
        }
    }
}

/// A schedule that a host must look at.
pub(crate) struct DueSchedule {
    pub tenant: String,
    pub id: String,
}

const COLUMNS: &str = "id, tenant, end_user, name, is_configured, due_at, timeline, definition";

fn read(mut row: Row) -> Result<ScheduleRow> {
    Ok(ScheduleRow {
        id: row.next()?,
        tenant: row.next()?,
        user: row.next()?,
        name: row.next()?,
        is_configured: row.next()?,
        due_at: row.next()?,
        timeline: row.next::<Json>()?.parse().map_err(|_| damaged())?,
        definition: row.next::<Json>()?.parse().map_err(|_| damaged())?,
    })
}

fn read_due(mut row: Row) -> Result<DueSchedule> {
    Ok(DueSchedule { tenant: row.next()?, id: row.next()? })
}

pub(crate) async fn find(tx: &Tx, id: &str) -> Result<Option<ScheduleRow>> {
    select_one(tx, id, "").await
}

/// Like [`find`], and nobody else changes it before this transaction ends.
pub(crate) async fn lock(tx: &Tx, id: &str) -> Result<Option<ScheduleRow>> {
    select_one(tx, id, "{for_update}").await
}

async fn select_one(tx: &Tx, id: &str, lock: &str) -> Result<Option<ScheduleRow>> {
    let select = format!("SELECT {COLUMNS} FROM packhost_schedules WHERE id = $1 {lock}");
    tx.query_one_as(&select, params![id], read).await
}

/// It does nothing if there is one with its id.
pub(crate) async fn insert(tx: &Tx, row: &ScheduleRow) -> Result<bool> {
    let insert = format!(
        "INSERT INTO packhost_schedules ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING"
    );
    let params = params![
        &row.id,
        &row.tenant,
        row.user.as_ref(),
        &row.name,
        row.is_configured,
        row.due_at,
        &Json::of(&row.timeline),
        &Json::of(&row.definition),
    ];
    Ok(tx.execute(&insert, params).await? == 1)
}

pub(crate) async fn save_definition(tx: &Tx, row: &ScheduleRow) -> Result<()> {
    let update = "UPDATE packhost_schedules SET is_configured = $2, definition = $3 WHERE id = $1";
    tx.execute(update, params![&row.id, row.is_configured, &Json::of(&row.definition)])
        .await
        .map(drop)
}

pub(crate) async fn save_times(tx: &Tx, row: &ScheduleRow) -> Result<()> {
    let update = "UPDATE packhost_schedules SET due_at = $2, timeline = $3 WHERE id = $1";
    tx.execute(update, params![&row.id, row.due_at, &Json::of(&row.timeline)]).await.map(drop)
}

pub(crate) async fn delete(tx: &Tx, id: &str) -> Result<()> {
    tx.execute("DELETE FROM packhost_schedules WHERE id = $1", params![id]).await.map(drop)
}

/// Of a tenant and all its users, but not the config's.
pub(crate) async fn count(tx: &Tx, tenant: &str) -> Result<u64> {
    let select = "SELECT count(*) FROM packhost_schedules WHERE tenant = $1 AND is_configured = 0";
    tx.value(select, params![tenant]).await
}

/// The ids of the config's.
pub(crate) async fn configured(tx: &Tx) -> Result<Vec<String>> {
    tx.column("SELECT id FROM packhost_schedules WHERE is_configured = 1 ORDER BY id", &[]).await
}

/// Those after the one with this id.
pub(crate) async fn list(
    tx: &Tx,
    owner: &Owner,
    after: &str,
    limit: u64,
) -> Result<Page<ScheduleRow>> {
    let condition = owner.condition("packhost_schedules");
    let listing = Listing {
        columns: COLUMNS,
        size: "length(timeline) + length(definition)",
        from: &format!("packhost_schedules WHERE {condition} AND id > $3 ORDER BY id"),
    };
    tx.page(listing, &owner.params(params![after]), limit, read).await
}

/// Those of each tenant that have been due for longest.
pub(crate) async fn due(tx: &Tx, now: u64, for_each_tenant: u64) -> Result<Vec<DueSchedule>> {
    let select = "SELECT tenant, id FROM (
            SELECT tenant, id, row_number() OVER (PARTITION BY tenant ORDER BY due_at) AS place
            FROM packhost_schedules WHERE due_at <= $1
        ) AS due WHERE place <= $2 ORDER BY place";
    tx.query_as(select, params![now, for_each_tenant], read_due).await
}

/// The first time after `now` at which one is due.
pub(crate) async fn next_due(tx: &Tx, now: u64) -> Result<Option<u64>> {
    tx.value("SELECT min(due_at) FROM packhost_schedules WHERE due_at > $1", params![now]).await
}
