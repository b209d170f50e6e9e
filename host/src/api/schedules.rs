//! `/schedules`.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;

use super::body::JsonBody;
use super::extract::{AsTenant, InPath, InQuery, Named};
use super::pages::{PageQuery, respond};
use super::reply::{Reply, ok};
use crate::host::Schedule;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ScheduleList")]
pub(super) struct List {
    schedules: Vec<Schedule>,
    /// The `cursor` of the next page, if there is one.
    #[serde(rename = "nextCursor", skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(Extension(tenant): AsTenant, InQuery(query): InQuery<PageQuery>) -> Reply {
    let schedules = tenant.schedules();
    let read = move |cursor: Option<String>, limit| {
        let schedules = schedules.clone();
        async move { schedules.list(cursor.as_deref(), limit).await }
    };
    respond(&tenant, |writer| writer.listing(query.wanted("schedules"), read)).await
}

pub(super) async fn put(
    Extension(tenant): AsTenant,
    InPath(path): InPath<Named>,
    body: JsonBody,
) -> Reply {
    ok(&tenant.schedules().put(&path.name, body.parse()?).await?)
}

pub(super) async fn show(Extension(tenant): AsTenant, InPath(path): InPath<Named>) -> Reply {
    ok(&tenant.schedules().get(&path.name).await?)
}

pub(super) async fn delete(Extension(tenant): AsTenant, InPath(path): InPath<Named>) -> Reply {
    tenant.schedules().delete(&path.name).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
