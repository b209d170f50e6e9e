//! What SQLite and the migrations must do that no end-to-end test can show.

use std::os::unix::fs::PermissionsExt;

use super::either::Backend;
use super::sqlite::Sqlite;
use super::work::Mode;
use crate::error::error;
use crate::store::sql::Tx;
use crate::store::tables::schema::Migration;

/// Killing a process cannot show a weak setting, so the settings themselves are the test.
#[tokio::test]
async fn the_file_is_private_and_commits_are_durable() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/store.db");
    let store = Backend::Sqlite(Sqlite::open(path.clone()).await.unwrap());
    let settings = store.once(Mode::Write, |tx: Tx| async move {
        let mut row = tx
            .query_one("SELECT * FROM pragma_journal_mode, pragma_synchronous", &[])
            .await?
            .unwrap();
        Ok((row.next::<String>()?, row.next::<u64>()?))
    });
    assert_eq!(settings.await.unwrap(), ("wal".into(), 2));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_failed_job_leaves_nothing_and_spares_its_group() {
    let folder = tempfile::tempdir().unwrap();
    let store = Backend::Sqlite(Sqlite::open(folder.path().join("store.db")).await.unwrap());
    store
        .once(Mode::Write, |tx: Tx| async move { tx.script("CREATE TABLE t (n BIGINT)").await })
        .await
        .unwrap();
    let jobs = (0..100_u64).map(|n| {
        store.once(Mode::Write, move |tx: Tx| async move {
            tx.execute("INSERT INTO t VALUES ($1)", &[n.into()]).await?;
            if n % 2 == 0 { Ok(()) } else { Err(error!(Conflict, "odd")) }
        })
    });
    let outcomes = futures_util::future::join_all(jobs).await;
    assert_eq!(outcomes.iter().flatten().count(), 50);
    let sum = store.once(Mode::Read, |tx: Tx| async move {
        tx.query_one("SELECT sum(n) FROM t", &[]).await?.unwrap().next::<u64>()
    });
    assert_eq!(sum.await.unwrap(), 2450);
}

#[tokio::test]
async fn an_older_release_goes_on_after_an_additive_migration_but_not_a_breaking_one() {
    const ALL: &[Migration] = &[
        Migration { sql: "CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (7)", oldest_reader: 1 },
        Migration { sql: "ALTER TABLE t ADD COLUMN b BIGINT", oldest_reader: 1 },
        Migration { sql: "ALTER TABLE t RENAME a TO c", oldest_reader: 3 },
    ];
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::Sqlite(Sqlite::open(folder.path().join("store.db")).await.unwrap());
    for release in [1, 2, 1, 3] {
        backend.migrate(&ALL[..release]).await.unwrap();
    }
    assert!(backend.migrate(&ALL[..2]).await.unwrap_err().to_string().contains("newer release"));
    let kept = backend.once(Mode::Read, |tx: Tx| async move {
        tx.query_one("SELECT c FROM t", &[]).await?.unwrap().next::<u64>()
    });
    assert_eq!(kept.await.unwrap(), 7);
}
