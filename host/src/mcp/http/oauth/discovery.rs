//! Finds a server's authorization server, and what that offers.

use serde::Deserialize;
use url::Url;

use super::challenge::Challenge;
use super::fetcher::Fetcher;
use super::scopes::Scopes;
use crate::config::without_secrets;
use crate::text::shorten;

/// What the operator has stated, in `oauth` or in `login`.
#[derive(Clone, Copy)]
pub(super) struct Stated<'a> {
    pub issuer: Option<&'a str>,
    pub resource: Option<&'a str>,
}

/// An authorization server, as one MCP server uses it.
pub(crate) struct Authority {
    pub(super) metadata: IssuerMetadata,
    /// As the server wrote it, since `Url` would add a slash to a bare origin. Empty is not sent.
    pub(super) resource: String,
    /// Those that the server lists for itself.
    pub(super) offered_scopes: Scopes,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

/// RFC 8414. Its URLs are still to be checked.
#[derive(Default, Deserialize)]
pub(super) struct IssuerMetadata {
    pub issuer: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub scopes_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

impl Authority {
    /// The one that the server's metadata names. `None` if the server has no metadata.
    pub(super) async fn find(
        fetcher: &Fetcher,
        stated: Stated<'_>,
        challenge: &Challenge,
    ) -> Result<Option<Self>, String> {
        let Some(resource) = resource_metadata(fetcher, stated, challenge).await? else {
            return Ok(None);
        };
        let named = &resource.authorization_servers;
        let metadata = match (stated.issuer, named.first()) {
            (Some(issuer), _) => metadata_of_stated(fetcher, issuer, named).await?,
            (None, Some(issuer)) => metadata_of(fetcher, issuer).await?,
            (None, None) => return Err("the server names no authorization server".into()),
        };
        Ok(Some(Self {
            metadata,
            resource: stated.resource.map_or(resource.resource, str::to_owned),
            offered_scopes: Scopes::parse(&resource.scopes_supported.unwrap_or_default().join(" ")),
        }))
    }

    /// For a server with no metadata, as in 2025-03-26: the stated issuer, or else the server's
    /// own origin. `None` if that has no metadata either.
    pub(super) async fn beside_server(
        fetcher: &Fetcher,
        stated: Stated<'_>,
    ) -> Result<Option<Self>, String> {
        let origin = without_secrets(&fetcher.server.url);
        let issuer = stated.issuer.unwrap_or(&origin);
        let found = match stated.issuer {
            Some(issuer) => read_metadata(fetcher, issuer).await?,
            None => None,
        };
        let metadata = match found {
            Some(metadata) => Some(metadata),
            None => read_metadata(fetcher, &origin).await?.filter(|it| may_speak_for(it, stated)),
        };
        let Some(metadata) = metadata else { return Ok(None) };
        check_issuer(&metadata, issuer)?;
        // An issuer elsewhere may serve others too, so the token must be restricted to this server.
        let server = &fetcher.server.url;
        let own_url = at_path(server, server.path());
        let default = (!has_same_origin(issuer, &origin)).then_some(own_url.as_str());
        let stated = Stated { resource: stated.resource.or(default), ..stated };
        Ok(Some(Self::without_resource_metadata(metadata, stated)))
    }

    /// The endpoints that 2025-03-26 has a client assume. That revision requires PKCE.
    pub(super) fn assumed(fetcher: &Fetcher, stated: Stated<'_>) -> Self {
        let origin = without_secrets(&fetcher.server.url);
        let metadata = IssuerMetadata {
            token_endpoint: format!("{origin}/token"),
            authorization_endpoint: Some(format!("{origin}/authorize")),
            registration_endpoint: Some(format!("{origin}/register")),
            code_challenge_methods_supported: Some(vec!["S256".into()]),
            issuer: origin,
            ..IssuerMetadata::default()
        };
        Self::without_resource_metadata(metadata, stated)
    }

    fn without_resource_metadata(metadata: IssuerMetadata, stated: Stated<'_>) -> Self {
        let resource = stated.resource.unwrap_or_default().to_owned();
        Self { metadata, resource, offered_scopes: Scopes::default() }
    }

    /// As its own metadata spells it.
    pub(crate) fn issuer(&self) -> &str {
        &self.metadata.issuer
    }

    pub(super) fn takes_client_auth(&self, method: &str) -> bool {
        lists(&self.metadata.token_endpoint_auth_methods_supported, method)
    }
}

/// A server's own copy of a stated issuer's metadata must not have secrets sent anywhere else.
fn may_speak_for(metadata: &IssuerMetadata, stated: Stated<'_>) -> bool {
    let mut endpoints = metadata.revocation_endpoint.iter().chain([&metadata.token_endpoint]);
    stated.issuer.is_none_or(|issuer| endpoints.all(|it| has_same_origin(it, issuer)))
}

fn has_same_origin(one: &str, other: &str) -> bool {
    matches!((Url::parse(one), Url::parse(other)), (Ok(one), Ok(other)) if one.origin() == other.origin())
}

pub(super) fn lists(offered: &Option<Vec<String>>, name: &str) -> bool {
    offered.iter().flatten().any(|own| own == name)
}

async fn resource_metadata(
    fetcher: &Fetcher,
    stated: Stated<'_>,
    challenge: &Challenge,
) -> Result<Option<ResourceMetadata>, String> {
    let server = &fetcher.server.url;
    let well_known =
        |path| at_path(server, &format!("/.well-known/oauth-protected-resource{path}"));
    let mut places = match &challenge.resource_metadata {
        Some(url) => vec![fetcher.checked(url)?],
        None => vec![well_known(server.path().trim_end_matches('/')), well_known("")],
    };
    places.dedup();
    let Some(metadata) = fetcher.first_document::<ResourceMetadata>(&places).await? else {
        return match challenge.resource_metadata {
            Some(_) => Err("there is no protected-resource metadata where the server says".into()),
            None => Ok(None),
        };
    };
    let is_about_server = stated.resource == Some(&metadata.resource)
        || Url::parse(&metadata.resource).is_ok_and(|resource| covers(&resource, server));
    if !is_about_server {
        return Err("the protected-resource metadata is about another server; if that is its public name, set `resource` to it".into());
    }
    Ok(Some(metadata))
}

async fn metadata_of(fetcher: &Fetcher, issuer: &str) -> Result<IssuerMetadata, String> {
    let metadata = read_metadata(fetcher, issuer).await?.ok_or_else(|| {
        format!("there is no authorization-server metadata for {}", shorten(issuer, 200))
    })?;
    check_issuer(&metadata, issuer)?;
    Ok(metadata)
}

/// Some servers name their issuer by another path on its origin, under which its metadata lies.
async fn metadata_of_stated(
    fetcher: &Fetcher,
    stated: &str,
    named: &[String],
) -> Result<IssuerMetadata, String> {
    if !named.iter().any(|issuer| same_issuer(issuer, stated)) {
        let nearby = named.iter().find(|issuer| has_same_origin(issuer, stated));
        let nearby = nearby.ok_or("the server does not name the configured `issuer`")?;
        let found = read_metadata(fetcher, nearby).await?;
        if let Some(metadata) = found.filter(|metadata| same_issuer(&metadata.issuer, stated)) {
            return Ok(metadata);
        }
    }
    metadata_of(fetcher, stated).await
}

async fn read_metadata(fetcher: &Fetcher, issuer: &str) -> Result<Option<IssuerMetadata>, String> {
    let base = fetcher.checked(issuer)?;
    let path = base.path().trim_end_matches('/');
    let places = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let mut places = places.map(|path| at_path(&base, &path)).to_vec();
    places.dedup();
    fetcher.first_document(&places).await
}

fn check_issuer(metadata: &IssuerMetadata, expected: &str) -> Result<(), String> {
    if same_issuer(&metadata.issuer, expected) {
        return Ok(());
    }
    Err(format!(
        "the authorization-server metadata of {} is about another issuer, {}; if you know that to be right, set `issuer` to it",
        shorten(expected, 200),
        shorten(&metadata.issuer, 200)
    ))
}

pub(super) fn at_path(base: &Url, path: &str) -> Url {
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

/// Google's servers add a slash. A callback's `iss` gets no such leniency.
fn same_issuer(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
}
