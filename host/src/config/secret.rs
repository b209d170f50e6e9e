//! Secrets, and where the config says to find them.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::units::TimeSpan;

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Secret(String);

impl Secret {
    /// Wraps a secret.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// A value that is looked up whenever it is needed, or kept for `ttl`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub origin: Origin,
    pub ttl: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// Written in the file. It may still be a secret.
    Literal(Secret),
    /// Kept encrypted in the store, for a tenant that is.
    Stored(Secret),
    Env(String),
    File(PathBuf),
    Command {
        program: String,
        args: Vec<Secret>,
    },
    /// Claude Code's shell script that prints headers as a JSON object.
    HeadersHelper {
        script: Secret,
        env: Vec<(String, Secret)>,
        folder: PathBuf,
    },
    /// A name for the embedder's vault.
    Vault(String),
}

impl Source {
    pub(super) fn literal(text: impl Into<String>) -> Self {
        Self { origin: Origin::Literal(Secret::new(text)), ttl: None }
    }

    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.origin, Origin::Literal(_))
    }

    /// The value, if it is written in the file rather than looked up.
    pub(super) fn literal_text(&self) -> Option<&Secret> {
        match &self.origin {
            Origin::Literal(text) => Some(text),
            _ => None,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Lookup")]
#[serde(deny_unknown_fields)]
struct Table {
    env: Option<String>,
    file: Option<PathBuf>,
    command: Option<Vec<String>>,
    vault: Option<String>,
    ttl: Option<TimeSpan>,
    #[serde(rename = "$stored")]
    #[schemars(skip)]
    stored: Option<Secret>,
}

/// The key under which a stored tenant's secret is put back into its table.
pub(super) const STORED_SECRET: &str = "$stored";

impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SourceVisitor)
    }
}

impl JsonSchema for Source {
    fn schema_name() -> Cow<'static, str> {
        "Source".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Table>()] })
    }
}

struct SourceVisitor;

impl<'de> Visitor<'de> for SourceVisitor {
    type Value = Source;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a string, { env = \"NAME\" }, { file = \"PATH\" } or { command = [\"PROGRAM\"] }",
        )
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Source, E> {
        Ok(Source::literal(text))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Source, A::Error> {
        let table = Table::deserialize(MapAccessDeserializer::new(map))?;
        if let Some(secret) = table.stored {
            return Ok(Source { origin: Origin::Stored(secret), ttl: None });
        }
        let origin = match (table.env, table.file, table.command.as_deref(), table.vault) {
            (Some(name), None, None, None) => Origin::Env(name),
            (None, Some(path), None, None) => Origin::File(path),
            (None, None, Some([program, args @ ..]), None) => Origin::Command {
                program: program.clone(),
                args: args.iter().map(Secret::new).collect(),
            },
            (None, None, None, Some(name)) => Origin::Vault(name),
            _ => {
                return Err(A::Error::custom(
                    "give one of `env`, `file`, `command` and `vault`, not empty",
                ));
            }
        };
        Ok(Source { origin, ttl: table.ttl.map(|ttl| ttl.0) })
    }
}
