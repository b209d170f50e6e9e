//! Keeps one tenant's token for one server, by the client-credentials grant.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use url::Url;

use super::challenge::Challenge;
use super::discovery::{Authority, Stated, at_path};
use super::fetcher::Fetcher;
use super::scopes::Scopes;
use super::token::Lifetime;
use super::token_endpoint::{ClientAuth, Presented, TokenError, request_token};
use crate::config::{HttpEndpoint, OAuth, Secret, Server, without_secrets};
use crate::mcp::fault::{Fault, McpError};
use crate::mcp::secrets::{Secrets, unavailable};

pub(in crate::mcp::http) struct ClientCredentials {
    settings: OAuth,
    fetcher: Fetcher,
    /// Locked while a token is fetched, so that concurrent calls fetch one.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until a token is known to be needed. A 401 says so, and where to look.
    challenge: Option<Challenge>,
    known: Known,
    token: Option<Token>,
}

/// What has been learnt of the authorization server.
#[derive(Default)]
struct Known {
    /// The first that was given the secret. No other is.
    issuer: Option<String>,
    endpoint: Option<TokenEndpoint>,
}

struct TokenEndpoint {
    url: Url,
    /// `None` where there is no metadata to say, until one way has worked.
    client_auth: Option<ClientAuth>,
    resource: String,
    scopes: Scopes,
}

struct Token {
    secret: Secret,
    /// Both are `None` if it does not say when it expires.
    renew_at: Option<Instant>,
    use_until: Option<Instant>,
}

impl Token {
    fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= Instant::now())
    }

    /// How much longer it can be sent.
    fn time_left(&self) -> Duration {
        self.use_until.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }
}

impl ClientCredentials {
    pub(in crate::mcp::http) fn new(
        settings: OAuth,
        server: &Server,
        endpoint: &HttpEndpoint,
    ) -> Self {
        let challenge = settings.token_url.is_some().then(Challenge::default);
        let state = Mutex::new(State { challenge, ..State::default() });
        Self { settings, fetcher: Fetcher::new(server, endpoint), state }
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
        let State { challenge, known, token } = &mut *state;
        let Some(challenge) = challenge else { return Ok(None) };
        let renewal = Box::pin(self.fetch_token(challenge, known, secrets));
        match token {
            Some(kept) if !kept.is_due() => {}
            Some(kept) if !kept.time_left().is_zero() => {
                self.renew_early(kept, renewal, secrets.patience).await;
            }
            _ => *token = Some(renewal.await?),
        }
        Ok(token.as_ref().map(|token| token.secret.clone()))
    }

    /// A failure here fails no call, since the old token is still good. It is tried again halfway
    /// to that token's end.
    async fn renew_early(
        &self,
        kept: &mut Token,
        renewal: impl Future<Output = Result<Token, Fault>>,
        patience: Duration,
    ) {
        let patience = patience.min(Lifetime::EARLY_RENEWAL_TIME).min(kept.time_left() / 2);
        let renewed = tokio::time::timeout(patience, renewal).await;
        match renewed.unwrap_or_else(|_| Err(unavailable("OAuth: the token endpoint is slow"))) {
            Ok(fresh) => *kept = fresh,
            Err(fault) => {
                let server = without_secrets(&self.fetcher.server.url);
                tracing::warn!(server, "its old token is still used: {}", McpError::from(fault));
                kept.renew_at = Instant::now().checked_add(kept.time_left() / 2);
            }
        }
    }

    /// An endpoint that fails is forgotten, and looked for again the next time.
    async fn fetch_token(
        &self,
        challenge: &Challenge,
        known: &mut Known,
        secrets: &Secrets,
    ) -> Result<Token, Fault> {
        let failed = |why: String| unavailable(format!("OAuth: {why}"));
        let mut endpoint = match known.endpoint.take() {
            Some(endpoint) => endpoint,
            None => self.find_endpoint(challenge, &mut known.issuer).await.map_err(failed)?,
        };
        let secret = secrets.resolve(&self.settings.client_secret).await?;
        let token = self.ask(&mut endpoint, &secret).await;
        let token = token.map_err(|why| failed(why.to_string()))?;
        known.endpoint = Some(endpoint);
        Ok(token)
    }

    /// The configured one, or else the one that the server's metadata names.
    async fn find_endpoint(
        &self,
        challenge: &Challenge,
        first_issuer: &mut Option<String>,
    ) -> Result<TokenEndpoint, String> {
        let OAuth { scope, issuer, token_url, resource, .. } = &self.settings;
        let scopes = Scopes::parse(scope.as_deref().unwrap_or_default()).or(&challenge.scopes);
        let server = &self.fetcher.server.url;
        if let Some(token_url) = token_url {
            return Ok(TokenEndpoint {
                url: Url::parse(token_url).map_err(|why| why.to_string())?,
                client_auth: None,
                resource: resource.clone().unwrap_or_else(|| at_path(server, server.path()).into()),
                scopes,
            });
        }
        let stated = Stated { issuer: issuer.as_deref(), resource: resource.as_deref() };
        let authority = Authority::find(&self.fetcher, stated, challenge).await?;
        let authority = authority.ok_or_else(|| {
            let origin = without_secrets(server);
            format!("there is no protected-resource metadata at {origin}; set `token_url`")
        })?;
        if first_issuer.get_or_insert_with(|| authority.issuer().into()) != authority.issuer() {
            return Err("the server now names another authorization server, which is not given the secret; set `issuer`, or restart the host".into());
        }
        let takes_only_form = authority.takes_client_auth("client_secret_post")
            && !authority.takes_client_auth("client_secret_basic");
        Ok(TokenEndpoint {
            url: self.fetcher.checked(&authority.metadata.token_endpoint)?,
            client_auth: Some(if takes_only_form { ClientAuth::Form } else { ClientAuth::Header }),
            scopes: scopes.or(&authority.offered_scopes),
            resource: authority.resource,
        })
    }

    async fn ask(
        &self,
        endpoint: &mut TokenEndpoint,
        secret: &Secret,
    ) -> Result<Token, TokenError> {
        let asked_at = Instant::now();
        let scope = endpoint.scopes.to_string();
        let form = [
            ("grant_type", "client_credentials"),
            ("resource", &endpoint.resource),
            ("scope", &scope),
        ];
        let mut client = Presented {
            id: &self.settings.client_id,
            secret: secret.expose(),
            auth: endpoint.client_auth.unwrap_or(ClientAuth::Header),
        };
        let mut reply = request_token(&self.fetcher, &endpoint.url, client, &form).await;
        let is_refused = !matches!(reply, Ok(_) | Err(TokenError::Unavailable(_)));
        if is_refused && endpoint.client_auth.is_none() {
            client.auth = ClientAuth::Form;
            reply = request_token(&self.fetcher, &endpoint.url, client, &form).await;
        }
        let reply = reply?;
        endpoint.client_auth = Some(client.auth);
        Ok(Token {
            secret: Secret::new(reply.access_token),
            renew_at: reply.lifetime.map(|life| asked_at + life.renew_after),
            use_until: reply.lifetime.map(|life| asked_at + life.usable_for),
        })
    }

    /// The server answered 401 to `token`. A newer token than that is kept.
    pub(in crate::mcp::http) async fn rejected(&self, token: Option<&str>, challenge: Challenge) {
        let mut state = self.state.lock().await;
        let was_newest = state.token.take_if(|kept| Some(kept.secret.expose()) == token).is_some();
        // The server may have moved to another authorization server under the same challenge.
        let may_have_moved = was_newest && self.settings.token_url.is_none();
        if may_have_moved || state.challenge.as_ref() != Some(&challenge) {
            state.challenge = Some(challenge);
            state.known.endpoint = None;
        }
    }
}
