//! The headers that the operator configured for a server, credentials among them.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::oauth::OAuthClient;
use crate::config::HttpEndpoint;
use crate::mcp::fault::Fault;
use crate::mcp::secrets::{Secrets, unavailable};

pub(super) struct Auth {
    config: HttpEndpoint,
    secrets: Secrets,
    oauth: Option<OAuthClient>,
}

impl Auth {
    pub(super) fn new(config: HttpEndpoint, secrets: Secrets, connect_timeout: Duration) -> Self {
        let oauth = config
            .oauth
            .clone()
            .map(|oauth| OAuthClient::new(oauth, config.clone(), connect_timeout));
        Self { config, secrets, oauth }
    }

    /// The headers for one attempt, looked up afresh.
    pub(super) async fn headers(&self) -> Result<HeaderMap, Fault> {
        let mut headers = HeaderMap::new();
        for (name, source) in &self.config.headers {
            let value = sensitive(name, self.secrets.resolve(source).await?.expose())?;
            headers.insert(HeaderName::try_from(name).map_err(unavailable)?, value);
        }
        let token = match (&self.config.bearer, &self.oauth) {
            (Some(source), _) => Some(self.secrets.resolve(source).await?),
            (None, Some(oauth)) => oauth.token(&self.secrets).await?,
            (None, None) => None,
        };
        if let Some(token) = token {
            headers.insert(
                AUTHORIZATION,
                sensitive("Authorization", &format!("Bearer {}", token.expose()))?,
            );
        }
        Ok(headers)
    }

    /// The server answered 401 to `sent`: drop whatever was being kept.
    pub(super) async fn rejected(&self, sent: &HeaderMap, answer: &HeaderMap) {
        self.secrets.forget().await;
        if let Some(oauth) = &self.oauth {
            let token = sent
                .get(AUTHORIZATION)
                .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
            oauth.rejected(token, answer).await;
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
