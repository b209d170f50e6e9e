//! The `packhost_tenant_changes` table, and the counter of its rows.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::sql::{Listing, Page, Row, Tx, params};

/// One entry of the audit of stored tenants.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TenantChange {
    /// It rises with each change to any tenant.
    pub number: u64,
    /// What was done.
    pub action: TenantAction,
    /// When, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "crate::time::serialize_timestamp")]
    #[schemars(with = "String")]
    pub at: u64,
    /// Who did it.
    pub actor: String,
    /// The key's name, or the parts of the table that changed. Erasing the tenant removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// What was done to a stored tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TenantAction {
    /// It was made.
    Created,
    /// Its table was replaced.
    Changed,
    /// It was given a key.
    KeyAdded,
    /// One of its keys was revoked.
    KeyRevoked,
    /// It was disabled, and its erasure began.
    Deleted,
}

impl TenantAction {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::KeyAdded => "key-added",
            Self::KeyRevoked => "key-revoked",
            Self::Deleted => "deleted",
        }
    }
}

/// Who changes which tenant.
#[derive(Clone)]
pub(crate) struct Editor {
    pub tenant: String,
    pub actor: String,
}

pub(crate) async fn latest(tx: &Tx) -> Result<u64> {
    tx.value("SELECT number FROM packhost_tenant_head", &[]).await
}

/// Makes all changes to tenants take turns.
pub(crate) async fn lock(tx: &Tx) -> Result<()> {
    tx.query("SELECT number FROM packhost_tenant_head {for_update}", &[]).await.map(drop)
}

/// Gives the change's number.
pub(crate) async fn record(
    tx: &Tx,
    editor: &Editor,
    action: TenantAction,
    subject: Option<&str>,
) -> Result<u64> {
    let count = "UPDATE packhost_tenant_head SET number = number + 1 RETURNING number";
    let number: u64 = tx.value(count, &[]).await?;
    let insert = "INSERT INTO packhost_tenant_changes VALUES ($1, $2, $3, {now}, $4, $5)";
    let subject = subject.map(str::as_bytes);
    let actor = editor.actor.as_bytes();
    tx.execute(insert, params![number, &editor.tenant, action.as_str(), actor, subject]).await?;
    Ok(number)
}

/// Newest first.
pub(crate) async fn list(
    tx: &Tx,
    tenant: &str,
    before: u64,
    limit: u64,
) -> Result<Page<TenantChange>> {
    let listing = Listing {
        columns: "number, action, made_at, actor, subject",
        size: "length(actor) + COALESCE(length(subject), 0)",
        from: "packhost_tenant_changes WHERE tenant = $1 AND number < $2 ORDER BY number DESC",
    };
    let read = |mut row: Row| {
        Ok(TenantChange {
            number: row.next()?,
            action: row.variant()?,
            at: row.next()?,
            actor: row.next()?,
            subject: row.next()?,
        })
    };
    tx.page(listing, params![tenant, before], limit, read).await
}
