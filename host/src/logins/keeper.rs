//! [`Keeper`]: the stored logins, and their encryption.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use uuid::Uuid;

use super::cipher::Cipher;
use super::keyring::Keyring;
use super::record::{Login, LoginState, Rekeyed, Revocation};
use crate::config::{Config, Server};
use crate::error::{Result, error};
use crate::mcp::ClientResources;
use crate::mcp::oauth::{CodeFlow, Tokens};
use crate::store::{LoginRow, LoginStore, SavedLogin, StoredTokens};
use crate::tenants::{LoginId, Principal, Tenant};
use crate::text::shorten;
use crate::time::millis;

pub(crate) struct Keeper {
    pub(super) store: LoginStore,
    pub(super) resources: Arc<ClientResources>,
    keyring: Keyring,
    /// Counts the logins that were made in this process.
    saved: AtomicU64,
}

/// What a logout does with a login that cannot be revoked, since no key opens it or its server is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Locked {
    Keep,
    Forget,
}

impl Keeper {
    pub(crate) fn new(config: &Config, store: LoginStore, resources: Arc<ClientResources>) -> Self {
        let keyring = Keyring::new(config, resources.vault.clone());
        Self { store, resources, keyring, saved: AtomicU64::new(0) }
    }

    pub(crate) async fn cipher(&self) -> Result<&Cipher> {
        self.keyring.cipher().await
    }

    /// Like [`Keeper::cipher`], but makes the key file for a store's first secret.
    pub(crate) async fn cipher_for_new_secret(&self) -> Result<&Cipher> {
        if self.keyring.lacks_key_file() && !self.store.has_encrypted_rows().await? {
            self.keyring.make_key_file().await?;
        }
        self.cipher().await
    }

    /// Fails if the config gives a key that cannot be used, or gives none though logins
    /// `are_expected` and no key file can be made.
    pub(crate) async fn check_key(&self, are_expected: bool) -> Result<()> {
        if self.keyring.is_configured() || are_expected && !self.keyring.lacks_key_file() {
            self.cipher().await?;
        }
        Ok(())
    }

    /// Fails if no key opens one of the store's first page of logins.
    pub(crate) async fn check_stored(&self) -> Result<()> {
        // A store that is down has a finding of its own.
        let Ok(page) = self.store.all_after(String::new()).await else { return Ok(()) };
        for LoginRow { id, tokens, .. } in page.rows {
            if let Some(stored) = tokens {
                self.open(&id, &stored).await?;
            }
        }
        Ok(())
    }

    /// `None` if nobody can log in to the server.
    pub(super) fn flow(&self, tenant: &str, server: &Server) -> Option<CodeFlow> {
        CodeFlow::new(server, tenant, &self.resources)
    }

    /// `asked_at` is when the tokens were asked for, by the store's clock.
    pub(super) async fn seal(
        &self,
        id: &LoginId,
        tokens: &Tokens,
        asked_at: u64,
    ) -> Result<StoredTokens> {
        Ok(StoredTokens {
            version: Uuid::new_v4().to_string(),
            issuer: tokens.issuer().to_owned(),
            scopes: tokens.scopes.to_string(),
            can_refresh: tokens.can_refresh(),
            renew_at: tokens.lifetime.map(|life| asked_at + millis(life.renew_after)),
            use_until: tokens.lifetime.map(|life| asked_at + millis(life.usable_for)),
            sealed: self.cipher().await?.seal(&context(id, tokens.issuer()), tokens)?,
        })
    }

    pub(super) async fn open(&self, id: &LoginId, stored: &StoredTokens) -> Result<Tokens> {
        self.cipher().await?.open(&context(id, &stored.issuer), &stored.sealed)
    }

    /// Encrypts opened tokens with the newest key, if they are under another. Says whether they were.
    pub(super) async fn rekey(
        &self,
        id: &LoginId,
        stored: &StoredTokens,
        tokens: &Tokens,
    ) -> Result<bool> {
        let cipher = self.cipher().await?;
        if cipher.is_under_newest_key(&stored.sealed) {
            return Ok(false);
        }
        let sealed = cipher.seal(&context(id, &stored.issuer), tokens)?;
        self.store.reseal(id, &stored.version, &sealed).await.map(|()| true)
    }

    /// For every tenant.
    pub(crate) async fn rekey_all(&self) -> Result<Rekeyed> {
        let mut outcome = Rekeyed::default();
        let mut after = Some(String::new());
        while let Some(key) = after {
            let page = self.store.all_after(key).await?;
            after = page.rows.last().filter(|_| page.has_more).map(|row| row.id.key.clone());
            for LoginRow { id, tokens, .. } in page.rows {
                let Some(stored) = tokens else { continue };
                // Without any key, that is the error to give.
                self.cipher().await?;
                match self.open(&id, &stored).await {
                    Ok(tokens) => {
                        outcome.rekeyed += usize::from(self.rekey(&id, &stored, &tokens).await?)
                    }
                    Err(_) => outcome.locked += 1,
                }
            }
        }
        Ok(outcome)
    }

    /// If it comes from a stored attempt, that is used up with it; `None` if it was used before.
    pub(super) async fn save(
        &self,
        id: &LoginId,
        tokens: &Tokens,
        asked_at: u64,
        attempt_id: Option<String>,
    ) -> Result<Option<SavedLogin>> {
        let saved =
            self.store.save_login(id, self.seal(id, tokens, asked_at).await?, attempt_id).await?;
        self.saved.fetch_add(1, Ordering::Relaxed);
        if saved.is_some() {
            tracing::info!(server = id.server_id, tenant = id.tenant, user = id.user, "logged in");
        }
        Ok(saved)
    }

    /// Changes whenever someone logs in through this process.
    pub(super) fn generation(&self) -> u64 {
        self.saved.load(Ordering::Relaxed)
    }

    pub(crate) async fn describe(&self, tenant: &Tenant, row: LoginRow) -> Login {
        let state = match &row.tokens {
            Some(stored) if self.open(&row.id, stored).await.is_err() => LoginState::Locked,
            Some(_) if !is_in_use(tenant, &row.id) => LoginState::Unused,
            Some(stored) if stored.is_spent(row.now) => LoginState::Expired,
            Some(_) if row.challenge.is_some() => LoginState::Challenged,
            Some(_) => LoginState::Active,
            None => LoginState::Expired,
        };
        let (issuer, scope) = row.tokens.map(|it| (it.issuer, it.scopes)).unwrap_or_default();
        let LoginId { tenant, user, server_id, .. } = row.id;
        Login { server_id, tenant, user, state, issuer, scope, created_at: row.created_at }
    }

    /// Forgets the principal's own login, and then has its tokens revoked.
    pub(crate) async fn logout(
        &self,
        principal: &Principal,
        server_id: &str,
        locked: Locked,
    ) -> Result<Revocation> {
        let tenant = &principal.tenant;
        let server = tenant.grant(server_id).map(|grant| &grant.server);
        let server_id = server.map_or(server_id, |server| &server.id);
        let missing = || {
            let whose =
                if principal.user.is_some() { "this user has" } else { "the tenant itself has" };
            error!(NotFound, "{whose} no login to server `{}`", shorten(server_id, 128))
        };
        let found =
            self.store.of_owner(&tenant.name, principal.user.clone(), server_id.into()).await?;
        let LoginRow { id, tokens, .. } = found.ok_or_else(missing)?;
        let stored = tokens.ok_or_else(missing)?;
        if locked == Locked::Keep {
            self.open(&id, &stored).await?;
            if server.is_none() {
                return Err(error!(
                    Conflict,
                    "the config has no server `{}`, so its tokens cannot be revoked; pass its --server or --mcp-config, or force the logout",
                    shorten(server_id, 128)
                ));
            }
        }
        let last = self.store.delete(&id).await?.and_then(|row| row.tokens).unwrap_or(stored);
        tracing::info!(server = id.server_id, tenant = id.tenant, user = id.user, "logged out");
        let revoke = async {
            let tokens = self.open(&id, &last).await.map_err(|_| "no key opens them")?;
            let flow = server.and_then(|server| self.flow(&tenant.name, server));
            flow.ok_or("the config no longer has a login for the server")?.revoke(&tokens).await
        };
        Ok(revoke.await.map_or_else(Revocation::NotRevoked, |()| Revocation::Revoked))
    }
}

/// The key stands for the tenant, the user and the server. So a row that is copied does not open.
fn context<'a>(id: &'a LoginId, issuer: &'a str) -> [&'a str; 3] {
    ["login", &id.key, issuer]
}

/// Whether today's config would have a call carry it.
fn is_in_use(tenant: &Tenant, id: &LoginId) -> bool {
    let server = tenant.grant(&id.server_id).map(|grant| &grant.server);
    server.is_some_and(|server| {
        server.login().is_some()
            && server.is_per_user() == id.user.is_some()
            && LoginId::new(&tenant.name, id.user.as_deref(), server) == *id
    })
}
