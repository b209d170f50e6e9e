//! SQLite's writer thread, which commits what has queued up in one transaction.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::job::{Applied, Job, Lane, Task};
use super::sqlite_checkpoints::Checkpoints;
use super::sqlite_space::Writer;
use super::sqlite_turnstile::Turnstile;
use super::turns::SLICE;
use super::work::{Output, Work, erase};
use super::writer_time::WriterTime;
use crate::error::{Result, error};
use crate::store::sql::{SqliteConnection, Tx};
use crate::time::Moment;

pub(super) struct Queued {
    pub job: Job,
    pub reply: oneshot::Sender<Result<Output>>,
}

pub(super) fn write_groups(
    writer: &Writer,
    turnstile: &Turnstile,
    mut checkpoints: Checkpoints,
    arriving: &mpsc::Receiver<Queued>,
) {
    let mut waiting = Vec::new();
    let mut time = WriterTime::default();
    loop {
        if waiting.is_empty() {
            let Ok(first) = arriving.recv() else { return };
            waiting.push(first);
        }
        waiting.extend(arriving.try_iter());
        let group = take_group(&mut waiting, &time);
        if group.is_empty() {
            // All who wait are resting.
            std::thread::sleep(Duration::from_millis(1));
            continue;
        }
        let connection = writer.blocking_lock();
        let begun = Instant::now();
        let savepoints = if group.len() == 1 { Savepoints::None } else { Savepoints::ForWork };
        let committed = transact(&connection, turnstile, &group, savepoints, &mut time);
        let turns = committed
            .unwrap_or_else(|why| group.iter().map(|_| Turn::Done(Err(why.clone()))).collect());
        drop(connection);
        time.end_transaction(begun, Instant::now());
        // Only after the commit, so that nobody acts on what may yet be lost.
        let mut put_off = Vec::new();
        for (queued, turn) in group.into_iter().zip(turns) {
            match turn {
                Turn::Done(outcome) => drop(queued.reply.send(outcome)),
                Turn::PutOff => put_off.push(queued),
            }
        }
        waiting.splice(..0, put_off);
        checkpoints.after_transaction(writer, begun.elapsed());
    }
}

/// The oldest jobs of each lane, up to a slice of each. So no lane can hold up another.
fn take_group(waiting: &mut Vec<Queued>, time: &WriterTime) -> Vec<Queued> {
    let now = Instant::now();
    let mut weights = [0; Lane::ALL.len()];
    let is_taken = |Queued { job, .. }: &mut Queued| {
        let weight = &mut weights[job.lane as usize];
        let is_taken = *weight < SLICE && time.may_write(&job.tenant, now);
        if is_taken {
            *weight += job.weight();
        }
        is_taken
    };
    let mut group: Vec<_> = waiting.extract_if(.., is_taken).collect();
    // If a tenant's time runs out, its least urgent jobs are the ones that are put off.
    group.sort_by_key(|queued| queued.job.lane);
    group
}

/// What became of one job of a group.
enum Turn {
    Done(Result<Output>),
    PutOff,
}

/// Which jobs can fail without the others. A savepoint copies every page that is changed under it.
#[derive(Clone, Copy)]
enum Savepoints {
    /// For a job that is alone.
    None,
    /// A batch hardly ever fails. If one does, the group is run again with `ForAll`.
    ForWork,
    ForAll,
}

/// Runs the jobs in one transaction, and ends it.
fn transact(
    connection: &SqliteConnection,
    turnstile: &Turnstile,
    group: &[Queued],
    savepoints: Savepoints,
    time: &mut WriterTime,
) -> Result<Vec<Turn>> {
    let ran =
        turnstile.begin(connection).and_then(|()| run_jobs(connection, group, savepoints, time));
    let failure = match ran {
        Ok(Ran::All(turns)) => match connection.execute("COMMIT", &[]) {
            Ok(_) => return Ok(turns),
            Err(why) => Some(why),
        },
        Ok(Ran::BatchFailed) => None,
        Err(why) => Some(why),
    };
    let _ = connection.script("ROLLBACK");
    if let Some(why) = failure {
        return Err(why);
    }
    // Or the jobs would be put off for the time that was undone.
    time.undo_transaction();
    transact(connection, turnstile, group, Savepoints::ForAll, time)
}

enum Ran {
    All(Vec<Turn>),
    /// It had no savepoint, so the whole transaction must be undone.
    BatchFailed,
}

fn run_jobs(
    connection: &SqliteConnection,
    group: &[Queued],
    savepoints: Savepoints,
    time: &mut WriterTime,
) -> Result<Ran> {
    let mut turns = Vec::new();
    for Queued { job, .. } in group {
        let start = Instant::now();
        if !time.may_write(&job.tenant, start) {
            turns.push(Turn::PutOff);
            continue;
        }
        let outcome = match (savepoints, &job.task) {
            (Savepoints::None, _) => Ok(run_job(connection, job)?),
            (Savepoints::ForWork, Task::Batch(_)) => match run_job(connection, job) {
                Ok(output) => Ok(output),
                Err(_) => return Ok(Ran::BatchFailed),
            },
            _ => run_under_savepoint(connection, job)?,
        };
        turns.push(Turn::Done(outcome));
        time.charge_job(&job.tenant, start, Instant::now());
    }
    Ok(Ran::All(turns))
}

/// The outer error ends the whole transaction, and the inner one only this job.
fn run_under_savepoint(connection: &SqliteConnection, job: &Job) -> Result<Result<Output>> {
    connection.execute("SAVEPOINT job", &[])?;
    let outcome = run_job(connection, job);
    if let Err(why) = &outcome {
        // After some errors SQLite has rolled the whole transaction back by itself.
        if !connection.is_in_transaction() {
            return Err(why.clone());
        }
        connection.execute("ROLLBACK TO job", &[])?;
    }
    connection.execute("RELEASE job", &[])?;
    Ok(outcome)
}

pub(super) fn run_job(connection: &SqliteConnection, job: &Job) -> Result<Output> {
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
pub(super) fn run_work(connection: &SqliteConnection, work: &Work) -> Result<Output> {
    let done = work(Tx::Sqlite(connection.clone())).now_or_never();
    done.unwrap_or_else(|| {
        Err(error!(Internal, "a transaction waited for something other than the store"))
    })
}
