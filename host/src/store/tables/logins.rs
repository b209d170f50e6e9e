//! The `packhost_logins` table.

use std::time::Duration;

use crate::error::Result;
use crate::json::Json;
use crate::store::sql::{Cursor, Listing, Owner, Page, Row, Statement, Tx, params};
use crate::tenants::LoginId;

/// One login, or only the challenge of a server that nobody has logged in to.
#[derive(Clone)]
pub(crate) struct LoginRow {
    pub id: LoginId,
    /// When the person logged in.
    pub created_at: u64,
    /// What the server has refused it with since.
    pub challenge: Option<Json>,
    /// Names the time that someone logged in.
    pub serial: String,
    pub tokens: Option<StoredTokens>,
    /// The database's clock when this was read.
    pub now: u64,
}

/// A login's tokens, and what may be known of them without the key.
#[derive(Clone)]
pub(crate) struct StoredTokens {
    /// New for each refresh.
    pub version: String,
    pub issuer: String,
    pub scopes: String,
    pub can_refresh: bool,
    /// Both are by the database's clock, and `None` if the access token does not say.
    pub renew_at: Option<u64>,
    pub use_until: Option<u64>,
    pub sealed: Vec<u8>,
}

impl StoredTokens {
    pub(crate) fn is_due(&self, now: u64) -> bool {
        self.renew_at.is_some_and(|time| time <= now)
    }

    pub(crate) fn has_expired(&self, now: u64) -> bool {
        self.use_until.is_some_and(|time| time <= now)
    }

    /// Whether only a new login can give another access token.
    pub(crate) fn is_spent(&self, now: u64) -> bool {
        self.has_expired(now) && !self.can_refresh
    }
}

impl LoginRow {
    /// False for any login that a call was refused for, until someone logs in again.
    pub(crate) fn is_in_good_standing(&self) -> bool {
        self.challenge.is_none() && self.tokens.as_ref().is_some_and(|it| !it.is_spent(self.now))
    }
}

/// Why a refresh gave no token.
#[derive(Clone, Copy)]
pub(crate) enum RefreshFailure {
    /// The refresh token is no good, and is not sent again.
    Lasting,
    /// An early refresh is tried again halfway to the access token's end.
    Passing,
}

const COLUMNS: &str = "id, tenant, NULLIF(end_user, ''), server_id, created_at, challenge,
    COALESCE(serial, ''), {now}, version, issuer, scopes, can_refresh, renew_at, use_until, sealed";
const SIZE: &str = "COALESCE(length(sealed) + length(scopes), 0) + COALESCE(length(challenge), 0)";

fn read(mut row: Row) -> Result<LoginRow> {
    let id = LoginId {
        key: row.next()?,
        tenant: row.next()?,
        user: row.next()?,
        server_id: row.next()?,
    };
    let mut login = LoginRow {
        id,
        created_at: row.next()?,
        challenge: row.next()?,
        serial: row.next()?,
        now: row.next()?,
        tokens: None,
    };
    if let Some(version) = row.next()? {
        login.tokens = Some(StoredTokens {
            version,
            issuer: row.next()?,
            scopes: row.next()?,
            can_refresh: row.next()?,
            renew_at: row.next()?,
            use_until: row.next()?,
            sealed: row.next()?,
        });
    }
    Ok(login)
}

pub(crate) async fn find(tx: &Tx, key: &str) -> Result<Option<LoginRow>> {
    let select = format!("SELECT {COLUMNS} FROM packhost_logins WHERE id = $1");
    tx.query_one_as(&select, params![key], read).await
}

/// Whatever URL the server had.
pub(crate) async fn of_owner(
    tx: &Tx,
    tenant: &str,
    user: Option<&str>,
    server_id: &str,
) -> Result<Option<LoginRow>> {
    let select = format!(
        "SELECT {COLUMNS} FROM packhost_logins WHERE tenant = $1 AND end_user = $2 AND server_id = $3"
    );
    let params = params![tenant, user.unwrap_or_default(), server_id];
    tx.query_one_as(&select, params, read).await
}

/// Keeps a login from being saved while a run is parked for it. It may have no row to lock.
pub(crate) async fn lock(tx: &Tx, key: &str) -> Result<()> {
    if tx.schema().is_some() {
        tx.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", params![key]).await?;
    }
    Ok(())
}

/// Keeps a refresh from changing it before this transaction ends.
pub(crate) async fn lock_row(tx: &Tx, key: &str) -> Result<()> {
    tx.execute("SELECT 1 FROM packhost_logins WHERE id = $1 {for_update}", params![key])
        .await
        .map(drop)
}

/// Those with tokens, newest first.
pub(crate) async fn list(
    tx: &Tx,
    owner: &Owner,
    after: Option<&Cursor>,
    limit: u64,
) -> Result<Page<LoginRow>> {
    let from = &format!(
        "packhost_logins WHERE {} AND sealed IS NOT NULL AND (created_at, id) < ($3, $4) ORDER BY created_at DESC, id DESC",
        owner.condition("packhost_logins")
    );
    let (time, id) = after.map_or((u64::MAX, ""), |it| (it.created_at, &it.id));
    let listing = Listing { columns: COLUMNS, size: SIZE, from };
    tx.page(listing, &owner.params(params![time, id]), limit, read).await
}

/// Those of every tenant that have tokens, from after a key.
pub(crate) async fn all_after(tx: &Tx, key: &str) -> Result<Page<LoginRow>> {
    let from = "packhost_logins WHERE id > $1 AND sealed IS NOT NULL ORDER BY id";
    tx.page(Listing { columns: COLUMNS, size: SIZE, from }, params![key], u64::MAX, read).await
}

/// Stores a new login, in place of any that its owner had for the server. Its serial is its first version.
pub(crate) async fn replace(tx: &Tx, id: &LoginId, tokens: &StoredTokens) -> Result<()> {
    let user = id.user.as_deref().unwrap_or_default();
    let delete = "DELETE FROM packhost_logins WHERE tenant = $1 AND end_user = $2 AND server_id = $3 AND id <> $4";
    tx.execute(delete, params![&id.tenant, user, &id.server_id, &id.key]).await?;
    let begin = "UPDATE packhost_logins SET serial = $2, version = $2, created_at = {now}, challenge = NULL WHERE id = $1";
    let begin = Statement::new(begin, params![&id.key, &tokens.version]);
    tx.apply(&[insert_empty(id), begin, save_tokens(&id.key, &tokens.version, tokens, None)])
        .await
        .map(drop)
}

fn insert_empty(id: &LoginId) -> Statement {
    let insert = "INSERT INTO packhost_logins (id, tenant, end_user, server_id, created_at, holder, lease_until)
        VALUES ($1, $2, $3, $4, {now}, '', 0) ON CONFLICT DO NOTHING";
    let user = id.user.as_deref().unwrap_or_default();
    Statement::new(insert, params![&id.key, &id.tenant, user, &id.server_id])
}

/// Replaces the tokens of `version`, and ends its lease, whoever has that by now. A challenge that
/// is `answered` is forgotten.
pub(crate) fn save_tokens(
    key: &str,
    version: &str,
    tokens: &StoredTokens,
    answered: Option<&Json>,
) -> Statement {
    let update = "UPDATE packhost_logins SET version = $3, issuer = $4, scopes = $5, can_refresh = $6,
            renew_at = $7, use_until = $8, sealed = $9, challenge = NULLIF(challenge, $10), holder = '', lease_until = 0
        WHERE id = $1 AND version IN ($2, $3)";
    let params = params![
        key,
        version,
        &tokens.version,
        tokens.issuer.as_bytes(),
        tokens.scopes.as_bytes(),
        tokens.can_refresh,
        tokens.renew_at,
        tokens.use_until,
        &*tokens.sealed,
        answered,
    ];
    Statement::new(update, params)
}

/// Notes what the server refused a login with. It does nothing if someone has logged in since.
pub(crate) fn save_challenge(id: &LoginId, serial: &str, challenge: &Json) -> [Statement; 2] {
    let update =
        "UPDATE packhost_logins SET challenge = $3 WHERE id = $1 AND COALESCE(serial, '') = $2";
    [insert_empty(id), Statement::new(update, params![&id.key, serial, challenge])]
}

/// Takes or renews the right to refresh this version. It does nothing while another has that.
///
/// A lease also lapses while the store is down, and its holder may then have new tokens to save.
/// So a lapsed lease is first marked with `!`, and its holder gets `notice` to renew it.
pub(crate) fn take_lease(
    key: &str,
    version: &str,
    holder: &str,
    period: Duration,
    notice: Duration,
) -> [Statement; 2] {
    let mark = "UPDATE packhost_logins SET holder = '!' || holder, lease_until = {now} + $2
        WHERE id = $1 AND holder <> '' AND holder NOT LIKE '!%' AND lease_until <= {now}";
    let take = "UPDATE packhost_logins SET holder = $3, lease_until = {now} + $4
        WHERE id = $1 AND version = $2 AND can_refresh = 1 AND (ltrim(holder, '!') = $3
            OR (holder = '' OR holder LIKE '!%') AND lease_until <= {now})";
    [
        Statement::new(mark, params![key, notice]),
        Statement::new(take, params![key, version, holder, period]),
    ]
}

/// Ends a lease. The version stays, so that a slower refresh which did succeed can still be saved.
pub(crate) fn end_lease(
    key: &str,
    version: &str,
    holder: &str,
    failure: RefreshFailure,
) -> Statement {
    let update = match failure {
        RefreshFailure::Lasting => {
            "UPDATE packhost_logins SET can_refresh = 0, use_until = {now}, holder = '', lease_until = 0
            WHERE id = $1 AND version = $2 AND ltrim(holder, '!') = $3"
        }
        RefreshFailure::Passing => {
            "UPDATE packhost_logins SET renew_at = ({now} + use_until) / 2, holder = '', lease_until = 0
            WHERE id = $1 AND version = $2 AND ltrim(holder, '!') = $3"
        }
    };
    Statement::new(update, params![key, version, holder])
}

/// Stores the same tokens under another encryption key.
pub(crate) fn reseal(key: &str, version: &str, sealed: &[u8]) -> Statement {
    let update = "UPDATE packhost_logins SET sealed = $3 WHERE id = $1 AND version = $2";
    Statement::new(update, params![key, version, sealed])
}

pub(crate) async fn delete(tx: &Tx, key: &str) -> Result<()> {
    tx.execute("DELETE FROM packhost_logins WHERE id = $1", params![key]).await.map(drop)
}
