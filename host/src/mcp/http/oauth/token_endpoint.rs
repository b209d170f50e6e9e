//! Asks a token endpoint, and reads its reply.

use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use url::{Url, form_urlencoded};

use super::fetcher::{Fetched, Fetcher};
use super::scopes::Scopes;
use super::token::Lifetime;
use crate::json::Json;

/// The most that a server is likely to take in a header, and far more than any token needs.
const MAX_TOKEN_SIZE: usize = 64 << 10;

/// How a client proves who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ClientAuth {
    #[serde(rename = "client_secret_basic")]
    Header,
    #[serde(rename = "client_secret_post")]
    Form,
    /// It has no secret, and only gives its id.
    #[serde(rename = "none")]
    Public,
}

/// A client, as one request presents it.
#[derive(Clone, Copy)]
pub(super) struct Presented<'a> {
    pub id: &'a str,
    pub secret: &'a str,
    pub auth: ClientAuth,
}

/// What a token endpoint gave.
pub(super) struct TokenReply {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub lifetime: Option<Lifetime>,
    /// Empty if they are those that were asked for.
    pub scopes: Scopes,
}

/// Why a token endpoint gave no token.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum TokenError {
    /// The code or the refresh token is no good, and never will be.
    #[error("{0}")]
    InvalidGrant(String),
    /// It does not know the client, or not by this secret.
    #[error("{0}")]
    InvalidClient(String),
    /// It refused for another reason.
    #[error("{0}")]
    Refused(String),
    /// It could not be asked, or failed.
    #[error("{0}")]
    Unavailable(String),
}

/// Posts a form as the client.
pub(super) async fn post_form(
    fetcher: &Fetcher,
    url: &Url,
    client: Presented<'_>,
    form: &[(&str, &str)],
) -> Result<Fetched, String> {
    let mut form: Vec<_> = form.iter().copied().filter(|(_, value)| !value.is_empty()).collect();
    match client.auth {
        ClientAuth::Header => {}
        ClientAuth::Form => {
            form.extend([("client_id", client.id), ("client_secret", client.secret)])
        }
        ClientAuth::Public => form.push(("client_id", client.id)),
    }
    let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let fill_in = |request: reqwest::RequestBuilder| match client.auth {
        ClientAuth::Header => {
            request.basic_auth(encode(client.id), Some(encode(client.secret))).form(&form)
        }
        ClientAuth::Form | ClientAuth::Public => request.form(&form),
    };
    fetcher.post(url, fill_in).await
}

/// Members of `form` that are empty are left out.
pub(super) async fn request_token(
    fetcher: &Fetcher,
    url: &Url,
    client: Presented<'_>,
    form: &[(&str, &str)],
) -> Result<TokenReply, TokenError> {
    let fetched = post_form(fetcher, url, client, form).await.map_err(TokenError::Unavailable)?;
    match read_reply(&fetched.body).filter(|_| fetched.status.is_success()) {
        Some(reply) => Ok(reply),
        None => {
            let secrets = form.iter().filter(|(name, _)| *name != "grant_type");
            let secrets: Vec<_> = secrets.map(|(_, value)| *value).chain([client.secret]).collect();
            Err(refusal(fetched.status, &error_code(&fetched.body, &secrets)))
        }
    }
}

/// Forgives all that it can: a reply that is dropped may hold the only copy of a refresh token.
fn read_reply(body: &Json) -> Option<TokenReply> {
    let token = |part: &Json, name| {
        part.field::<String>(name).filter(|token| (1..=MAX_TOKEN_SIZE).contains(&token.len()))
    };
    // Slack puts a person's token, or only its scopes, one level down, and has commas between those.
    let of_user = body.member("authed_user").unwrap_or_else(Json::empty_object);
    let part = [body, &of_user].into_iter().find(|part| token(part, "access_token").is_some())?;
    let scopes = part.field::<String>("scope").or_else(|| of_user.field("scope"));
    let seconds = part.member("expires_in");
    let seconds = seconds.and_then(|seconds| seconds.as_str().trim_matches('"').parse().ok());
    Some(TokenReply {
        access_token: token(part, "access_token")?,
        refresh_token: token(part, "refresh_token"),
        lifetime: seconds.and_then(Lifetime::of_seconds),
        scopes: Scopes::parse(&scopes.unwrap_or_default().replace(',', " ")),
    })
}

/// Only an error's code is shown, since its description may quote the request.
pub(super) fn error_code(body: &Json, secrets: &[&str]) -> String {
    let is_word = |code: &String| {
        code.len() <= 50 && code.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    };
    // A short secret would be found in any word.
    let quotes = |code: &String| secrets.iter().any(|it| it.len() > 3 && code.contains(it));
    body.field::<String>("error").filter(|code| is_word(code) && !quotes(code)).unwrap_or_default()
}

/// GitHub and Slack send their errors with 200, and have codes of their own.
fn refusal(status: StatusCode, code: &str) -> TokenError {
    let said = format!("HTTP {} {code}", status.as_u16());
    let message = format!("the token endpoint gave no token ({})", said.trim_end());
    match (status.as_u16(), code) {
        (408 | 429 | 500.., _) => TokenError::Unavailable(message),
        (_, "invalid_grant" | "bad_refresh_token" | "invalid_refresh_token" | "token_revoked") => {
            TokenError::InvalidGrant(message)
        }
        // OpenID Connect's ways to say that the person must come back.
        (_, "interaction_required" | "consent_required" | "login_required" | "access_denied") => {
            TokenError::InvalidGrant(message)
        }
        (_, "invalid_client" | "unauthorized_client") => TokenError::InvalidClient(message),
        _ => TokenError::Refused(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_token_replies() {
        let seed = r#"{"access_token":"a","token_type":"Bearer","refresh_token":"r","expires_in":"1e3","scope":"a,b c"}"#;
        crate::fuzz::run(&[seed], |input| {
            let Ok(body) = Json::new(String::from_utf8_lossy(input)) else { return false };
            assert!(!error_code(&body, &["secret"]).contains("secret"));
            read_reply(&body).is_some()
        });
    }
}
