//! What every handler shares.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;
use crate::error::Result;
use crate::host::Host;

pub(super) struct Api {
    pub host: Host,
    pub metrics: Arc<Metrics>,
    /// Cancelled when the service begins to drain.
    pub draining: CancellationToken,
    /// When the last probe for `/readyz` began, and what came of it.
    pub last_probe: Mutex<Option<(Instant, Result<()>)>>,
}
