//! A registry's documents, and the layout of a pack in them.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Result, error};
use crate::hash::ContentDigest;
use crate::text::shorten;

pub(super) const IMAGE_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
pub(super) const WASM_LAYER: &str = "application/wasm";
/// What other tools call a component's layer.
const OLDER_WASM_LAYERS: [&str; 2] = [
    "application/vnd.module.wasm.content.layer.v1+wasm",
    "application/vnd.wasm.content.layer.v1+wasm",
];
/// The annotation with a layer's file name.
pub(super) const TITLE: &str = "org.opencontainers.image.title";
/// The annotation with the repository that a pack was pushed to. A signature covers it.
pub(super) const PUSHED_TO: &str = "packhost.repository";

/// An image's manifest, or an index of manifests.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Manifest {
    pub(super) schema_version: u32,
    pub(super) media_type: String,
    pub(super) config: Option<Descriptor>,
    #[serde(deserialize_with = "empty_if_null")]
    pub(super) layers: Vec<Descriptor>,
    #[serde(deserialize_with = "readable_entries", skip_serializing)]
    pub(super) manifests: Vec<Descriptor>,
    #[serde(deserialize_with = "empty_if_null")]
    pub(super) annotations: BTreeMap<String, String>,
}

/// Points at a blob or a manifest.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: ContentDigest,
    pub size: u64,
    #[serde(default, deserialize_with = "empty_if_null")]
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Manifest {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map_err(|why| {
            error!(Pack, "its manifest is malformed: {}", shorten(&why.to_string(), 300))
        })
    }

    /// The layer that holds the component.
    pub(super) fn component(&self) -> Result<&Descriptor> {
        let found: Vec<_> = self.layers.iter().filter(|layer| layer.is_wasm()).collect();
        match found[..] {
            [only] => Ok(only),
            [] => Err(error!(
                Pack,
                "it has no WebAssembly layer, so it may be a container image; put a pack there with `packhost push`"
            )),
            _ => Err(error!(Pack, "it has {} WebAssembly layers, and a pack is one", found.len())),
        }
    }
}

impl Descriptor {
    pub(super) fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self {
            media_type: media_type.into(),
            digest: ContentDigest::of(bytes),
            size: bytes.len() as u64,
            annotations: BTreeMap::new(),
        }
    }

    /// Unless it is told a type, `oras push` calls any file a tar archive.
    fn is_wasm(&self) -> bool {
        self.media_type == WASM_LAYER
            || OLDER_WASM_LAYERS.contains(&self.media_type.as_str())
            || self.annotations.get(TITLE).is_some_and(|name| name.ends_with(".wasm"))
    }
}

/// Go writes an empty list or map as `null`.
fn empty_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// One entry of an index that has another kind of digest must not hide the rest.
fn readable_entries<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Descriptor>, D::Error> {
    let entries: Vec<serde_json::Value> = empty_if_null(deserializer)?;
    Ok(entries.into_iter().filter_map(|entry| serde_json::from_value(entry).ok()).collect())
}
