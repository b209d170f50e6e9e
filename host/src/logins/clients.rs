//! Chooses the OAuth client that a login uses.

use std::time::Duration;

use super::keeper::Keeper;
use crate::config::{Endpoint, Server, without_secrets};
use crate::error::{Result, error};
use crate::hash::hash_parts;
use crate::mcp::oauth::{Authority, CodeFlow, OAuthClient, Tokens};
use crate::store::ClientRow;
use crate::tenants::LoginId;
use crate::text::shorten;

/// No tenant has this name.
const EVERY_TENANT: &str = "";

/// One login's search for a client.
pub(super) struct ClientSearch<'a> {
    pub keeper: &'a Keeper,
    pub flow: &'a CodeFlow,
    pub authority: &'a Authority,
    pub login: &'a LoginId,
    pub server: &'a Server,
    pub redirect_uri: &'a str,
    /// Where this host serves a metadata document for that URI, if it does.
    pub own_document: Option<&'a str>,
    /// How long logins with a registered client may fail to come back, before it is replaced.
    pub patience: Duration,
}

pub(super) struct FoundClient {
    pub client: OAuthClient,
    /// Names its registration in the store, if it has one.
    pub registration_id: Option<String>,
}

impl ClientSearch<'_> {
    /// The configured one, or else a metadata document, or else a registration.
    pub(super) async fn find(&self) -> Result<FoundClient> {
        let settings = &self.flow.settings;
        if let Some(client) = OAuthClient::configured(settings, self.authority) {
            self.bind_to_issuer().await?;
            return Ok(FoundClient { client, registration_id: None });
        }
        let document = settings.client_metadata_url.as_deref().or(self.own_document);
        if let Some(client) = document.and_then(|url| OAuthClient::of_document(url, self.authority))
        {
            return Ok(FoundClient { client, registration_id: None });
        }
        let id = registration_id(&self.login.tenant, self.authority.issuer(), self.redirect_uri);
        Ok(FoundClient { client: self.registered(&id).await?, registration_id: Some(id) })
    }

    /// A server chooses its authorization server, and so could have a secret sent to its own.
    async fn bind_to_issuer(&self) -> Result<()> {
        let LoginId { tenant, server_id, .. } = self.login;
        let client_id = self.flow.settings.client_id.as_deref().unwrap_or_default();
        // For all tenants too, or each tenant's first login would trust the server anew.
        if let Endpoint::Http(http) = &self.server.endpoint {
            let address = without_secrets(&http.url) + http.url.path();
            self.bind(EVERY_TENANT, row_id(&["shared", &address, server_id, client_id])).await?;
        }
        self.bind(tenant, row_id(&["configured", tenant, server_id, client_id])).await
    }

    async fn bind(&self, tenant: &str, id: String) -> Result<()> {
        let settings = &self.flow.settings;
        let issuer = self.authority.issuer();
        match self.keeper.store.find_client(tenant, id.clone(), Duration::ZERO).await? {
            Some(bound) if bound.issuer == issuer => Ok(()),
            Some(bound) if settings.issuer.is_none() => Err(error!(
                Server,
                "its `login.client_id` belongs to {}, but the server now names {}; if that is right, set `login.issuer` to it",
                shorten(&bound.issuer, 200),
                shorten(issuer, 200)
            )),
            _ => self.save(tenant, id, None).await,
        }
    }

    /// All of a tenant's users share one.
    async fn registered(&self, id: &str) -> Result<OAuthClient> {
        let cipher = self.keeper.cipher().await?;
        let context = ["client", id];
        let stored =
            self.keeper.store.find_client(&self.login.tenant, id.into(), self.patience).await?;
        // Each login has a copy of its client, so one that cannot be opened is simply replaced.
        if let Some(client) = stored.and_then(|row| cipher.open(&context, &row.sealed?).ok()) {
            return Ok(client);
        }
        let client = self.flow.register(self.authority, self.redirect_uri).await;
        let client = client.map_err(|why| error!(Server, "{why}"))?;
        self.save(&self.login.tenant, id.into(), Some(cipher.seal(&context, &client)?)).await?;
        Ok(client)
    }

    async fn save(&self, tenant: &str, id: String, sealed: Option<Vec<u8>>) -> Result<()> {
        let tenant = tenant.to_owned();
        let row = ClientRow { id, tenant, issuer: self.authority.issuer().into(), sealed };
        self.keeper.store.save_client(&row).await
    }
}

/// The authorization server no longer knows the client of these tokens, so the next login registers.
pub(super) async fn forget_registration(
    keeper: &Keeper,
    tenant: &str,
    tokens: &Tokens,
) -> Result<()> {
    let Some(redirect_uri) = tokens.registered_for() else { return Ok(()) };
    keeper
        .store
        .delete_client(tenant, &registration_id(tenant, tokens.issuer(), redirect_uri))
        .await
}

fn registration_id(tenant: &str, issuer: &str, redirect_uri: &str) -> String {
    row_id(&["registered", tenant, issuer, redirect_uri])
}

fn row_id(parts: &[&str; 4]) -> String {
    hex::encode(hash_parts(&parts.map(str::as_bytes)))
}
