//! `serve`.

use std::collections::BTreeSet;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::SignalKind;
use tokio_util::task::AbortOnDropHandle;

use super::args::Options;
use super::config_file::{config_path, read_config};
use super::signals::Signals;
use super::status::Status;
use super::terminal::Terminal;
use crate::api::Service;
use crate::config::{Config, Key};
use crate::error::{Result, error};
use crate::host::{Host, Reloaded};
use crate::tenants::new_key;

pub(super) async fn serve(
    mut config: Config,
    options: Options,
    terminal: &Terminal,
) -> Result<Status> {
    let address = config.service.listen;
    let as_json = options.json;
    let mut stop = Signals::of(&[SignalKind::interrupt(), SignalKind::terminate()])?;
    let hangups = Signals::of(&[SignalKind::hangup()])?;
    if !has_keys(&config) && !address.ip().is_loopback() {
        return Err(error!(
            Config,
            "there are no API keys, so the host will not listen on {address}; `packhost key` makes one"
        ));
    }
    let made_key = (!has_keys(&config)).then(new_key);
    let temporary = made_key.as_ref().map(|(_, sha256)| *sha256);
    prepare(&mut config, temporary);
    raise_open_file_limit();

    let service =
        Service::new(Host::builder(config).export_traces().compiler(own_binary())).await?;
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
    let reloads = reload_on_each(hangups, service.host().clone(), options, temporary);
    let _reloading = AbortOnDropHandle::new(tokio::spawn(reloads));
    service.serve(listener, stop.next()).await.map(|()| Status::Done)
}

/// Each connection is a file, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}

fn has_keys(config: &Config) -> bool {
    !config.service.operators.is_empty()
        || config.tenants.values().any(|tenant| !tenant.keys.is_empty())
}

/// Logs a config's warnings, and gives it the `temporary` operator's key if it has none.
fn prepare(config: &mut Config, temporary: Option<[u8; 32]>) {
    if let Some(sha256) = temporary.filter(|_| !has_keys(config)) {
        let key = Key { name: "temporary".into(), sha256, scopes: BTreeSet::new(), user: None };
        config.service.operators.push(key);
    }
    for skipped in config.skipped_servers() {
        tracing::warn!(server = skipped.name, "left out: {}", skipped.reason);
    }
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
}

async fn reload_on_each(
    mut hangups: Signals,
    host: Host,
    options: Options,
    temporary: Option<[u8; 32]>,
) {
    loop {
        hangups.next().await;
        let options = Options { config: config_path(&options, None), ..options.clone() };
        let reload = async {
            let mut config = tokio::task::spawn_blocking(move || read_config(&options)).await??;
            prepare(&mut config, temporary);
            host.reload(config).await
        };
        match reload.await {
            Ok(Reloaded { needs_restart }) if needs_restart.is_empty() => {
                tracing::info!("reloaded the config")
            }
            Ok(Reloaded { needs_restart }) => tracing::warn!(
                "reloaded the config, but only a restart can change `{}`",
                needs_restart.join("`, `")
            ),
            Err(why) => tracing::error!(
                "the old config stays in force, since the new one cannot be used: {why}"
            ),
        }
    }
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
