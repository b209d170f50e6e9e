//! Versioned migrations, safe when several hosts start at once.

use crate::error::{Result, error};
use crate::store::sql::{Tx, damaged, params};

pub(crate) struct Migration {
    pub sql: &'static str,
    /// The oldest schema version whose release can still use the store afterwards. A
    /// migration that only adds leaves this as it was, so that hosts upgrade one by one.
    pub oldest_reader: u64,
}

/// The schema's version is the number of these that were applied. A released one never changes.
pub(crate) const MIGRATIONS: &[Migration] =
    &[Migration { sql: include_str!("../migrations/0001.sql"), oldest_reader: 1 }];

/// The store's version, 0 if it is empty. Fails if it needs a newer release.
pub(crate) async fn version(tx: &Tx, known: &[Migration]) -> Result<usize> {
    let find_table = if tx.is_sqlite() {
        "SELECT name FROM sqlite_schema WHERE name = 'packhost_schema'"
    } else {
        "SELECT tablename FROM pg_tables WHERE tablename = 'packhost_schema' AND schemaname = current_schema()"
    };
    if tx.query_one(find_table, &[]).await?.is_none() {
        return Ok(0);
    }
    let row =
        tx.query_one("SELECT version, oldest_reader, release FROM packhost_schema", &[]).await?;
    let mut row = row.ok_or_else(damaged)?;
    let version = row.next::<u64>()?;
    let oldest_reader = row.next::<u64>()?;
    let release = row.next::<String>()?;
    if oldest_reader > known.len() as u64 {
        return Err(error!(
            Store,
            "the store was upgraded by packhost {release} and needs a newer release than this one; it was left as it is"
        ));
    }
    Ok(version as usize)
}

/// Applies the migrations that the store lacks.
pub(crate) async fn migrate(tx: &Tx, known: &[Migration]) -> Result<()> {
    if !tx.is_sqlite() {
        // The number spells "packhost".
        tx.script("SELECT pg_advisory_xact_lock(8097862956792247156)").await?;
    }
    let current = version(tx, known).await?;
    if current == 0 {
        tx.script(
            "CREATE TABLE packhost_schema (version BIGINT NOT NULL, oldest_reader BIGINT NOT NULL,
                 release TEXT NOT NULL, purged_at BIGINT NOT NULL);
             INSERT INTO packhost_schema VALUES (0, 0, '', {now})",
        )
        .await?;
    }
    for (migration, version) in known.iter().zip(1_u64..).skip(current) {
        tx.script(migration.sql).await?;
        let record = "UPDATE packhost_schema SET version = $1, oldest_reader = $2, release = $3";
        tx.execute(record, params![version, migration.oldest_reader, env!("CARGO_PKG_VERSION")])
            .await?;
    }
    Ok(())
}

/// PostgreSQL's settings that are off, and that a connection cannot turn on for itself.
pub(crate) async fn unsafe_settings(tx: &Tx) -> Result<Vec<String>> {
    if tx.is_sqlite() {
        return Ok(Vec::new());
    }
    let select = "SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off'";
    tx.column(select, &[]).await
}

/// Fails wherever a real write would.
pub(crate) async fn write_nothing(tx: &Tx) -> Result<()> {
    tx.execute("UPDATE packs SET name = name WHERE tenant = ''", &[]).await.map(drop)
}
