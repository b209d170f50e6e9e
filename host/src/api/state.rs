//! What every handler shares.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::configurable::ConfigurableReader;
use super::metrics::Metrics;
use crate::error::Result;
use crate::host::Host;

pub(super) struct Api {
    pub host: Host,
    pub configurable: ConfigurableReader,
    pub metrics: Arc<Metrics>,
    /// Cancelled when the service begins to drain.
    pub draining: CancellationToken,
    /// When the last probe for `/readyz` began, and what came of it.
    pub last_probe: Mutex<Option<(Instant, Result<()>)>>,
    /// Where it listens, once it has been given a listener.
    pub address: OnceLock<SocketAddr>,
}

impl Api {
    /// Where a browser reaches the service, with no slash at the end.
    pub(super) fn public_url(&self) -> String {
        let service = &self.host.config().service;
        if let Some(url) = &service.public_url {
            return url.as_str().trim_end_matches('/').to_owned();
        }
        let mut address = *self.address.get().unwrap_or(&service.listen);
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}")
    }
}
