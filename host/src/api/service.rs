//! [`Service`].

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::configurable::ConfigurableReader;
use super::listener::Connections;
use super::metrics::Metrics;
use super::routes;
use super::state::Api;
use crate::error::{Result, error};
use crate::host::{Host, HostBuilder};
use crate::logins::Rekeyed;
use crate::packs::check_workflows;

/// The longest that runs may go on after the order to stop. The rest is for writes in flight.
const LONGEST_GRACE: Duration = Duration::from_secs(5);
/// For the responses of the requests that a shutdown cuts short.
const LAST_RESPONSE_TIME: Duration = Duration::from_millis(500);

/// `packhost serve`, for embedders. Any number of them can share one PostgreSQL.
///
/// Either give it a listener with [`Service::serve`], or mount [`Service::router`] in a server of
/// your own and keep [`Service::run`] going beside that.
pub struct Service(Arc<Api>);

impl Service {
    /// Builds the host, opens its store, and loads the config's packs.
    pub async fn new(host: HostBuilder) -> Result<Self> {
        let metrics = Arc::new(Metrics::new());
        let host = host.for_service(metrics.clone()).build().await?;
        host.store().wait_until_writable().await?;
        host.check_encryption_key().await?;
        log_warnings(&host).await?;
        check_workflows(&host.config(), &host.pack_directory().configured().await?)?;
        host.read_stored_tenants().await?;
        host.scheduler().store_configured().await?;
        Ok(Self(Arc::new(Api {
            configurable: ConfigurableReader::new(host.config().openwop)?,
            host,
            metrics,
            draining: CancellationToken::new(),
            last_probe: None.into(),
            address: OnceLock::new(),
        })))
    }

    /// The host behind it.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Every route of the API, each with its checks of keys, hosts and origins, to merge into an
    /// axum 0.8 router or nest under a prefix. It has no fallback, so other paths stay yours.
    ///
    /// Limits on connections and on slow clients are then your server's to set.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        routes::router(&self.0)
    }

    /// What [`Service::serve`] does beside answering requests: it resumes the runs that are due
    /// and fires schedules until `stop` completes, and then drains.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        tokio::select! {
            () = stop => {}
            () = self.work_in_background() => {}
        }
        self.drain(&Connections::default()).await
    }

    /// Serves, and resumes the runs that other hosts have lost, until `stop` completes. Then it
    /// drains within `drain_timeout`, and hands back what is unfinished for another host to resume.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
        let connections = Connections::default();
        if let Ok(address) = listener.local_addr() {
            let _ = self.0.address.set(address);
        }
        let router = routes::with_fallback(self.router());
        tokio::select! {
            () = stop => {}
            () = connections.accept(&listener, router, &self.0) => {}
            () = self.work_in_background() => {}
        }
        drop(listener);
        self.drain(&connections).await
    }

    /// It never ends.
    async fn work_in_background(&self) {
        let host = self.host();
        tokio::join!(
            host.adopter().run_forever(),
            host.scheduler().run_forever(),
            rekey_logins(host)
        );
    }

    async fn drain(&self, connections: &Connections) -> Result<()> {
        let host = self.host();
        self.0.draining.cancel();
        tracing::info!(runs = host.held_runs(), "draining");
        // A write that starts at the end of the grace must still have its whole `timeout`.
        let config = host.config();
        let limit = config.drain_timeout;
        let timeouts = config.servers.by_id.values().map(|server| server.timeout);
        let grace =
            (limit.saturating_sub(timeouts.max().unwrap_or_default()) / 2).min(LONGEST_GRACE);
        let finish = async {
            connections.closed().await;
            while host.held_runs() > 0 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        let drain = async {
            let _ = tokio::time::timeout(grace, finish).await;
            host.shutdown().await;
            let _ = tokio::time::timeout(LAST_RESPONSE_TIME, connections.closed()).await;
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

async fn rekey_logins(host: &Host) {
    match host.rekey_logins().await {
        Ok(Rekeyed { locked: 0, rekeyed: 0 }) => {}
        Ok(Rekeyed { locked: 0, rekeyed }) => {
            tracing::info!(rekeyed, "every login is under the newest key")
        }
        Ok(Rekeyed { locked, .. }) => {
            tracing::warn!(
                locked,
                "some logins were encrypted with a key that `encryption_key` lacks"
            );
        }
        Err(why) => tracing::warn!("logins cannot be used: {why}"),
    }
}

async fn log_warnings(host: &Host) -> Result<()> {
    for warning in host.store().warnings().await? {
        tracing::warn!("{warning}");
    }
    for tenant in host.configured_tenants().await? {
        for (server, grant) in &tenant.principal().tenant.grants {
            if let Some(warning) = &grant.warning {
                tracing::warn!(tenant = tenant.name(), server, "{warning}");
            }
        }
    }
    Ok(())
}
