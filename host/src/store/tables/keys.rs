//! The `packhost_keys` table: the API keys of stored tenants.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::config::Scope;
use crate::error::Result;
use crate::json::Json;
use crate::store::sql::{Listing, Page, Row, Tx, damaged, params};
use crate::time::{serialize_optional_timestamp, serialize_timestamp};

/// What is known of an API key, which is never the key itself.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KeyRecord {
    /// What audits and runs call it.
    pub name: String,
    /// What it may do.
    pub scopes: BTreeSet<Scope>,
    /// The end user for whom all its requests are made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// When it was added, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it stops working, likewise.
    #[serde(
        serialize_with = "serialize_optional_timestamp",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct KeyRow {
    pub sha256: [u8; 32],
    pub tenant: String,
    pub revision: u64,
    pub is_revoked: bool,
    /// It came in the tenant's table, and was not issued.
    pub is_listed: bool,
    pub record: KeyRecord,
}

impl KeyRow {
    /// Whether they are one key, with the same name and powers.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
            && self.record
                == KeyRecord { created_at: self.record.created_at, ..other.record.clone() }
    }
}

const COLUMNS: &str = "sha256, tenant, revision, is_revoked, is_listed, name, scopes, end_user, created_at, expires_at";

fn read(mut row: Row) -> Result<KeyRow> {
    Ok(KeyRow {
        sha256: hex::FromHex::from_hex(row.next::<String>()?).map_err(|_| damaged())?,
        tenant: row.next()?,
        revision: row.next()?,
        is_revoked: row.next()?,
        is_listed: row.next()?,
        record: KeyRecord {
            name: row.next()?,
            scopes: known_scopes(&row.next()?),
            user: row.next()?,
            created_at: row.next()?,
            expires_at: row.next()?,
        },
    })
}

/// A newer release may have added some.
fn known_scopes(stored: &Json) -> BTreeSet<Scope> {
    let names: Vec<String> = stored.parse().unwrap_or_default();
    Scope::ALL.into_iter().filter(|scope| names.iter().any(|it| it == scope.as_str())).collect()
}

pub(crate) async fn changed_after(tx: &Tx, revision: u64) -> Result<Page<KeyRow>> {
    let from = "packhost_keys WHERE revision > $1 ORDER BY revision";
    tx.page(Listing { columns: COLUMNS, size: "0", from }, params![revision], u64::MAX, read).await
}

/// Those that are not revoked, by name.
pub(crate) async fn of_tenant(tx: &Tx, tenant: &str) -> Result<Vec<KeyRow>> {
    let select = format!(
        "SELECT {COLUMNS} FROM packhost_keys WHERE tenant = $1 AND is_revoked = 0 ORDER BY name"
    );
    tx.query_as(&select, params![tenant], read).await
}

pub(crate) async fn count(tx: &Tx, tenant: &str) -> Result<u64> {
    let select = "SELECT count(*) FROM packhost_keys WHERE tenant = $1 AND is_revoked = 0";
    tx.value(select, params![tenant]).await
}

pub(crate) async fn named(tx: &Tx, tenant: &str, name: &str) -> Result<Option<KeyRow>> {
    let select = format!(
        "SELECT {COLUMNS} FROM packhost_keys WHERE name = $1 AND tenant = $2 AND is_revoked = 0"
    );
    tx.find_by_id(&select, name, tenant).await?.map(read).transpose()
}

/// False if its hash is in use, was revoked for good, or was another tenant's.
pub(crate) async fn insert(tx: &Tx, key: &KeyRow, revision: u64) -> Result<bool> {
    let sha256 = hex::encode(key.sha256);
    let forget = "DELETE FROM packhost_keys WHERE sha256 = $1 AND tenant = $2 AND is_revoked = 1";
    tx.execute(forget, params![&sha256, &key.tenant]).await?;
    let insert = "INSERT INTO packhost_keys VALUES ($1, $2, $3, $4, 0, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
    let KeyRecord { name, scopes, user, created_at, expires_at } = &key.record;
    let params = params![
        &sha256,
        &key.tenant,
        name,
        revision,
        key.is_listed,
        *created_at,
        *expires_at,
        user.as_ref(),
        &Json::of(scopes),
    ];
    Ok(tx.execute(insert, params).await? == 1)
}

/// How a key ends.
#[derive(Clone, Copy)]
pub(crate) enum KeyEnd {
    LeftTheTable = 1,
    /// It may have leaked, so a table that still lists it must not bring it back.
    Revoked = 2,
}

pub(crate) async fn revoke(tx: &Tx, key: &KeyRow, revision: u64, end: KeyEnd) -> Result<()> {
    let update = "UPDATE packhost_keys SET is_revoked = $3, revision = $2 WHERE sha256 = $1";
    tx.execute(update, params![&hex::encode(key.sha256), revision, end as u64]).await.map(drop)
}
