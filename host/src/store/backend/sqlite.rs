//! SQLite: one writer thread that commits what has queued up in one transaction, and some readers.

use std::fmt;
use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use futures_util::FutureExt;
use tokio::sync::{Semaphore, oneshot};

use super::job::{Applied, Job, Lane, Task};
use super::turns::SLICE;
use super::work::{Output, Work, erase};
use crate::error::{Error, Result, error};
use crate::store::sql::{SqliteConnection, Tx};
use crate::store::tables::schema;
use crate::store::tables::schema::Migration;
use crate::sync::lock;
use crate::time::Moment;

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
            run_work(&writer, &erase(move |tx| async move { schema::version(&tx, known).await }))?;
            writer.script("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 4000")?;
            let (queue, jobs) = mpsc::channel();
            let thread = std::thread::Builder::new().name("sqlite-writer".into());
            let writer = thread
                .spawn(move || write_groups(&writer, &jobs))
                .map_err(|why| error!(Internal, "{why}"))?;
            let open = Arc::new(Mutex::new(Some(Open { queue, writer, idle_readers: Vec::new() })));
            Ok(Self { path, open, room_to_read: Arc::new(Semaphore::new(MAX_READERS)) })
        })
        .await?
    }

    pub(super) async fn run(&self, job: Job) -> Result<Output> {
        if job.lane == Lane::Read { self.read(job).await } else { self.write(job).await }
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
        let Some(Open { queue, writer, idle_readers }) = lock(&self.open).take() else { return };
        drop((idle_readers, queue));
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

struct Queued {
    job: Job,
    reply: oneshot::Sender<Result<Output>>,
}

fn write_groups(connection: &SqliteConnection, arriving: &mpsc::Receiver<Queued>) {
    let mut waiting = Vec::new();
    loop {
        if waiting.is_empty() {
            let Ok(first) = arriving.recv() else { return };
            waiting.push(first);
        }
        waiting.extend(arriving.try_iter());
        let group = take_group(&mut waiting);
        let outcomes = commit(connection, &group).unwrap_or_else(|why| {
            let _ = connection.script("ROLLBACK");
            group.iter().map(|_| Err(why.clone())).collect()
        });
        // Only after the commit, so that nobody acts on what may yet be lost.
        for (queued, outcome) in group.into_iter().zip(outcomes) {
            let _ = queued.reply.send(outcome);
        }
    }
}

/// The oldest jobs of each lane, up to a slice of each. So no lane can hold up another.
fn take_group(waiting: &mut Vec<Queued>) -> Vec<Queued> {
    let mut weights = [0; Lane::ALL.len()];
    let has_room = |Queued { job, .. }: &mut Queued| {
        let weight = &mut weights[job.lane as usize];
        let has_room = *weight < SLICE;
        *weight += job.weight();
        has_room
    };
    waiting.extract_if(.., has_room).collect()
}

fn commit(connection: &SqliteConnection, group: &[Queued]) -> Result<Vec<Result<Output>>> {
    let run = |sql| connection.execute(sql, &[]).map(drop);
    run("BEGIN IMMEDIATE")?;
    // A savepoint copies every page that is changed under it, and a job that is alone needs none.
    if let [Queued { job, .. }] = group {
        let output = run_job(connection, job)?;
        return run("COMMIT").map(|()| vec![Ok(output)]);
    }
    let mut outcomes = Vec::new();
    for Queued { job, .. } in group {
        run("SAVEPOINT job")?;
        let outcome = run_job(connection, job);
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

fn run_job(connection: &SqliteConnection, job: &Job) -> Result<Output> {
    let statements = match &job.task {
        Task::Work(work) => return run_work(connection, work),
        Task::Batch(statements) => statements.clone(),
    };
    let begun = Moment::now();
    let apply =
        move |tx: Tx| async move { Ok(Applied { counts: tx.apply(&statements).await?, begun }) };
    run_work(connection, &erase(apply))
}

/// No statement here ever suspends, so the work is done in one poll.
fn run_work(connection: &SqliteConnection, work: &Work) -> Result<Output> {
    let done = work(Tx::Sqlite(connection.clone())).now_or_never();
    done.unwrap_or_else(|| {
        Err(error!(Internal, "a transaction waited for something other than the store"))
    })
}
