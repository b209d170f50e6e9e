//! The `components` and `packs` tables.

use std::sync::Arc;

use serde::Serialize;

use crate::error::Result;
use crate::store::sql::{Tx, params};

/// A pack that a tenant uploaded.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StoredPack {
    /// Its name.
    pub name: String,
    /// The version that takes new runs.
    pub version: String,
    /// Of that version's component.
    pub digest: String,
    /// When, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "crate::time::serialize_timestamp")]
    #[schemars(with = "String")]
    pub uploaded_at: u64,
}

pub(crate) async fn insert_component(tx: &Tx, digest: &str, bytes: &Arc<[u8]>) -> Result<()> {
    // Looking first saves sending megabytes.
    if tx.execute("SELECT 1 FROM components WHERE digest = $1", params![digest]).await? == 0 {
        let insert = "INSERT INTO components VALUES ($1, $2) ON CONFLICT DO NOTHING";
        tx.execute(insert, params![digest, bytes]).await?;
    }
    Ok(())
}

pub(crate) async fn component(tx: &Tx, digest: &str) -> Result<Vec<u8>> {
    tx.value("SELECT bytes FROM components WHERE digest = $1", params![digest]).await
}

/// By name.
pub(crate) async fn of_tenant(tx: &Tx, tenant: &str) -> Result<Vec<StoredPack>> {
    let select =
        "SELECT name, version, digest, uploaded_at FROM packs WHERE tenant = $1 ORDER BY name";
    let rows = tx.query(select, params![tenant]).await?.into_iter();
    rows.map(|mut row| {
        Ok(StoredPack {
            name: row.next()?,
            version: row.next()?,
            digest: row.next()?,
            uploaded_at: row.next()?,
        })
    })
    .collect()
}

/// Makes uploads, and the purge of unused components, take turns.
pub(crate) async fn lock_all(tx: &Tx) -> Result<()> {
    tx.query("SELECT purged_at FROM packhost_schema {for_update}", &[]).await.map(drop)
}

pub(crate) async fn put(tx: &Tx, tenant: &str, pack: &StoredPack) -> Result<()> {
    let upsert = "INSERT INTO packs VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant, name) DO UPDATE
        SET version = excluded.version, digest = excluded.digest, uploaded_at = excluded.uploaded_at";
    tx.execute(upsert, params![tenant, &pack.name, &pack.version, &pack.digest, pack.uploaded_at])
        .await?;
    delete_unused_components(tx).await
}

pub(crate) async fn delete(tx: &Tx, tenant: &str, name: &str) -> Result<()> {
    tx.execute("DELETE FROM packs WHERE tenant = $1 AND name = $2", params![tenant, name]).await?;
    delete_unused_components(tx).await
}

pub(crate) async fn delete_unused_components(tx: &Tx) -> Result<()> {
    let delete = "DELETE FROM components WHERE digest NOT IN (SELECT digest FROM packs)
        AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.digest = components.digest)";
    tx.execute(delete, &[]).await.map(drop)
}
