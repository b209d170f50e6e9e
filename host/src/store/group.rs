//! Group commit on PostgreSQL: whatever has queued up shares one transaction, and its statements
//! are pipelined. A member that fails, or waits for a lock, sends each back to try alone.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::postgres::Connections;
use super::sql::Tx;
use super::work::{Mode, Output, Work, erase, restore};

/// For the groups ahead, and then its own.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const MAX_GROUP: usize = 128;
/// Some groups do their work while another waits for the disk. More only make the groups smaller.
const GROUPS_AT_ONCE: usize = 3;

type Member = (Work, oneshot::Sender<Output>);

pub(super) struct Groups(mpsc::UnboundedSender<Member>);

impl Groups {
    pub(super) fn start(connections: Connections) -> Self {
        let (queue, mut members) = mpsc::unbounded_channel::<Member>();
        tokio::spawn(async move {
            let turns = Arc::new(Semaphore::new(GROUPS_AT_ONCE));
            while let Ok(turn) = turns.clone().acquire_owned().await
                && let mut group = Vec::new()
                && members.recv_many(&mut group, MAX_GROUP).await > 0
            {
                let (connections, (works, replies)): (_, (Vec<_>, Vec<_>)) = (
                    connections.clone(),
                    group.into_iter().filter(|(_, reply)| !reply.is_closed()).unzip(),
                );
                tokio::spawn(async move {
                    let all = erase(move |tx: Tx| {
                        try_join_all(works.iter().map(|work| work(tx.clone())).collect::<Vec<_>>())
                    });
                    let committed =
                        connections.run(all, Mode::Shared).await.and_then(restore::<Vec<Output>>);
                    drop(turn);
                    for (reply, output) in replies.into_iter().zip(committed.unwrap_or_default()) {
                        let _ = reply.send(output);
                    }
                });
            }
        });
        Self(queue)
    }

    /// `None` if the group failed. It may then still be committed.
    pub(super) async fn join(&self, work: Work) -> Option<Output> {
        let (reply, outcome) = oneshot::channel();
        self.0.send((work, reply)).ok()?;
        tokio::time::timeout(LONGEST_WAIT, outcome).await.ok()?.ok()
    }
}
