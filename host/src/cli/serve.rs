//! `serve` and `key`.

use std::collections::BTreeSet;

use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::args::Options;
use super::signals::Signals;
use super::status::Status;
use super::terminal::Terminal;
use crate::api::Service;
use crate::config::{Config, Key, Scope, check_user_name};
use crate::error::{Result, error};
use crate::host::Host;

pub(super) async fn serve(
    mut config: Config,
    terminal: &Terminal,
    as_json: bool,
) -> Result<Status> {
    let address = config.service.listen;
    let mut signals = Signals::listen()?;
    let has_keys = !config.service.operators.is_empty()
        || config.tenants.values().any(|tenant| !tenant.keys.is_empty());
    if !has_keys && !address.ip().is_loopback() {
        return Err(error!(
            Config,
            "there are no API keys, so the host will not listen on {address}; `packhost key` makes one"
        ));
    }
    let made_key = (!has_keys).then(new_key);
    if let Some((_, sha256)) = made_key {
        config.service.operators.push(Key {
            name: "temporary".into(),
            sha256,
            scopes: BTreeSet::new(),
            user: None,
        });
    }
    for skipped in config.skipped_servers() {
        tracing::warn!(server = skipped.name, "left out: {}", skipped.reason);
    }
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
    // Each connection is a file, and the usual soft limit is 1,024.
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: files.maximum, ..files },
    );

    let service = Service::new(Host::builder(config).compiler(own_binary())).await?;
    let cannot_listen =
        |why| error!(Config, "cannot listen on {address}: {why}; set `listen` to another address");
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let url = format!("http://{}", listener.local_addr().map_err(cannot_listen)?);
    tracing::info!(url, "listening");
    match made_key.map(|(key, _)| key) {
        key if as_json => terminal.print_json(&json!({ "url": url, "key": key }))?,
        Some(key) => terminal.print(&format!("Listening on {url}\nNo keys are configured. This operator's key lasts until the host stops: {key}"))?,
        None => terminal.print(&format!("Listening on {url}"))?,
    }
    service.serve(listener, signals.next()).await.map(|()| Status::Done)
}

/// On Linux this is the running binary even after an upgrade has replaced the file.
pub(super) fn own_binary() -> std::path::PathBuf {
    let running = std::path::PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    if running.exists() {
        running
    } else {
        std::env::current_exe().unwrap_or_else(|_| "packhost".into())
    }
}

fn new_key() -> (String, [u8; 32]) {
    let key = format!("ph_{}", hex::encode(rand::random::<[u8; 32]>()));
    let sha256 = Sha256::digest(&key).into();
    (key, sha256)
}

pub(super) fn key(
    name: &str,
    scopes: &[Scope],
    options: &Options,
    terminal: &Terminal,
) -> Result<Status> {
    let tenant = options.tenant.as_deref();
    options
        .user
        .as_deref()
        .map_or(Ok(()), check_user_name)
        .map_err(|why| error!(Invalid, "{why}"))?;
    let user = options.user.as_deref().map(|user| format!("\nuser = {}", toml::Value::from(user)));
    let (key, sha256) = new_key();
    let sha256 = hex::encode(sha256);
    let quoted = toml::Value::from(name);
    let config = match tenant {
        None if user.is_some() => {
            return Err(error!(
                Invalid,
                "an operator can act for any user; add --tenant NAME for one user's key"
            ));
        }
        None if !scopes.is_empty() => {
            return Err(error!(
                Invalid,
                "an operator has every scope; add --tenant NAME for a key with fewer"
            ));
        }
        None => format!("[[operators]]\nname = {quoted}\nsha256 = \"{sha256}\""),
        Some(tenant) => {
            let scopes =
                json!(if scopes.is_empty() { &[Scope::Runs, Scope::Tools] } else { scopes });
            format!(
                "[[tenants.{}.keys]]\nname = {quoted}\nsha256 = \"{sha256}\"\nscopes = {scopes}{}",
                json!(tenant),
                user.unwrap_or_default()
            )
        }
    };
    if tenant.is_some() {
        terminal.note("A tenant has only the servers that are listed under [tenants.NAME.servers], and with any tenant there is no `local`.");
    }
    if options.json {
        terminal.print_json(&json!({ "key": key, "sha256": sha256, "config": config }))?;
    } else {
        terminal.print(&format!("The key, which is not stored and is shown only now:\n\n{key}\n\nAdd this to packhost.toml:\n\n{config}"))?;
    }
    Ok(Status::Done)
}
