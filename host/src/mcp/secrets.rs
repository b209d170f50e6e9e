//! Looks secrets up when they are needed, so that a rotated one applies at once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::fault::{CREDENTIAL_UNAVAILABLE, Fault};
use super::process_group::{ProcessGroup, locate};
use crate::config::{Origin, Secret, Server, Source};
use crate::text;

const MAX_SECRET_SIZE: u64 = 64 << 10;
/// A shorter value is a setting such as `warn`, and looking for it in text would find it everywhere.
pub(super) const SHORTEST_SECRET: usize = 6;

/// An embedder's store of secrets, which the config names as `{ vault = "NAME" }`.
#[async_trait::async_trait]
pub trait Vault: Send + Sync + 'static {
    /// The tenant's secret with this name. Called for each attempt, unless the config gives
    /// a `ttl`. The error goes to the operator's log, so it must hold no secret.
    /// For `encryption_key`, the tenant is empty.
    async fn secret(
        &self,
        tenant: &str,
        name: &str,
    ) -> Result<Secret, Box<dyn std::error::Error + Send + Sync>>;
}

/// The secrets of one tenant for one server, or the host's own.
pub(crate) struct Secrets {
    pub tenant: String,
    folder: PathBuf,
    /// Short of the call's own, so that a slow lookup is not blamed on the server.
    pub patience: Duration,
    vault: Option<Arc<dyn Vault>>,
    /// Locked during a lookup, so that concurrent calls make only one.
    kept: Mutex<HashMap<Source, (Secret, Instant)>>,
}

impl Secrets {
    pub(super) fn new(tenant: &str, server: &Server, vault: Option<Arc<dyn Vault>>) -> Self {
        let patience = server.connect_timeout.min(server.timeout / 3);
        Self {
            tenant: tenant.to_owned(),
            folder: server.folder.clone(),
            patience,
            vault,
            kept: Mutex::default(),
        }
    }

    /// A vault is asked for these in the name of no tenant.
    pub(crate) fn of_host(folder: PathBuf, vault: Option<Arc<dyn Vault>>) -> Self {
        const PATIENCE: Duration = Duration::from_secs(10);
        Self { tenant: String::new(), folder, patience: PATIENCE, vault, kept: Mutex::default() }
    }

    pub(crate) async fn resolve(&self, source: &Source) -> Result<Secret, Fault> {
        let Some(ttl) = source.ttl else {
            return self.look_up(&source.origin).await.map_err(unavailable);
        };
        let mut kept = self.kept.lock().await;
        if let Some((secret, since)) = kept.get(source)
            && since.elapsed() < ttl
        {
            return Ok(secret.clone());
        }
        let secret = self.look_up(&source.origin).await.map_err(unavailable)?;
        kept.insert(source.clone(), (secret.clone(), Instant::now()));
        Ok(secret)
    }

    /// Drops what is being kept, after a server has rejected it.
    pub(super) async fn forget(&self, is_rejected: impl Fn(&Source) -> bool) {
        self.kept.lock().await.retain(|source, _| !is_rejected(source));
    }

    async fn look_up(&self, origin: &Origin) -> Result<Secret, String> {
        let found = tokio::time::timeout(self.patience, self.find(origin)).await;
        found.map_err(
            |_| "looking it up takes more than `connect_timeout`, or a third of `timeout`",
        )?
    }

    async fn find(&self, origin: &Origin) -> Result<Secret, String> {
        let (found, place) = match origin {
            Origin::Literal(text) => return Ok(text.clone()),
            Origin::Stored(text) => (text.expose().to_owned(), "the stored secret".to_owned()),
            Origin::Env(name) => {
                let value =
                    std::env::var(name).map_err(|_| format!("the variable {name} is not set"))?;
                (value, format!("the variable {name}"))
            }
            Origin::File(path) => {
                let full = self.folder.join(path);
                let read = tokio::task::spawn_blocking(move || text::read_file(&full)).await;
                (read.map_err(|why| why.to_string())??, path.display().to_string())
            }
            Origin::Command { program, args } => {
                let mut command = Command::new(locate(program, &self.folder));
                command.args(args.iter().map(Secret::expose)).current_dir(&self.folder);
                let output = run(command).await.map_err(|why| format!("`{program}` {why}"))?;
                (output, format!("the output of `{program}`"))
            }
            Origin::HeadersHelper { script, env, folder } => {
                let mut command = Command::new("sh");
                command.args(["-c", script.expose()]).current_dir(folder);
                command.envs(env.iter().map(|(name, value)| (name, value.expose())));
                let output = run(command).await.map_err(|why| format!("`headersHelper` {why}"))?;
                (output, "the output of `headersHelper`".to_owned())
            }
            Origin::Vault(name) => {
                let vault = self
                    .vault
                    .as_ref()
                    .ok_or("this host has no vault; use `env`, `file` or `command`")?;
                let secret = vault.secret(&self.tenant, name).await;
                return secret.map_err(|why| format!("the vault has no `{name}`: {why}"));
            }
        };
        match found.trim() {
            "" => Err(format!("{place} is empty")),
            long if long.len() as u64 > MAX_SECRET_SIZE => {
                Err(format!("{place} is larger than 64 KiB"))
            }
            secret => Ok(Secret::new(secret)),
        }
    }
}

/// What a command prints. Its stderr is dropped, as that may hold the secret.
async fn run(mut command: Command) -> Result<String, String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (_group, mut child) =
        ProcessGroup::spawn(&mut command).map_err(|why| format!("cannot be started: {why}"))?;
    let mut output = String::new();
    if let Some(stdout) = child.stdout.take() {
        let mut stdout = stdout.take(MAX_SECRET_SIZE * 2);
        stdout
            .read_to_string(&mut output)
            .await
            .map_err(|_| "printed something that is not text")?;
    }
    match child.wait().await {
        Ok(status) if status.success() => Ok(output),
        Ok(status) => Err(format!("failed ({status}); run it by hand to see why")),
        Err(why) => Err(format!("failed: {why}")),
    }
}

pub(super) fn unavailable(why: impl std::fmt::Display) -> Fault {
    Fault::not_sent(CREDENTIAL_UNAVAILABLE, "its credential is not available").because(why)
}
