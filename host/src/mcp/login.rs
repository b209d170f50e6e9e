//! How a client gets the token of a login, and tells of one that was refused.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::fault::{Fault, LoginNeed};
use super::http::oauth::Challenge;
use crate::config::Secret;
use crate::sync::lock;

/// An access token, as it is stored just now.
#[derive(Clone)]
pub(crate) struct LoginToken {
    pub secret: Secret,
    /// Changes with each refresh.
    pub version: String,
    /// Changes each time that someone logs in, perhaps to another account.
    pub serial: String,
}

/// Whether a token may be refreshed in order to send a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refresh {
    Allowed,
    /// A write has claimed its key, so a crash during a refresh would make it unknown. Its caller
    /// lets go of the key, and tries again.
    NotNow,
}

/// What can be done about a 401, or about a 403 that asks for more scopes.
pub(crate) enum Remedy {
    /// Asking for a token again will give another.
    AnotherToken,
    Login(LoginNeed),
    /// Nothing says that a login would help.
    None,
}

/// Where one login is kept.
#[async_trait::async_trait]
pub(crate) trait LoginSource: Send + Sync {
    /// `None` if the server is to be tried without.
    async fn token(&self, refresh: Refresh) -> Result<Option<LoginToken>, Fault>;

    async fn refused(
        &self,
        sent: Option<&LoginToken>,
        challenge: Challenge,
    ) -> Result<Remedy, Fault>;

    /// The server has taken this token.
    fn accepted(&self, _token: &LoginToken) {}
}

/// One client's use of its [`LoginSource`].
pub(super) struct ClientLogin {
    source: Arc<dyn LoginSource>,
    /// Of the login that the client's connection was made with.
    serial: Mutex<Option<String>>,
    /// The server has wanted a login since the last handshake.
    is_wanted: AtomicBool,
}

/// Whose account a client speaks for, compared with the last time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Account {
    Same,
    /// What was learnt before may be someone else's.
    Changed,
}

impl ClientLogin {
    pub(super) fn new(source: Arc<dyn LoginSource>) -> Self {
        Self { source, serial: Mutex::default(), is_wanted: AtomicBool::new(false) }
    }

    pub(super) async fn token(&self, refresh: Refresh) -> Result<Option<LoginToken>, Fault> {
        let found = self.source.token(refresh).await;
        found.inspect_err(|fault| self.set_wanted(fault.needs_login()))
    }

    /// Refreshes the token if that is due.
    pub(super) async fn check(&self) -> Result<Account, Fault> {
        let serial = self.token(Refresh::Allowed).await?.map(|token| token.serial);
        let mut known = lock(&self.serial);
        if *known == serial {
            return Ok(Account::Same);
        }
        *known = serial;
        self.set_wanted(false);
        Ok(Account::Changed)
    }

    pub(super) fn accepted(&self, token: &LoginToken) {
        self.source.accepted(token);
    }

    pub(super) async fn refused(
        &self,
        sent: Option<&LoginToken>,
        challenge: Challenge,
    ) -> Result<Remedy, Fault> {
        let remedy = self.source.refused(sent, challenge).await?;
        match remedy {
            Remedy::Login(_) => self.set_wanted(true),
            // Some servers that take OAuth do not say so.
            Remedy::None if sent.is_none() => self.set_wanted(true),
            Remedy::None | Remedy::AnotherToken => {}
        }
        Ok(remedy)
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.is_wanted.load(Ordering::Relaxed)
    }

    pub(super) fn set_wanted(&self, is_wanted: bool) {
        self.is_wanted.store(is_wanted, Ordering::Relaxed);
    }
}
