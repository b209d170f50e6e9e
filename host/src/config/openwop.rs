//! The keys that are about OpenWOP's API.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::tenant::toml_as_json;
use crate::json::Json;

/// Which way to go where OpenWOP forbids what packhost 0.1.0 accepted or sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OpenWop {
    #[default]
    Compatible,
    Strict,
}

/// Another name for a node, under `[workflows]`.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a type id, or a table with `node` and `defaults`"
)]
pub(crate) enum Workflow {
    Node(String),
    WithDefaults {
        node: String,
        #[serde(default)]
        #[schemars(with = "BTreeMap<String, serde_json::Value>")]
        defaults: toml::Table,
    },
}

impl Workflow {
    pub(crate) fn type_id(&self) -> &str {
        let (Self::Node(node) | Self::WithDefaults { node, .. }) = self;
        node
    }

    /// Adds the defaults that an object lacks. What it has keeps its bytes.
    pub(crate) fn complete(&self, input: Json) -> Json {
        let Self::WithDefaults { defaults, .. } = self else { return input };
        let mut given = Vec::new();
        input.for_each(|name, _| given.extend(name.map(|name| name.into_owned())));
        let lacking = defaults.iter().filter(|(name, _)| !given.contains(&name.as_bytes().into()));
        let lacking: BTreeMap<_, _> =
            lacking.map(|(name, value)| (name, toml_as_json(value.clone()))).collect();
        if lacking.is_empty() || !input.is_object() {
            return input;
        }
        let added = Json::of(&lacking);
        if given.is_empty() {
            return added;
        }
        let members = input.as_str().trim_end().strip_suffix('}').unwrap_or_default();
        Json::new(format!("{members},{}", &added.as_str()[1..])).unwrap_or(input)
    }
}
