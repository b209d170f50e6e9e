//! What a pack's `describe` returns, checked.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::schema::{Schema, Violation};
use crate::scripts::{SUBMITTED_NODE, SUBMITTED_PACK};
use crate::text::shorten;

const MAX_SIZE: usize = 4 << 20;
const MAX_NODES: usize = 1000;
const MAX_NAME_SIZE: usize = 128;

/// Members that this release does not know are ignored, so that a newer pack still loads.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `name`, `version` and `nodes`")]
pub(super) struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub servers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_schema: Option<DeclaredSchema>,
    pub nodes: Vec<Node>,
}

/// One thing that a pack can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<DeclaredSchema>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<DeclaredSchema>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "Json")]
pub(super) struct DeclaredSchema {
    pub text: Json,
    compiled: Schema,
}

impl TryFrom<Json> for DeclaredSchema {
    type Error = String;

    fn try_from(text: Json) -> Result<Self, String> {
        Ok(Self { compiled: Schema::compile_blocking(&text)?, text })
    }
}

impl From<DeclaredSchema> for Json {
    fn from(schema: DeclaredSchema) -> Self {
        schema.text
    }
}

impl std::fmt::Debug for DeclaredSchema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.text.fmt(f)
    }
}

pub(super) async fn check(schema: Option<&DeclaredSchema>, value: &Json) -> Result<(), Violation> {
    match schema {
        Some(schema) => schema.compiled.check(value).await,
        None => Ok(()),
    }
}

impl Node {
    /// Its name within the pack. Its type id is `<pack name>.<this>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its author says that it does.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The JSON Schema of its input.
    pub fn input_schema(&self) -> Option<&Json> {
        self.input_schema.as_ref().map(|schema| &schema.text)
    }

    /// The JSON Schema of its output.
    pub fn output_schema(&self) -> Option<&Json> {
        self.output_schema.as_ref().map(|schema| &schema.text)
    }

    pub(crate) async fn check_input(&self, input: &Json) -> Result<(), Violation> {
        check(self.input_schema.as_ref(), input).await
    }

    pub(crate) async fn check_output(&self, output: &Json) -> Result<(), Violation> {
        check(self.output_schema.as_ref(), output).await
    }
}

impl Manifest {
    /// Of every submitted script, whatever it declares.
    pub(super) fn of_submitted_script() -> Self {
        let node = Node {
            name: SUBMITTED_NODE.into(),
            description: None,
            input_schema: None,
            output_schema: None,
        };
        Self {
            name: SUBMITTED_PACK.into(),
            version: "0.0.0".into(),
            description: None,
            servers: None,
            settings_schema: None,
            nodes: vec![node],
        }
    }

    pub(super) fn read(described: &Json) -> Result<Self, String> {
        if described.as_str().len() > MAX_SIZE {
            return Err("it is larger than 4 MiB".into());
        }
        // Counted first, since reading a node compiles its schemas.
        let mut nodes = 0;
        described.member("nodes").iter().for_each(|list| list.for_each(|_, _| nodes += 1));
        if described.is_object() && !(1..=MAX_NODES).contains(&nodes) {
            return Err(format!("`nodes` must list 1 to {MAX_NODES} nodes"));
        }
        let manifest: Self =
            described.parse().map_err(|why| shorten(&why.to_string(), 1000).into_owned())?;
        if manifest.name.len() > MAX_NAME_SIZE || !manifest.name.split('.').all(is_word) {
            let name = shorten(&manifest.name, MAX_NAME_SIZE);
            return Err(format!(
                "the name `{name}` is not up to 128 letters, digits, `-` and `_`, with dots between them"
            ));
        }
        if !(1..=MAX_NAME_SIZE).contains(&manifest.version.len())
            || !manifest.version.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return Err("the version is not like `1.0.0`".into());
        }
        let mut names = HashSet::new();
        for Node { name, .. } in &manifest.nodes {
            if !is_word(name) {
                return Err(format!(
                    "the node name `{}` is not up to 128 letters, digits, `-` and `_`, with no dots",
                    shorten(name, MAX_NAME_SIZE)
                ));
            } else if !names.insert(name) {
                return Err(format!("two nodes are named `{name}`"));
            }
        }
        Ok(manifest)
    }
}

fn is_word(text: &str) -> bool {
    (1..=MAX_NAME_SIZE).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_describe() {
        let seeds = [
            r#"{"name":"a.b","version":"1","description":"d","servers":["s"],"settingsSchema":true,"nodes":[{"name":"n"},{"name":"m","outputSchema":{"enum":[1]}}]}"#,
            r##"{"name":"a","version":"1","nodes":[{"name":"n","inputSchema":{"properties":{"p":{"$ref":"#/$defs/d"}},"required":["p"],
                "$defs":{"d":{"anyOf":[{"pattern":"^(a+)+$","minLength":1},{"items":{"$ref":"#"},"multipleOf":0.5}]}},"unevaluatedProperties":false}}]}"##,
        ];
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let value = Json::new(r#"{"p":[1e999,"aaaa!",{"p":0.25}],"q":null}"#).unwrap();
        crate::fuzz::run(&seeds, move |input| {
            let described = Json::new(String::from_utf8_lossy(input)).ok();
            let Some(manifest) = described.and_then(|described| Manifest::read(&described).ok())
            else {
                return false;
            };
            for node in &manifest.nodes {
                assert!(is_word(&node.name));
                let checked = runtime.block_on(node.check_input(&value));
                assert!(checked.err().is_none_or(|why| why.problem != "the validator failed"));
            }
            assert!(
                Manifest::read(&Json::of(&manifest)).is_ok(),
                "what `inspect` shows reads back"
            );
            true
        });
    }
}
