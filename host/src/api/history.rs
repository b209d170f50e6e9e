//! What people have decided: `/decisions` and `/settlements`.

use axum::Extension;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::{AsTenant, InQuery};
use super::pages::{PageQuery, respond};
use super::reply::Reply;
use crate::ledger::Settlement;
use crate::runs::Interrupt;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Decisions {
    decisions: Vec<Interrupt>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Settlements {
    settlements: Vec<Settlement>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn decisions(
    Extension(tenant): AsTenant,
    InQuery(query): InQuery<PageQuery>,
) -> Reply {
    let history = tenant.history();
    let read = move |cursor: Option<String>, limit| {
        let history = history.clone();
        async move { history.decisions(cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(query.wanted("decisions"), read)).await
}

pub(super) async fn settlements(
    Extension(tenant): AsTenant,
    InQuery(query): InQuery<PageQuery>,
) -> Reply {
    let history = tenant.history();
    let read = move |cursor: Option<String>, limit| {
        let history = history.clone();
        async move { history.settlements(cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(query.wanted("settlements"), read)).await
}
