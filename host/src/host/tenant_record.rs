//! What is given to and shown of a stored tenant.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::config::Scope;
use crate::json::Json;
use crate::store::{KeyRecord, TenantChange, TenantRow, TenantStatus};
use crate::time::{deserialize_optional_timestamp, serialize_optional_timestamp};

/// One line of the list of tenants.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TenantSummary {
    /// Its name.
    pub name: String,
    /// It is in the config file, and is changed only there.
    pub is_configured: bool,
    /// Where it stands.
    pub status: TenantStatus,
    /// When a stored one was made, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(
        serialize_with = "serialize_optional_timestamp",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub created_at: Option<u64>,
    /// When its table last changed, likewise.
    #[serde(
        serialize_with = "serialize_optional_timestamp",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub updated_at: Option<u64>,
}

impl TenantSummary {
    pub(super) fn configured(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            is_configured: true,
            status: TenantStatus::Active,
            created_at: None,
            updated_at: None,
        }
    }

    pub(super) fn stored(row: &TenantRow) -> Self {
        Self {
            name: row.name.clone(),
            is_configured: false,
            status: row.status,
            created_at: Some(row.created_at),
            updated_at: Some(row.updated_at),
        }
    }
}

/// One tenant. Of one in the config file it has only the summary.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TenantRecord {
    /// What the list has of it.
    #[serde(flatten)]
    pub summary: TenantSummary,
    /// Its table, with `{"stored": true}` for each secret. Put back like that, a secret is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Json>,
    /// Its keys that are not revoked.
    pub keys: Vec<KeyRecord>,
    /// Its last 20 changes, newest first.
    pub changes: Vec<TenantChange>,
    /// What seems to be wrong with it under this host's config.
    pub warnings: Vec<String>,
}

/// An API key to be issued.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct NewKey {
    /// What audits and runs are to call it.
    pub name: String,
    /// What it may do.
    pub scopes: BTreeSet<Scope>,
    /// The end user for whom all its requests are made.
    pub user: Option<String>,
    /// When it stops working, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(default, deserialize_with = "deserialize_optional_timestamp")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<u64>,
}

impl NewKey {
    /// For the whole tenant, and for good.
    pub fn new(name: impl Into<String>, scopes: impl IntoIterator<Item = Scope>) -> Self {
        Self {
            name: name.into(),
            scopes: scopes.into_iter().collect(),
            user: None,
            expires_at: None,
        }
    }
}

/// A key that has just been issued. The host keeps only its hash.
#[derive(Clone, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct IssuedKey {
    /// What its holder sends as a bearer token.
    pub key: String,
    /// What the host knows of it.
    #[serde(flatten)]
    pub record: KeyRecord,
}

impl std::fmt::Debug for IssuedKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("IssuedKey").field("record", &self.record).finish_non_exhaustive()
    }
}
