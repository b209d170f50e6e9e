//! A server's `login` table.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use serde::Deserialize;
use url::Url;

use super::secret::Source;
use super::urls::{is_loopback, parse_url};

/// What the host puts in a login's link itself.
const OWN_PARAMETERS: [&str; 8] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "resource",
    "response_type",
    "scope",
    "state",
];

/// How a person logs in to a server in a browser.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Login")]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty")]
pub(crate) struct LoginSettings {
    pub per: Per,
    /// A run that lacks the login waits for it.
    pub wait: bool,
    /// Of a client that was registered beforehand.
    pub client_id: Option<String>,
    pub client_secret: Option<Source>,
    /// The client id for an authorization server that takes metadata documents. Empty uses none.
    pub client_metadata_url: Option<String>,
    pub scope: Option<String>,
    /// The authorization server, as its own metadata names it.
    pub issuer: Option<String>,
    /// What the token is asked for, in place of what the server says. Empty leaves it out.
    pub resource: Option<String>,
    /// Takes it that the authorization server has PKCE, though its metadata does not say so.
    pub assume_pkce: bool,
    /// Added to the link's query.
    pub parameters: BTreeMap<String, String>,
    /// Where `packhost login` listens.
    pub redirect_port: Option<NonZeroU16>,
    /// The same, as a whole loopback URL.
    pub redirect_uri: Option<String>,
    /// Without a `login` table, a server that has no login is still called.
    #[serde(skip)]
    pub is_optional: bool,
}

/// Whom a server's login belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Per {
    #[default]
    Tenant,
    User,
}

impl LoginSettings {
    /// For a server that has no credential and no `login` table.
    pub(super) fn optional() -> Self {
        Self { is_optional: true, ..Self::default() }
    }

    /// Takes what it does not say itself from an editor's file.
    pub(super) fn or(self, imported: &Self) -> Self {
        let client = if self.client_id.is_some() { &self } else { imported };
        let has_redirect = self.redirect_port.is_some() || self.redirect_uri.is_some();
        let redirect = if has_redirect { &self } else { imported };
        Self {
            client_id: client.client_id.clone(),
            client_secret: self.client_secret.clone().or(client.client_secret.clone()),
            redirect_uri: redirect.redirect_uri.clone(),
            scope: self.scope.or(imported.scope.clone()),
            resource: self.resource.or(imported.resource.clone()),
            ..self
        }
    }

    pub(super) fn check(&self, allow_insecure_http: bool) -> Result<(), String> {
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Err("`login.client_secret` needs its `login.client_id`".into());
        }
        if let Some(name) = self.parameters.keys().find(|name| OWN_PARAMETERS.contains(&&***name)) {
            return Err(format!(
                "the host sets `{name}` itself; remove it from `login.parameters`"
            ));
        }
        if let Some(issuer) = &self.issuer {
            parse_url(issuer, allow_insecure_http)
                .map_err(|why| format!("`login.issuer`: {why}"))?;
        }
        if let Some(url) = self.client_metadata_url.as_ref().filter(|url| !url.is_empty())
            && !Url::parse(url).is_ok_and(|url| url.scheme() == "https" && url.path() != "/")
        {
            return Err("`login.client_metadata_url` is an HTTPS URL with a path".into());
        }
        match (self.redirect_port, &self.redirect_uri) {
            (Some(_), Some(_)) => {
                Err("use only one of `login.redirect_port` and `login.redirect_uri`".into())
            }
            (_, Some(uri)) if !is_loopback_redirect(uri) => {
                Err("write `login.redirect_uri` as in http://localhost:8080/callback".into())
            }
            _ => Ok(()),
        }
    }
}

/// Whether the command line can listen there.
pub(super) fn is_loopback_redirect(uri: &str) -> bool {
    Url::parse(uri)
        .is_ok_and(|url| url.scheme() == "http" && is_loopback(&url) && url.port() != Some(0))
}
