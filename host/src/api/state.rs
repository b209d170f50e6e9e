//! What every handler shares.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;
use crate::host::Host;

pub(super) struct Api {
    pub host: Host,
    pub metrics: Arc<Metrics>,
    /// Cancelled when the service begins to drain.
    pub draining: CancellationToken,
}
