//! [`Authorizer`]: answers a registry's 401.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::Deserialize;
use url::Url;

use super::credentials::{Credentials, find_credentials};
use crate::config::{Reference, Secret, without_secrets};
use crate::error::{Error, Result, error, with_causes};
use crate::http::{challenge_parameters, location_of, read_body};

const LONGEST_TOKEN_REQUEST: Duration = Duration::from_secs(60);
const MAX_TOKEN_ANSWER_SIZE: usize = 1 << 20;
const MAX_TOKEN_REDIRECTS: usize = 3;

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
            let token = self.fetch_token(http, realm, named("service"), check_url).await?;
            format!("Bearer {}", token.expose())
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
        check_url: impl Fn(&Url) -> Result<()>,
    ) -> Result<Secret> {
        let origin = without_secrets(&realm);
        let failed = |why: String| token_service_failed(&origin, &why);
        let request = self.token_request(http, realm, service).timeout(LONGEST_TOKEN_REQUEST);
        let response = send_through_redirects(request, &origin, check_url).await?;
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

/// Sends a request to the token service at `origin`. One that carries credentials stays there.
async fn send_through_redirects(
    request: RequestBuilder,
    origin: &str,
    check_url: impl Fn(&Url) -> Result<()>,
) -> Result<Response> {
    let failed = |why: &str| token_service_failed(origin, why);
    let not_sent = |why: reqwest::Error| failed(&with_causes(&why.without_url()));
    let (http, request) = request.build_split();
    let mut request = request.map_err(not_sent)?;
    let has_credentials = request.headers().contains_key(AUTHORIZATION) || request.body().is_some();
    for _ in 0..=MAX_TOKEN_REDIRECTS {
        check_url(request.url())?;
        let copy = request.try_clone().expect("a form is no stream");
        let response = http.execute(copy).await.map_err(not_sent)?;
        let is_redirect = match response.status().as_u16() {
            301..=303 => request.method() == Method::GET,
            307 | 308 => true,
            _ => false,
        };
        let Some(next) = location_of(&response).filter(|_| is_redirect) else {
            return Ok(response);
        };
        if has_credentials && next.origin() != request.url().origin() {
            let other = without_secrets(&next);
            return Err(failed(&format!(
                "it redirects to {other}, which is not given your credentials"
            )));
        }
        *request.url_mut() = next;
    }
    Err(failed(&format!("it redirects more than {MAX_TOKEN_REDIRECTS} times")))
}

fn token_service_failed(origin: &str, why: &str) -> Error {
    error!(Server, "the token service {origin} failed: {why}")
}

fn wants_token(headers: &HeaderMap) -> bool {
    let mut challenges = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
    challenges.any(|challenge| challenge.to_ascii_lowercase().starts_with("bearer "))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;
    use std::sync::mpsc;

    use super::*;
    use crate::http::client_builder;
    use crate::tls::Tls;

    /// Redirects `/token` to `target`, and gives a token at any other path.
    struct TokenService {
        origin: String,
        /// The head and body of each request.
        asked: mpsc::Receiver<String>,
    }

    impl TokenService {
        fn redirecting_to(target: &str) -> Self {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let origin = format!("http://{}", listener.local_addr().unwrap());
            let redirect =
                format!("HTTP/1.1 307 \r\nconnection: close\r\nlocation: {target}\r\n\r\n");
            let token = "HTTP/1.1 200 \r\nconnection: close\r\n\r\n{\"token\":\"t0ken\"}";
            let (sender, asked) = mpsc::channel();
            std::thread::spawn(move || {
                for mut stream in listener.incoming().map_while(|stream| stream.ok()) {
                    let request = read_request(&stream);
                    let answer = if request.contains(" /token") { &redirect } else { token };
                    let _ = sender.send(request);
                    stream.write_all(answer.as_bytes()).unwrap();
                }
            });
            Self { origin, asked }
        }

        async fn ask(&self, credentials: Result<Credentials, String>) -> Result<Secret> {
            let authorizer = Authorizer { registry: "r".into(), scope: "s".into(), credentials };
            let tls = Tls::default().client_config().unwrap();
            let http = client_builder(tls, true).build().unwrap();
            let realm = format!("{}/token", self.origin).parse().unwrap();
            authorizer.fetch_token(&http, realm, None, |_| Ok(())).await
        }
    }

    fn read_request(stream: impl Read) -> String {
        let mut reader = BufReader::new(stream);
        let mut request = String::new();
        while reader.read_line(&mut request).unwrap() > "\r\n".len() {}
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
        let length = length.map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut request).unwrap();
        request
    }

    /// Each kind, with how a request shows it.
    fn credentials() -> [(Credentials, &'static str); 2] {
        [
            (Credentials::Password { user: "u".into(), password: Secret::new("p") }, "Basic dTpw"),
            (Credentials::RefreshToken(Secret::new("r")), "&refresh_token=r"),
        ]
    }

    #[tokio::test]
    async fn credentials_follow_a_redirect_on_the_same_origin() {
        let service = TokenService::redirecting_to("/moved");
        for (credentials, shown) in credentials() {
            assert_eq!(service.ask(Ok(credentials)).await.unwrap().expose(), "t0ken");
            let last = service.asked.try_iter().last().unwrap();
            assert!(last.contains(" /moved") && last.contains(shown), "{last}");
        }
    }

    #[tokio::test]
    async fn only_a_request_without_credentials_follows_one_to_another_origin() {
        let other = TokenService::redirecting_to("/moved");
        let service = TokenService::redirecting_to(&format!("{}/moved", other.origin));
        for (credentials, _) in credentials() {
            let why = service.ask(Ok(credentials)).await.unwrap_err().to_string();
            assert!(why.contains("not given your credentials"), "{why}");
        }
        assert!(other.asked.try_recv().is_err());
        assert_eq!(service.ask(Err("none".into())).await.unwrap().expose(), "t0ken");
    }

    #[tokio::test]
    async fn endless_redirects_are_given_up() {
        let service = TokenService::redirecting_to("/token");
        let why = service.ask(Err("none".into())).await.unwrap_err().to_string();
        assert!(why.contains("redirects more than"), "{why}");
    }
}
