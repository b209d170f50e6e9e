//! `/state`: what packs keep.

use axum::Extension;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{AsTenant, InPath, InQuery, Named};
use super::pages::{PageQuery, respond};
use super::reply::{Reply, ok};
use crate::calls::StateEntry;
use crate::store::StateSummary;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StateList")]
pub(super) struct Packs {
    packs: Vec<StateSummary>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StateEntryList")]
pub(super) struct Entries {
    entries: Vec<StateEntry>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Cleared {
    /// How many keys there were.
    deleted: u64,
}

/// A misspelt `key` must not clear them all.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ClearQuery {
    key: Option<String>,
}

pub(super) async fn packs(
    Extension(tenant): AsTenant,
    InQuery(query): InQuery<PageQuery>,
) -> Reply {
    let state = tenant.state();
    let read = move |cursor: Option<String>, limit| {
        let state = state.clone();
        async move { state.packs(cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(query.wanted("packs"), read)).await
}

pub(super) async fn entries(
    Extension(tenant): AsTenant,
    InPath(Named { name }): InPath<Named>,
    InQuery(query): InQuery<PageQuery>,
) -> Reply {
    let state = tenant.state();
    let read = move |cursor: Option<String>, limit| {
        let state = state.clone();
        let name = name.clone();
        async move { state.entries(&name, cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(query.wanted("entries"), read)).await
}

pub(super) async fn clear(
    Extension(tenant): AsTenant,
    InPath(Named { name }): InPath<Named>,
    InQuery(query): InQuery<ClearQuery>,
) -> Reply {
    ok(&Cleared { deleted: tenant.state().clear(&name, query.key.as_deref()).await? })
}
