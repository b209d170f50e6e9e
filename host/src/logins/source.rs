//! Gives each client the token of its login, from the store.
//!
//! The login is read for every request, so that a refresh or a logout on one host holds on all of
//! them at once.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio::time::{Instant, timeout, timeout_at};

use super::cipher::KEY_UNUSABLE;
use super::keeper::Keeper;
use super::refresher::{Refreshed, Refresher};
use crate::config::{Secret, Server};
use crate::error::Error;
use crate::json::Json;
use crate::mcp::oauth::{Challenge, CodeFlow, Lifetime};
use crate::mcp::{
    CREDENTIAL_UNAVAILABLE, Fault, LoginNeed, LoginSource, LoginToken, Refresh, Remedy,
};
use crate::shutdown::Shutdown;
use crate::store::{LoginRow, StoredTokens};
use crate::sync::lock;
use crate::tenants::{LoginId, Principal};
use crate::tools::LoginSources;

/// How long the store is asked whether a server with no `login` table has a login. Such a server
/// may well need none, and so must work while the store is down.
const OPTIONAL_READ_TIME: Duration = Duration::from_secs(1);
/// How long such a server is taken to have none, since another process may log in to it.
const ABSENCE_TTL: Duration = Duration::from_secs(5);

pub(crate) struct StoredSources {
    pub keeper: Arc<Keeper>,
    pub shutdown: Shutdown,
}

impl LoginSources for StoredSources {
    fn source(&self, principal: &Principal, server: &Arc<Server>) -> Option<Arc<dyn LoginSource>> {
        let flow = self.keeper.flow(&principal.tenant.name, server)?;
        let Some(id) = principal.login_on(server) else {
            return Some(Arc::new(NoUser(server.clone())));
        };
        Some(Arc::new(StoredSource {
            keeper: self.keeper.clone(),
            shutdown: self.shutdown.clone(),
            flow: flow.into(),
            server: server.clone(),
            id,
            state: Arc::default(),
        }))
    }
}

/// For a tenant's own client of a server where only its users log in.
struct NoUser(Arc<Server>);

#[async_trait::async_trait]
impl LoginSource for NoUser {
    async fn token(&self, _: Refresh) -> Result<Option<LoginToken>, Fault> {
        Err(Fault::login_required(LoginNeed::NoUser, &self.0))
    }

    async fn refused(&self, _: Option<&LoginToken>, _: Challenge) -> Result<Remedy, Fault> {
        Ok(Remedy::Login(LoginNeed::NoUser))
    }
}

struct StoredSource {
    keeper: Arc<Keeper>,
    shutdown: Shutdown,
    flow: Arc<CodeFlow>,
    server: Arc<Server>,
    id: LoginId,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    presence: Presence,
    /// The latest version that the server has answered with 401.
    refused: Option<String>,
    /// A version that came from refreshing a refused one, and that the server has not yet taken.
    /// If it refuses that too, refreshing is no use.
    unproven: Option<String>,
    refreshing: Option<Refreshing>,
}

/// What is known of a login that is optional.
#[derive(Clone, Copy, Default, PartialEq)]
enum Presence {
    #[default]
    Unknown,
    /// As of this [`Keeper::generation`]. Until a 401, the store is asked again only after `until`.
    Absent {
        generation: u64,
        until: Instant,
    },
    Present,
}

/// The refresh that this client's calls share.
#[derive(Clone)]
struct Refreshing {
    version: String,
    started: Instant,
    outcome: Shared<BoxFuture<'static, Result<(), Error>>>,
}

/// A login that has tokens, as it was read.
struct Current {
    stored: StoredTokens,
    serial: String,
    challenge: Option<Challenge>,
    now: u64,
}

impl Current {
    fn of(row: LoginRow) -> Option<Self> {
        let challenge = row.challenge.and_then(|json| json.parse().ok());
        Some(Self { stored: row.tokens?, serial: row.serial, challenge, now: row.now })
    }
}

#[async_trait::async_trait]
impl LoginSource for StoredSource {
    async fn token(&self, refresh: Refresh) -> Result<Option<LoginToken>, Fault> {
        let Some(login) = self.look().await? else {
            return if self.is_optional() { Ok(None) } else { Err(self.needs(LoginNeed::NoLogin)) };
        };
        // Boxed, since every call to a server that might have a login makes this future.
        Box::pin(self.token_of(login, refresh)).await.map(Some)
    }

    async fn refused(
        &self,
        sent: Option<&LoginToken>,
        challenge: Challenge,
    ) -> Result<Remedy, Fault> {
        let is_unexplained = sent.is_none() && challenge.resource_metadata.is_none();
        let row = match self.read().await {
            Err(_) if is_unexplained => None,
            read => read?,
        };
        let noted = row.as_ref().and_then(|row| row.challenge.clone());
        let Some(login) = row.and_then(Current::of) else {
            if is_unexplained {
                return Ok(Remedy::None);
            }
            // Only a tool call may have met it, and the next login makes none.
            if self.is_optional() && noted != Some(Json::of(&challenge)) {
                self.note("", &challenge).await?;
            }
            return Ok(Remedy::Login(LoginNeed::NoLogin));
        };
        match sent {
            Some(sent) if challenge.is_step_up && sent.serial == login.serial => {
                self.step_up(login, challenge).await
            }
            Some(sent) if sent.version == login.stored.version => {
                self.replace(login, challenge).await
            }
            _ => Ok(Remedy::AnotherToken),
        }
    }

    fn accepted(&self, token: &LoginToken) {
        lock(&self.state).unproven.take_if(|version| *version == token.version);
    }
}

impl StoredSource {
    fn is_optional(&self) -> bool {
        self.flow.settings.is_optional
    }

    /// Refreshes the login first, if that is due.
    async fn token_of(&self, mut login: Current, refresh: Refresh) -> Result<LoginToken, Fault> {
        let is_due = login.stored.can_refresh && login.stored.is_due(login.now);
        if refresh == Refresh::Allowed && is_due && !self.must_refresh(&login) {
            // The old token is still good, so a slow or failed refresh fails no call.
            let Refreshing { started, outcome, .. } = self.refresh(&login);
            let _ = timeout_at(started + Lifetime::EARLY_RENEWAL_TIME, outcome).await;
            login = self.read_again().await?;
        }
        if self.must_refresh(&login) {
            if refresh == Refresh::NotNow {
                return Err(Fault::token_expired());
            }
            let failed = |_| {
                Fault::not_sent(CREDENTIAL_UNAVAILABLE, "its login cannot be refreshed just now")
            };
            self.refresh(&login).outcome.await.map_err(failed)?;
            login = self.read_again().await?;
        }
        if login.stored.is_spent(login.now) {
            return Err(self.needs(LoginNeed::Expired));
        }
        self.open(login).await
    }

    fn needs(&self, need: LoginNeed) -> Fault {
        Fault::login_required(need, &self.server)
    }

    /// Like [`StoredSource::read`], but spares the store for a server that seems to need no login.
    async fn look(&self) -> Result<Option<Current>, Fault> {
        let presence = lock(&self.state).presence;
        let absent = self.absent_now();
        if let Presence::Absent { generation, until } = presence
            && generation == self.keeper.generation()
            && self.is_optional()
        {
            if Instant::now() < until {
                return Ok(None);
            }
            // One call looks, and the others do not wait for it.
            lock(&self.state).presence = absent;
        }
        let row = if !self.is_optional() || presence == Presence::Present {
            self.read().await?
        } else {
            let row = timeout(OPTIONAL_READ_TIME, self.read()).await.ok().and_then(Result::ok);
            row.unwrap_or_else(|| {
                lock(&self.state).presence = absent;
                None
            })
        };
        Ok(row.and_then(Current::of))
    }

    fn absent_now(&self) -> Presence {
        Presence::Absent {
            generation: self.keeper.generation(),
            until: Instant::now() + ABSENCE_TTL,
        }
    }

    async fn read(&self) -> Result<Option<LoginRow>, Fault> {
        let absent = self.absent_now();
        let row = self.keeper.store.find(&self.id).await.map_err(unreadable)?;
        let is_present = row.as_ref().is_some_and(|row| row.tokens.is_some());
        lock(&self.state).presence = if is_present { Presence::Present } else { absent };
        Ok(row)
    }

    async fn read_again(&self) -> Result<Current, Fault> {
        self.read().await?.and_then(Current::of).ok_or_else(|| self.needs(LoginNeed::NoLogin))
    }

    async fn open(&self, login: Current) -> Result<LoginToken, Fault> {
        let Current { stored, serial, .. } = login;
        let tokens = self.keeper.open(&self.id, &stored).await.map_err(unreadable)?;
        // If this fails, the older key still opens it.
        let _ = self.keeper.rekey(&self.id, &stored, &tokens).await;
        Ok(LoginToken { secret: Secret::new(tokens.access_token), version: stored.version, serial })
    }

    fn must_refresh(&self, login: &Current) -> bool {
        let Current { stored, now, .. } = login;
        let is_refused = lock(&self.state).refused.as_ref() == Some(&stored.version);
        stored.can_refresh && (is_refused || stored.has_expired(*now))
    }

    /// Joins the refresh of this version, or starts it.
    fn refresh(&self, login: &Current) -> Refreshing {
        let version = &login.stored.version;
        let mut state = lock(&self.state);
        let has_ended = |earlier: &Refreshing| earlier.outcome.clone().now_or_never().is_some();
        state.refreshing.take_if(|earlier| earlier.version != *version || has_ended(earlier));
        let start = || {
            let refresher = Refresher {
                keeper: self.keeper.clone(),
                flow: self.flow.clone(),
                shutdown: self.shutdown.clone(),
                id: self.id.clone(),
                version: version.clone(),
            };
            let task = self.shutdown.try_spawn(refresh_and_note(refresher, self.state.clone()));
            let outcome = async move { task?.await? }.boxed().shared();
            Refreshing { version: version.clone(), started: Instant::now(), outcome }
        };
        state.refreshing.get_or_insert_with(start).clone()
    }

    /// The server has answered 401 to the newest token.
    async fn replace(&self, login: Current, challenge: Challenge) -> Result<Remedy, Fault> {
        let version = &login.stored.version;
        if login.stored.can_refresh && lock(&self.state).unproven.as_ref() != Some(version) {
            lock(&self.state).refused = Some(version.clone());
            return Ok(Remedy::AnotherToken);
        }
        // The token is still sent with later calls, since the server may only have failed in passing.
        if login.challenge.is_none() {
            self.note(&login.serial, &challenge).await?;
        }
        Ok(Remedy::Login(LoginNeed::Expired))
    }

    /// A login helps only if it would ask for something new.
    async fn step_up(&self, login: Current, mut challenge: Challenge) -> Result<Remedy, Fault> {
        let tokens = self.keeper.open(&self.id, &login.stored).await.map_err(unreadable)?;
        if tokens.asked_scopes.has_all(&challenge.scopes) {
            return Ok(Remedy::None);
        }
        if let Some(earlier) = &login.challenge {
            challenge.scopes = earlier.scopes.clone().with(&challenge.scopes);
        }
        if login.challenge.as_ref() != Some(&challenge) {
            self.note(&login.serial, &challenge).await?;
        }
        Ok(Remedy::Login(LoginNeed::MoreScopes))
    }

    /// Keeps a challenge for the next login, which another process may make.
    async fn note(&self, serial: &str, challenge: &Challenge) -> Result<(), Fault> {
        self.keeper
            .store
            .save_challenge(&self.id, serial, &Json::of(challenge))
            .await
            .map_err(unreadable)
    }
}

async fn refresh_and_note(refresher: Refresher, state: Arc<Mutex<State>>) -> Result<(), Error> {
    let old = refresher.version.clone();
    if let Refreshed::Here { version } = refresher.run().await? {
        let mut state = lock(&state);
        state.unproven = (state.refused.as_ref() == Some(&old)).then_some(version);
    }
    Ok(())
}

fn unreadable(why: Error) -> Fault {
    let message = match why.code() {
        KEY_UNUSABLE => "its login cannot be decrypted with the host's `encryption_key`",
        _ => "its login cannot be read just now",
    };
    Fault::not_sent(CREDENTIAL_UNAVAILABLE, message).because(why)
}
