//! A tenant's own packs.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use super::reply::{Reply, ok};
use crate::store::StoredPack;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PackList")]
pub(super) struct List {
    packs: Vec<StoredPack>,
}

/// A pack's `.wasm` file, under any media type.
#[derive(JsonSchema)]
#[schemars(extend("type" = "string", "format" = "binary"))]
pub(super) struct Component;

pub(super) async fn put(mut call: Call) -> Reply {
    let (tenant, limit) = (call.tenant()?, call.api.host.config().service.max_upload_size);
    let component = call.bytes(limit).await?;
    ok(&tenant.upload(component).await?)
}

pub(super) async fn list(call: Call) -> Reply {
    let tenant = call.tenant()?;
    ok(&List { packs: tenant.uploads().await? })
}

pub(super) async fn delete(call: Call) -> Reply {
    let (tenant, name) = (call.tenant()?, call.name_in_path()?);
    let may_be_a_repeat = call.idempotency_key()?.is_some();
    match tenant.delete_upload(&name).await {
        Err(why) if !(may_be_a_repeat && why.kind() == crate::ErrorKind::NotFound) => {
            Err(why.into())
        }
        _ => Ok(StatusCode::NO_CONTENT.into_response()),
    }
}
