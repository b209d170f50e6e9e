//! `/tenants`, for operators.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::JsonBody;
use super::extract::{Force, InPath, InQuery, Named};
use super::pages::PageQuery;
use super::reply::{Reply, json_with, ok};
use super::state::Api;
use crate::host::TenantSummary;
use crate::store::{IfUnsettled, TenantChange};
use crate::tenants::ApiKey;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TenantList")]
pub(super) struct List {
    tenants: Vec<TenantSummary>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TenantAudit")]
pub(super) struct Audit {
    changes: Vec<TenantChange>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NamedKey {
    name: String,
    key_name: String,
}

pub(super) async fn list(State(api): State<Arc<Api>>, InQuery(query): InQuery<PageQuery>) -> Reply {
    let wanted = query.wanted("tenants");
    let page = api.host.stored_tenants().list(wanted.cursor.as_deref(), wanted.limit).await?;
    ok(&List { tenants: page.items, next_cursor: page.next_cursor })
}

pub(super) async fn show(State(api): State<Arc<Api>>, InPath(path): InPath<Named>) -> Reply {
    ok(&api.host.stored_tenants().get(&path.name).await?)
}

pub(super) async fn audit(
    State(api): State<Arc<Api>>,
    InPath(path): InPath<Named>,
    InQuery(query): InQuery<PageQuery>,
) -> Reply {
    let wanted = query.wanted("changes");
    let tenants = api.host.stored_tenants();
    let page = tenants.audit(&path.name, wanted.cursor.as_deref(), wanted.limit).await?;
    ok(&Audit { changes: page.items, next_cursor: page.next_cursor })
}

pub(super) async fn put(
    State(api): State<Arc<Api>>,
    Extension(key): Extension<ApiKey>,
    InPath(path): InPath<Named>,
    body: JsonBody,
) -> Reply {
    ok(&api.host.stored_tenants().put(&path.name, body.json, &key.subject()).await?)
}

pub(super) async fn delete(
    State(api): State<Arc<Api>>,
    Extension(key): Extension<ApiKey>,
    InPath(path): InPath<Named>,
    InQuery(query): InQuery<Force>,
) -> Reply {
    let if_unsettled = if query.force { IfUnsettled::Erase } else { IfUnsettled::Refuse };
    api.host.stored_tenants().delete(&path.name, if_unsettled, &key.subject()).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn issue_key(
    State(api): State<Arc<Api>>,
    Extension(key): Extension<ApiKey>,
    InPath(path): InPath<Named>,
    body: JsonBody,
) -> Reply {
    let issued =
        api.host.stored_tenants().issue_key(&path.name, body.parse()?, &key.subject()).await?;
    Ok(([("cache-control", "no-store")], json_with(StatusCode::CREATED, &issued)).into_response())
}

pub(super) async fn revoke_key(
    State(api): State<Arc<Api>>,
    Extension(key): Extension<ApiKey>,
    InPath(path): InPath<NamedKey>,
) -> Reply {
    api.host.stored_tenants().revoke_key(&path.name, &path.key_name, &key.subject()).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
