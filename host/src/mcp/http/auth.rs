//! The headers that the operator configured for a server, and its credential.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Response, StatusCode};

use super::oauth::{Challenge, ClientCredentials};
use crate::config::{HttpEndpoint, Server, Source, is_hosts_header};
use crate::mcp::fault::Fault;
use crate::mcp::login::{ClientLogin, LoginToken, Refresh, Remedy};
use crate::mcp::secrets::{Secrets, unavailable};

pub(super) struct Auth {
    config: HttpEndpoint,
    secrets: Secrets,
    oauth: Option<ClientCredentials>,
    login: Option<Arc<ClientLogin>>,
}

/// What one attempt is sent with.
pub(super) struct Credentials {
    pub headers: HeaderMap,
    /// Set if they carry a login's token.
    token: Option<LoginToken>,
}

impl Auth {
    pub(super) fn new(
        server: &Server,
        config: &HttpEndpoint,
        secrets: Secrets,
        login: Option<Arc<ClientLogin>>,
    ) -> Self {
        let oauth = config.oauth.clone().map(|oauth| ClientCredentials::new(oauth, server, config));
        Self { config: config.clone(), secrets, oauth, login }
    }

    /// They are looked up afresh.
    pub(super) async fn credentials(&self, refresh: Refresh) -> Result<Credentials, Fault> {
        let mut headers = HeaderMap::new();
        for (name, source) in &self.config.headers {
            let value = sensitive(name, self.secrets.resolve(source).await?.expose())?;
            headers.insert(HeaderName::try_from(name).map_err(unavailable)?, value);
        }
        if let Some(helper) = &self.config.headers_helper {
            headers.extend(self.headers_from(helper).await?);
        }
        let token = match &self.login {
            Some(login) => login.token(refresh).await?,
            None => None,
        };
        let bearer = match (&self.config.bearer, &self.oauth) {
            (Some(source), _) => Some(self.secrets.resolve(source).await?),
            (None, Some(oauth)) => oauth.token(&self.secrets).await?,
            (None, None) => token.as_ref().map(|token| token.secret.clone()),
        };
        if let Some(bearer) = bearer {
            headers.insert(
                AUTHORIZATION,
                sensitive("Authorization", &format!("Bearer {}", bearer.expose()))?,
            );
        }
        Ok(Credentials { headers, token })
    }

    /// The headers that an editor's `headersHelper` prints.
    async fn headers_from(&self, helper: &Source) -> Result<HeaderMap, Fault> {
        let printed = self.secrets.resolve(helper).await?;
        let named: BTreeMap<String, String> = serde_json::from_str(printed.expose())
            .map_err(|_| unavailable("`headersHelper` did not print a JSON object of strings"))?;
        let mut headers = HeaderMap::new();
        for (name, value) in named.iter().filter(|(name, _)| !is_hosts_header(name)) {
            let name = HeaderName::try_from(name).map_err(|_| {
                unavailable("`headersHelper` printed a name that no header can have")
            })?;
            let value = sensitive(name.as_str(), value)?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// Gets an OAuth token from now on, without waiting for a 401 to ask for one.
    pub(super) async fn expect_challenge(&self) {
        if let Some(oauth) = &self.oauth {
            oauth.expect_challenge().await;
        }
    }

    /// The server has let a request with these in.
    pub(super) fn accepted(&self, sent: &Credentials) {
        if let (Some(login), Some(token)) = (&self.login, &sent.token) {
            login.accepted(token);
        }
    }

    /// Other credentials have put a refusal right, so it says nothing of a login.
    pub(super) fn forget_refusal(&self) {
        if let Some(login) = &self.login {
            login.set_wanted(false);
        }
    }

    /// The server answered 401 or 403 to `sent`. Drops what was being kept, where that may help,
    /// and says what a login could do.
    pub(super) async fn rejected(
        &self,
        response: &Response,
        sent: &Credentials,
    ) -> Result<Remedy, Fault> {
        let is_forbidden = response.status() == StatusCode::FORBIDDEN;
        let challenge = Challenge::of(response.headers());
        let helper = self.config.headers_helper.as_ref();
        self.secrets.forget(|source| !is_forbidden || Some(source) == helper).await;
        match (&self.oauth, &self.login) {
            (Some(oauth), _) if !is_forbidden => {
                let header = sent.headers.get(AUTHORIZATION);
                let token = header.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
                oauth.rejected(token, challenge).await;
                Ok(Remedy::None)
            }
            (_, Some(login)) if !is_forbidden || challenge.is_step_up && sent.token.is_some() => {
                login.refused(sent.token.as_ref(), challenge).await
            }
            _ => Ok(Remedy::None),
        }
    }
}

fn sensitive(name: &str, text: &str) -> Result<HeaderValue, Fault> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        unavailable(format!("the value for `{name}` has a line break or a control character"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}
