//! Ways in for this repository's benchmarks and fuzzing. None of it is promised to embedders.

use crate::error::{Result, error};
use crate::host::Host;
use crate::json::Json;
use crate::packs::Pack;

/// Runs a node in a fresh sandbox under the host's limits, with no store and no servers.
pub async fn invoke_alone(host: &Host, pack: &Pack, node: &str, input: &Json) -> Result<Json> {
    let setup = host.loader().isolated(host.config().limits);
    pack.program().invoke(setup, node, input).await.map_err(|why| error!(Pack, "{why}"))
}
