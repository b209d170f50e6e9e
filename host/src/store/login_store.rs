//! [`LoginStore`].

use std::sync::Arc;
use std::time::Duration;

use super::backend::{Access, Database};
use super::commit::close_wait;
use super::sql::{Cursor, Owner, Page, Statement, Tx};
use super::tables::login_attempts::AttemptRow;
use super::tables::logins::{LoginRow, RefreshFailure, StoredTokens};
use super::tables::oauth_clients::ClientRow;
use super::tables::{login_attempts, logins, oauth_clients, tenants, waits};
use crate::error::Result;
use crate::json::Json;
use crate::tenants::LoginId;
use crate::waits::InterruptState;

/// Stands for the tenant of a request that has no key, so that those take nobody's turn.
const ANYONE: &str = "(anyone)";
/// So that no transaction is long.
const WAITS_AT_ONCE: u64 = 100;

/// Logins, those that are under way, and OAuth clients. It is given only what is encrypted.
#[derive(Clone)]
pub(crate) struct LoginStore(pub(super) Arc<Database>);

/// A login just after it was stored.
pub(crate) struct SavedLogin {
    pub row: LoginRow,
    /// The runs that were waiting for it.
    pub run_ids: Vec<String>,
}

impl LoginStore {
    /// Whether a login or a tenant's secret is stored, and so there is a key already.
    pub(crate) async fn has_encrypted_rows(&self) -> Result<bool> {
        let find = |tx: Tx| async move {
            let has_logins = !logins::all_after(&tx, "").await?.rows.is_empty();
            Ok(has_logins || tenants::have_secrets(&tx).await?)
        };
        Ok(self.0.exists() && self.0.read(Database::HOST, find).await?)
    }

    /// It makes no store in order to look.
    pub(crate) async fn find(&self, id: &LoginId) -> Result<Option<LoginRow>> {
        if !self.0.exists() {
            return Ok(None);
        }
        let key = id.key.clone();
        self.0.read(&id.tenant, move |tx| async move { logins::find(&tx, &key).await }).await
    }

    /// Whatever URL the server had.
    pub(crate) async fn of_owner(
        &self,
        tenant: &str,
        user: Option<String>,
        server_id: String,
    ) -> Result<Option<LoginRow>> {
        // PostgreSQL would refuse the NUL rather than find nothing.
        if !self.0.exists() || server_id.contains('\0') {
            return Ok(None);
        }
        let own = tenant.to_owned();
        let find =
            move |tx| async move { logins::of_owner(&tx, &own, user.as_deref(), &server_id).await };
        self.0.read(tenant, find).await
    }

    /// Newest first.
    pub(crate) async fn list(
        &self,
        owner: Owner,
        after: Option<Cursor>,
        limit: u64,
    ) -> Result<Page<LoginRow>> {
        if !self.0.exists() {
            return Ok(Page { rows: Vec::new(), has_more: false });
        }
        let tenant = owner.tenant.clone();
        let list = move |tx| async move { logins::list(&tx, &owner, after.as_ref(), limit).await };
        self.0.read(&tenant, list).await
    }

    /// Those of every tenant, from after a key.
    pub(crate) async fn all_after(&self, key: String) -> Result<Page<LoginRow>> {
        if !self.0.exists() {
            return Ok(Page { rows: Vec::new(), has_more: false });
        }
        self.0
            .read(Database::HOST, move |tx| async move { logins::all_after(&tx, &key).await })
            .await
    }

    /// Gives the login as it was last, since a refresh may just have changed it.
    pub(crate) async fn delete(&self, id: &LoginId) -> Result<Option<LoginRow>> {
        let key = id.key.clone();
        let delete = move |tx: Tx| async move {
            logins::lock_row(&tx, &key).await?;
            let last = logins::find(&tx, &key).await?;
            logins::delete(&tx, &key).await.map(|()| last)
        };
        self.0.write(Access::new(&id.tenant, "delete_login"), delete).await
    }

    /// `serial` is of the login that was refused, and empty if there was none.
    pub(crate) async fn save_challenge(
        &self,
        id: &LoginId,
        serial: &str,
        challenge: &Json,
    ) -> Result<()> {
        let statements = logins::save_challenge(id, serial, challenge);
        self.0.apply(Access::new(&id.tenant, "save_challenge"), statements.into()).await.map(drop)
    }

    /// Takes or renews the right to refresh this version. False if another has it, or has used it.
    pub(crate) async fn take_lease(
        &self,
        id: &LoginId,
        version: &str,
        holder: &str,
        period: Duration,
        notice: Duration,
    ) -> Result<bool> {
        let take = logins::take_lease(&id.key, version, holder, period, notice);
        let access = Access::lease(&id.tenant, "take_refresh_lease");
        Ok(self.0.apply(access, take.into()).await?.last_took_effect())
    }

    /// False if `version` has been replaced or deleted. The challenge that is `answered` is forgotten.
    pub(crate) async fn save_refreshed(
        &self,
        id: &LoginId,
        version: &str,
        tokens: &StoredTokens,
        answered: Option<&Json>,
    ) -> Result<bool> {
        let save = logins::save_tokens(&id.key, version, tokens, answered);
        self.apply(Access::outcome(&id.tenant, "save_refreshed"), save).await
    }

    pub(crate) async fn end_lease(
        &self,
        id: &LoginId,
        version: &str,
        holder: &str,
        failure: RefreshFailure,
    ) -> Result<()> {
        let end = logins::end_lease(&id.key, version, holder, failure);
        self.apply(Access::outcome(&id.tenant, "end_refresh_lease"), end).await.map(drop)
    }

    pub(crate) async fn reseal(&self, id: &LoginId, version: &str, sealed: &[u8]) -> Result<()> {
        let reseal = logins::reseal(&id.key, version, sealed);
        self.apply(Access::new(&id.tenant, "reseal_login"), reseal).await.map(drop)
    }

    /// Stores a login that is under way, and gives when it expires. The registered client that it
    /// uses is in doubt until it is [trusted](Self::trust_client).
    pub(crate) async fn insert_attempt(
        &self,
        attempt: AttemptRow,
        lasts: Duration,
        client_id: Option<String>,
    ) -> Result<u64> {
        let access = Access::new(&attempt.login.tenant, "insert_login_attempt");
        let insert = move |tx: Tx| async move {
            tx.apply(&Vec::from_iter(client_id.as_deref().map(oauth_clients::doubt))).await?;
            login_attempts::insert(&tx, &attempt, lasts).await
        };
        self.0.write(access, insert).await
    }

    /// `tenant` is `None` for a browser's request.
    pub(crate) async fn find_attempt(
        &self,
        tenant: Option<&str>,
        id: String,
    ) -> Result<Option<AttemptRow>> {
        let find = move |tx| async move { login_attempts::find(&tx, &id).await };
        self.0.read(tenant.unwrap_or(ANYONE), find).await
    }

    /// Uses an attempt up, and gives the database's time. `None` if it was used before.
    pub(crate) async fn take_attempt(&self, attempt: &AttemptRow) -> Result<Option<u64>> {
        let id = attempt.id.clone();
        let take = move |tx: Tx| async move {
            Ok(login_attempts::take(&tx, &id).await?.then_some(tx.now().await?))
        };
        self.0.write(Access::new(&attempt.login.tenant, "take_login_attempt"), take).await
    }

    /// Stores a new login, and lets the runs that wait for it go on. If it comes from an attempt,
    /// that is used up with it; `None` if it was used before.
    pub(crate) async fn save_login(
        &self,
        id: &LoginId,
        tokens: StoredTokens,
        attempt_id: Option<String>,
    ) -> Result<Option<SavedLogin>> {
        let access = || Access::new(&id.tenant, "save_login");
        let own = id.clone();
        let save = move |tx: Tx| async move { save_login(&tx, &own, &tokens, attempt_id).await };
        let Some(mut saved) = self.0.write(access(), save).await? else { return Ok(None) };
        let mut closed = saved.run_ids.len();
        while closed as u64 == WAITS_AT_ONCE {
            let own = id.clone();
            let more =
                self.0.write(access(), |tx| async move { close_waits(&tx, &own).await }).await?;
            closed = more.len();
            saved.run_ids.extend(more);
        }
        saved.run_ids.dedup();
        Ok(Some(saved))
    }

    /// One that has been in doubt for `patience` counts as gone.
    pub(crate) async fn find_client(
        &self,
        tenant: &str,
        id: String,
        patience: Duration,
    ) -> Result<Option<ClientRow>> {
        let find = move |tx| async move { oauth_clients::find(&tx, &id, patience).await };
        self.0.read(tenant, find).await
    }

    pub(crate) async fn save_client(&self, client: &ClientRow) -> Result<()> {
        self.apply(Access::new(&client.tenant, "save_client"), oauth_clients::save(client))
            .await
            .map(drop)
    }

    pub(crate) async fn trust_client(&self, tenant: &str, id: &str) -> Result<()> {
        self.apply(Access::new(tenant, "trust_client"), oauth_clients::trust(id)).await.map(drop)
    }

    pub(crate) async fn delete_client(&self, tenant: &str, id: &str) -> Result<()> {
        self.apply(Access::new(tenant, "delete_client"), oauth_clients::delete(id)).await.map(drop)
    }

    /// Whether it took effect.
    async fn apply(&self, access: Access, statement: Statement) -> Result<bool> {
        Ok(self.0.apply(access, [statement].into()).await?.last_took_effect())
    }
}

async fn save_login(
    tx: &Tx,
    id: &LoginId,
    tokens: &StoredTokens,
    attempt_id: Option<String>,
) -> Result<Option<SavedLogin>> {
    logins::lock(tx, &id.key).await?;
    // It may be stored already, by a commit whose reply was lost.
    if logins::find(tx, &id.key).await?.is_none_or(|row| row.serial != tokens.version) {
        if let Some(attempt_id) = attempt_id
            && !login_attempts::take(tx, &attempt_id).await?
        {
            return Ok(None);
        }
        logins::replace(tx, id, tokens).await?;
    }
    let run_ids = close_waits(tx, id).await?;
    Ok(logins::find(tx, &id.key).await?.map(|row| SavedLogin { row, run_ids }))
}

/// Ends some of the waits for a login, and gives the run of each.
async fn close_waits(tx: &Tx, id: &LoginId) -> Result<Vec<String>> {
    let mut run_ids = Vec::new();
    for waiting in waits::on_login(tx, &id.key, WAITS_AT_ONCE).await? {
        let closing = InterruptState::Accepted.into();
        close_wait(tx, &id.tenant, &waiting.run_id, &waiting.wait_id, &closing).await?;
        run_ids.push(waiting.run_id);
    }
    Ok(run_ids)
}
