//! [`StartedRun`].

use tokio::task::JoinHandle;

use crate::error::Result;
use crate::runs::Run;

/// A run that [`TenantHost::start`](crate::TenantHost::start) set going. Dropping this does not stop it.
#[derive(Debug)]
pub struct StartedRun {
    pub(super) run_id: String,
    pub(super) task: JoinHandle<Result<Run>>,
}

impl StartedRun {
    /// `<tenant>/<opaque>`.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// Waits until the run ends or waits, and gives what [`TenantHost::run`](crate::TenantHost::run) would.
    pub async fn outcome(self) -> Result<Run> {
        self.task.await?
    }
}
