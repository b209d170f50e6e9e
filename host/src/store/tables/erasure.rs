//! Deletes all that one tenant has stored, a short transaction at a time.

use super::runs::is_unfinished;
use super::{packs, retention};
use crate::error::Result;
use crate::store::sql::{Tx, params};

const ROWS_AT_ONCE: u64 = 500;

/// Each table that names a tenant and holds its data, with the columns that name a row.
const OWNED: [(&str, &str); 9] = [
    ("effects", "id"),
    ("audit", "tenant, event_id"),
    ("packhost_logins", "id"),
    ("packhost_login_attempts", "id"),
    ("packhost_oauth_clients", "id"),
    ("packhost_schedules", "id"),
    ("packhost_states", "id"),
    ("packhost_keys", "sha256"),
    ("packhost_usage", "tenant, day"),
];

/// What a tenant has that an erasure would cut short.
pub(crate) struct Unsettled {
    pub runs: u64,
    pub writes: u64,
}

pub(crate) async fn unsettled(tx: &Tx, tenant: &str) -> Result<Unsettled> {
    let runs = format!("SELECT count(*) FROM runs WHERE tenant = $1 AND {}", is_unfinished());
    // Each half names an index. A write that is past its deadline is unknown, though not yet marked so.
    let writes = "SELECT (SELECT count(*) FROM effects WHERE state IN ('sending', 'awaiting_input', 'unknown')
            AND tenant = $1 AND (state <> 'sending' OR deadline <= {now}))
        + (SELECT count(*) FROM effects WHERE state = 'working' AND tenant || '' = $1)";
    Ok(Unsettled {
        runs: tx.value(&runs, params![tenant]).await?,
        writes: tx.value(writes, params![tenant]).await?,
    })
}

/// Whether there is anything of the tenant's to delete.
pub(crate) async fn finds_anything(tx: &Tx, tenant: &str) -> Result<bool> {
    let tables = ["runs", "packs"].into_iter().chain(OWNED.map(|(table, _)| table));
    let each = tables.map(|table| format!("EXISTS (SELECT 1 FROM {table} WHERE tenant = $1)"));
    let select = format!("SELECT 1 WHERE {}", Vec::from_iter(each).join(" OR "));
    tx.exists(&select, params![tenant]).await
}

pub(crate) async fn has_write_in_flight(tx: &Tx, tenant: &str) -> Result<bool> {
    let select = "SELECT 1 FROM effects WHERE state IN ('sending', 'awaiting_input', 'unknown')
        AND state = 'sending' AND tenant = $1 AND deadline > {now} LIMIT 1";
    tx.exists(select, params![tenant]).await
}

/// A run that is gone can claim no more writes. Returns whether there may be more.
pub(crate) async fn delete_runs(tx: &Tx, tenant: &str) -> Result<bool> {
    packs::lock_all(tx).await?;
    let select = "SELECT id, digest FROM runs WHERE tenant = $1 LIMIT $2 {for_update}";
    let runs = tx.query(select, params![tenant, ROWS_AT_ONCE]).await?;
    Ok(retention::delete_with_journals(tx, runs).await? >= ROWS_AT_ONCE)
}

/// Returns whether there may be more.
pub(crate) async fn delete_the_rest(tx: &Tx, tenant: &str) -> Result<bool> {
    if delete_runs(tx, tenant).await? {
        return Ok(true);
    }
    if let Some(pack) = packs::of_tenant(tx, tenant).await?.first() {
        packs::delete(tx, tenant, &pack.name).await?;
        return Ok(true);
    }
    let entries = "DELETE FROM packhost_state_entries WHERE (state_id, name) IN (
        SELECT state_id, name FROM packhost_states JOIN packhost_state_entries ON state_id = id
        WHERE tenant = $1 LIMIT $2)";
    let owned = OWNED.map(|(table, key)| {
        format!("DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE tenant = $1 LIMIT $2)")
    });
    for delete in [entries].into_iter().chain(owned.iter().map(String::as_str)) {
        if tx.execute(delete, params![tenant, ROWS_AT_ONCE]).await? >= ROWS_AT_ONCE {
            return Ok(true);
        }
    }
    let audit = "UPDATE packhost_tenant_changes SET subject = NULL WHERE tenant = $1 AND subject IS NOT NULL";
    tx.execute(audit, params![tenant]).await?;
    Ok(false)
}
