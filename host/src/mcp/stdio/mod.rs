//! The stdio transport: a supervised child process that speaks one message a line.

mod group;
pub(super) mod lines;
mod pool;
mod process;
mod stderr;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub(super) use group::Group;
pub(super) use pool::Pool;
pub(super) use process::Process;

use super::Shared;
use super::fault::Fault;
use super::secrets::Secrets;
use crate::config::{Secret, Server, StdioEndpoint};
use crate::sync::lock;

/// A call waits this long for a restart. If the next is further off, it fails at once.
const LONGEST_WAIT_FOR_RESTART: Duration = Duration::from_secs(1);

pub(super) type Environment = Vec<(String, Secret)>;

/// Starts one tenant's process for one server, as often as needed.
pub(super) struct Launcher {
    server: Arc<Server>,
    config: StdioEndpoint,
    secrets: Secrets,
    shared: Arc<Shared>,
    crashes: Arc<Mutex<Crashes>>,
}

/// Spaces out the restarts of a process that keeps dying.
#[derive(Default)]
pub(super) struct Crashes {
    in_a_row: u32,
    last: Option<(Instant, Fault)>,
}

impl Crashes {
    fn record(&mut self, lifetime: Duration, fault: Fault) {
        const HEALTHY_LIFETIME: Duration = Duration::from_secs(10);
        self.in_a_row =
            if lifetime < HEALTHY_LIFETIME { self.in_a_row.saturating_add(1) } else { 1 };
        self.last = Some((Instant::now(), fault));
    }

    /// The first restart is immediate; then the wait doubles from 100 ms to 30 s.
    fn wait(&self) -> Option<(Duration, Fault)> {
        let (when, fault) = self.last.as_ref()?;
        let pause = Duration::from_millis(100 << self.in_a_row.checked_sub(2)?.min(10))
            .min(Duration::from_secs(30));
        Some((pause.checked_sub(when.elapsed())?, fault.clone()))
    }
}

impl Launcher {
    pub(super) fn new(
        server: Arc<Server>,
        config: &StdioEndpoint,
        secrets: Secrets,
        shared: Arc<Shared>,
    ) -> Self {
        Self { server, config: config.clone(), secrets, shared, crashes: Arc::default() }
    }

    pub(super) async fn launch(&self) -> Result<Process, Fault> {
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
        let slot = self.shared.processes.slot(self.server.connect_timeout).await?;
        Process::start(self, environment, slot)
    }

    /// False once the process has ended, or a secret in its environment was rotated.
    pub(super) async fn is_current(&self, process: &Process) -> Result<bool, Fault> {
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

/// A program with a slash in its name is relative to `folder`; any other is on the `PATH`.
pub(super) fn locate(program: &str, folder: &Path) -> PathBuf {
    if program.contains('/') { folder.join(program) } else { program.into() }
}
