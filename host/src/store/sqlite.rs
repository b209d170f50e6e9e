//! SQLite: one writer thread that commits whatever has queued up in one transaction.

use std::fmt;
use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::FutureExt;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};
use tokio::sync::oneshot;

use super::schema;
use super::sql::{Cell, Connection, Dialect, Param, Tx};
use super::work::{Output, Work, erase};
use crate::error::{Error, ErrorKind, Result, error};
use crate::sync::lock;

const MAX_GROUP: usize = 256;
/// How long one try waits for another process's transaction.
const BUSY_TIME: Duration = Duration::from_secs(1);

pub(super) struct Sqlite {
    path: Arc<Path>,
    /// `None` once it is closed.
    open: Mutex<Option<Open>>,
}

struct Open {
    queue: mpsc::Sender<Job>,
    writer: JoinHandle<()>,
    reader: Session,
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf) -> Result<Self> {
        tokio::task::spawn_blocking(move || {
            let path: Arc<Path> = path.into();
            create(&path).map_err(|why| {
                error!(Store, "cannot create the store {}: {why}", path.display())
            })?;
            let writer = Session::connect(&path)?;
            // Before the first pragma, which would already change the file.
            writer.run(&erase(|tx| async move { schema::version(&tx, schema::MIGRATIONS).await }))?;
            writer.script("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 4000")?;
            let reader = Session::connect(&path)?;
            let (queue, jobs) = mpsc::channel();
            let thread = std::thread::Builder::new().name("sqlite-writer".into());
            let writer = thread
                .spawn(move || write_groups(&writer, &jobs))
                .map_err(|why| error!(Internal, "{why}"))?;
            Ok(Self { path, open: Mutex::new(Some(Open { queue, writer, reader })) })
        })
        .await?
    }

    pub(super) async fn write(&self, work: Work) -> Result<Output> {
        let (reply, outcome) = oneshot::channel();
        if let Some(open) = &*lock(&self.open) {
            let _ = open.queue.send(Job { work, reply });
        } else {
            return Err(closed());
        }
        outcome.await.map_err(|_| closed())?
    }

    pub(super) async fn read(&self, work: Work) -> Result<Output> {
        let reader =
            lock(&self.open).as_ref().map(|open| open.reader.clone()).ok_or_else(closed)?;
        tokio::task::spawn_blocking(move || reader.run(&work)).await?
    }

    pub(super) async fn close(&self) {
        let Some(Open { queue, writer, reader }) = lock(&self.open).take() else { return };
        drop((queue, reader));
        let _ = tokio::task::spawn_blocking(move || writer.join()).await;
    }
}

impl fmt::Display for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SQLite, {}", self.path.display())
    }
}

fn closed() -> Error {
    error!(Stopped, "the host has shut down")
}

/// Makes the file private before SQLite sees it; its log files inherit the mode.
fn create(path: &Path) -> std::io::Result<()> {
    if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // SQLite syncs the file's folder, but a power cut could still lose that folder itself.
        for above in folder.ancestors().skip(1).filter_map(|above| std::fs::File::open(above).ok())
        {
            let _ = above.sync_all();
        }
        if folder.ends_with(".packhost") {
            std::fs::write(folder.join(".gitignore"), "*\n")?;
        }
    }
    // Closing any descriptor of a file drops this process's locks on it, so only a new file is opened.
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(why) if why.kind() != std::io::ErrorKind::AlreadyExists => Err(why),
        _ => Ok(()),
    }
}

struct Job {
    work: Work,
    reply: oneshot::Sender<Result<Output>>,
}

fn write_groups(session: &Session, jobs: &mpsc::Receiver<Job>) {
    while let Ok(first) = jobs.recv() {
        let group: Vec<_> = std::iter::once(first).chain(jobs.try_iter()).take(MAX_GROUP).collect();
        let outcomes = commit(session, &group).unwrap_or_else(|why| {
            let _ = session.script("ROLLBACK");
            group.iter().map(|_| Err(why.clone())).collect()
        });
        // Only after the commit, so that nobody acts on what may yet be lost.
        for (job, outcome) in group.into_iter().zip(outcomes) {
            let _ = job.reply.send(outcome);
        }
    }
}

fn commit(session: &Session, group: &[Job]) -> Result<Vec<Result<Output>>> {
    let (run, mut outcomes) = (|sql| session.execute(sql, &[]).map(drop), Vec::new());
    run("BEGIN IMMEDIATE")?;
    // A savepoint copies every page that is changed under it, and a job that is alone needs none.
    if let [job] = group {
        let output = session.run(&job.work)?;
        return run("COMMIT").map(|()| vec![Ok(output)]);
    }
    for job in group {
        run("SAVEPOINT job")?;
        let outcome = session.run(&job.work);
        if let Err(why) = &outcome {
            // After some errors SQLite has rolled the whole transaction back by itself.
            if lock(&session.connection).is_autocommit() {
                return Err(why.clone());
            }
            run("ROLLBACK TO job")?;
        }
        run("RELEASE job")?;
        outcomes.push(outcome);
    }
    run("COMMIT").map(|()| outcomes)
}

#[derive(Clone)]
pub(super) struct Session {
    connection: Arc<Mutex<rusqlite::Connection>>,
    path: Arc<Path>,
}

impl Session {
    fn connect(path: &Arc<Path>) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connect = || {
            let connection = rusqlite::Connection::open_with_flags(path, flags)?;
            connection.busy_timeout(BUSY_TIME)?;
            connection.set_prepared_statement_cache_capacity(128);
            // With less than FULL, a power cut can lose a claim whose write was sent.
            connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY",
            )?;
            Ok(connection)
        };
        let connection = connect().map_err(|why| classify(&why, path))?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), path: path.clone() })
    }

    /// No statement here ever suspends, so the work is done in one poll.
    fn run(&self, work: &Work) -> Result<Output> {
        let done = work(Tx(Connection::Sqlite(self.clone()))).now_or_never();
        done.unwrap_or_else(|| {
            Err(error!(Internal, "a transaction waited for something other than the store"))
        })
    }

    fn with<T>(
        &self,
        action: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        action(&lock(&self.connection)).map_err(|why| classify(&why, &self.path))
    }

    pub(super) fn script(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(DIALECT.of(sql)))
    }

    pub(super) fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.with(|connection| {
            Ok(connection.prepare_cached(DIALECT.of(sql))?.execute(params_from_iter(params))?
                as u64)
        })
    }

    pub(super) fn query(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Vec<Cell>>> {
        let cell = |value: ValueRef<'_>| match value {
            ValueRef::Integer(number) => Cell::Int(number),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec()),
            ValueRef::Null | ValueRef::Real(_) => Cell::Null,
        };
        self.with(|connection| {
            let mut statement = connection.prepare_cached(DIALECT.of(sql))?;
            let columns = statement.column_count();
            let rows = statement.query_map(params_from_iter(params), |row| {
                (0..columns).map(|column| row.get_ref(column).map(cell)).collect()
            });
            rows?.collect()
        })
    }
}

/// A write transaction locks the whole file, so rows need no locks.
static DIALECT: Dialect = Dialect::new(&[
    ("$", "?"),
    ("{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)"),
    ("{bytes}", "BLOB"),
    ("{for_update}", ""),
    ("{for_share}", ""),
]);

fn classify(error: &rusqlite::Error, path: &Path) -> Error {
    let (kind, problem) = match error.sqlite_error_code() {
        Some(
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::FileLockingProtocolFailed,
        ) => (ErrorKind::StoreUnavailable, "is locked by another process".into()),
        Some(ErrorCode::DiskFull) => {
            (ErrorKind::Store, "is full; free some space on its disk".into())
        }
        Some(ErrorCode::ReadOnly) => {
            (ErrorKind::Store, "is read-only; make it and its folder writable".into())
        }
        Some(ErrorCode::NotADatabase) => {
            (ErrorKind::Store, "is not a SQLite database; set `store` to another path".into())
        }
        Some(ErrorCode::SystemIoFailure) => {
            (ErrorKind::Store, "cannot be read or written; its disk may be full or failing".into())
        }
        _ => (ErrorKind::Store, format!("failed: {error}")),
    };
    Error::new(kind, format!("the store {} {problem}", path.display()))
}

impl ToSql for Param<'_> {
    fn to_sql(&self, place: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => number.to_sql(place),
            Self::Text(text) => text.to_sql(place),
            Self::Bytes(bytes) => bytes.to_sql(place),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::store::{Backend, Mode};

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
}
