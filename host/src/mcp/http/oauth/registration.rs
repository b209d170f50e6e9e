//! The three ways to have a client id: given beforehand, a metadata document, and registration.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::discovery::Authority;
use super::fetcher::Fetcher;
use super::token_endpoint::{ClientAuth, error_code};
use crate::config::{LoginSettings, is_loopback};

const MAX_CREDENTIAL_SIZE: usize = 8 << 10;

/// The host, as one authorization server knows it. It may hold a secret.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OAuthClient {
    pub(super) id: String,
    pub(super) auth: ClientAuth,
    pub(super) origin: ClientOrigin,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ClientOrigin {
    /// Its secret is looked up for each request, so that it can be rotated.
    Configured,
    MetadataDocument,
    Registered {
        secret: String,
    },
}

impl OAuthClient {
    /// The one of `login.client_id`.
    pub(crate) fn configured(settings: &LoginSettings, authority: &Authority) -> Option<Self> {
        Some(Self {
            id: settings.client_id.clone()?,
            auth: auth_for(authority, settings.client_secret.is_some()),
            origin: ClientOrigin::Configured,
        })
    }

    /// The one that the document at `url` describes, if the authorization server reads those.
    pub(crate) fn of_document(url: &str, authority: &Authority) -> Option<Self> {
        let is_read = authority.metadata.client_id_metadata_document_supported == Some(true);
        (is_read && url.starts_with("https://")).then(|| Self {
            id: url.to_owned(),
            auth: ClientAuth::Public,
            origin: ClientOrigin::MetadataDocument,
        })
    }

    /// Registers a new one (RFC 7591).
    pub(super) async fn register(
        fetcher: &Fetcher,
        authority: &Authority,
        redirect_uri: &str,
    ) -> Result<Self, String> {
        const FIX: &str = "register one there with the redirect URI";
        let Some(endpoint) = &authority.metadata.registration_endpoint else {
            return Err(format!(
                "its authorization server does not register clients; {FIX} {redirect_uri}, and set `login.client_id`"
            ));
        };
        let needs_secret = !authority.takes_client_auth("none")
            && authority.metadata.token_endpoint_auth_methods_supported.is_some();
        let request = description(redirect_uri, auth_for(authority, needs_secret));
        let fetched = fetcher.post(&fetcher.checked(endpoint)?, |post| post.json(&request)).await?;
        let text = |name| {
            let found = fetched.body.field::<String>(name);
            found.filter(|text| (1..=MAX_CREDENTIAL_SIZE).contains(&text.len()))
        };
        let Some(id) = text("client_id").filter(|_| fetched.status.is_success()) else {
            let said =
                format!("HTTP {} {}", fetched.status.as_u16(), error_code(&fetched.body, &[]));
            return Err(format!(
                "its authorization server registered no client ({}); {FIX} {redirect_uri}, and set `login.client_id`",
                said.trim_end()
            ));
        };
        let secret = text("client_secret");
        let answered =
            fetched.body.field("token_endpoint_auth_method").filter(|_| secret.is_some());
        Ok(Self {
            id,
            auth: answered.unwrap_or_else(|| auth_for(authority, secret.is_some())),
            origin: ClientOrigin::Registered { secret: secret.unwrap_or_default() },
        })
    }

    pub(super) fn is_registered(&self) -> bool {
        matches!(self.origin, ClientOrigin::Registered { .. })
    }
}

/// Some authorization servers give out a secret, and list only `none`.
fn auth_for(authority: &Authority, has_secret: bool) -> ClientAuth {
    let takes = |method| authority.takes_client_auth(method);
    match has_secret {
        true if takes("client_secret_basic") => ClientAuth::Header,
        true if takes("client_secret_post") => ClientAuth::Form,
        true if !takes("none") => ClientAuth::Header,
        _ => ClientAuth::Public,
    }
}

/// What is served at `url`, for that URL to be a client id.
pub(crate) fn metadata_document(url: &str, redirect_uri: &str) -> Value {
    let mut document = description(redirect_uri, ClientAuth::Public);
    document["client_id"] = url.into();
    document
}

fn description(redirect_uri: &str, auth: ClientAuth) -> Value {
    let is_native = Url::parse(redirect_uri).is_ok_and(|url| is_loopback(&url));
    json!({
        "client_name": "packhost",
        "application_type": if is_native { "native" } else { "web" },
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": auth,
    })
}
