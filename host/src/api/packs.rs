//! A tenant's own packs.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::Upload;
use super::extract::{AsTenant, IdempotencyKey, InPath};
use super::reply::{Reply, ok};
use crate::error::ErrorKind;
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

pub(super) async fn put(Extension(tenant): AsTenant, component: Upload) -> Reply {
    ok(&tenant.upload(component.bytes).await?)
}

pub(super) async fn list(Extension(tenant): AsTenant) -> Reply {
    ok(&List { packs: tenant.uploads().await? })
}

#[derive(Deserialize)]
pub(super) struct PackPath {
    name: String,
}

pub(super) async fn delete(
    Extension(tenant): AsTenant,
    InPath(path): InPath<PackPath>,
    IdempotencyKey(key): IdempotencyKey,
) -> Reply {
    match tenant.delete_upload(&path.name).await {
        // With a key, this may be the repeat of a request that deleted it.
        Err(why) if key.is_some() && why.kind() == ErrorKind::NotFound => {}
        deleted => deleted?,
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
