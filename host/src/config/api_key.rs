//! The API keys of tenants and operators, and their scopes.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::names::check_user_name;

/// What an API key may do. None implies another.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scope {
    /// Start, read and cancel runs, and read the ledger.
    Runs,
    /// Read the catalog.
    Tools,
    /// Upload, list and delete the tenant's own packs.
    Packs,
    /// Decide for runs that wait for a person.
    Approve,
    /// Settle an unknown write with a result.
    ReconcileResult,
    /// Settle an unknown write as failed.
    ReconcileError,
    /// Submit scripts, and read, cancel and retry their runs.
    Scripts,
    /// Begin, confirm, list and end logins to servers.
    Logins,
    /// Send signals to runs.
    Signals,
    /// Read and clear what packs keep.
    State,
    /// Set, list and delete schedules, which start runs.
    Schedules,
}

impl Scope {
    pub(crate) const ALL: [Self; 11] = [
        Self::Runs,
        Self::Tools,
        Self::Packs,
        Self::Approve,
        Self::ReconcileResult,
        Self::ReconcileError,
        Self::Scripts,
        Self::Logins,
        Self::Signals,
        Self::State,
        Self::Schedules,
    ];

    /// The name that the config has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Tools => "tools",
            Self::Packs => "packs",
            Self::Approve => "approve",
            Self::ReconcileResult => "reconcile-result",
            Self::ReconcileError => "reconcile-error",
            Self::Scripts => "scripts",
            Self::Logins => "logins",
            Self::Signals => "signals",
            Self::State => "state",
            Self::Schedules => "schedules",
        }
    }
}

/// An API key, of which only the hash is known.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `name` and `sha256`")]
pub(crate) struct Key {
    pub name: String,
    #[serde(deserialize_with = "hash")]
    #[schemars(with = "String")]
    pub sha256: [u8; 32],
    #[serde(default)]
    pub scopes: BTreeSet<Scope>,
    /// The end user for whom all its requests are made.
    pub user: Option<String>,
}

fn hash<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<[u8; 32], D::Error> {
    let hash = hex::FromHex::from_hex(String::deserialize(deserializer)?);
    hash.map_err(|_| {
        serde::de::Error::custom(
            "write the key's SHA-256 as 64 hex digits; `packhost key` makes both",
        )
    })
}

/// No two keys are the same, a tenant's has scopes, and an operator's names none.
pub(crate) fn check_keys(of_tenants: &[&Key], of_operators: &[Key]) -> Result<(), String> {
    let mut hashes = HashSet::new();
    if let Some(key) =
        of_tenants.iter().copied().chain(of_operators).find(|key| !hashes.insert(key.sha256))
    {
        return Err(format!(
            "the key `{}` has the same `sha256` as another; give each its own",
            key.name
        ));
    }
    if let Some(key) = of_tenants.iter().find(|key| key.scopes.is_empty()) {
        return Err(format!("the key `{}` has no `scopes`, so it could do nothing", key.name));
    }
    if let Some(key) = of_operators.iter().find(|key| !key.scopes.is_empty()) {
        return Err(format!(
            "the operator `{}` has every scope; remove `scopes`, or make it a tenant's key",
            key.name
        ));
    }
    if let Some(key) = of_operators.iter().find(|key| key.user.is_some()) {
        return Err(format!(
            "the operator `{}` can act for any user; remove `user`, or make it a tenant's key",
            key.name
        ));
    }
    for key in of_tenants {
        let checked = key.user.as_deref().map_or(Ok(()), check_user_name);
        checked.map_err(|why| format!("the key `{}`: {why}", key.name))?;
    }
    Ok(())
}
