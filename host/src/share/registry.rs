//! [`Shares`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::cpu::Cpu;
use super::memory::{Budget, Memory};
use super::transit::{Transit, TransitBudget};
use crate::sync::lock;

/// One tenant's. It outlasts any change to the tenant's limits.
pub(crate) struct Share {
    pub cpu: Arc<Cpu>,
    pub memory: Arc<Memory>,
    pub transit: Transit,
}

/// Every tenant's [`Share`].
pub(crate) struct Shares {
    held: Arc<Budget>,
    arriving: TransitBudget,
    by_tenant: Mutex<HashMap<String, Arc<Share>>>,
}

impl Shares {
    /// A quarter of `max_memory` is for replies that are arriving, and the rest for what is held.
    pub(crate) fn new(max_memory: usize) -> Self {
        Self {
            held: Budget::new(max_memory).into(),
            arriving: TransitBudget::new(max_memory / 4),
            by_tenant: Mutex::default(),
        }
    }

    pub(crate) fn of(&self, tenant: &str) -> Arc<Share> {
        let mut by_tenant = lock(&self.by_tenant);
        if let Some(share) = by_tenant.get(tenant) {
            return share.clone();
        }
        by_tenant.entry(tenant.to_owned()).or_insert(self.unnamed()).clone()
    }

    pub(crate) fn forget(&self, tenant: &str) {
        lock(&self.by_tenant).remove(tenant);
    }

    /// For work that is no tenant's.
    pub(crate) fn unnamed(&self) -> Arc<Share> {
        Arc::new(Share {
            cpu: Cpu::new().into(),
            memory: Memory::new(self.held.clone()).into(),
            transit: self.arriving.share(),
        })
    }
}
