//! [`Authorizer`]: answers a registry's 401.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use url::Url;

use super::credentials::{Credentials, find_credentials};
use crate::config::{Reference, Secret, without_secrets};
use crate::error::{Error, Result, error, with_causes};
use crate::http::{challenge_parameters, read_body};

const LONGEST_TOKEN_REQUEST: Duration = Duration::from_secs(60);
const MAX_TOKEN_ANSWER_SIZE: usize = 1 << 20;

/// What is to be done in a repository.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Pull,
    Push,
}

pub(super) struct Authorizer {
    registry: String,
    scope: String,
    /// Or why there are none. Many repositories can be read without.
    credentials: Result<Credentials, String>,
}

#[derive(Deserialize)]
struct TokenAnswer {
    token: Option<Secret>,
    access_token: Option<Secret>,
}

impl Authorizer {
    pub(super) async fn new(reference: &Reference, access: Access) -> Self {
        let actions = match access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        Self {
            registry: reference.registry.clone(),
            scope: format!("repository:{}:{actions}", reference.repository),
            credentials: find_credentials(reference).await,
        }
    }

    /// The `Authorization` header that these headers ask for. `check_url` judges the token service.
    pub(super) async fn answer(
        &self,
        http: &Client,
        headers: &HeaderMap,
        check_url: impl Fn(&Url) -> Result<()>,
    ) -> Result<HeaderValue> {
        let value = if wants_token(headers) {
            let parameters = challenge_parameters(headers);
            let named = |name| parameters.iter().find(|(it, _)| it == name).map(|(_, it)| *it);
            let realm = named("realm").and_then(|realm| Url::parse(realm).ok());
            let realm =
                realm.ok_or_else(|| error!(Server, "the registry names no token service"))?;
            check_url(&realm)?;
            format!("Bearer {}", self.fetch_token(http, realm, named("service")).await?.expose())
        } else if let Ok(Credentials::Password { user, password }) = &self.credentials {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose())))
        } else {
            return Err(self.refusal());
        };
        let mut header = HeaderValue::try_from(value)
            .map_err(|_| error!(Server, "the registry's token cannot stand in a header"))?;
        header.set_sensitive(true);
        Ok(header)
    }

    /// For when the registry has said no.
    pub(super) fn refusal(&self) -> Error {
        let login = format!("`docker login {0}` or `oras login {0}`", self.registry);
        match &self.credentials {
            Ok(_) => error!(
                Forbidden,
                "the registry refuses your credentials for {}; check the name and your rights, or run {login} again",
                self.scope
            ),
            Err(why) => error!(
                Forbidden,
                "the registry wants credentials, and {why}; check the name, or run {login}"
            ),
        }
    }

    async fn fetch_token(
        &self,
        http: &Client,
        realm: Url,
        service: Option<&str>,
    ) -> Result<Secret> {
        let origin = without_secrets(&realm);
        let failed = |why: String| error!(Server, "the token service {origin} failed: {why}");
        let request = self.token_request(http, realm, service).timeout(LONGEST_TOKEN_REQUEST);
        let response =
            request.send().await.map_err(|why| failed(with_causes(&why.without_url())))?;
        match response.status().as_u16() {
            200 => {}
            400 | 401 | 403 => return Err(self.refusal()),
            _ => return Err(failed(format!("it answered {}", response.status()))),
        }
        let body = read_body(response, MAX_TOKEN_ANSWER_SIZE, drop).await;
        let body = body.map_err(|why| failed(why.to_string()))?;
        let answer = serde_json::from_slice::<TokenAnswer>(&body).ok();
        let mut tokens = answer.into_iter().flat_map(|it| [it.token, it.access_token]).flatten();
        tokens.find(|it| !it.expose().is_empty()).ok_or_else(|| failed("it gave no token".into()))
    }

    fn token_request(&self, http: &Client, realm: Url, service: Option<&str>) -> RequestBuilder {
        let mut fields = vec![("scope", self.scope.as_str())];
        fields.extend(service.map(|service| ("service", service)));
        match &self.credentials {
            Ok(Credentials::RefreshToken(token)) => {
                fields.push(("grant_type", "refresh_token"));
                fields.push(("refresh_token", token.expose()));
                fields.push(("client_id", "packhost"));
                http.post(realm).form(&fields)
            }
            Ok(Credentials::Password { user, password }) => {
                http.get(realm).query(&fields).basic_auth(user, Some(password.expose()))
            }
            Err(_) => http.get(realm).query(&fields),
        }
    }
}

fn wants_token(headers: &HeaderMap) -> bool {
    let mut challenges = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
    challenges.any(|challenge| challenge.to_ascii_lowercase().starts_with("bearer "))
}
