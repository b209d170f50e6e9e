//! `/attention`: what needs a person.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use serde::Deserialize;

use super::extract::{AsTenant, InQuery, Within};
use super::pages::MAX_LISTED;
use super::reply::{Reply, ok};
use super::state::Api;
use crate::host::AttentionQuery;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Query {
    limit: Option<Within<1, MAX_LISTED>>,
    interrupts_cursor: Option<String>,
    effects_cursor: Option<String>,
}

/// There is no tenant if an operator has named none.
pub(super) async fn show(
    State(api): State<Arc<Api>>,
    tenant: Option<AsTenant>,
    InQuery(Query { limit, interrupts_cursor, effects_cursor }): InQuery<Query>,
) -> Reply {
    let limit = limit.map_or(100, |limit| limit.0 as usize);
    let query = AttentionQuery { limit, interrupts_cursor, effects_cursor };
    match tenant {
        Some(Extension(tenant)) => ok(&tenant.attention(&query).await?),
        None => ok(&api.host.attention(&query).await?),
    }
}
