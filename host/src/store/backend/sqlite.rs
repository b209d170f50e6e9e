//! SQLite: one writer thread that commits whatever has queued up in one transaction.

use std::fmt;
use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::work::{Output, Work, erase};
use crate::error::{Error, Result, error};
use crate::store::sql::{SqliteConnection, Tx};
use crate::store::tables::schema;
use crate::sync::lock;

const MAX_GROUP: usize = 256;

pub(super) struct Sqlite {
    path: Arc<Path>,
    /// `None` once it is closed.
    open: Mutex<Option<Open>>,
}

struct Open {
    queue: mpsc::Sender<Job>,
    writer: JoinHandle<()>,
    reader: SqliteConnection,
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf) -> Result<Self> {
        tokio::task::spawn_blocking(move || {
            let path: Arc<Path> = path.into();
            create(&path).map_err(|why| {
                error!(Store, "cannot create the store {}: {why}", path.display())
            })?;
            let writer = SqliteConnection::connect(&path)?;
            // Before the first pragma, which would already change the file.
            run_work(&writer, &erase(|tx| async move { schema::version(&tx, schema::MIGRATIONS).await }))?;
            writer.script("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 4000")?;
            let reader = SqliteConnection::connect(&path)?;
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
        tokio::task::spawn_blocking(move || run_work(&reader, &work)).await?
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

fn write_groups(connection: &SqliteConnection, jobs: &mpsc::Receiver<Job>) {
    while let Ok(first) = jobs.recv() {
        let group: Vec<_> = std::iter::once(first).chain(jobs.try_iter()).take(MAX_GROUP).collect();
        let outcomes = commit(connection, &group).unwrap_or_else(|why| {
            let _ = connection.script("ROLLBACK");
            group.iter().map(|_| Err(why.clone())).collect()
        });
        // Only after the commit, so that nobody acts on what may yet be lost.
        for (job, outcome) in group.into_iter().zip(outcomes) {
            let _ = job.reply.send(outcome);
        }
    }
}

fn commit(connection: &SqliteConnection, group: &[Job]) -> Result<Vec<Result<Output>>> {
    let run = |sql| connection.execute(sql, &[]).map(drop);
    run("BEGIN IMMEDIATE")?;
    // A savepoint copies every page that is changed under it, and a job that is alone needs none.
    if let [job] = group {
        let output = run_work(connection, &job.work)?;
        return run("COMMIT").map(|()| vec![Ok(output)]);
    }
    let mut outcomes = Vec::new();
    for job in group {
        run("SAVEPOINT job")?;
        let outcome = run_work(connection, &job.work);
        if let Err(why) = &outcome {
            // After some errors SQLite has rolled the whole transaction back by itself.
            if !connection.is_in_transaction() {
                return Err(why.clone());
            }
            run("ROLLBACK TO job")?;
        }
        run("RELEASE job")?;
        outcomes.push(outcome);
    }
    run("COMMIT").map(|()| outcomes)
}

/// No statement here ever suspends, so the work is done in one poll.
fn run_work(connection: &SqliteConnection, work: &Work) -> Result<Output> {
    let done = work(Tx::Sqlite(connection.clone())).now_or_never();
    done.unwrap_or_else(|| {
        Err(error!(Internal, "a transaction waited for something other than the store"))
    })
}
