//! [`CodeFlow`]: the authorization-code flow with PKCE, and what follows a login.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::callback::Callback;
use super::challenge::Challenge;
use super::discovery::{Authority, Stated, lists};
use super::fetcher::Fetcher;
use super::registration::{ClientOrigin, OAuthClient};
use super::scopes::Scopes;
use super::token::Lifetime;
use super::token_endpoint::{Presented, TokenError, TokenReply, post_form, request_token};
use crate::config::{Endpoint, LoginSettings, Secret, Server};
use crate::mcp::resources::ClientResources;
use crate::mcp::secrets::Secrets;

const OFFLINE_ACCESS: &str = "offline_access";

/// One tenant's way to one server's authorization server.
pub(crate) struct CodeFlow {
    pub settings: LoginSettings,
    fetcher: Fetcher,
    secrets: Secrets,
}

/// What a login's link is made of.
pub(crate) struct AuthorizationRequest<'a> {
    pub authority: &'a Authority,
    pub client: OAuthClient,
    pub redirect_uri: &'a str,
    pub state: &'a str,
    /// Those of the server's challenge.
    pub challenged: &'a Scopes,
    /// Those of an earlier login, and any that the server has since asked for.
    pub kept: &'a Scopes,
}

/// What is kept while a person is away in their browser. It holds secrets.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    endpoints: Endpoints,
    verifier: String,
    asked_scopes: Scopes,
    must_name_issuer: bool,
}

/// A login's tokens, with all that it takes to refresh and revoke them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    endpoints: Endpoints,
    pub access_token: String,
    refresh_token: Option<String>,
    pub lifetime: Option<Lifetime>,
    /// Those that were granted.
    pub scopes: Scopes,
    pub asked_scopes: Scopes,
}

/// Fixed when a login begins, so that no later metadata can send its secrets elsewhere.
#[derive(Clone, Serialize, Deserialize)]
struct Endpoints {
    issuer: String,
    token_url: String,
    revocation_url: Option<String>,
    resource: String,
    client: OAuthClient,
    redirect_uri: String,
}

impl Ticket {
    pub(crate) fn redirect_uri(&self) -> &str {
        &self.endpoints.redirect_uri
    }

    /// The authorization code, if the callback is from the issuer that was asked.
    pub(crate) fn code_in<'a>(&self, callback: &'a Callback) -> Result<&'a str, String> {
        callback.code_from(&self.endpoints.issuer, self.must_name_issuer)
    }
}

impl Tokens {
    pub(crate) fn issuer(&self) -> &str {
        &self.endpoints.issuer
    }

    pub(crate) fn can_refresh(&self) -> bool {
        self.refresh_token.is_some()
    }

    /// The redirect URI that its client was registered for, if the host did that.
    pub(crate) fn registered_for(&self) -> Option<&str> {
        self.endpoints.client.is_registered().then_some(&self.endpoints.redirect_uri)
    }

    /// What a reply leaves out stays as it was.
    fn renewed_by(self, reply: TokenReply) -> Self {
        Self {
            access_token: reply.access_token,
            refresh_token: reply.refresh_token.or(self.refresh_token),
            lifetime: reply.lifetime,
            scopes: reply.scopes.or(&self.scopes),
            ..self
        }
    }
}

/// 256 random bits, as text that a URL can hold.
pub(crate) fn random_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

impl CodeFlow {
    /// `None` if nobody can log in to the server.
    pub(crate) fn new(
        server: &Server,
        tenant: &str,
        resources: &Arc<ClientResources>,
    ) -> Option<Self> {
        let Endpoint::Http(endpoint) = &server.endpoint else { return None };
        Some(Self {
            settings: endpoint.login.clone()?,
            fetcher: Fetcher::new(server, endpoint),
            secrets: Secrets::new(tenant, server, resources.vault.clone()),
        })
    }

    /// `challenge` is `None` if the server has refused nothing.
    pub(crate) async fn discover(
        &self,
        challenge: Option<&Challenge>,
    ) -> Result<Authority, String> {
        let LoginSettings { issuer, resource, assume_pkce, .. } = &self.settings;
        let stated = Stated { issuer: issuer.as_deref(), resource: resource.as_deref() };
        let hint = challenge.cloned().unwrap_or_default();
        let found = match Authority::find(&self.fetcher, stated, &hint).await? {
            Some(authority) => Some(authority),
            None => Authority::beside_server(&self.fetcher, stated).await?,
        };
        let authority = match (found, challenge) {
            (Some(authority), _) => authority,
            _ if issuer.is_some() => return Err("`login.issuer` publishes no metadata".into()),
            (None, Some(_)) => Authority::assumed(&self.fetcher, stated),
            (None, None) => return Err("it asks for no login, and has no OAuth metadata".into()),
        };
        match &authority.metadata.code_challenge_methods_supported {
            offered if lists(offered, "S256") => Ok(authority),
            None if *assume_pkce => Ok(authority),
            None => Err("its authorization server does not say that it has PKCE; if you know that it does, set `login.assume_pkce = true`".into()),
            Some(_) => Err("its authorization server has no PKCE with S256".into()),
        }
    }

    pub(crate) async fn register(
        &self,
        authority: &Authority,
        redirect_uri: &str,
    ) -> Result<OAuthClient, String> {
        OAuthClient::register(&self.fetcher, authority, redirect_uri).await
    }

    /// The link for a browser, and what to keep until that comes back.
    pub(crate) fn authorize(
        &self,
        request: AuthorizationRequest<'_>,
    ) -> Result<(Url, Ticket), String> {
        let Authority { metadata, resource, .. } = request.authority;
        let page = metadata.authorization_endpoint.as_ref();
        let mut link =
            self.fetcher.checked(page.ok_or("its authorization server has no login page")?)?;
        let scopes = self.scopes_to_ask(&request);
        let verifier = random_secret();
        let own = [
            ("response_type", "code"),
            ("client_id", &request.client.id),
            ("redirect_uri", request.redirect_uri),
            ("state", request.state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
            ("resource", resource),
            ("scope", &scopes.to_string()),
        ];
        let mut more = self.settings.parameters.clone();
        // OpenID Connect ignores that scope without this.
        if scopes.has(OFFLINE_ACCESS) {
            more.entry("prompt".into()).or_insert_with(|| "consent".into());
        }
        let pairs = own.into_iter().chain(more.iter().map(|(name, value)| (&**name, &**value)));
        link.query_pairs_mut().extend_pairs(pairs.filter(|(_, value)| !value.is_empty()));

        let revocation_url = metadata.revocation_endpoint.as_ref();
        let endpoints = Endpoints {
            issuer: metadata.issuer.clone(),
            token_url: self.fetcher.checked(&metadata.token_endpoint)?.into(),
            revocation_url: revocation_url
                .and_then(|url| self.fetcher.checked(url).ok())
                .map(Into::into),
            resource: resource.clone(),
            client: request.client,
            redirect_uri: request.redirect_uri.to_owned(),
        };
        let ticket = Ticket {
            endpoints,
            verifier,
            asked_scopes: scopes,
            must_name_issuer: metadata.authorization_response_iss_parameter_supported == Some(true),
        };
        Ok((link, ticket))
    }

    fn scopes_to_ask(&self, request: &AuthorizationRequest<'_>) -> Scopes {
        let authority = request.authority;
        let first = match &self.settings.scope {
            Some(stated) => Scopes::parse(stated),
            None => request.challenged.clone().or(request.kept).or(&authority.offered_scopes),
        };
        let scopes = request.kept.clone().with(&first);
        // Alone, it would take the place of the scopes that a server grants by default.
        if !scopes.is_empty() && lists(&authority.metadata.scopes_supported, OFFLINE_ACCESS) {
            return scopes.with(&Scopes::parse(OFFLINE_ACCESS));
        }
        scopes
    }

    /// Exchanges a callback's code for tokens.
    pub(crate) async fn redeem(&self, ticket: Ticket, code: &str) -> Result<Tokens, String> {
        let Ticket { endpoints, verifier, asked_scopes, .. } = ticket;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &endpoints.redirect_uri),
            ("code_verifier", &verifier),
            ("resource", &endpoints.resource),
        ];
        let reply = self.ask(&endpoints, &form).await.map_err(|why| why.to_string())?;
        Ok(Tokens {
            endpoints,
            access_token: reply.access_token,
            refresh_token: reply.refresh_token,
            lifetime: reply.lifetime,
            scopes: reply.scopes.or(&asked_scopes),
            asked_scopes,
        })
    }

    /// Asks once. The refresh token may be spent even if this fails.
    pub(crate) async fn refresh(&self, tokens: &Tokens) -> Result<Tokens, TokenError> {
        let form = [
            ("grant_type", "refresh_token"),
            ("refresh_token", tokens.refresh_token.as_deref().unwrap_or_default()),
            ("resource", &tokens.endpoints.resource),
        ];
        Ok(tokens.clone().renewed_by(self.ask(&tokens.endpoints, &form).await?))
    }

    /// RFC 7009.
    pub(crate) async fn revoke(&self, tokens: &Tokens) -> Result<(), String> {
        let Endpoints { revocation_url, client, .. } = &tokens.endpoints;
        let url = revocation_url.as_ref().ok_or("its authorization server revokes no tokens")?;
        let url = self.fetcher.checked(url)?;
        let secret = self.secret_of(client).await?;
        let client = Presented { id: &client.id, secret: secret.expose(), auth: client.auth };
        let revoke = async |token: &str, kind| {
            let form = [("token", token), ("token_type_hint", kind)];
            match post_form(&self.fetcher, &url, client, &form).await?.status {
                status if status.is_success() => Ok(()),
                status => Err(format!("the revocation endpoint answered HTTP {status}")),
            }
        };
        let Some(refresh_token) = &tokens.refresh_token else {
            return revoke(&tokens.access_token, "access_token").await;
        };
        revoke(refresh_token, "refresh_token").await?;
        // Many cannot revoke an access token, and most end it with its refresh token.
        let _ = revoke(&tokens.access_token, "access_token").await;
        Ok(())
    }

    async fn ask(
        &self,
        endpoints: &Endpoints,
        form: &[(&str, &str)],
    ) -> Result<TokenReply, TokenError> {
        let Endpoints { token_url, client, .. } = endpoints;
        let url = self.fetcher.checked(token_url).map_err(TokenError::Unavailable)?;
        let secret = self.secret_of(client).await.map_err(TokenError::Unavailable)?;
        let client = Presented { id: &client.id, secret: secret.expose(), auth: client.auth };
        request_token(&self.fetcher, &url, client, form).await
    }

    /// Empty if it has none. The secret of another client in today's config is not given out.
    async fn secret_of(&self, client: &OAuthClient) -> Result<Secret, String> {
        let is_configured = self.settings.client_id.as_ref() == Some(&client.id);
        match (&client.origin, &self.settings.client_secret) {
            (ClientOrigin::Registered { secret }, _) => Ok(Secret::new(secret)),
            (ClientOrigin::Configured, Some(source)) if is_configured => {
                let found = self.secrets.resolve(source).await;
                found.map_err(|why| {
                    format!("`login.client_secret`: {}", why.detail.unwrap_or_default())
                })
            }
            _ => Ok(Secret::new("")),
        }
    }
}
