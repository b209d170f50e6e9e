//! The headers that the operator configured for a server, credentials among them.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::oauth::OAuthClient;
use crate::config::{HttpEndpoint, Source, is_hosts_header};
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
        if let Some(helper) = &self.config.headers_helper {
            headers.extend(self.headers_from(helper).await?);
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

    /// The server answered 401 or 403 to `sent`: drop what was being kept, where that may help.
    pub(super) async fn rejected(&self, status: StatusCode, sent: &HeaderMap, answer: &HeaderMap) {
        if status == StatusCode::FORBIDDEN {
            let helper = self.config.headers_helper.as_ref();
            return self.secrets.forget(|source| Some(source) == helper).await;
        }
        self.secrets.forget(|_| true).await;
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
