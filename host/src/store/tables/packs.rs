//! The `components`, `engines` and `packs` tables.

use serde::Serialize;

use crate::error::Result;
use crate::scripts::Component;
use crate::store::sql::{Row, Statement, Tx, params};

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

pub(crate) async fn insert_component(tx: &Tx, component: &Component) -> Result<()> {
    // Looking first saves sending megabytes.
    if let Some(engine) = &component.engine
        && !tx.exists("SELECT 1 FROM engines WHERE digest = $1", params![&engine.digest]).await?
    {
        let insert = "INSERT INTO engines VALUES ($1, $2) ON CONFLICT DO NOTHING";
        tx.execute(insert, params![&engine.digest, &engine.bytes]).await?;
    }
    let digest = &component.digest;
    if !tx.exists("SELECT 1 FROM components WHERE digest = $1", params![digest]).await? {
        let insert = "INSERT INTO components VALUES ($1, $2) ON CONFLICT DO NOTHING";
        tx.execute(insert, params![digest, &component.stored_bytes()]).await?;
    }
    Ok(())
}

/// Stores a script for a new run, with no commit of its own. It does nothing if the engine is not
/// stored yet, or if the run is. `None` for any other component.
pub(crate) fn insert_script(component: &Component, run_id: &str) -> Option<Statement> {
    let engine = component.engine.as_ref()?;
    let insert = "INSERT INTO components SELECT $1, $2 WHERE EXISTS (SELECT 1 FROM engines WHERE digest = $3)
        AND NOT EXISTS (SELECT 1 FROM runs WHERE id = $4) ON CONFLICT DO NOTHING";
    Some(Statement::new(
        insert,
        params![&component.digest, &component.stored_bytes(), &engine.digest, run_id],
    ))
}

/// Engines are never purged, since there is one for each release.
pub(crate) async fn engine(tx: &Tx, digest: &str) -> Result<Vec<u8>> {
    tx.value("SELECT bytes FROM engines WHERE digest = $1", params![digest]).await
}

pub(crate) async fn component(tx: &Tx, digest: &str) -> Result<Vec<u8>> {
    tx.value("SELECT bytes FROM components WHERE digest = $1", params![digest]).await
}

/// By name.
pub(crate) async fn of_tenant(tx: &Tx, tenant: &str) -> Result<Vec<StoredPack>> {
    let select =
        "SELECT name, version, digest, uploaded_at FROM packs WHERE tenant = $1 ORDER BY name";
    let read = |mut row: Row| {
        Ok(StoredPack {
            name: row.next()?,
            version: row.next()?,
            digest: row.next()?,
            uploaded_at: row.next()?,
        })
    };
    tx.query_as(select, params![tenant], read).await
}

/// Makes uploads, and the purge of unused components, take turns.
pub(crate) async fn lock_all(tx: &Tx) -> Result<()> {
    tx.query("SELECT purged_at FROM packhost_schema {for_update}", &[]).await.map(drop)
}

pub(crate) async fn put(tx: &Tx, tenant: &str, pack: &StoredPack) -> Result<()> {
    let replaced = digest_of(tx, tenant, &pack.name).await?;
    let upsert = "INSERT INTO packs VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant, name) DO UPDATE
        SET version = excluded.version, digest = excluded.digest, uploaded_at = excluded.uploaded_at";
    tx.execute(upsert, params![tenant, &pack.name, &pack.version, &pack.digest, pack.uploaded_at])
        .await?;
    delete_if_unused(tx, replaced).await
}

pub(crate) async fn delete(tx: &Tx, tenant: &str, name: &str) -> Result<()> {
    let deleted = digest_of(tx, tenant, name).await?;
    tx.execute("DELETE FROM packs WHERE tenant = $1 AND name = $2", params![tenant, name]).await?;
    delete_if_unused(tx, deleted).await
}

/// None, or one.
async fn digest_of(tx: &Tx, tenant: &str, name: &str) -> Result<Vec<String>> {
    tx.column("SELECT digest FROM packs WHERE tenant = $1 AND name = $2", params![tenant, name])
        .await
}

/// Every submitted script is a component, so there may be too many to look through them all.
pub(crate) async fn delete_if_unused(
    tx: &Tx,
    digests: impl IntoIterator<Item = String>,
) -> Result<()> {
    let delete = "DELETE FROM components WHERE digest = $1
        AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.digest = $1)
        AND NOT EXISTS (SELECT 1 FROM packs WHERE packs.digest = $1)";
    let deletes: Vec<_> =
        digests.into_iter().map(|digest| Statement::new(delete, params![&digest])).collect();
    tx.apply(&deletes).await.map(drop)
}
