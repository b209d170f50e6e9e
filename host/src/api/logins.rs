//! The routes of logins that take a key.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::JsonBody;
use super::extract::{AsTenant, Force, InPath, InQuery};
use super::login_pages::{ServerPath, callback_url, document_url, name_in_path};
use super::pages::{PageQuery, respond};
use super::reply::{Refusal, Reply, ok};
use super::state::Api;
use crate::error::{Error, ErrorKind};
use crate::host::TenantHost;
use crate::logins::{KEY_UNUSABLE, Login, Redirect, Revocation};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NewLogin {
    server_id: String,
    /// Where the browser ends, with `login=CODE`: the console, or one of the tenant's `return_urls`.
    return_url: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Confirmation {
    /// What the browser was given.
    code: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LoginList")]
pub(super) struct List {
    logins: Vec<Login>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn begin(
    State(api): State<Arc<Api>>,
    Extension(tenant): AsTenant,
    body: JsonBody,
) -> Reply {
    let NewLogin { server_id, return_url } = body.parse()?;
    if let Some(url) = &return_url {
        check_return_url(&api, &tenant, url)?;
    }
    let logins = tenant.logins();
    let server = logins.server(&server_id)?;
    let name = name_in_path(&api, server);
    let redirect = Redirect::Service {
        uri: callback_url(&api, &name),
        document_url: document_url(&api, &name),
        return_url,
    };
    ok(&logins.begin_with(&server.id, redirect).await.map_err(|why| refusal(&tenant, why))?)
}

/// The page gets the code of whoever follows the link, so only the operator can name one.
fn check_return_url(api: &Api, tenant: &TenantHost, url: &str) -> Result<(), Refusal> {
    let console = format!("{}/console", api.public_url());
    let listed = [&api.host.config().service.return_urls, &tenant.principal().tenant.return_urls];
    if url == console || listed.into_iter().flatten().any(|allowed| allowed == url) {
        return Ok(());
    }
    Err(Refusal::invalid(format!(
        "`returnUrl` must be exactly one of the tenant's `return_urls`, or {console}, which follows `public_url`"
    )))
}

pub(super) async fn confirm(Extension(tenant): AsTenant, body: JsonBody) -> Reply {
    let Confirmation { code } = body.parse()?;
    ok(&tenant.logins().confirm(&code).await.map_err(|why| refusal(&tenant, why))?)
}

pub(super) async fn list(Extension(tenant): AsTenant, InQuery(query): InQuery<PageQuery>) -> Reply {
    let logins = tenant.logins();
    let read = move |cursor: Option<String>, limit| {
        let logins = logins.clone();
        async move { logins.list(cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(query.wanted("logins"), read)).await
}

pub(super) async fn delete(
    Extension(tenant): AsTenant,
    InPath(ServerPath { server_id }): InPath<ServerPath>,
    InQuery(query): InQuery<Force>,
) -> Reply {
    let logins = tenant.logins();
    let ended = match query.force {
        true => logins.force_logout(&server_id).await,
        false => logins.logout(&server_id).await,
    };
    if let Revocation::NotRevoked(why) = ended.map_err(|why| refusal(&tenant, why))? {
        tracing::warn!(server = server_id, "a login's tokens were not revoked: {why}");
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// The cause may name an address or a file, which only an operator is told.
fn refusal(tenant: &TenantHost, error: Error) -> Refusal {
    let for_tenants = match error.kind() {
        ErrorKind::Server => {
            "the server or its authorization server cannot be used; the host's log says why"
        }
        _ if error.code() == KEY_UNUSABLE => {
            "the host's `encryption_key` is missing or wrong; its log says more"
        }
        _ => return error.into(),
    };
    let message =
        if tenant.principal().is_operator() { error.to_string() } else { for_tenants.into() };
    let mut refusal = Refusal::from(error);
    refusal.message = message;
    refusal
}
