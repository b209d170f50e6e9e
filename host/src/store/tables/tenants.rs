//! The `packhost_tenants` table.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::json::Json;
use crate::store::sql::{Listing, Page, Row, Tx, params};

/// Where a stored tenant stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TenantStatus {
    /// It is served.
    Active,
    /// It is disabled, and some of what it stored is still there.
    Erasing,
    /// Only its name and its audit are left.
    Erased,
}

#[derive(Clone)]
pub(crate) struct TenantRow {
    pub name: String,
    pub status: TenantStatus,
    pub revision: u64,
    /// The keys from before this were those of an earlier tenant with its name.
    pub first_revision: u64,
    pub created_at: u64,
    pub updated_at: u64,
    /// Its table, without its keys and secrets.
    pub definition: Json,
    pub sealed: Option<Vec<u8>>,
}

const COLUMNS: &str =
    "name, state, revision, first_revision, created_at, updated_at, definition, sealed";

fn read(mut row: Row) -> Result<TenantRow> {
    Ok(TenantRow {
        name: row.next()?,
        status: row.variant()?,
        revision: row.next()?,
        first_revision: row.next()?,
        created_at: row.next()?,
        updated_at: row.next()?,
        definition: row.next()?,
        sealed: row.next()?,
    })
}

fn listing(from: &str) -> Listing<'_> {
    Listing { columns: COLUMNS, size: "length(definition) + COALESCE(length(sealed), 0)", from }
}

pub(crate) async fn find(tx: &Tx, name: &str) -> Result<Option<TenantRow>> {
    let select = format!("SELECT {COLUMNS} FROM packhost_tenants WHERE name = $1");
    tx.query_one_as(&select, params![name], read).await
}

pub(crate) async fn changed_after(tx: &Tx, revision: u64) -> Result<Page<TenantRow>> {
    let from = "packhost_tenants WHERE revision > $1 ORDER BY revision";
    tx.page(listing(from), params![revision], u64::MAX, read).await
}

/// By name, without those that are erased.
pub(crate) async fn list(tx: &Tx, after: &str, limit: u64) -> Result<Page<TenantRow>> {
    let from = "packhost_tenants WHERE name > $1 AND state <> 'erased' ORDER BY name";
    tx.page(listing(from), params![after], limit, read).await
}

/// Makes it anew, unless it is active.
pub(crate) async fn put(
    tx: &Tx,
    name: &str,
    revision: u64,
    definition: &Json,
    sealed: Option<&[u8]>,
) -> Result<()> {
    let forget = "DELETE FROM packhost_tenants WHERE name = $1 AND state = 'erased'";
    tx.execute(forget, params![name]).await?;
    let upsert = "INSERT INTO packhost_tenants VALUES ($1, 'active', $2, $2, {now}, {now}, NULL, $3, $4)
        ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, updated_at = excluded.updated_at,
            definition = excluded.definition, sealed = excluded.sealed";
    tx.execute(upsert, params![name, revision, definition, sealed]).await.map(drop)
}

/// The same secrets under another key. It does nothing if they have changed meanwhile.
pub(crate) async fn reseal(tx: &Tx, row: &TenantRow, sealed: &[u8]) -> Result<()> {
    let update = "UPDATE packhost_tenants SET sealed = $3 WHERE name = $1 AND revision = $2";
    tx.execute(update, params![&row.name, row.revision, sealed]).await.map(drop)
}

pub(crate) async fn have_secrets(tx: &Tx) -> Result<bool> {
    tx.exists("SELECT 1 FROM packhost_tenants WHERE sealed IS NOT NULL LIMIT 1", &[]).await
}

pub(crate) async fn disable(tx: &Tx, name: &str, revision: u64, sweep_in: Duration) -> Result<()> {
    let update = "UPDATE packhost_tenants SET state = 'erasing', revision = $2, updated_at = {now},
        sweep_at = {now} + $3, definition = $4, sealed = NULL WHERE name = $1";
    tx.execute(update, params![name, revision, sweep_in, &Json::empty_object()]).await.map(drop)
}

/// Holds the row, so that the name is not used again meanwhile. False if it has been.
pub(crate) async fn lock_deleted(tx: &Tx, name: &str, revision: u64) -> Result<bool> {
    let select = "SELECT 1 FROM packhost_tenants WHERE name = $1 AND revision = $2 {for_update}";
    tx.exists(select, params![name, revision]).await
}

pub(crate) async fn mark_erased(
    tx: &Tx,
    name: &str,
    revision: u64,
    sweep_in: Option<Duration>,
) -> Result<()> {
    let update = "UPDATE packhost_tenants SET state = 'erased', sweep_at = {now} + $3
        WHERE name = $1 AND revision = $2";
    tx.execute(update, params![name, revision, sweep_in]).await.map(drop)
}

pub(crate) async fn due_for_sweep(tx: &Tx) -> Result<Page<TenantRow>> {
    let from = "packhost_tenants WHERE sweep_at <= $1 ORDER BY sweep_at";
    tx.page(listing(from), params![tx.now().await?], u64::MAX, read).await
}
