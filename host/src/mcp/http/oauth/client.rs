//! Keeps one tenant's token for one server.

use std::time::Duration;

use reqwest::header::HeaderMap;
use tokio::sync::Mutex;

use super::authority::Authority;
use super::challenge::Challenge;
use super::fetcher::Fetcher;
use super::token::Token;
use crate::config::{HttpEndpoint, OAuth, Secret, without_secrets};
use crate::mcp::fault::{Fault, McpError};
use crate::mcp::secrets::{Secrets, unavailable};

/// How long calls wait for a renewal while the old token is still good.
const EARLY_RENEWAL_TIME: Duration = Duration::from_secs(2);

pub(in crate::mcp::http) struct OAuthClient {
    settings: OAuth,
    fetcher: Fetcher,
    /// Locked while a token is fetched, so that concurrent calls fetch one.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until a token is known to be needed. A 401 says so, and where to look.
    challenge: Option<Challenge>,
    authority: Option<Authority>,
    token: Option<Token>,
}

impl OAuthClient {
    pub(in crate::mcp::http) fn new(
        settings: OAuth,
        server: HttpEndpoint,
        connect_timeout: Duration,
    ) -> Self {
        let challenge = settings.token_url.is_some().then(Challenge::default);
        let state = Mutex::new(State { challenge, ..State::default() });
        Self { settings, fetcher: Fetcher { server, connect_timeout }, state }
    }

    /// Takes it that a token is needed, though the server has not said so.
    pub(in crate::mcp::http) async fn expect_challenge(&self) {
        self.state.lock().await.challenge.get_or_insert_default();
    }

    pub(in crate::mcp::http) async fn token(
        &self,
        secrets: &Secrets,
    ) -> Result<Option<Secret>, Fault> {
        let mut state = self.state.lock().await;
        let State { challenge, authority, token } = &mut *state;
        let Some(challenge) = challenge else { return Ok(None) };
        let renewal = Box::pin(self.fetch_token(challenge, authority, secrets));
        match token {
            Some(kept) if !kept.is_due() => {}
            Some(kept) if !kept.time_left().is_zero() => {
                self.renew_early(kept, renewal, secrets.patience).await;
            }
            _ => *token = Some(renewal.await?),
        }
        Ok(token.as_ref().map(|token| token.secret.clone()))
    }

    /// A failure here fails no call, since the old token is still good.
    async fn renew_early(
        &self,
        kept: &mut Token,
        renewal: impl Future<Output = Result<Token, Fault>>,
        patience: Duration,
    ) {
        let patience = patience.min(EARLY_RENEWAL_TIME).min(kept.time_left() / 2);
        let renewed = tokio::time::timeout(patience, renewal).await;
        match renewed.unwrap_or_else(|_| Err(unavailable("OAuth: the token endpoint is slow"))) {
            Ok(fresh) => *kept = fresh,
            Err(fault) => {
                let server = without_secrets(&self.fetcher.server.url);
                tracing::warn!(server, "its old token is still used: {}", McpError::from(fault));
                kept.postpone_renewal();
            }
        }
    }

    /// An authority that fails is forgotten, and looked for again the next time.
    async fn fetch_token(
        &self,
        challenge: &Challenge,
        known: &mut Option<Authority>,
        secrets: &Secrets,
    ) -> Result<Token, Fault> {
        let failed = |why| unavailable(format!("OAuth: {why}"));
        let mut authority = match known.take() {
            Some(known) => known,
            None => {
                Authority::find(&self.fetcher, &self.settings, challenge).await.map_err(failed)?
            }
        };
        let secret = secrets.resolve(&self.settings.client_secret).await?;
        let token = authority.fetch_token(&self.fetcher, &self.settings.client_id, &secret).await;
        let token = token.map_err(failed)?;
        *known = Some(authority);
        Ok(token)
    }

    /// The server answered 401 to `token`. A newer token than that is kept.
    pub(in crate::mcp::http) async fn rejected(&self, token: Option<&str>, answer: &HeaderMap) {
        let mut state = self.state.lock().await;
        state.token.take_if(|kept| Some(kept.secret.expose()) == token);
        let challenge = Some(Challenge::of(answer));
        if state.challenge != challenge {
            state.challenge = challenge;
            state.authority = None;
        }
    }
}
