//! [`LiveConfig`], and what of a config can change while a host runs.

use std::sync::{Arc, Mutex};

use super::validated::Config;
use crate::sync::lock;

/// The config that is in force. Its clones change with it.
#[derive(Clone)]
pub(crate) struct LiveConfig(Arc<Mutex<Arc<Config>>>);

impl LiveConfig {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        Self(Arc::new(Mutex::new(config)))
    }

    pub(crate) fn get(&self) -> Arc<Config> {
        lock(&self.0).clone()
    }

    pub(crate) fn set(&self, config: Arc<Config>) {
        *lock(&self.0) = config;
    }
}

/// Gives `new` the running values of the keys that only a restart can change, and names those that differed.
pub(crate) fn keep_fixed_keys(new: &mut Config, running: &Config) -> Vec<&'static str> {
    fn keep<T: Clone + PartialEq>(new: &mut T, running: &T) -> bool {
        std::mem::replace(new, running.clone()) != *running
    }
    let service = &running.service;
    let differed = [
        ("listen", keep(&mut new.service.listen, &service.listen)),
        ("compile_time", keep(&mut new.service.compile_time, &service.compile_time)),
        ("compile_memory", keep(&mut new.service.compile_memory, &service.compile_memory)),
        ("store", keep(&mut new.store, &running.store)),
        ("store_timeout", keep(&mut new.store_timeout, &running.store_timeout)),
        ("cache", keep(&mut new.cache, &running.cache)),
        ("encryption_key", keep(&mut new.encryption_key, &running.encryption_key)),
        ("lease", keep(&mut new.lease, &running.lease)),
        ("park_after", keep(&mut new.park_after, &running.park_after)),
        ("retention", keep(&mut new.retention, &running.retention)),
        ("max_runs", keep(&mut new.max_runs, &running.max_runs)),
        ("max_memory", keep(&mut new.max_memory, &running.max_memory)),
        ("max_processes", keep(&mut new.max_processes, &running.max_processes)),
        ("openwop", keep(&mut new.openwop, &running.openwop)),
    ];
    differed.into_iter().filter(|(_, has_differed)| *has_differed).map(|(key, _)| key).collect()
}
