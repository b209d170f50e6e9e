//! Starts a server's process.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::crashes::Crashes;
use super::process::{Environment, Process};
use crate::config::{Server, StdioEndpoint};
use crate::mcp::fault::Fault;
use crate::mcp::resources::ClientResources;
use crate::mcp::secrets::Secrets;
use crate::sync::lock;

/// A call waits this long for a restart. If the next is further off, it fails at once.
const LONGEST_WAIT_FOR_RESTART: Duration = Duration::from_secs(1);

/// Starts one tenant's process for one server, as often as needed.
pub(in crate::mcp) struct Launcher {
    server: Arc<Server>,
    config: StdioEndpoint,
    secrets: Secrets,
    resources: Arc<ClientResources>,
    crashes: Arc<Mutex<Crashes>>,
}

impl Launcher {
    pub(in crate::mcp) fn new(
        server: Arc<Server>,
        config: &StdioEndpoint,
        secrets: Secrets,
        resources: Arc<ClientResources>,
    ) -> Self {
        Self { server, config: config.clone(), secrets, resources, crashes: Arc::default() }
    }

    pub(in crate::mcp) async fn launch(&self) -> Result<Process, Fault> {
        let wait = lock(&self.crashes).wait();
        match wait {
            Some((wait, crash)) if wait > LONGEST_WAIT_FOR_RESTART => {
                let fault = Fault::not_sent(
                    "restarting",
                    "its process keeps exiting, and will be started again later",
                );
                return Err(Fault {
                    detail: crash.detail,
                    retry_after_ms: Some(wait.as_millis() as u64),
                    ..fault
                });
            }
            Some((wait, _)) => tokio::time::sleep(wait).await,
            None => {}
        }
        let environment = self.environment().await?;
        let slot = self.resources.processes.slot(self.server.connect_timeout).await?;
        Process::start(
            &self.server,
            &self.config,
            environment,
            slot,
            &self.resources,
            &self.resources.shares.of(&self.secrets.tenant),
            &self.crashes,
        )
    }

    /// False once the process has ended, or a secret in its environment was rotated.
    pub(in crate::mcp) async fn is_current(&self, process: &Process) -> Result<bool, Fault> {
        Ok(process.is_running() && process.environment == self.environment().await?)
    }

    async fn environment(&self) -> Result<Environment, Fault> {
        let mut environment = Vec::new();
        for (name, source) in &self.config.env {
            environment.push((name.clone(), self.secrets.resolve(source).await?));
        }
        Ok(environment)
    }
}
