//! [`Groups`]: the batches that have queued up in one lane share a transaction.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::pool::Pool;
use super::session::LockWait;
use crate::error::{ErrorKind, Result, error};
use crate::store::backend::job::{Applied, Job, Lane, Pace, Task};
use crate::store::backend::turns::SLICE;
use crate::store::backend::work::Output;
use crate::store::sql::Statement;

/// Some groups do their work while another waits for the disk. More only make the groups smaller.
const GROUPS_AT_ONCE: usize = 3;
/// A heavier batch gains nothing from a group, and would hold the others up.
const HEAVIEST_MEMBER: usize = SLICE / 4;

/// What came of offering a job to a group.
pub(super) enum Joined {
    Done(Result<Output>),
    /// The job is given back, and nothing of it was committed.
    MustRunAlone(Job),
}

struct Member {
    job: Job,
    statements: Arc<[Statement]>,
    reply: oneshot::Sender<Joined>,
}

pub(super) struct Groups(mpsc::UnboundedSender<Member>);

impl Groups {
    pub(super) fn start(pool: Arc<Pool>, lane: Lane) -> Self {
        let (queue, members) = mpsc::unbounded_channel();
        tokio::spawn(form_groups(pool, lane, members));
        Self(queue)
    }

    pub(super) async fn join(&self, job: Job) -> Joined {
        let statements = match &job.task {
            Task::Batch(statements)
                if job.weight() <= HEAVIEST_MEMBER && job.pace == Pace::Quick =>
            {
                statements.clone()
            }
            _ => return Joined::MustRunAlone(job),
        };
        let (reply, outcome) = oneshot::channel();
        let _ = self.0.send(Member { job, statements, reply });
        outcome
            .await
            .unwrap_or_else(|_| Joined::Done(Err(error!(Stopped, "the host has shut down"))))
    }
}

async fn form_groups(pool: Arc<Pool>, lane: Lane, mut members: mpsc::UnboundedReceiver<Member>) {
    let at_once = if lane == Lane::Lease { 1 } else { GROUPS_AT_ONCE };
    let turns = Arc::new(Semaphore::new(at_once));
    while let Ok(turn) = turns.clone().acquire_owned().await {
        let Some(first) = members.recv().await else { return };
        // The runs that are about to commit join in, and a larger group is cheaper for each.
        if lane != Lane::Lease {
            tokio::task::yield_now().await;
        }
        let mut weight = first.job.weight();
        let mut group = vec![first];
        while weight < SLICE
            && let Ok(member) = members.try_recv()
        {
            weight += member.job.weight();
            group.push(member);
        }
        tokio::spawn(commit_group(pool.clone(), lane, group, turn));
    }
}

async fn commit_group(pool: Arc<Pool>, lane: Lane, group: Vec<Member>, turn: OwnedSemaphorePermit) {
    let committed = commit(&pool, lane, &group).await;
    drop(turn);
    let mut first = 0;
    for Member { job, statements, reply } in group {
        let own = first..first + statements.len();
        first = own.end;
        let _ = reply.send(match &committed {
            Ok(Applied { counts, begun }) => {
                let applied = Applied { counts: counts[own].to_vec(), begun: *begun };
                Joined::Done(Ok(Box::new(applied)))
            }
            // Each member now tries alone, and finds its own fault.
            Err(why) if why.kind() == ErrorKind::Busy => Joined::MustRunAlone(job),
            Err(why) => Joined::Done(Err(why.clone())),
        });
    }
}

/// Fails as `Busy` if the fault may be that of one member.
async fn commit(pool: &Pool, lane: Lane, group: &[Member]) -> Result<Applied> {
    let batches: Vec<_> = group.iter().map(|member| &*member.statements).collect();
    let lent = pool.lend(lane).await?;
    let commit = async {
        let committed = lent.session.commit(&batches, LockWait::InGroup).await;
        committed.map_err(|why| if lent.session.is_closed() { why } else { error!(Busy, "{why}") })
    };
    let outcome = lent.session.watch(Pace::Quick, commit).await;
    pool.take_back(lent, outcome.as_ref().err());
    outcome
}
