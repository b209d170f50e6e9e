//! A tenant's own packs.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::Upload;
use super::extract::{AsTenant, IdempotencyKey, InPath, InQuery, Named};
use super::reply::{Reply, ok};
use crate::error::ErrorKind;
use crate::scripts::Script;
use crate::store::StoredPack;
use crate::text;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PackList")]
pub(super) struct List {
    packs: Vec<StoredPack>,
}

/// A pack's `.wasm` file, or a script's source, under any media type.
#[derive(JsonSchema)]
#[schemars(extend("type" = "string", "format" = "binary"))]
pub(super) struct Component;

#[derive(Deserialize)]
pub(super) struct PutQuery {
    /// For a snippet, which does not name itself.
    name: Option<String>,
}

pub(super) async fn put(
    Extension(tenant): AsTenant,
    InQuery(query): InQuery<PutQuery>,
    upload: Upload,
) -> Reply {
    // A component begins with a NUL.
    let is_binary = upload.bytes.first().is_none_or(|byte| *byte == 0);
    let source = (!is_binary).then(|| text::read(&upload.bytes[..]).ok()).flatten();
    let Some(source) = source else { return ok(&tenant.upload(upload.bytes).await?) };
    let mut script = Script::new(source);
    if let Some(name) = query.name {
        script = script.named(name);
    }
    ok(&tenant.upload_script(script).await?)
}

pub(super) async fn list(Extension(tenant): AsTenant) -> Reply {
    ok(&List { packs: tenant.uploads().await? })
}

pub(super) async fn delete(
    Extension(tenant): AsTenant,
    InPath(path): InPath<Named>,
    IdempotencyKey(key): IdempotencyKey,
) -> Reply {
    match tenant.delete_upload(&path.name).await {
        // With a key, this may be the repeat of a request that deleted it.
        Err(why) if key.is_some() && why.kind() == ErrorKind::NotFound => {}
        deleted => deleted?,
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
