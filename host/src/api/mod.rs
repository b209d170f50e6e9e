//! The HTTP API: turns requests into calls on [`Host`], and shows the answer.

mod call;
mod console;
mod discovery;
mod effects;
mod events;
mod guard;
mod health;
mod interrupts;
mod listener;
mod mcp;
mod metrics;
mod openapi;
mod overview;
mod packs;
mod reply;
mod routes;
mod runs;
mod state;
mod tools;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use mcp::serve_stdio;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::state::Api;
use crate::error::{Result, error};
use crate::host::{Host, HostBuilder};

/// The longest that runs may go on after the order to stop. The rest is for writes in flight.
const LONGEST_GRACE: Duration = Duration::from_secs(5);

/// `packhost serve`, for embedders. Any number of them can share one PostgreSQL.
pub struct Service(Arc<Api>);

impl Service {
    /// Builds the host, opens its store, and loads the config's packs.
    pub async fn new(host: HostBuilder) -> Result<Self> {
        let (host, metrics) =
            (host.for_service().build().await?, Arc::new(metrics::Metrics::new()));
        host.probe_store().await?;
        host.store_warnings().await.iter().for_each(|warning| tracing::warn!("{warning}"));
        let type_ids: Vec<_> = host
            .packs()
            .await?
            .iter()
            .flat_map(|pack| pack.tools())
            .map(|node| node.type_id)
            .collect();
        if let Some((name, target)) =
            host.config().workflows.iter().find(|(_, target)| !type_ids.contains(target))
        {
            return Err(error!(
                Config,
                "workflow `{name}`: no pack in `packs` has the node `{target}`"
            ));
        }
        host.measure_with(metrics.clone());
        Ok(Self(Arc::new(Api { host, metrics, draining: CancellationToken::new() })))
    }

    /// The host behind it.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Serves, and resumes the runs that other hosts have lost, until `stop` completes. Then it
    /// drains within `drain_timeout`, and hands back what is unfinished for another host to resume.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
        let Self(api) = self;
        let connections = listener::Connections::default();
        tokio::select! {
            () = stop => {}
            () = connections.accept(&listener, routes::router(&api), &api) => {}
            () = api.host.adopt_orphans_forever() => {}
        }
        drop(listener);
        api.draining.cancel();
        let limit = api.host.config().drain_timeout;
        tracing::info!(runs = api.host.held_runs(), "draining");
        // A write that starts at the end of the grace must still have its whole `timeout`.
        let slowest = api
            .host
            .config()
            .servers
            .values()
            .map(|server| server.timeout)
            .max()
            .unwrap_or_default();
        let grace = (limit.saturating_sub(slowest) / 2).min(LONGEST_GRACE);
        let drain = async {
            let finish = async {
                connections.closed().await;
                while api.host.held_runs() > 0 {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            };
            let _ = tokio::time::timeout(grace, finish).await;
            api.host.shutdown().await;
            let _ = tokio::time::timeout(Duration::from_millis(500), connections.closed()).await;
        };
        let drained = tokio::time::timeout(limit, drain).await;
        drained.map_err(|_| {
            error!(
                Stopped,
                "writes were still in flight after `drain_timeout`, and will be unknown"
            )
        })
    }
}
