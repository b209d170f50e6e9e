//! Versioned migrations, safe when several hosts start at once.

use crate::error::{Result, error};
use crate::store::sql::{Statement, TABLES, Tx, damaged, params, quoted};

pub(crate) struct Migration {
    pub sql: &'static str,
    /// The oldest schema version whose release can still use the store afterwards. A
    /// migration that only adds leaves this as it was, so that hosts upgrade one by one.
    pub oldest_reader: u64,
}

/// The schema's version is the number of these that were applied. A released one never changes.
pub(crate) const MIGRATIONS: &[Migration] = &[
    Migration { sql: include_str!("../migrations/0001.sql"), oldest_reader: 1 },
    Migration { sql: include_str!("../migrations/0002.sql"), oldest_reader: 1 },
    Migration { sql: include_str!("../migrations/0003.sql"), oldest_reader: 1 },
    Migration { sql: include_str!("../migrations/0004.sql"), oldest_reader: 1 },
    Migration { sql: include_str!("../migrations/0005.sql"), oldest_reader: 1 },
    Migration { sql: include_str!("../migrations/0006.sql"), oldest_reader: 1 },
    Migration { sql: include_str!("../migrations/0007.sql"), oldest_reader: 1 },
    Migration { sql: include_str!("../migrations/0008.sql"), oldest_reader: 1 },
];

/// The store's version, 0 if it is empty. Fails if it needs a newer release.
pub(crate) async fn version(tx: &Tx, known: &[Migration]) -> Result<usize> {
    let tables = table_names(tx).await?;
    if !tables.iter().any(|name| name == "packhost_schema") {
        return check_no_namesake(tx, &tables).map(|()| 0);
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

/// Applies the migrations that the store lacks, and gives the version that it had.
pub(crate) async fn migrate(tx: &Tx, known: &[Migration]) -> Result<usize> {
    if let Some(schema) = tx.schema() {
        enter_schema(tx, schema).await?;
    }
    let current = version(tx, known).await?;
    if current == 0 {
        tx.script(
            "CREATE TABLE packhost_schema (version BIGINT NOT NULL, oldest_reader BIGINT NOT NULL,
                 release TEXT NOT NULL, purged_at BIGINT NOT NULL);
             INSERT INTO packhost_schema VALUES (0, 0, '', {now})",
        )
        .await?;
    } else if current < known.len() && tx.schema().is_some() {
        lock_tables(tx).await?;
    }
    for (migration, version) in known.iter().zip(1_u64..).skip(current) {
        tx.script(migration.sql).await?;
        let record = "UPDATE packhost_schema SET version = $1, oldest_reader = $2, release = $3";
        tx.execute(record, params![version, migration.oldest_reader, env!("CARGO_PKG_VERSION")])
            .await?;
    }
    Ok(current)
}

/// Takes the lock for migrating, and makes the scripts' tables be those of this schema.
async fn enter_schema(tx: &Tx, schema: &str) -> Result<()> {
    // The number spells "packhost".
    tx.execute("SELECT pg_advisory_xact_lock(8097862956792247156)", &[]).await?;
    // `IF NOT EXISTS` would need the right to create one.
    if !tx.exists("SELECT 1 FROM pg_namespace WHERE nspname = $1", params![schema]).await? {
        tx.script(&format!("CREATE SCHEMA {}", quoted(schema))).await?;
    }
    let set_path = "SELECT set_config('search_path', quote_ident($1), true)";
    tx.execute(set_path, params![schema]).await.map(drop)
}

/// Older hosts lock tables in another order than a migration does. With all locks taken first, a
/// deadlock comes before any index is built, and so costs little to try again.
async fn lock_tables(tx: &Tx) -> Result<()> {
    let existing = table_names(tx).await?;
    let own = TABLES.into_iter().filter(|table| existing.iter().any(|name| name == table));
    let own = own.collect::<Vec<_>>().join(", ");
    tx.script(&format!("SET LOCAL statement_timeout = 0; LOCK TABLE {own}")).await
}

/// Of all that is beside the store's tables, or would be.
async fn table_names(tx: &Tx) -> Result<Vec<String>> {
    let Some(schema) = tx.schema() else {
        return tx.column("SELECT lower(name) FROM sqlite_schema", &[]).await;
    };
    let select = "SELECT relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = $1";
    tx.column(select, params![schema]).await
}

fn check_no_namesake(tx: &Tx, tables: &[String]) -> Result<()> {
    let Some(name) = tables.iter().find(|name| TABLES.contains(&name.as_str())) else {
        return Ok(());
    };
    let (place, fix) = match tx.schema() {
        Some(schema) => (
            format!("schema {schema}"),
            "give packhost a schema of its own, by adding `schema=packhost` to `store` or by the role's `search_path`",
        ),
        None => ("file".into(), "set `store` to another path"),
    };
    Err(error!(
        Store,
        "the store's {place} has a table `{name}` that is not packhost's, and was left as it is; {fix}"
    ))
}

/// Fails wherever a real write of this size would. Random bytes can be neither skipped nor compressed.
pub(crate) fn write_probe(size: usize) -> Statement {
    let noise: Vec<u8> = rand::random_iter().take(size).collect();
    let upsert = "INSERT INTO packhost_probe VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET noise = excluded.noise";
    Statement::new(upsert, params![&*noise])
}
