//! OAuth client credentials: finds the server's authorization server, and keeps a token fresh.

use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use super::network::{client_for, read_body, transport_fault};
use crate::config::{HttpEndpoint, OAuth, Secret, is_loopback, without_secrets};
use crate::json::Json;
use crate::mcp::fault::{Fault, McpError};
use crate::mcp::secrets::{Secrets, unavailable};
use crate::text;
use crate::text::shorten;

const MAX_DOCUMENT_SIZE: usize = 1 << 20;
/// A token is renewed when this share of its life has passed.
const RENEW_AT: f64 = 0.8;

pub(super) struct OAuthClient {
    settings: OAuth,
    server: HttpEndpoint,
    connect_timeout: Duration,
    /// Locked while a token is fetched, so that concurrent calls fetch one.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until the server has answered 401, which says where to look.
    challenge: Option<Challenge>,
    authority: Option<Authority>,
    token: Option<(Secret, Option<Instant>)>,
}

#[derive(Clone, Default, PartialEq, Debug)]
struct Challenge {
    resource_metadata: Option<String>,
    scope: Option<String>,
}

#[derive(Clone)]
struct Authority {
    token_url: Url,
    takes_basic: bool,
    resource: String,
    scope: Option<String>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct IssuerMetadata {
    issuer: String,
    token_endpoint: String,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl OAuthClient {
    pub(super) fn new(settings: OAuth, server: HttpEndpoint, connect_timeout: Duration) -> Self {
        Self { settings, server, connect_timeout, state: Mutex::default() }
    }

    pub(super) async fn token(&self, secrets: &Secrets) -> Result<Option<Secret>, Fault> {
        let mut state = self.state.lock().await;
        let Some(challenge) = state.challenge.clone() else { return Ok(None) };
        if let Some((token, renew_at)) = &state.token
            && renew_at.is_none_or(|time| Instant::now() < time)
        {
            return Ok(Some(token.clone()));
        }
        let failed = |why| unavailable(format!("OAuth: {why}"));
        let authority = match state.authority.take() {
            Some(known) => known,
            None => self.discover(&challenge).await.map_err(failed)?,
        };
        let secret = secrets.resolve(&self.settings.client_secret).await?;
        let token = self.fetch_token(&authority, &secret).await.map_err(failed)?;
        state.authority = Some(authority);
        Ok(Some(state.token.insert(token).0.clone()))
    }

    /// The server answered 401 to `token`. A newer token than that is kept.
    pub(super) async fn rejected(&self, token: Option<&str>, answer: &HeaderMap) {
        let mut state = self.state.lock().await;
        state.token.take_if(|(kept, _)| Some(kept.expose()) == token);
        let challenge = Some(Challenge::of(answer));
        if state.challenge != challenge {
            state.challenge = challenge;
            state.authority = None;
        }
    }

    async fn discover(&self, challenge: &Challenge) -> Result<Authority, String> {
        let server = &self.server.url;
        let places = match &challenge.resource_metadata {
            Some(url) => vec![self.checked(url)?],
            None => [server.path().trim_end_matches('/'), ""]
                .map(|path| {
                    at_path(server, &format!("/.well-known/oauth-protected-resource{path}"))
                })
                .into(),
        };
        let resource: ResourceMetadata =
            self.first_document(places, "protected-resource metadata").await?;
        if !Url::parse(&resource.resource).is_ok_and(|resource| covers(&resource, server)) {
            return Err("the protected-resource metadata is about another server".into());
        }
        let mut issuers = resource.authorization_servers.iter();
        let issuer = issuers.find(|named| {
            self.settings.issuer.as_ref().is_none_or(|pinned| same_issuer(pinned, named))
        });
        let issuer = issuer
            .ok_or("the server names no authorization server, or not the configured `issuer`")?;
        let base = self.checked(issuer)?;
        let path = base.path().trim_end_matches('/');
        let places = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        let places = places.map(|path| at_path(&base, &path)).into();
        let metadata: IssuerMetadata =
            self.first_document(places, "authorization-server metadata").await?;
        if !same_issuer(&metadata.issuer, issuer) {
            return Err("the authorization-server metadata is about another issuer".into());
        }
        let methods = metadata.token_endpoint_auth_methods_supported.unwrap_or_default();
        let takes = |method: &str| methods.iter().any(|offered| offered == method);
        let offered_scope =
            resource.scopes_supported.filter(|all| !all.is_empty()).map(|all| all.join(" "));
        Ok(Authority {
            token_url: self.checked(&metadata.token_endpoint)?,
            takes_basic: takes("client_secret_basic") || !takes("client_secret_post"),
            resource: resource.resource,
            scope: self.settings.scope.clone().or(challenge.scope.clone()).or(offered_scope),
        })
    }

    async fn fetch_token(
        &self,
        authority: &Authority,
        secret: &Secret,
    ) -> Result<(Secret, Option<Instant>), String> {
        let mut form =
            vec![("grant_type", "client_credentials"), ("resource", &authority.resource)];
        form.extend(authority.scope.as_deref().map(|scope| ("scope", scope)));
        let mut request = self.client(&authority.token_url)?.post(authority.token_url.clone());
        if authority.takes_basic {
            let encode =
                |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request =
                request.basic_auth(encode(&self.settings.client_id), Some(encode(secret.expose())));
        } else {
            form.extend([
                ("client_id", self.settings.client_id.as_str()),
                ("client_secret", secret.expose()),
            ]);
        }
        let asked_at = Instant::now();
        let (status, body) = fetch(request.form(&form), &authority.token_url).await?;
        let body = body.unwrap_or_else(Json::empty_object);
        let Some(token) = body.field::<Secret>("access_token").filter(|_| status.is_success())
        else {
            // Only the code is shown, as a description may quote the request.
            let code =
                body.field::<String>("error").unwrap_or_default().replace(secret.expose(), "");
            return Err(format!(
                "the token endpoint gave no token (HTTP {} {})",
                status.as_u16(),
                shorten(&code, 50)
            ));
        };
        let life = body
            .member("expires_in")
            .and_then(|life| life.as_str().trim_matches('"').parse::<f64>().ok());
        let life = life.and_then(|seconds| Duration::try_from_secs_f64(seconds * RENEW_AT).ok());
        Ok((token, life.and_then(|life| asked_at.checked_add(life))))
    }

    async fn first_document<T: DeserializeOwned>(
        &self,
        places: Vec<Url>,
        what: &str,
    ) -> Result<T, String> {
        for url in &places {
            let (status, body) = fetch(self.client(url)?.get(url.clone()), url).await?;
            if let Some(document) =
                body.filter(|_| status.is_success()).and_then(|body| body.parse().ok())
            {
                return Ok(document);
            }
        }
        Err(format!(
            "there is no {what} at {}",
            places.first().map(without_secrets).unwrap_or_default()
        ))
    }

    /// A remote server may not point the host at plain HTTP, or at the host's own loopback.
    fn checked(&self, url: &str) -> Result<Url, String> {
        let url = Url::parse(url).map_err(|_| "the metadata has a malformed URL")?;
        let allowed = match (url.scheme(), is_loopback(&url)) {
            ("http" | "https", true) => is_loopback(&self.server.url),
            ("https", false) => true,
            ("http", false) => self.server.allow_insecure_http,
            _ => false,
        };
        if allowed {
            Ok(url)
        } else {
            Err(format!("{} is not a remote HTTPS address", without_secrets(&url)))
        }
    }

    fn client(&self, url: &Url) -> Result<reqwest::Client, String> {
        client_for(url, &self.server, self.connect_timeout).map_err(describe)
    }
}

async fn fetch(request: RequestBuilder, url: &Url) -> Result<(StatusCode, Option<Json>), String> {
    let response = request.header(ACCEPT, "application/json").send().await;
    let response = response.map_err(|why| describe(transport_fault(why, url)))?;
    let status = response.status();
    let mut body = Vec::new();
    read_body(response, MAX_DOCUMENT_SIZE, &mut body).await.map_err(describe)?;
    Ok((status, text::utf8(&body).and_then(|text| Json::new(text).ok())))
}

fn describe(fault: Fault) -> String {
    McpError::from(fault).to_string()
}

fn at_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

fn covers(resource: &Url, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    resource.origin() == server.origin() && folder(server).starts_with(&folder(resource))
}

fn same_issuer(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
}

impl Challenge {
    fn of(answer: &HeaderMap) -> Self {
        let mut challenge = Self::default();
        for mut rest in
            answer.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok())
        {
            while let Some((before, after)) = rest.split_once('=') {
                let after = after.trim_start();
                let value;
                (value, rest) = match after.strip_prefix('"') {
                    Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
                    None => after.split_once([',', ' ']).unwrap_or((after, "")),
                };
                match before
                    .trim_end()
                    .rsplit([',', ' '])
                    .next()
                    .map(str::to_ascii_lowercase)
                    .as_deref()
                {
                    Some("resource_metadata") => {
                        challenge.resource_metadata = Some(value.to_owned())
                    }
                    Some("scope") => challenge.scope = Some(value.to_owned()),
                    _ => {}
                }
            }
        }
        challenge
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_read_past_other_parameters() {
        let header = r#"Bearer error_description="scope=no, thanks", Scope = "a b",resource_metadata=https://x.test/m?a=1"#;
        let challenge =
            Challenge::of(&HeaderMap::from_iter([(WWW_AUTHENTICATE, header.parse().unwrap())]));
        assert_eq!(challenge.scope.as_deref(), Some("a b"));
        assert_eq!(challenge.resource_metadata.as_deref(), Some("https://x.test/m?a=1"));
    }
}
