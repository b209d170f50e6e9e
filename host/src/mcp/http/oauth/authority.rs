//! A server's token endpoint: finding it, and asking it.

use std::time::Instant;

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::challenge::Challenge;
use super::fetcher::Fetcher;
use super::token::Token;
use crate::config::{OAuth, Secret};
use crate::json::Json;
use crate::text::shorten;

pub(super) struct Authority {
    token_url: Url,
    /// `None` where there is no metadata to say, until one way has worked.
    client_auth: Option<ClientAuth>,
    /// Not sent if it is empty.
    resource: String,
    scope: Option<String>,
}

/// Where a token request carries the client's secret.
#[derive(Clone, Copy)]
enum ClientAuth {
    Header,
    Form,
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

impl Authority {
    /// The configured one, or else the one that the server's metadata names.
    pub(super) async fn find(
        fetcher: &Fetcher,
        settings: &OAuth,
        challenge: &Challenge,
    ) -> Result<Self, String> {
        let scope = settings.scope.clone().or(challenge.scope.clone());
        if let Some(token_url) = &settings.token_url {
            let server = &fetcher.server.url;
            let own_name = || at_path(server, server.path()).into();
            return Ok(Self {
                token_url: Url::parse(token_url).map_err(|why| why.to_string())?,
                client_auth: None,
                resource: settings.resource.clone().unwrap_or_else(own_name),
                scope,
            });
        }
        let resource = resource_metadata(fetcher, settings, challenge).await?;
        let issuer = issuer_metadata(fetcher, settings, &resource).await?;
        let methods = issuer.token_endpoint_auth_methods_supported.unwrap_or_default();
        let takes = |method: &str| methods.iter().any(|offered| offered == method);
        let takes_only_form = takes("client_secret_post") && !takes("client_secret_basic");
        let offered_scope =
            resource.scopes_supported.filter(|all| !all.is_empty()).map(|all| all.join(" "));
        Ok(Self {
            token_url: fetcher.checked(&issuer.token_endpoint)?,
            client_auth: Some(if takes_only_form { ClientAuth::Form } else { ClientAuth::Header }),
            resource: settings.resource.clone().unwrap_or(resource.resource),
            scope: scope.or(offered_scope),
        })
    }

    pub(super) async fn fetch_token(
        &mut self,
        fetcher: &Fetcher,
        client_id: &str,
        secret: &Secret,
    ) -> Result<Token, String> {
        let asked_at = Instant::now();
        let mut way = self.client_auth.unwrap_or(ClientAuth::Header);
        let (mut status, mut body) = self.ask(fetcher, way, client_id, secret).await?;
        if self.client_auth.is_none() && matches!(status.as_u16(), 400 | 401 | 403) {
            way = ClientAuth::Form;
            (status, body) = self.ask(fetcher, way, client_id, secret).await?;
        }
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
        self.client_auth = Some(way);
        let life = body.member("expires_in");
        let life = life.and_then(|life| life.as_str().trim_matches('"').parse().ok());
        Ok(Token::new(token, asked_at, life))
    }

    async fn ask(
        &self,
        fetcher: &Fetcher,
        way: ClientAuth,
        client_id: &str,
        secret: &Secret,
    ) -> Result<(StatusCode, Json), String> {
        let mut form = vec![("grant_type", "client_credentials")];
        if !self.resource.is_empty() {
            form.push(("resource", &self.resource));
        }
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        let encode =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let fill_in = |request: RequestBuilder| match way {
            ClientAuth::Header => {
                request.basic_auth(encode(client_id), Some(encode(secret.expose()))).form(&form)
            }
            ClientAuth::Form => {
                form.extend([("client_id", client_id), ("client_secret", secret.expose())]);
                request.form(&form)
            }
        };
        fetcher.fetch(Method::POST, &self.token_url, fill_in).await
    }
}

async fn resource_metadata(
    fetcher: &Fetcher,
    settings: &OAuth,
    challenge: &Challenge,
) -> Result<ResourceMetadata, String> {
    let server = &fetcher.server.url;
    let well_known =
        |path| at_path(server, &format!("/.well-known/oauth-protected-resource{path}"));
    let places = match &challenge.resource_metadata {
        Some(url) => vec![fetcher.checked(url)?],
        None => vec![well_known(server.path().trim_end_matches('/')), well_known("")],
    };
    let metadata: ResourceMetadata =
        fetcher.first_document(&places, "protected-resource metadata").await?;
    let is_about_server = settings.resource.as_ref() == Some(&metadata.resource)
        || Url::parse(&metadata.resource).is_ok_and(|resource| covers(&resource, server));
    if !is_about_server {
        return Err("the protected-resource metadata is about another server; if that is its public name, set `resource` to it".into());
    }
    Ok(metadata)
}

async fn issuer_metadata(
    fetcher: &Fetcher,
    settings: &OAuth,
    resource: &ResourceMetadata,
) -> Result<IssuerMetadata, String> {
    let is_allowed =
        |named: &&String| settings.issuer.as_ref().is_none_or(|pinned| same_issuer(pinned, named));
    let issuer = resource.authorization_servers.iter().find(is_allowed);
    let issuer =
        issuer.ok_or("the server names no authorization server, or not the configured `issuer`")?;
    let base = fetcher.checked(issuer)?;
    let path = base.path().trim_end_matches('/');
    let places = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let places = places.map(|path| at_path(&base, &path));
    let metadata: IssuerMetadata =
        fetcher.first_document(&places, "authorization-server metadata").await?;
    if !same_issuer(&metadata.issuer, issuer) {
        return Err("the authorization-server metadata is about another issuer".into());
    }
    Ok(metadata)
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
