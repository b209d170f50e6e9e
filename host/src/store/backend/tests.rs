//! What SQLite and the migrations must do that no end-to-end test can show.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use super::database::Database;
use super::job::Access;
use crate::config::Config;
use crate::error::error;
use crate::store::sql::{Statement, Tx};
use crate::store::tables::schema::Migration;

fn database(folder: &Path) -> Database {
    Database::new(&Config::from_toml("store = 'new/store.db'", folder).unwrap())
}

fn access() -> Access {
    Access::new("acme", "test")
}

/// Killing a process cannot show a weak setting, so the settings themselves are the test.
#[tokio::test]
async fn the_file_is_private_and_commits_are_durable() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/store.db");
    let store = database(folder.path());
    let settings = store.write(access(), |tx: Tx| async move {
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
    let store = database(folder.path());
    store
        .write(access(), |tx: Tx| async move { tx.script("CREATE TABLE t (n BIGINT)").await })
        .await
        .unwrap();
    let jobs = (0..100_u64).map(|n| {
        store.write(access(), move |tx: Tx| async move {
            tx.execute("INSERT INTO t VALUES ($1)", &[n.into()]).await?;
            if n % 2 == 0 { Ok(()) } else { Err(error!(Conflict, "odd")) }
        })
    });
    let outcomes = futures_util::future::join_all(jobs).await;
    assert_eq!(outcomes.iter().flatten().count(), 50);
    let sum = store.read("acme", |tx: Tx| async move {
        tx.query_one("SELECT sum(n) FROM t", &[]).await?.unwrap().next::<u64>()
    });
    assert_eq!(sum.await.unwrap(), 2450);
}

#[tokio::test]
async fn a_failed_batch_leaves_nothing_and_spares_its_group() {
    let folder = tempfile::tempdir().unwrap();
    let store = database(folder.path());
    let create =
        |tx: Tx| async move { tx.script("CREATE TABLE t (n BIGINT CHECK (n < 100))").await };
    store.write(access(), create).await.unwrap();
    let insert = |n: u64| Statement::new("INSERT INTO t VALUES ($1)", &[n.into()]);
    let batches = (0..100).map(|n| store.apply(access(), [insert(n), insert(n % 2 * 100)].into()));
    let outcomes = futures_util::future::join_all(batches).await;
    assert_eq!(outcomes.iter().flatten().count(), 50);
    let sum = |tx: Tx| async move { tx.value::<u64>("SELECT sum(n) FROM t", &[]).await };
    assert_eq!(store.read("acme", sum).await.unwrap(), 2450);
}

#[tokio::test]
async fn a_slow_group_whose_commit_fails_is_told_so() {
    let folder = tempfile::tempdir().unwrap();
    let store = database(folder.path());
    let create = "CREATE TABLE t (n BIGINT PRIMARY KEY, m BIGINT REFERENCES t DEFERRABLE INITIALLY DEFERRED)";
    store.write(access(), move |tx: Tx| async move { tx.script(create).await }).await.unwrap();
    let jobs = (0..6_u64).map(|n| {
        store.write(access(), move |tx: Tx| async move {
            std::thread::sleep(Duration::from_millis(20));
            tx.execute("INSERT INTO t VALUES ($1, -1)", &[n.into()]).await
        })
    });
    assert!(futures_util::future::join_all(jobs).await.iter().all(Result::is_err));
}

#[tokio::test]
async fn a_busy_writer_lets_another_on_the_same_file_take_turns() {
    let folder = tempfile::tempdir().unwrap();
    let [busy, other] = [(); 2].map(|()| database(folder.path()));
    let create = |tx: Tx| async move { tx.script("CREATE TABLE t (who TEXT)").await };
    busy.write(access(), create).await.unwrap();
    let write = async |store: &Database, who: &'static str| {
        let insert = move |tx: Tx| async move {
            std::thread::sleep(Duration::from_millis(20));
            tx.execute("INSERT INTO t VALUES ($1)", &[who.into()]).await
        };
        store.write(access(), insert).await.unwrap();
    };
    let keep_writing = async || {
        loop {
            write(&busy, "busy").await;
        }
    };
    let write_five = async {
        for _ in 0..5 {
            write(&other, "other").await;
        }
    };
    tokio::select! {
        _ = futures_util::future::join_all([(); 8].map(|()| keep_writing())) => {}
        () = write_five => {}
    }
    let count = other.read("acme", |tx: Tx| async move {
        tx.query_one("SELECT count(*) FROM t", &[]).await?.unwrap().next::<u64>()
    });
    let count = count.await.unwrap();
    assert!(count < 100, "five writes waited for {count}");
}

#[tokio::test]
async fn an_older_release_goes_on_after_an_additive_migration_but_not_a_breaking_one() {
    const ALL: &[Migration] = &[
        Migration { sql: "CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (7)", oldest_reader: 1 },
        Migration { sql: "ALTER TABLE t ADD COLUMN b BIGINT", oldest_reader: 1 },
        Migration { sql: "ALTER TABLE t RENAME a TO c", oldest_reader: 3 },
    ];
    let folder = tempfile::tempdir().unwrap();
    let release = |known: usize| {
        let mut database = database(folder.path());
        database.migrations = &ALL[..known];
        database
    };
    for known in [1, 2, 1, 3] {
        release(known).describe().await.unwrap();
    }
    assert!(release(2).describe().await.unwrap_err().to_string().contains("newer release"));
    let latest = release(3);
    let kept = latest.read("acme", |tx: Tx| async move {
        tx.query_one("SELECT c FROM t", &[]).await?.unwrap().next::<u64>()
    });
    assert_eq!(kept.await.unwrap(), 7);
}
