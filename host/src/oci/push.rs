//! Writes a pack to a registry, as a CNCF Wasm artifact.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;
use wasmparser::{Parser, Payload};

use super::authorization::Access;
use super::manifest::{
    Descriptor, IMAGE_MANIFEST, Manifest, PUSHED_TO, TITLE, WASM_CONFIG, WASM_LAYER,
};
use super::repository::Repository;
use crate::config::{Config, Reference};
use crate::error::{Result, error};
use crate::hash::ContentDigest;
use crate::http::ProgressLine;
use crate::json::Json;

/// The layout needs a time. With a fixed one, the same pack keeps its digest and its signatures.
const CREATED: &str = "1970-01-01T00:00:00Z";

/// A pack that is to be pushed.
pub(crate) struct Publication {
    pub name: String,
    pub version: String,
    pub component: Bytes,
}

/// Gives the manifest's digest. The tag is moved last, so a push that is cut off changes nothing.
pub(crate) async fn push(
    config: &Config,
    reference: &Reference,
    pack: Publication,
    progress: Arc<dyn ProgressLine>,
) -> Result<ContentDigest> {
    let (Some(tag), None) = (&reference.tag, reference.digest) else {
        return Err(error!(Invalid, "a pack is pushed to a tag; remove the digest"));
    };
    let component = pack.component.clone();
    let describe = move || (Descriptor::of(WASM_LAYER, &component), interfaces(&component));
    let (mut layer, interfaces) = tokio::task::spawn_blocking(describe).await?;
    layer.annotations.insert(TITLE.into(), format!("{}.wasm", pack.name));

    let settings = json!({
        "created": CREATED,
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer.digest],
        "component": interfaces,
    });
    let settings = Json::of(&settings).into_bytes();
    let settings_descriptor = Descriptor::of(WASM_CONFIG, &settings);

    let mut repository = Repository::open(config, reference, Access::Push, progress).await?;
    repository.put_blob(settings_descriptor.digest, settings).await?;
    repository.put_blob(layer.digest, pack.component).await?;

    let manifest = Manifest {
        schema_version: 2,
        media_type: IMAGE_MANIFEST.into(),
        config: Some(settings_descriptor),
        layers: vec![layer],
        manifests: Vec::new(),
        annotations: BTreeMap::from([
            ("org.opencontainers.image.version".into(), pack.version),
            (PUSHED_TO.into(), reference.repository.clone()),
        ]),
    };
    let manifest = Json::of(&manifest).into_bytes();
    let digest = ContentDigest::of(&manifest);
    repository.put_manifest(tag, manifest).await?;
    Ok(digest)
}

/// The names that the component itself exports and imports.
fn interfaces(component: &[u8]) -> serde_json::Value {
    let mut exports = Vec::new();
    let mut imports = Vec::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component).map_while(Result::ok) {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().flatten().map(|export| export.name.name));
            }
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().flatten().map(|import| import.name.name));
            }
            _ => {}
        }
    }
    json!({ "exports": exports, "imports": imports })
}
