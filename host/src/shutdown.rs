//! [`Shutdown`].

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::error::{Result, error};

/// How the parts of a host learn that it is stopping, and how it waits for them. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    stopping: CancellationToken,
    /// Cancelled when the host can wait no longer for the store to take an answer.
    out_of_patience: CancellationToken,
    /// Runs, and the writes in flight that outlive them.
    tasks: TaskTracker,
}

impl Shutdown {
    pub(crate) fn has_begun(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// A token that is cancelled when the shutdown begins.
    pub(crate) fn token(&self) -> CancellationToken {
        self.stopping.child_token()
    }

    /// Drops the work, and fails, when the shutdown begins.
    pub(crate) async fn interrupt<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let output = self.stopping.run_until_cancelled(work).await;
        output.ok_or_else(|| error!(Stopped, "the host was told to stop"))
    }

    /// Drops the work, and gives `None`, once the shutdown has waited for as long as it may.
    pub(crate) async fn while_patient<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.out_of_patience.run_until_cancelled(work).await
    }

    /// Starts a task that the shutdown waits for.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tasks.spawn(task)
    }

    /// Like [`Shutdown::spawn`], for new work, which a stopping host refuses.
    pub(crate) fn try_spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Result<JoinHandle<T>> {
        if self.has_begun() {
            return Err(error!(Stopped, "the host is shutting down"));
        }
        Ok(self.spawn(task))
    }

    /// Begins the shutdown and waits for every task. A store that is down gets `patience`.
    pub(crate) async fn drain(&self, patience: Duration) {
        self.stopping.cancel();
        self.tasks.close();
        if tokio::time::timeout(patience, self.tasks.wait()).await.is_err() {
            self.out_of_patience.cancel();
            self.tasks.wait().await;
        }
    }
}
