//! Group commit on PostgreSQL: whatever has queued up shares one transaction, and its statements
//! are pipelined. A member that fails, or waits for a lock, sends each back to try alone.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::pool::ConnectionPool;
use super::work::{Mode, Output, Work, erase, restore};
use crate::store::sql::Tx;

/// For the groups ahead, and then its own.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const MAX_GROUP: usize = 128;
/// Some groups do their work while another waits for the disk. More only make the groups smaller.
const GROUPS_AT_ONCE: usize = 3;

type Member = (Work, oneshot::Sender<Output>);

pub(super) struct Groups(mpsc::UnboundedSender<Member>);

impl Groups {
    pub(super) fn start(pool: ConnectionPool) -> Self {
        let (queue, members) = mpsc::unbounded_channel();
        tokio::spawn(form_groups(pool, members));
        Self(queue)
    }

    /// `None` if the group failed. It may then still be committed.
    pub(super) async fn join(&self, work: Work) -> Option<Output> {
        let (reply, outcome) = oneshot::channel();
        self.0.send((work, reply)).ok()?;
        tokio::time::timeout(LONGEST_WAIT, outcome).await.ok()?.ok()
    }
}

async fn form_groups(pool: ConnectionPool, mut members: mpsc::UnboundedReceiver<Member>) {
    let turns = Arc::new(Semaphore::new(GROUPS_AT_ONCE));
    while let Ok(turn) = turns.clone().acquire_owned().await {
        let mut group = Vec::new();
        if members.recv_many(&mut group, MAX_GROUP).await == 0 {
            return;
        }
        group.retain(|(_, reply)| !reply.is_closed());
        tokio::spawn(commit_group(pool.clone(), group, turn));
    }
}

async fn commit_group(pool: ConnectionPool, group: Vec<Member>, turn: OwnedSemaphorePermit) {
    let (works, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
    let all = erase(move |tx: Tx| {
        try_join_all(works.iter().map(|work| work(tx.clone())).collect::<Vec<_>>())
    });
    let committed = pool.run(all, Mode::Shared).await.and_then(restore::<Vec<Output>>);
    drop(turn);
    for (reply, output) in replies.into_iter().zip(committed.unwrap_or_default()) {
        let _ = reply.send(output);
    }
}
