//! [`Mirror`]: this process's copy of the store's tenants and keys. No I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use crate::store::{KeyRow, TenantRow, TenantStatus};
use crate::tenants::{Tenant, TenantKey};
use crate::time::now_ms;

/// A stored tenant, which is decrypted and checked when it is first needed.
pub(super) struct Mirrored {
    pub row: TenantRow,
    pub tenant: OnceCell<Arc<Tenant>>,
}

#[derive(Default)]
pub(super) struct Mirror {
    tenants: HashMap<String, Arc<Mirrored>>,
    keys: HashMap<[u8; 32], KeyRow>,
    /// It has every change up to this number.
    pub revision: u64,
    /// It has every change that was committed before this.
    pub as_of: Option<Instant>,
}

impl Mirror {
    pub(super) fn is_newer_than(&self, age: Duration) -> bool {
        self.as_of.is_some_and(|as_of| as_of.elapsed() < age)
    }

    pub(super) fn tenant(&self, name: &str) -> Option<Arc<Mirrored>> {
        self.tenants.get(name).cloned()
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.tenants.keys().cloned().collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tenants.is_empty()
    }

    pub(super) fn key(&self, sha256: &[u8; 32]) -> Option<TenantKey> {
        let KeyRow { tenant, revision, record, .. } = self.keys.get(sha256)?;
        let is_this_tenants = *revision > self.tenants.get(tenant)?.row.first_revision;
        let has_expired = record.expires_at.is_some_and(|at| at <= now_ms());
        let key = TenantKey::new(tenant, &record.name, record.scopes.iter().copied());
        (is_this_tenants && !has_expired).then(|| TenantKey { user: record.user.clone(), ..key })
    }

    /// Returns whether the tenant that it replaces had been used.
    pub(super) fn update_tenant(&mut self, row: TenantRow) -> bool {
        let replaced = match row.status {
            TenantStatus::Active => {
                let name = row.name.clone();
                self.tenants.insert(name, Arc::new(Mirrored { row, tenant: OnceCell::new() }))
            }
            TenantStatus::Erasing | TenantStatus::Erased => {
                let removed = self.tenants.remove(&row.name);
                if removed.is_some() {
                    self.keys.retain(|_, key| key.tenant != row.name);
                }
                removed
            }
        };
        replaced.is_some_and(|old| old.tenant.initialized())
    }

    pub(super) fn update_key(&mut self, key: KeyRow) {
        if key.is_revoked {
            self.keys.remove(&key.sha256);
        } else {
            self.keys.insert(key.sha256, key);
        }
    }

    /// Has each tenant checked again when it is next needed. Names those that had been used.
    pub(super) fn unload_tenants(&mut self) -> Vec<String> {
        let mut used = Vec::new();
        for (name, mirrored) in &mut self.tenants {
            if mirrored.tenant.initialized() {
                used.push(name.clone());
            }
            *mirrored = Arc::new(Mirrored { row: mirrored.row.clone(), tenant: OnceCell::new() });
        }
        used
    }
}
