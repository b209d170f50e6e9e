//! What all the clients of one host share.

use std::collections::HashMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::provider::ToolProvider;
use super::secrets::Vault;
use super::stdio::pool::Pool;
use crate::share::Shares;

pub(crate) struct ClientResources {
    pub vault: Option<Arc<dyn Vault>>,
    /// By server id.
    pub(super) providers: HashMap<String, Arc<dyn ToolProvider>>,
    pub(super) processes: Pool,
    pub(super) shares: Arc<Shares>,
    /// The tasks that keep sessions and child processes.
    pub(super) keepers: TaskTracker,
    pub(super) stop: CancellationToken,
}

impl ClientResources {
    pub(crate) fn new(
        max_processes: usize,
        vault: Option<Arc<dyn Vault>>,
        providers: HashMap<String, Arc<dyn ToolProvider>>,
        shares: Arc<Shares>,
    ) -> Self {
        Self {
            shares,
            vault,
            providers,
            processes: Pool::new(max_processes),
            keepers: TaskTracker::new(),
            stop: CancellationToken::new(),
        }
    }

    /// Ends every session and child process.
    pub(crate) async fn shutdown(&self) {
        self.stop.cancel();
        self.keepers.close();
        self.keepers.wait().await;
    }
}
