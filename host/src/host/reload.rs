//! Puts a new config in force, whole or not at all.

use std::sync::Arc;

use serde::Serialize;

use super::parts::{Parts, check_providers, read_pins, start_verifying};
use super::scheduler::Scheduler;
use crate::config::{Config, keep_fixed_keys};
use crate::error::Result;
use crate::run_state::HostKind;

/// What came of [`Host::reload`](crate::Host::reload).
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reloaded {
    /// The keys that were changed, but keep their old values until the host is started again.
    pub needs_restart: Vec<&'static str>,
}

pub(super) async fn reload(parts: &Arc<Parts>, mut config: Config) -> Result<Reloaded> {
    let _alone = parts.reloading.lock().await;
    let needs_restart = keep_fixed_keys(&mut config, &parts.config.get());
    let config = Arc::new(config);
    check_providers(&config, &parts.provider_ids)?;
    let pins = read_pins(&config).await?;
    let packs = parts.packs.load_for(config.clone()).await?;

    // Nothing fails from here on, and nothing waits before all four have changed.
    parts.config.set(config);
    parts.packs.replace(packs);
    parts.upstreams.set_pins(pins);
    parts.directory.reconfigure().await;

    if parts.kind != HostKind::CommandLine {
        start_verifying(
            &parts.directory.without_stored().await.unwrap_or_default(),
            &parts.upstreams,
        );
    }
    if parts.kind == HostKind::Service
        && let Err(why) = Scheduler::new(parts.clone()).store_configured().await
    {
        tracing::warn!("the config's schedules are as they were; reload again: {why}");
    }
    Ok(Reloaded { needs_restart })
}
