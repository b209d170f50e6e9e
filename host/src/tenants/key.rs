//! API keys.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::config::{Key, Scope};

/// Whose an API key is, and what it may do.
#[derive(Clone, Debug)]
pub struct TenantKey {
    pub(crate) tenant: String,
    pub(crate) name: String,
    pub(crate) scopes: BTreeSet<Scope>,
    pub(crate) user: Option<String>,
}

impl TenantKey {
    /// `name` is the key's own, which audits record.
    pub fn new(
        tenant: impl Into<String>,
        name: impl Into<String>,
        scopes: impl IntoIterator<Item = Scope>,
    ) -> Self {
        Self {
            tenant: tenant.into(),
            name: name.into(),
            scopes: scopes.into_iter().collect(),
            user: None,
        }
    }

    /// One of a tenant's `keys`.
    pub(super) fn listed(tenant: &str, key: &Key) -> Self {
        Self { user: key.user.clone(), ..Self::new(tenant, &key.name, key.scopes.iter().copied()) }
    }

    /// Makes it the key of one end user, whom no `Packhost-User` header can override.
    #[must_use]
    pub fn for_user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }
}

/// An API key that the host has recognised.
#[derive(Clone, Debug)]
pub(crate) enum ApiKey {
    /// It has every scope, in every tenant.
    Operator {
        name: String,
    },
    Tenant(TenantKey),
}

impl ApiKey {
    /// What runs and audits call it.
    pub(crate) fn subject(&self) -> String {
        match self {
            Self::Operator { name } => format!("operator:{name}"),
            Self::Tenant(key) => key.name.clone(),
        }
    }

    /// Whether it may do all that `earlier` could.
    pub(crate) fn covers(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Operator { .. }, _) => true,
            (Self::Tenant(now), Self::Tenant(earlier)) => {
                (&now.tenant, &now.user) == (&earlier.tenant, &earlier.user)
                    && now.scopes.is_superset(&earlier.scopes)
            }
            (Self::Tenant(_), Self::Operator { .. }) => false,
        }
    }

    pub(crate) fn has_any(&self, scopes: &[Scope]) -> bool {
        match self {
            Self::Operator { .. } => true,
            Self::Tenant(key) => scopes.iter().any(|scope| key.scopes.contains(scope)),
        }
    }
}

/// A new key, and its SHA-256.
pub(crate) fn new_key() -> (String, [u8; 32]) {
    let key = format!("ph_{}", hex::encode(rand::random::<[u8; 32]>()));
    let sha256 = Sha256::digest(&key).into();
    (key, sha256)
}

/// Compares with every key, in constant time.
pub(crate) fn find_key<'a>(keys: &'a [Key], sha256: &[u8; 32]) -> Option<&'a Key> {
    let mut found = None;
    for key in keys {
        if key.sha256.ct_eq(sha256).into() {
            found = Some(key);
        }
    }
    found
}
