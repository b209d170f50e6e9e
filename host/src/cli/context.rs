//! What every command that needs a host works with.

use std::sync::Arc;

use super::args::{Options, WritingArgs};
use super::prompt::Prompt;
use super::terminal::{Terminal, shell_word};
use crate::error::{ErrorKind, Result, error};
use crate::host::{Host, TenantHost};

/// What every command works with.
pub(super) struct Context {
    pub host: Host,
    pub options: Options,
    pub terminal: Arc<Terminal>,
    /// Set if a person is there to ask.
    pub prompt: Option<Arc<Prompt>>,
}

impl Context {
    /// The tenant of `--tenant`, or else all of them, those in the store too.
    pub(super) async fn tenants(&self) -> Result<Vec<TenantHost>> {
        if self.options.tenant.is_some() {
            return self.configured_tenants().await;
        }
        self.host.tenants().await?.into_iter().map(|tenant| self.for_user(tenant)).collect()
    }

    /// The tenant of `--tenant`, or else the config's, for which no store is needed.
    pub(super) async fn configured_tenants(&self) -> Result<Vec<TenantHost>> {
        let all = self.host.configured_tenants().await?;
        let Some(name) = &self.options.tenant else {
            return all.into_iter().map(|tenant| self.for_user(tenant)).collect();
        };
        let tenant = self.host.tenant(name).await.map_err(|why| match why.kind() {
            ErrorKind::NotFound => error!(NotFound, "{why}; the config has: {}", names(&all)),
            _ => why,
        })?;
        Ok(vec![self.for_user(tenant)?])
    }

    /// The tenant as the user of `--user`, if there is one.
    fn for_user(&self, tenant: TenantHost) -> Result<TenantHost> {
        match &self.options.user {
            Some(user) => tenant.for_user(user).map_err(|why| why.about("--user")),
            None => Ok(tenant),
        }
    }

    /// The whole command that logs in to a server.
    pub(super) fn login_command(
        &self,
        tenant: &str,
        user: Option<&str>,
        server_id: &str,
    ) -> String {
        let mut command =
            format!("packhost login {}{}", shell_word(server_id), self.repeated_flags());
        if self.host.sole_tenant().as_deref() != Some(tenant) {
            command += &format!(" --tenant {tenant}");
        }
        command + &user.map(|user| format!(" --user {}", shell_word(user))).unwrap_or_default()
    }

    /// The tenant of `--tenant`, or else the config's only one.
    pub(super) async fn tenant(&self) -> Result<TenantHost> {
        match <[_; 1]>::try_from(self.configured_tenants().await?) {
            Ok([only]) => Ok(only),
            Err(all) => Err(error!(Invalid, "choose a tenant with --tenant: {}", names(&all))),
        }
    }

    /// Likewise, for starting a run.
    pub(super) async fn tenant_writing(&self, writing: WritingArgs) -> Result<TenantHost> {
        let tenant =
            self.tenant().await?.with_writes(writing.writes.map(Into::into).unwrap_or_default());
        Ok(if writing.throwaway_ledger { tenant.with_throwaway_ledger() } else { tenant })
    }

    /// The tenant that a run's or an effect's id names, and the id in full.
    pub(super) async fn owner_of(&self, id: &str) -> Result<(TenantHost, String)> {
        let tenant = match id.split_once('/') {
            Some((name, _)) if self.options.tenant.is_none() => {
                self.for_user(self.host.tenant(name).await?)?
            }
            _ => self.tenant().await?,
        };
        let id = if id.contains('/') { id.to_owned() } else { format!("{}/{id}", tenant.name()) };
        Ok((tenant, id))
    }

    /// What another command needs to find the same store and servers.
    pub(super) fn repeated_flags(&self) -> String {
        let mut flags = String::new();
        let mut add = |flag: &str, value: &str| flags += &format!(" {flag} {}", shell_word(value));
        if let Some(path) = self.options.config.as_ref().filter(|path| *path != "packhost.toml") {
            add("--config", &path.to_string_lossy());
        }
        for path in &self.options.mcp_config {
            add("--mcp-config", &path.to_string_lossy());
        }
        for (id, url) in self.options.server.iter().filter_map(|pair| pair.split_once('=')) {
            let shown = if may_hold_secret(url) { "URL" } else { url };
            add("--server", &format!("{id}={shown}"));
        }
        flags
    }
}

/// A token may be in the query, or in any path but the usual ones.
fn may_hold_secret(url: &str) -> bool {
    let Ok(url) = url::Url::parse(url) else { return true };
    url.query().is_some() || !matches!(url.path(), "/" | "/mcp")
}

/// Who is at the command line, for the audit.
pub(super) fn actor() -> String {
    let user = std::env::var("USER")
        .unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
    format!("{user} (command line)")
}

fn names(tenants: &[TenantHost]) -> String {
    tenants.iter().map(TenantHost::name).collect::<Vec<_>>().join(", ")
}
