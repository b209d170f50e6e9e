//! SQLite: one writer thread, and some readers.

use std::fmt;
use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use tokio::sync::{Semaphore, oneshot};

use super::job::{Job, Lane};
use super::sqlite_checkpoints::Checkpoints;
use super::sqlite_space::Writer;
use super::sqlite_turnstile::Turnstile;
use super::sqlite_writer::{Queued, run_job, run_work, write_groups};
use super::work::{Output, erase, restore};
use crate::error::{Error, Result, error};
use crate::store::sql::SqliteConnection;
use crate::store::tables::schema;
use crate::store::tables::schema::Migration;
use crate::sync::lock;

/// More than one tenant may have at once.
const MAX_READERS: usize = 8;

pub(super) struct Sqlite {
    path: Arc<Path>,
    /// `None` once it is closed.
    open: Arc<Mutex<Option<Open>>>,
    room_to_read: Arc<Semaphore>,
}

struct Open {
    queue: mpsc::Sender<Queued>,
    writer: JoinHandle<()>,
    connection: Arc<Writer>,
    idle_readers: Vec<SqliteConnection>,
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf, known: &'static [Migration]) -> Result<Self> {
        tokio::task::spawn_blocking(move || {
            let path: Arc<Path> = path.into();
            create(&path).map_err(|why| {
                error!(Store, "cannot create the store {}: {why}", path.display())
            })?;
            let writer = SqliteConnection::connect(&path)?;
            // Before the first pragma, which would already change the file.
            let read_version = erase(move |tx| async move { schema::version(&tx, known).await });
            let version: usize = restore(run_work(&writer, &read_version)?)?;
            // Only a file with no table yet takes this at no cost.
            if version == 0 {
                writer.script("PRAGMA auto_vacuum = INCREMENTAL")?;
            }
            writer.script("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 0")?;
            let turnstile = Turnstile::of(&writer)?;
            let checkpoints = Checkpoints::new(path.clone());
            let connection = Arc::new(Writer::new(writer));
            let writers = connection.clone();
            let (queue, jobs) = mpsc::channel();
            let thread = std::thread::Builder::new().name("sqlite-writer".into());
            let writer = thread
                .spawn(move || write_groups(&writers, &turnstile, checkpoints, &jobs))
                .map_err(|why| error!(Internal, "{why}"))?;
            let open = Arc::new(Mutex::new(Some(Open { queue, writer, connection, idle_readers: Vec::new() })));
            Ok(Self { path, open, room_to_read: Arc::new(Semaphore::new(MAX_READERS)) })
        })
        .await?
    }

    pub(super) async fn run(&self, job: Job) -> Result<Output> {
        if job.lane == Lane::Read { self.read(job).await } else { self.write(job).await }
    }

    pub(super) async fn compact(&self, how: fn(&Writer) -> Result<()>) -> Result<()> {
        let connection = lock(&self.open).as_ref().ok_or_else(closed)?.connection.clone();
        tokio::task::spawn_blocking(move || how(&connection)).await?
    }

    async fn write(&self, job: Job) -> Result<Output> {
        let (reply, outcome) = oneshot::channel();
        if let Some(open) = &*lock(&self.open) {
            let _ = open.queue.send(Queued { job, reply });
        } else {
            return Err(closed());
        }
        outcome.await.map_err(|_| closed())?
    }

    async fn read(&self, job: Job) -> Result<Output> {
        let room = self.room_to_read.clone().acquire_owned().await;
        let idle = lock(&self.open).as_mut().ok_or_else(closed)?.idle_readers.pop();
        let open = self.open.clone();
        let path = self.path.clone();
        let read = move || {
            let _room = room;
            let reader = idle.map_or_else(|| SqliteConnection::connect(&path), Ok)?;
            let outcome = run_job(&reader, &job);
            if let Some(open) = &mut *lock(&open) {
                open.idle_readers.push(reader);
            }
            outcome
        };
        tokio::task::spawn_blocking(read).await?
    }

    pub(super) async fn close(&self) {
        let Some(Open { queue, writer, connection, idle_readers }) = lock(&self.open).take() else {
            return;
        };
        drop((idle_readers, connection, queue));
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
