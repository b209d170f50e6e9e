//! The `encryption_key` key.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::secret::Source;

/// Where the keys that encrypt logins are, newest first. It is written as one secret, or a list.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct KeySources(pub Vec<Source>);

impl<'de> Deserialize<'de> for KeySources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMore).map(Self)
    }
}

impl JsonSchema for KeySources {
    fn schema_name() -> Cow<'static, str> {
        "EncryptionKey".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let source = generator.subschema_for::<Source>();
        json_schema!({ "anyOf": [source, { "type": "array", "items": source, "minItems": 1 }] })
    }
}

struct OneOrMore;

impl<'de> Visitor<'de> for OneOrMore {
    type Value = Vec<Source>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a secret such as { env = \"NAME\" }, or a list of them")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![Source::literal(text)])
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Ok(vec![Source::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        let sources = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        if sources.is_empty() {
            return Err(A::Error::custom("the list is empty; give a key, or remove it"));
        }
        Ok(sources)
    }
}
