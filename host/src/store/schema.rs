//! Versioned migrations, safe when several hosts start at once.

use super::Backend;
use super::sql::{Connection, Tx, params};
use super::work::Mode;
use crate::error::{Result, error};

pub(super) struct Migration {
    sql: &'static str,
    /// The oldest schema version whose release can still use the store afterwards. A
    /// migration that only adds leaves this as it was, so that hosts upgrade one by one.
    oldest_reader: u64,
}

/// The schema's version is the number of these that were applied. A released one never changes.
pub(super) const MIGRATIONS: &[Migration] =
    &[Migration { sql: include_str!("migrations/0001.sql"), oldest_reader: 1 }];

/// The store's version, 0 if it is empty. Fails if it needs a newer release.
pub(super) async fn version(tx: &Tx, known: &[Migration]) -> Result<usize> {
    let find_table = match tx.0 {
        Connection::Sqlite(_) => "SELECT name FROM sqlite_schema WHERE name = 'packhost_schema'",
        Connection::Postgres(_) => {
            "SELECT tablename FROM pg_tables WHERE tablename = 'packhost_schema' AND schemaname = current_schema()"
        }
    };
    if tx.query_one(find_table, &[]).await?.is_none() {
        return Ok(0);
    }
    let row =
        tx.query_one("SELECT version, oldest_reader, release FROM packhost_schema", &[]).await?;
    let mut row = row.ok_or_else(super::sql::damaged)?;
    let (version, oldest_reader, release) =
        (row.next::<u64>()?, row.next::<u64>()?, row.next::<String>()?);
    if oldest_reader > known.len() as u64 {
        return Err(error!(
            Store,
            "the store was upgraded by packhost {release} and needs a newer release than this one; it was left as it is"
        ));
    }
    Ok(version as usize)
}

pub(super) async fn migrate(backend: &Backend, known: &'static [Migration]) -> Result<()> {
    if backend.once(Mode::Read, move |tx: Tx| async move { version(&tx, known).await }).await?
        >= known.len()
    {
        return Ok(());
    }
    backend.once(Mode::Write, move |tx: Tx| async move { apply(&tx, known).await }).await
}

async fn apply(tx: &Tx, known: &[Migration]) -> Result<()> {
    if let Connection::Postgres(_) = tx.0 {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Backend;
    use crate::store::sqlite::Sqlite;

    #[tokio::test]
    async fn an_older_release_goes_on_after_an_additive_migration_but_not_a_breaking_one() {
        const ALL: &[Migration] = &[
            Migration {
                sql: "CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (7)",
                oldest_reader: 1,
            },
            Migration { sql: "ALTER TABLE t ADD COLUMN b BIGINT", oldest_reader: 1 },
            Migration { sql: "ALTER TABLE t RENAME a TO c", oldest_reader: 3 },
        ];
        let folder = tempfile::tempdir().unwrap();
        let backend = Backend::Sqlite(Sqlite::open(folder.path().join("store.db")).await.unwrap());
        for release in [1, 2, 1, 3] {
            migrate(&backend, &ALL[..release]).await.unwrap();
        }
        assert!(
            migrate(&backend, &ALL[..2]).await.unwrap_err().to_string().contains("newer release")
        );
        let kept = backend.once(Mode::Read, |tx: Tx| async move {
            tx.query_one("SELECT c FROM t", &[]).await?.unwrap().next::<u64>()
        });
        assert_eq!(kept.await.unwrap(), 7);
    }
}
