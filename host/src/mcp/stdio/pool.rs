//! The host-wide cap on child processes.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::mcp::fault::Fault;
use crate::mcp::inbox::Inbox;
use crate::sync::lock;

/// A process is not idle between the steps of its handshake and its first call.
const IDLE_ENOUGH: Duration = Duration::from_millis(100);

pub(in crate::mcp) struct Pool {
    slots: Arc<Semaphore>,
    running: Mutex<Vec<(Weak<Inbox>, CancellationToken)>>,
}

impl Pool {
    pub(in crate::mcp) fn new(size: usize) -> Self {
        Self { slots: Arc::new(Semaphore::new(size)), running: Mutex::default() }
    }

    /// Room for one more process, made if need be by stopping the one idle for longest.
    pub(super) async fn slot(&self, patience: Duration) -> Result<OwnedSemaphorePermit, Fault> {
        let make_room = async {
            while !self.stop_one_idle() {
                tokio::time::sleep(IDLE_ENOUGH).await;
            }
            tokio::time::sleep(patience).await;
        };
        let slot = tokio::select! {
            biased;
            slot = self.slots.clone().acquire_owned() => slot.ok(),
            _ = tokio::time::timeout(patience, make_room) => None,
        };
        slot.ok_or_else(|| {
            Fault::not_sent(
                "too-many-processes",
                "the host already runs `max_processes` busy servers",
            )
        })
    }

    pub(super) fn register(&self, inbox: &Arc<Inbox>, stop: CancellationToken) {
        let mut running = lock(&self.running);
        running.retain(|(inbox, _)| inbox.upgrade().is_some_and(|inbox| !inbox.is_closed()));
        running.push((Arc::downgrade(inbox), stop));
    }

    fn stop_one_idle(&self) -> bool {
        let running = lock(&self.running);
        let idle = running.iter().filter_map(|(inbox, stop)| {
            let inbox = inbox.upgrade()?;
            Some((inbox.idle_time()?, inbox, stop))
        });
        let Some((_, inbox, stop)) = idle.max_by_key(|(time, ..)| *time) else { return false };
        let is_closed = inbox.close_if_idle(IDLE_ENOUGH);
        if is_closed {
            stop.cancel();
        }
        is_closed
    }
}
