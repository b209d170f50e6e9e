//! The `packhost_login_attempts` table.

use std::time::Duration;

use crate::error::{Result, error};
use crate::store::sql::{Row, Tx, params};
use crate::tenants::LoginId;
use crate::time::millis;

/// A further one takes the place of the oldest.
const MAX_FOR_LOGIN: u64 = 10;
const MAX_FOR_TENANT: u64 = 10_000;

/// A login that is under way.
#[derive(Clone)]
pub(crate) struct AttemptRow {
    /// A hash of the secret that finds it.
    pub id: String,
    pub login: LoginId,
    pub sealed: Vec<u8>,
}

/// Gives when it expires.
pub(crate) async fn insert(tx: &Tx, attempt: &AttemptRow, lasts: Duration) -> Result<u64> {
    let LoginId { tenant, user, server_id, key } = &attempt.login;
    let expired = "DELETE FROM packhost_login_attempts WHERE tenant = $1 AND expires_at <= {now}";
    tx.execute(expired, params![tenant]).await?;
    let oldest = "DELETE FROM packhost_login_attempts WHERE login_key = $1 AND id NOT IN (
        SELECT id FROM packhost_login_attempts WHERE login_key = $1 ORDER BY expires_at DESC LIMIT $2)";
    tx.execute(oldest, params![key, MAX_FOR_LOGIN - 1]).await?;
    let count = "SELECT count(*) FROM packhost_login_attempts WHERE tenant = $1";
    if tx.value::<u64>(count, params![tenant]).await? >= MAX_FOR_TENANT {
        return Err(error!(
            Limited,
            "the tenant has {MAX_FOR_TENANT} logins under way; try again later"
        ));
    }
    let expires_at = tx.now().await? + millis(lasts);
    let insert = "INSERT INTO packhost_login_attempts (id, tenant, end_user, server_id, login_key, expires_at, sealed)
        VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
    let user = user.as_deref().unwrap_or_default();
    let params = params![&attempt.id, tenant, user, server_id, key, expires_at, &*attempt.sealed];
    tx.execute(insert, params).await?;
    Ok(expires_at)
}

/// `None` once it has expired.
pub(crate) async fn find(tx: &Tx, id: &str) -> Result<Option<AttemptRow>> {
    let select = "SELECT id, login_key, tenant, NULLIF(end_user, ''), server_id, sealed
        FROM packhost_login_attempts WHERE id = $1 AND expires_at > {now}";
    let read = |mut row: Row| {
        Ok(AttemptRow {
            id: row.next()?,
            login: LoginId {
                key: row.next()?,
                tenant: row.next()?,
                user: row.next()?,
                server_id: row.next()?,
            },
            sealed: row.next()?,
        })
    };
    tx.query_one_as(select, params![id], read).await
}

/// False if it was used before.
pub(crate) async fn take(tx: &Tx, id: &str) -> Result<bool> {
    Ok(tx.execute("DELETE FROM packhost_login_attempts WHERE id = $1", params![id]).await? == 1)
}

/// Deletes some that have expired, and says how many.
pub(super) async fn purge(tx: &Tx, limit: u64) -> Result<u64> {
    let delete = "DELETE FROM packhost_login_attempts WHERE id IN (
        SELECT id FROM packhost_login_attempts WHERE expires_at <= {now} LIMIT $1)";
    tx.execute(delete, params![limit]).await
}
