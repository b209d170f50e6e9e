//! [`Refresher`]: replaces one version of a login's tokens, once, however many hosts want to.
//!
//! Many authorization servers take a refresh token only once, and revoke the whole login if they
//! see it again. So a refresh holds a lease in the store, reads the token under that lease, and
//! commits the new one before anyone uses it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::clients::forget_registration;
use super::keeper::Keeper;
use crate::error::{ErrorKind, Result, error};
use crate::json::Json;
use crate::mcp::oauth::{Challenge, CodeFlow, TokenError, Tokens};
use crate::shutdown::Shutdown;
use crate::store::{LoginRow, RefreshFailure, StoredTokens};
use crate::tenants::LoginId;
use crate::time::Backoff;

/// How long the others wait for a host that dies in mid-refresh. A live one renews it.
const LEASE: Duration = Duration::from_secs(10);
/// They then wait this much longer, in case it was the store that was gone.
const NOTICE: Duration = Duration::from_secs(5);
const LEASE_RENEWAL: Duration = Duration::from_secs(2);
/// For another host's refresh, which has 30 seconds for its request.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How long new tokens are held in memory for a store that is down.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

pub(super) struct Refresher {
    pub keeper: Arc<Keeper>,
    pub flow: Arc<CodeFlow>,
    pub shutdown: Shutdown,
    pub id: LoginId,
    /// Of the tokens to replace.
    pub version: String,
}

/// What came of a refresh. The store has the outcome.
pub(super) enum Refreshed {
    /// This process got the tokens of this version.
    Here { version: String },
    /// Another did, or the login has ended.
    NotHere,
}

impl Refresher {
    /// It must not be dropped halfway, so give it a task of its own.
    pub(super) async fn run(self) -> Result<Refreshed> {
        let holder = Uuid::new_v4().to_string();
        if !self.wait_for_lease(&holder).await? {
            return Ok(Refreshed::NotHere);
        }
        let outcome = tokio::select! {
            outcome = self.refresh(&holder) => outcome,
            never = self.keep_lease(&holder) => match never {},
        };
        if let Err(why) = &outcome {
            self.log(&format!("was not refreshed: {why}"));
            self.end_lease(&holder, RefreshFailure::Passing).await?;
        }
        outcome
    }

    /// False once there is nothing left to refresh.
    async fn wait_for_lease(&self, holder: &str) -> Result<bool> {
        let start = Instant::now();
        let mut backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(100));
        while !self.take_lease(holder).await? {
            if self.current().await?.is_none() {
                return Ok(false);
            }
            if start.elapsed() > LONGEST_WAIT {
                return Err(error!(Busy, "another host has been refreshing it for too long"));
            }
            self.shutdown.interrupt(backoff.wait()).await?;
        }
        Ok(true)
    }

    async fn keep_lease(&self, holder: &str) -> Infallible {
        loop {
            tokio::time::sleep(LEASE_RENEWAL).await;
            let _ = self.take_lease(holder).await;
        }
    }

    async fn take_lease(&self, holder: &str) -> Result<bool> {
        self.keeper.store.take_lease(&self.id, &self.version, holder, LEASE, NOTICE).await
    }

    async fn end_lease(&self, holder: &str, failure: RefreshFailure) -> Result<()> {
        self.keeper.store.end_lease(&self.id, &self.version, holder, failure).await
    }

    /// The login, while it still has this version and can be refreshed.
    async fn current(&self) -> Result<Option<LoginRow>> {
        let is_current =
            |stored: &StoredTokens| stored.version == self.version && stored.can_refresh;
        let row = self.keeper.store.find(&self.id).await?;
        Ok(row.filter(|row| row.tokens.as_ref().is_some_and(is_current)))
    }

    async fn refresh(&self, holder: &str) -> Result<Refreshed> {
        let Some(LoginRow { tokens: Some(stored), challenge, now, .. }) = self.current().await?
        else {
            return Ok(Refreshed::NotHere);
        };
        let old = self.keeper.open(&self.id, &stored).await?;
        let why = match self.flow.refresh(&old).await {
            Ok(new) => return self.save(&new, now, challenge).await,
            Err(TokenError::InvalidGrant(why)) => why,
            // A configured client's secret can be put right, and its logins are then as good as before.
            Err(TokenError::InvalidClient(why)) if old.registered_for().is_some() => {
                forget_registration(&self.keeper, &self.id.tenant, &old).await?;
                why
            }
            Err(why) => return Err(error!(Server, "{why}")),
        };
        self.log(&format!("has ended: {why}"));
        self.end_lease(holder, RefreshFailure::Lasting).await.map(|()| Refreshed::NotHere)
    }

    /// Nobody else has these tokens, so a store that is down is waited for.
    async fn save(
        &self,
        tokens: &Tokens,
        asked_at: u64,
        challenge: Option<Json>,
    ) -> Result<Refreshed> {
        let stored = self.keeper.seal(&self.id, tokens, asked_at).await?;
        // A new token answers a 401, but not a call for more scopes.
        let answered =
            challenge.filter(|json| !json.parse::<Challenge>().is_ok_and(|it| it.is_step_up));
        let start = Instant::now();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        loop {
            let store = &self.keeper.store;
            let why = match store
                .save_refreshed(&self.id, &self.version, &stored, answered.as_ref())
                .await
            {
                Ok(true) => return Ok(Refreshed::Here { version: stored.version }),
                Ok(false) => return self.discard(tokens).await.map(|()| Refreshed::NotHere),
                Err(why) => why,
            };
            let may_pass = matches!(why.kind(), ErrorKind::Store | ErrorKind::StoreUnavailable);
            if !may_pass
                || start.elapsed() >= LONGEST_HOLD
                || self.shutdown.while_patient(backoff.wait()).await.is_none()
            {
                return Err(why);
            }
        }
    }

    /// A logout meanwhile has revoked only the old tokens. After a new login these are left alone,
    /// since revoking them might end that too.
    async fn discard(&self, tokens: &Tokens) -> Result<()> {
        if self.keeper.store.find(&self.id).await?.is_none_or(|row| row.tokens.is_none()) {
            let _ = self.flow.revoke(tokens).await;
        }
        Ok(())
    }

    fn log(&self, what: &str) {
        let LoginId { tenant, user, server_id, .. } = &self.id;
        tracing::warn!(server = server_id, tenant, user, "its login {what}");
    }
}
